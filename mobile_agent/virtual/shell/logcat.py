"""Emulates `logcat -v threadtime -v epoch` and `ps`."""

from itertools import pairwise

from mobile_agent.virtual.adb.daemon import AdbStream
from mobile_agent.virtual.device_log import SYSTEM_SERVER_PID, LogRecord
from mobile_agent.virtual.phone_state import PhoneState
from mobile_agent.virtual.shell.program_io import CommandResult, get_option_value, make_output

_LEVELS = "VDIWEFS"


def run_logcat(state: PhoneState, arguments: list[str], stdin: bytes) -> CommandResult:
    with state.lock:
        _ = state.display.foreground_activity  # runs the apps' expired timers
    log = state.device_log
    with log.changed:
        return CommandResult(_format_records(list(log.records), arguments))


def stream_logcat(state: PhoneState, arguments: list[str], stream: AdbStream) -> None:
    """Write the matching records to `stream` as they are logged, until the host closes it."""
    log, last_sequence = state.device_log, 0
    state.log_readers.add(stream)
    try:
        while not stream.closed_event.is_set():
            with log.changed:
                if not log.records or log.records[-1].sequence == last_sequence:
                    log.changed.wait(0.2)
                    continue
                records = [record for record in log.records if record.sequence > last_sequence]
            last_sequence = records[-1].sequence
            stream.write_bytes(_format_records(records, arguments))
    finally:
        state.log_readers.discard(stream)


def run_ps(state: PhoneState, arguments: list[str], stdin: bytes) -> CommandResult:
    with state.lock:
        pids = {"system_server": SYSTEM_SERVER_PID, **state.device_log.pids}
    return make_output("  PID NAME", *(f"{pid:5} {name}" for name, pid in pids.items()))


def _format_records(records: list[LogRecord], arguments: list[str]) -> bytes:
    buffers = [value for option, value in pairwise(arguments) if option == "-b"] or ["main", "system", "crash"]
    start_time = float(get_option_value(arguments, "-T") or 0)
    levels_by_tag = {argument[:-2]: argument[-1] for argument in arguments if argument[-2:-1] == ":"}
    lines = (
        f"{record.time:19.3f} {record.pid:5} {record.pid:5} {record.level} {record.tag:8}: {record.message}"
        for record in records
        if record.buffer in buffers
        and record.time >= start_time
        and _LEVELS.index(record.level) >= _LEVELS.index(levels_by_tag.get(record.tag, levels_by_tag.get("*", "V")))
    )
    return make_output(*lines).stdout
