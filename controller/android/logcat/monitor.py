"""The `AppMonitor` of an Android phone."""

import contextlib
import logging
import re
import socket
import threading
import time
from collections.abc import Collection
from dataclasses import replace

from controller.android.adb.connection import AdbConnection
from controller.android.logcat import parser
from controller.android.logcat.parser import LogEntry, LoggedCrash
from controller.android.platform_defaults import is_launcher_package
from controller.app_monitor import CrashReport, LogLine
from controller.concurrency import TaskScope
from controller.errors import DeviceError

_LOGCAT = "logcat -v threadtime -v epoch"
# `am_anr` is logged when the ANR is detected. The "ANR in" line follows seconds later.
_CRASH_LOGCAT = f"{_LOGCAT} -b crash -b events"
_CRASH_FILTERS = "AndroidRuntime:E DEBUG:F libc:F am_anr:I"
_SILENCE_FILTER = "'*:S'"
_MAX_RECONNECT_DELAY = 30
# Android needs this long to unwind a native crash, and to dump the threads of an app that does not respond.
_BACKTRACE_TIMEOUT, _ANR_TRACE_TIMEOUT = 3, 8
_POLL_INTERVAL = 0.3

_logger = logging.getLogger(__name__)


class LogcatMonitor:
    """A streaming `logcat` announces that something has crashed, and only then is the log queried and parsed.

    adbd kills that `logcat` when its socket closes, so it ends with this process, even after SIGKILL.
    """

    def __init__(self, connection: AdbConnection, scope: TaskScope) -> None:
        self._connection = connection
        self._has_new_output = threading.Event()
        self._stopped = threading.Event()
        self._socket_lock = threading.Lock()
        self._socket: socket.socket | None = None
        self._pending_crashes: list[LoggedCrash] = []
        self._launched_packages: set[str] = set()
        self._taken_crashes: set[tuple[float, int]] = set()  # their times and process IDs
        self._awaited_signal_time = 0.0
        self._start_time = scope.submit(self._read_clock)
        scope.submit(self._watch_log)

    def take_new_crashes(self, app_ids: Collection[str], *, fresh: bool) -> list[CrashReport]:
        if fresh or self._has_new_output.is_set():
            self._has_new_output.clear()
            entries = self._read_crash_entries()
            self._pending_crashes = parser.parse_crashes(entries)
            self._launched_packages = {p for p in parser.list_launched_packages(entries) if not is_launcher_package(p)}
        crashes = [
            crash
            for crash in self._pending_crashes
            if (crash.report.app_id in app_ids or crash.report.app_id in self._launched_packages)
            and (crash.time, crash.pid) not in self._taken_crashes
        ]
        reports = [self._add_anr_trace(crash, _ANR_TRACE_TIMEOUT) for crash in crashes]
        self._taken_crashes.update((crash.time, crash.pid) for crash in crashes)
        return reports

    def read_past_crashes(self, app_id: str) -> list[CrashReport]:
        output = self._connection.run_query(f"{_CRASH_LOGCAT} -d {_CRASH_FILTERS} {_SILENCE_FILTER}")
        crashes = parser.parse_crashes(parser.parse_entries(output))
        return [self._add_anr_trace(crash, 0) for crash in crashes if crash.report.app_id == app_id]

    def read_app_log(self, app_id: str, *, includes_past: bool = False) -> list[LogLine]:
        start_option = "" if includes_past else f" -T {self._start_time.result()}"
        output, process_list = self._connection.run_queries(
            f"{_LOGCAT} -b main -b system -b crash -b events -d{start_option}", "ps -A -o PID,NAME"
        )
        return list(map(_format_entry, parser.select_app_entries(parser.parse_entries(output), app_id, process_list)))

    def stop_monitoring(self) -> None:
        with self._socket_lock, contextlib.suppress(OSError):
            self._stopped.set()
            if self._socket:
                self._socket.shutdown(socket.SHUT_RDWR)

    def _read_clock(self) -> str:
        """Return the phone's Unix time, which may differ from this computer's. Unlike `date`, it has a fraction."""
        output = self._connection.run_query("echo $EPOCHREALTIME").strip()
        if not re.fullmatch(r"\d+\.\d+", output):
            raise DeviceError(f"The shell of {self._connection.serial} does not report the time, got {output[:40]!r}.")
        return output

    def _watch_log(self) -> None:
        command = f"exec:{_CRASH_LOGCAT} -T {self._start_time.result()} {_CRASH_FILTERS} {_SILENCE_FILTER}"
        delay = 0.0
        # After a disconnect, the same command also prints what was logged in the meantime.
        while not self._stopped.wait(delay):
            try:
                with self._connection.open_stream(command) as stream:
                    with self._socket_lock:
                        self._socket = stream
                    stream.settimeout(None)
                    while not self._stopped.is_set() and (chunk := stream.recv(1 << 16)):
                        if not re.fullmatch(rb"(?:-+ beginning of \w+\s+)+", chunk):
                            self._has_new_output.set()
            except OSError as error:
                _logger.debug("The crash log is not being watched: %s", error)
            delay = min(2 * delay + 0.5, _MAX_RECONNECT_DELAY)

    def _read_crash_entries(self) -> list[LogEntry]:
        filters = f"{_CRASH_FILTERS} am_proc_start:I {_SILENCE_FILTER}"
        command = f"{_CRASH_LOGCAT} -d -T {self._start_time.result()} {filters}"
        deadline = time.monotonic() + _BACKTRACE_TIMEOUT
        while True:
            entries = parser.parse_entries(self._connection.run_query(command))
            if not parser.has_unreported_signal([e for e in entries if e.time > self._awaited_signal_time]):
                return entries
            if time.monotonic() > deadline:
                self._awaited_signal_time = entries[-1].time  # some signals never get a backtrace
                return entries
            time.sleep(_POLL_INTERVAL)

    def _add_anr_trace(self, crash: LoggedCrash, timeout: float) -> CrashReport:
        """The shell may not read /data/anr, but DropBoxManager keeps a copy of the threads' stacks."""
        deadline = time.monotonic() + timeout
        while crash.report.kind == "anr":
            commands = (f"dumpsys dropbox --print {tag}" for tag in ("data_app_anr", "system_app_anr"))
            stack_trace = parser.find_main_thread_stack("\n".join(self._connection.run_queries(*commands)), crash.pid)
            if stack_trace or time.monotonic() >= deadline:
                return replace(crash.report, stack_trace=stack_trace)
            time.sleep(_POLL_INTERVAL)
        return crash.report


def _format_entry(entry: LogEntry) -> LogLine:
    """Format `entry` as logcat does by default, in this computer's time zone."""
    timestamp = f"{time.strftime('%m-%d %H:%M:%S', time.localtime(entry.time))}.{round(entry.time * 1000) % 1000:03}"
    prefix = f"{timestamp} {entry.pid:5} {entry.thread_id:5} {entry.level}"
    return LogLine(entry.level, f"{prefix} {entry.tag}: {entry.message}")
