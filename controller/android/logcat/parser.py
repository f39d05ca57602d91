"""Parsing the output of `logcat -v threadtime -v epoch`."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from controller.app_monitor import CrashKind, CrashReport

_ENTRY = re.compile(r"\s*(\d+\.\d+) +(\d+) +(\d+) ([VDIWEFA]) (.*?) *:(?: (.*))?")
# The events are [user, pid, uid, process, reason, component] and [user, pid, process, ...].
_PROCESS_START = re.compile(r"\[\d+,(?P<pid>\d+),\d+,(?P<process>[^,]+),(?P<reason>[^,\]]*)")
_PROCESS_EVENT = re.compile(r"\[\d+,(?P<pid>\d+),(?P<process>[^,\]]+)(?:,-?\d+,(?P<reason>.*?))?\]?")
_JAVA_PROCESS = re.compile(r"Process: (?P<process>[^\s,]+), PID: (?P<pid>\d+)")
_NATIVE_PROCESS = re.compile(r"^pid: (?P<pid>\d+),.*>>> (?P<process>\S+) <<<", re.MULTILINE)
_NATIVE_CAUSE = re.compile(r"^(?:signal \d+ .*|Abort message: .*)", re.MULTILINE)
_FIRST_LINE_BY_TAG = {"AndroidRuntime": "FATAL EXCEPTION", "DEBUG": "*** *** ***"}


class LogEntry(NamedTuple):
    time: float  # Unix time on the phone
    pid: int
    thread_id: int
    level: str
    tag: str
    message: str


class LoggedCrash(NamedTuple):
    time: float
    pid: int
    report: CrashReport


def parse_entries(output: str) -> list[LogEntry]:
    matches = filter(None, map(_ENTRY.fullmatch, re.split(r"\r*\n", output)))
    return [LogEntry(float(m[1]), int(m[2]), int(m[3]), m[4], m[5], m[6] or "") for m in matches]


def parse_crashes(entries: Sequence[LogEntry]) -> list[LoggedCrash]:
    """Return the uncaught exceptions, native crashes and ANRs in `entries`, oldest first. An ANR has no stack trace."""
    crashes = []

    def add_crash(time: float, process: re.Match[str], kind: CrashKind, summary: str, stack_trace: str) -> None:
        report = CrashReport(_get_package(process["process"]), kind, summary, stack_trace)
        crashes.append(LoggedCrash(time, int(process["pid"]), report))

    for first_entry, lines in _group_reports(entries):
        text = "\n".join(lines)
        if first_entry.tag == "DEBUG" and (process := _NATIVE_PROCESS.search(text)):
            add_crash(first_entry.time, process, "native", "; ".join(_NATIVE_CAUSE.findall(text)), text)
        elif len(lines) > 2 and (process := _JAVA_PROCESS.match(lines[1])):
            add_crash(first_entry.time, process, "exception", lines[2], "\n".join(lines[2:]))
    for entry in entries:
        if entry.tag == "am_anr" and (process := _PROCESS_EVENT.fullmatch(entry.message)):
            add_crash(entry.time, process, "anr", process["reason"] or "", "")
    return sorted(crashes, key=lambda crash: crash.time)


def has_unreported_signal(entries: Sequence[LogEntry]) -> bool:
    """Return whether a process has logged a fatal signal, and its backtrace has not been logged yet."""
    reported_pids = {crash.pid for crash in parse_crashes(entries) if "backtrace:" in crash.report.stack_trace}
    return any(e.tag == "libc" and e.message.startswith("Fatal signal") and e.pid not in reported_pids for e in entries)


def list_launched_packages(entries: Sequence[LogEntry]) -> set[str]:
    """Return the packages whose process was started to show an activity, and not for background work."""
    starts = filter(None, (_PROCESS_START.match(entry.message) for entry in entries if entry.tag == "am_proc_start"))
    return {_get_package(start["process"]) for start in starts if start["reason"].endswith("activity")}


def select_app_entries(entries: Sequence[LogEntry], package: str, process_list: str) -> Iterator[LogEntry]:
    """Yield the `entries` of the processes of `package`. `process_list` is the output of `ps -A -o PID,NAME`.

    The user ID would be simpler, but several apps can share one.
    """
    processes = [(int(pid), name) for pid, name in re.findall(r"^ *(\d+) +(\S+)", process_list, re.MULTILINE)]
    processes += [(crash.pid, crash.report.app_id) for crash in parse_crashes(entries)]
    ends = (_PROCESS_EVENT.match(entry.message) for entry in entries if entry.tag in ("am_proc_died", "am_kill"))
    processes += [(int(end["pid"]), end["process"]) for end in ends if end]
    starts = {e: start for e in entries if e.tag == "am_proc_start" and (start := _PROCESS_START.match(e.message))}
    # Process IDs are reused, so a process whose start is logged owns its ID only from then on.
    pids = {pid for pid, name in processes if _get_package(name) == package}
    pids -= {int(start["pid"]) for start in starts.values()}
    for entry in entries:
        if start := starts.get(entry):
            update_pids = pids.add if _get_package(start["process"]) == package else pids.discard
            update_pids(int(start["pid"]))
        elif entry.pid in pids:
            yield entry


def find_main_thread_stack(dropbox_output: str, pid: int) -> str:
    """Return the last stack of the main thread of `pid` in the output of `dumpsys dropbox --print`, or ""."""
    _, separator, threads = dropbox_output.replace("\r", "").rpartition(f"----- pid {pid} at ")
    stack = re.search(r'^"main" .*(?:\n +\S.*)*', threads.partition("\n----- ")[0], re.MULTILINE)
    return re.sub(r"\n +\| .*", "", stack[0]) if separator and stack else ""


def _group_reports(entries: Sequence[LogEntry]) -> list[tuple[LogEntry, list[str]]]:
    """Return the first entry and the lines of each report. The lines of simultaneous crashes are interleaved."""
    reports: list[tuple[LogEntry, list[str]]] = []
    lines_by_writer: dict[tuple[int, int, str], list[str]] = {}
    for entry in entries:
        writer = entry.pid, entry.thread_id, entry.tag
        if entry.tag in _FIRST_LINE_BY_TAG and entry.message.startswith(_FIRST_LINE_BY_TAG[entry.tag]):
            lines_by_writer[writer] = []
            reports.append((entry, lines_by_writer[writer]))
        if writer in lines_by_writer:
            lines_by_writer[writer].append(entry.message)
    return reports


def _get_package(process_name: str) -> str:
    return process_name.partition(":")[0]
