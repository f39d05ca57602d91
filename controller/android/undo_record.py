"""The original value of a phone setting, stored on the phone so that it survives a killed run."""

import re
import shlex

from controller.android.adb.connection import AdbConnection


class UndoRecord:
    """A file that is written before a setting is changed, and deleted after the setting is restored."""

    def __init__(self, connection: AdbConnection, name: str, value_pattern: str) -> None:
        self._connection = connection
        self._path = f"/data/local/tmp/mobile-agent-undo-{name}"
        self._value_pattern = value_pattern
        self.exists = False  # whether this object has written or read the file

    def write_value(self, value: str) -> None:
        self.exists = True
        self._connection.run_query(f"echo {shlex.quote(value)} > {self._path}")

    def read_value(self) -> re.Match[str] | None:
        """Return the match of `value_pattern`, or None if the file is missing or its content does not match."""
        match = re.fullmatch(self._value_pattern, self._connection.run_query(f"cat {self._path}").strip())
        self.exists = match is not None
        return match

    def delete_file(self) -> None:
        if self.exists:
            self._connection.run_query(f"rm -f {self._path}")
            self.exists = False
