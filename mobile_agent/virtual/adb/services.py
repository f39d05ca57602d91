"""The adbd services that implement `adb shell`, `adb exec-out`, `adb push`, `adb pull` and abstract sockets."""

import re
import shlex
import stat
import struct
from functools import partial

from mobile_agent.virtual.adb.daemon import AdbStream, Service
from mobile_agent.virtual.phone_state import PhoneState
from mobile_agent.virtual.scrcpy.server import SERVER_COMMAND, run_server
from mobile_agent.virtual.shell.interpreter import Shell
from mobile_agent.virtual.shell.logcat import stream_logcat
from mobile_agent.virtual.shell.package_commands import change_package
from mobile_agent.virtual.shell.programs import PROGRAMS

_SYNC_CHUNK_SIZE = 64 << 10
_STREAMED_INSTALL = re.compile(r"cmd package '?install\b.* -S (\d+)")
_STDOUT_ID, _STDERR_ID, _EXIT_CODE_ID = 1, 2, 3  # packet IDs of the shell_v2 protocol


def find_service(state: PhoneState, request: str) -> Service | None:
    """Return the service for `request`, such as "shell,v2:ls", or None if it is not supported."""
    prefix, _, command_line = request.partition(":")
    service_name, *options = prefix.split(",")
    if service_name in ("shell", "exec"):
        return partial(_serve_shell, state, command_line, service_name, "v2" in options)
    if service_name == "localabstract":
        return state.abstract_sockets.get(command_line)
    return partial(_serve_sync, state) if service_name == "sync" else None


def _serve_shell(state: PhoneState, command_line: str, service_name: str, is_shell_v2: bool, stream: AdbStream) -> None:
    conditions = state.conditions
    state.record_event("command", command_line)
    if conditions.hang_on and command_line.startswith(conditions.hang_on):
        stream.closed_event.wait()
        return
    if server_command := SERVER_COMMAND.fullmatch(command_line):
        _serve_scrcpy(state, server_command, is_shell_v2, stream)
        return
    if service_name == "exec" and command_line.startswith("logcat ") and " -d" not in command_line:
        stream_logcat(state, shlex.split(command_line)[1:], stream)
        return
    if install_command := _STREAMED_INSTALL.match(command_line):
        result = change_package(state, ["install"], stream.read_bytes(int(install_command[1])))
        stream.write_bytes(result.stdout + result.stderr)
        return
    should_disconnect = command_line.startswith("input") and state.sample_fault("drop", conditions.drop_rate)
    if conditions.drop_on and command_line.startswith(conditions.drop_on):
        conditions.drop_on, should_disconnect = None, True
    result = Shell(state, PROGRAMS).run_command_line(command_line)
    if should_disconnect:
        stream.drop_connection()
    elif is_shell_v2:
        packets = [(_STDOUT_ID, result.stdout), (_STDERR_ID, result.stderr), (_EXIT_CODE_ID, bytes([result.exit_code]))]
        stream.write_bytes(b"".join(_encode_shell_packet(packet_id, data) for packet_id, data in packets if data))
    else:
        # Before Android 7, `adb shell` ran in a PTY that converted LF to CRLF, even inside a PNG.
        has_pty = service_name == "shell" and conditions.sdk < 24
        for data in (result.stderr, result.stdout):
            stream.write_bytes(data.replace(b"\n", b"\r\n") if has_pty else data)


def _serve_scrcpy(state: PhoneState, command: re.Match[str], is_shell_v2: bool, stream: AdbStream) -> None:
    """Unlike the other programs, the server writes its output while it runs."""

    def write_line(line: str) -> None:
        data = f"{line}\n".encode()
        stream.write_bytes(_encode_shell_packet(_STDOUT_ID, data) if is_shell_v2 else data)

    exit_code = run_server(state, command, stream, write_line)
    if is_shell_v2:
        stream.write_bytes(_encode_shell_packet(_EXIT_CODE_ID, bytes([exit_code])))


def _encode_shell_packet(packet_id: int, data: bytes) -> bytes:
    return struct.pack("<BI", packet_id, len(data)) + data


def _serve_sync(state: PhoneState, stream: AdbStream) -> None:
    files = state.files

    def read_header() -> tuple[bytes, int]:
        return struct.unpack("<4sI", stream.read_bytes(8))

    def encode_packet(packet_id: bytes, data: bytes = b"") -> bytes:
        return struct.pack("<4sI", packet_id, len(data)) + data

    while (request := read_header())[0] != b"QUIT":
        command, path = request[0], stream.read_bytes(request[1]).decode(errors="replace")
        if command == b"STAT":
            is_directory = path.rstrip("/") in ("/sdcard", "/data/local/tmp")
            mode = stat.S_IFREG | 0o644 if path in files else stat.S_IFDIR | 0o755 if is_directory else 0
            stream.write_bytes(struct.pack("<4sIII", command, mode, len(files.get(path, b"")), bool(mode)))
        elif command == b"SEND":
            chunks = []
            while (header := read_header())[0] == b"DATA":
                chunks.append(stream.read_bytes(header[1]))
            files[path := path.rpartition(",")[0]] = b"".join(chunks)
            state.record_event("push", path)
            stream.write_bytes(encode_packet(b"OKAY"))
        elif command == b"RECV" and (data := files.get(path)) is not None:
            chunks = [
                encode_packet(b"DATA", data[offset : offset + _SYNC_CHUNK_SIZE])
                for offset in range(0, len(data), _SYNC_CHUNK_SIZE)
            ]
            stream.write_bytes(b"".join([*chunks, encode_packet(b"DONE")]))
        else:
            stream.write_bytes(encode_packet(b"FAIL", b"No such file or directory"))
