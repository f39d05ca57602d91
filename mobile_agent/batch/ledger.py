"""The append-only log of each task's state.

docs/batch.md describes the format. Any change other than a new key with a default needs a new FORMAT_VERSION
and a migration.
"""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import Field

from mobile_agent.errors import Status, UsageError
from mobile_agent.records.models import Record, Repair

FORMAT_VERSION = 1
StoredState = Status | Literal["waiting", "running", "cut_off"]
# The two additional states are derived from `LedgerEntry.hooks`, so the stored values remain those of format 1.
TaskState = StoredState | Literal["setup_failed", "teardown_failed"]
HookPhase = Literal["setup", "teardown"]
PENDING_STATES: tuple[TaskState, ...] = ("waiting", "running")
HOOK_LABELS: dict[HookPhase, str] = {"setup": "Set-up", "teardown": "Tear-down"}


class RunEntry(Record):
    """The result of one run. The field names of this class and of its subclasses are the stored JSON keys."""

    state: StoredState = "waiting"
    seconds: float = 0
    message: str = ""
    answer: Any = None
    steps: int = 0
    actions_executed: int | None = None  # None if it is unknown, for example because a remote worker died
    partial_steps: tuple[int, ...] = ()  # the numbers of the steps that were partly executed
    irreversible_step: str = ""  # describes the first executed step that may have paid, sent or deleted
    failed_line: int | None = None
    failed_file: str = ""
    failed_line_text: str = ""
    screenshot: str = ""  # the screen at the failure, relative to `Ledger.directory`
    values: dict[str, str] = Field(default_factory=dict)
    repairs: tuple[Repair, ...] = ()
    model_calls: int = 0
    tokens: int = 0
    folder: str = ""  # the parent of the run directory, relative to `Ledger.directory`


class HookEntry(RunEntry):
    """The result of a set-up or tear-down flow."""

    phase: HookPhase
    name: str

    @property
    def label(self) -> str:
        return f"{HOOK_LABELS[self.phase]} {self.name}"


class LedgerEntry(RunEntry):
    """One line of the ledger: an attempt at a task. If a set-up flow failed, `state` is the state of that flow."""

    key: str
    device: str = ""
    started: float = 0
    hooks: tuple[HookEntry, ...] = ()
    earlier_attempts: tuple[LedgerEntry, ...] = ()  # the failed attempts that were retried automatically
    retry_refusal: str = ""  # the reason why a failed attempt was not retried

    @property
    def failed_hook(self) -> HookEntry | None:
        """The hook that determines `status`. The failure of the task itself takes precedence over a tear-down's."""
        hook = next((hook for hook in self.hooks if hook.state != "success"), None)
        return hook if hook and (hook.phase == "setup" or self.state == "success") else None

    @property
    def status(self) -> TaskState:
        if hook := self.failed_hook:
            return "setup_failed" if hook.phase == "setup" else "teardown_failed"
        return self.state

    @property
    def status_message(self) -> str:
        return f"{hook.label} failed. {hook.message}" if (hook := self.failed_hook) else self.message

    @property
    def is_flaky(self) -> bool:
        return self.status == "success" and bool(self.earlier_attempts)

    @property
    def is_repaired(self) -> bool:
        return any(run.repairs for run in (self, *self.hooks))

    def get_total(self, field_name: str) -> float:
        """Return the sum of a numeric field over the task's own runs and those of its hooks, in every attempt."""
        runs = (run for attempt in (*self.earlier_attempts, self) for run in (attempt, *attempt.hooks))
        return sum(getattr(run, field_name) for run in runs)


class _IndexEntry(NamedTuple):
    state: TaskState
    is_flaky: bool
    offset: int  # of the task's last line, in bytes


class Ledger:
    """A JSON Lines file in which the last entry for a key overrides earlier ones. Only an index is held in memory."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.is_finished = False
        self._path = directory / "ledger.jsonl"
        self._index: dict[str, _IndexEntry] = {}
        directory.mkdir(mode=0o700, exist_ok=True)
        self._path.touch()
        if not self._load_index():
            self._append_record({"format": FORMAT_VERSION})

    def __iter__(self) -> Iterator[str]:
        """Iterate over a snapshot of the task keys."""
        return iter(tuple(self._index))

    def get_state(self, key: str) -> TaskState:
        return self._index[key].state if key in self._index else "waiting"

    def is_flaky(self, key: str) -> bool:
        return key in self._index and self._index[key].is_flaky

    def read_entry(self, key: str) -> LedgerEntry:
        """Return the last entry for `key`, or a "waiting" entry if there is none."""
        if key not in self._index:
            return LedgerEntry(key=key)
        with self._path.open("rb") as file:
            file.seek(self._index[key].offset)
            return LedgerEntry.model_validate(json.loads(file.readline()))

    def append_entry(self, entry: LedgerEntry) -> None:
        offset = self._append_record(entry.model_dump(mode="json", exclude_defaults=True))
        self._index[entry.key] = _IndexEntry(entry.status, entry.is_flaky, offset)
        self.is_finished = False

    def mark_finished(self) -> None:
        self._append_record({"finished": True})
        self.is_finished = True

    def _append_record(self, record: dict[str, Any]) -> int:
        """Write `record` durably as one line, and return the line's offset."""
        with self._path.open("ab") as file:
            offset = file.tell()
            file.write(json.dumps(record).encode() + b"\n")
            file.flush()
            # If a power failure lost this line, a resumed batch would run the task twice.
            os.fsync(file.fileno())
        return offset

    def _load_index(self) -> bool:
        """Index every complete line, and return whether there was one."""
        offset = 0
        with self._path.open("r+b") as file:
            for line_number, line in enumerate(file, 1):
                if not line.endswith(b"\n"):
                    # The process was killed during this write. A task starts only after its line is complete.
                    file.truncate(offset)
                    break
                try:
                    self._index_record(json.loads(line), offset)
                except ValueError, TypeError, KeyError:
                    raise UsageError(
                        f"Line {line_number} of {self._path} is corrupt, so the completed tasks cannot be determined. "
                        "Repair the line, or run every task again with --restart."
                    ) from None
                offset += len(line)
        return offset > 0

    def _index_record(self, record: Any, offset: int) -> None:
        self.is_finished = "finished" in record
        if offset == 0:
            if record["format"] > FORMAT_VERSION:
                raise UsageError(
                    f"{self._path} has format {record['format']}, from a newer Mobile Agent. Upgrade to resume it."
                )
        elif not self.is_finished:
            entry = LedgerEntry.model_validate(record)
            self._index[entry.key] = _IndexEntry(entry.status, entry.is_flaky, offset)
