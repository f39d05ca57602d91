"""The virtual phone's log buffers and app processes, in the formats of AOSP."""

import itertools
import threading
import time
from collections import deque
from typing import NamedTuple

SYSTEM_SERVER_PID = 900
_MAX_RECORD_COUNT = 20_000


class LogRecord(NamedTuple):
    sequence: int
    time: float
    buffer: str  # main, crash or events
    pid: int
    level: str
    tag: str
    message: str  # one line


class DeviceLog:
    def __init__(self) -> None:
        self.records: deque[LogRecord] = deque(maxlen=_MAX_RECORD_COUNT)
        self.changed = threading.Condition()
        self.pids: dict[str, int] = {}  # of the running apps, by package
        self.anr_reports: list[str] = []  # the entries of `dumpsys dropbox`
        self._sequence_numbers = itertools.count(1)
        self._pid_counter = itertools.count(4000)

    def write_message(self, pid: int, level: str, tag: str, message: str, buffer: str = "main") -> None:
        with self.changed:
            now = time.time()
            for line in message.split("\n"):
                self.records.append(LogRecord(next(self._sequence_numbers), now, buffer, pid, level, tag, line))
            self.changed.notify_all()

    def start_process(self, package: str, reason: str = "next-top-activity") -> int:
        """Return the process ID of `package`, and start its process for `reason` if it is not running."""
        if package not in self.pids:
            pid = self.pids[package] = next(self._pid_counter)
            self._write_event("am_proc_start", f"0,{pid},10123,{package},{reason},{{{package}/.MainActivity}}")
        return self.pids[package]

    def end_process(self, package: str) -> None:
        if pid := self.pids.pop(package, None):
            self._write_event("am_proc_died", f"0,{pid},{package},0,2")

    def report_exception(self, package: str, stack_trace: str) -> None:
        """Log an uncaught exception. If the app is not running, it occurs in a background service."""
        pid = self.start_process(package, "service")
        report = f"FATAL EXCEPTION: main\nProcess: {package}, PID: {pid}\n{stack_trace}"
        self.write_message(pid, "E", "AndroidRuntime", report, "crash")
        self.end_process(package)

    def report_native_crash(self, package: str, backtrace: str) -> None:
        """The app logs only the signal. A separate process, crash_dump, logs the backtrace."""
        pid, name = self.start_process(package, "service"), package[-15:]
        signal = "signal 11 (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x0"
        self.write_message(pid, "F", "libc", f"Fatal {signal} in tid {pid} ({name}), pid {pid} ({name})", "crash")
        lines = [
            " ".join(["***"] * 16),
            "Build fingerprint: 'virtual/virtual/virtual:14/UQ1A/1:user/release-keys'",
            "ABI: 'arm64'",
            f"Cmdline: {package}",
            f"pid: {pid}, tid: {pid}, name: {name}  >>> {package} <<<",
            signal,
            "Cause: null pointer dereference",
            f"backtrace:\n{backtrace}",
        ]
        self.write_message(next(self._pid_counter), "F", "DEBUG", "\n".join(lines), "crash")
        self.end_process(package)

    def report_anr(self, package: str, main_thread_frames: str) -> None:
        pid = self.start_process(package, "service")
        reason = f"Input dispatching timed out ({package} is not responding. Waited 5001ms for MotionEvent)"
        self.anr_reports.append(
            f"Process: {package}\nPID: {pid}\nSubject: {reason}\n\n"
            f"----- pid {pid} at {time.strftime('%Y-%m-%d %H:%M:%S')} -----\nCmd line: {package}\n\n"
            f'"main" prio=5 tid=1 Sleeping\n  | group="main" sCount=1\n{main_thread_frames}\n\n'
            f'"Signal Catcher" daemon prio=10 tid=2 Runnable\n  (no managed stack frames)\n\n----- end {pid} -----'
        )
        self._write_event("am_anr", f"0,{pid},{package},952647238,{reason}")

    def _write_event(self, tag: str, fields: str) -> None:
        self.write_message(SYSTEM_SERVER_PID, "I", tag, f"[{fields}]", "events")
