"""A private adb server that discovers no physical device and terminates with this process."""

import os
import socket
import subprocess
import sys
import time
from typing import Self

from controller.android.adb.client import AdbClient, find_adb
from controller.errors import DeviceError

# The watchdog kills adb when its stdin closes, which happens on every OS when the parent exits, even by SIGKILL.
_WATCHDOG_SCRIPT = """
import os, subprocess, sys, threading
adb = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
threading.Thread(target=lambda: (os.read(0, 1), adb.kill()), daemon=True).start()
adb.wait()
"""
_NO_DISCOVERY_ENVIRONMENT = {"ADB_EMU": "0", "ADB_MDNS": "0", "ADB_USB": "0", "ADB_MDNS_AUTO_CONNECT": "0"}
_START_TIMEOUT = 30
_MAX_START_ATTEMPTS = 3


class AdbServer:
    """A context manager that runs an adb server on a free loopback port. Several virtual phones may share it."""

    def __init__(self, adb_path: str | os.PathLike[str] | None = None) -> None:
        self.adb_path = find_adb(adb_path)
        self.port = 0
        self._watchdog: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        try:
            # Another process may bind the selected port before adb does.
            if any(self._start_server() for _ in range(_MAX_START_ATTEMPTS)):
                return self
            raise DeviceError(f"adb_path={self.adb_path!r} did not start a server. Check that `adb version` runs.")
        except BaseException:
            self._stop_server()
            raise

    def __exit__(self, *_: object) -> None:
        self._stop_server()

    def _start_server(self) -> bool:
        """Start adb on a new port. Return whether it responded within _START_TIMEOUT seconds."""
        self._stop_server()
        with socket.create_server(("127.0.0.1", 0)) as probe_socket:
            self.port = probe_socket.getsockname()[1]
        adb_command = [self.adb_path, "-L", f"tcp:{self.port}", "server", "nodaemon"]
        self._watchdog = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _WATCHDOG_SCRIPT, *adb_command],
            env=os.environ | _NO_DISCOVERY_ENVIRONMENT,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            # Ctrl-C must not reach adb, because the run's cleanup still needs the server.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        deadline = time.monotonic() + _START_TIMEOUT
        while self._watchdog.poll() is None and time.monotonic() < deadline:
            try:
                return bool(AdbClient(port=self.port).send_request("host:version"))
            except OSError:
                time.sleep(0.005)
        return False

    def _stop_server(self) -> None:
        if watchdog := self._watchdog:
            self._watchdog = None
            # A forked child may have inherited the pipe, so closing it without writing may not produce EOF.
            watchdog.communicate(b"x")
