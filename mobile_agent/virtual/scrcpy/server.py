"""The `app_process` command that runs scrcpy-server: its options, output, failures and sockets."""

import contextlib
import queue
import re
import threading
import time
from collections.abc import Callable, Mapping

from mobile_agent.virtual.adb.daemon import AdbStream
from mobile_agent.virtual.phone_state import PhoneState
from mobile_agent.virtual.scrcpy.control import ControlReceiver

SERVER_COMMAND = re.compile(r"CLASSPATH=(\S+) app_process / com\.genymobile\.scrcpy\.Server (\S+)(.*)")
_LABEL_COLUMN_WIDTH = 30
_POLL_INTERVAL = 0.05


def run_server(state: PhoneState, command: re.Match[str], shell: AdbStream, write_line: Callable[[str], None]) -> int:
    """Run the server until it ends or `shell` closes, and return its exit code."""
    conditions, (path, client_version, arguments) = state.conditions, command.groups()
    options = dict(re.findall(r"(\w+)=(\S*)", arguments))
    if path not in state.files or conditions.scrcpy_fault == "refused":
        write_line("Aborted")
        return 134
    if client_version != conditions.scrcpy_version:
        message = f"The server version ({conditions.scrcpy_version}) does not match the client ({client_version})"
        write_line(f"[server] ERROR: {message}\njava.lang.IllegalArgumentException: {message}")
        return 1
    if options.get("cleanup") != "false":
        del state.files[path]
    ready_time = time.monotonic() + conditions.stream_start_seconds - conditions.stream_latency_seconds
    write_line("[server] INFO: Device: [Mobile Agent] virtual Virtual phone")
    name = f"scrcpy_{options['scid']}" if "scid" in options else "scrcpy"
    state.processes.add(name)
    try:
        if options.get("video") != "false" and "list_apps" not in options:
            import mobile_agent.virtual.scrcpy.video  # noqa: F401 - loading PyAV is part of the start-up time
        if shell.closed_event.wait(max(ready_time - time.monotonic(), 0)):
            return 129
        if options.get("list_apps") == "true":
            write_line(_format_app_list(state))
        else:
            _ServerProcess(state, options, shell, write_line).serve_client(name)
    finally:
        state.processes.discard(name)
    return 0


def _format_app_list(state: PhoneState) -> str:
    with state.lock:
        packages = dict.fromkeys(activity.partition("/")[0] for activity in state.display.activities)
        labels = {**getattr(state.display, "app_labels", {}), **state.conditions.app_labels}
    rows = ["[server] INFO: List of apps:"]
    for package in packages:
        label = labels.get(package, package)  # Android's label of an app that declares none
        padding = _LABEL_COLUMN_WIDTH - len(label.encode("utf-16-le")) // 2
        separator = " " * padding if padding > 0 else "\n   " + " " * _LABEL_COLUMN_WIDTH
        rows.append(f" {'*' if package.startswith('com.android.') else '-'} {label}{separator} {package}")
    return "\n".join(rows)


class _ServerProcess:
    def __init__(
        self, state: PhoneState, options: Mapping[str, str], shell: AdbStream, write_line: Callable[[str], None]
    ) -> None:
        self._state = state
        self._options = options
        self._write_line = write_line
        self._watched_streams = [shell]
        self._stopped = threading.Event()
        self._incoming_streams: queue.SimpleQueue[AdbStream] = queue.SimpleQueue()

    def serve_client(self, socket_name: str) -> None:
        try:
            if streams := self._accept_streams(socket_name):
                self._run_streams(streams)
        finally:
            self._stopped.set()

    def _is_running(self) -> bool:
        has_closed_stream = any(stream.closed_event.is_set() for stream in self._watched_streams)
        return not (has_closed_stream or self._stopped.is_set() or self._state.conditions.scrcpy_fault == "killed")

    def _accept_streams(self, socket_name: str) -> dict[str, AdbStream] | None:
        """Listen until the client has opened each enabled socket. Return None if the process ends first."""

        def hold_stream(stream: AdbStream) -> None:
            self._incoming_streams.put(stream)
            self._stopped.wait()

        kinds = [kind for kind in ("video", "audio", "control") if self._options.get(kind) != "false"]
        streams: list[AdbStream] = []
        self._state.abstract_sockets[socket_name] = hold_stream
        try:
            while len(streams) < len(kinds):
                if not self._is_running():
                    return None
                with contextlib.suppress(queue.Empty):
                    streams.append(self._incoming_streams.get(timeout=_POLL_INTERVAL))
                    if len(streams) == 1:
                        streams[0].write_bytes(b"\0")
        finally:
            del self._state.abstract_sockets[socket_name]
        streams[0].write_bytes(b"Virtual phone".ljust(64, b"\0"))
        self._watched_streams += streams
        return dict(zip(kinds, streams, strict=True))

    def _run_streams(self, streams: Mapping[str, AdbStream]) -> None:
        sender = None
        if "audio" in streams:
            streams["audio"].write_bytes(bytes(4))  # the codec ID 0 tells the client that there is no audio
        if "video" in streams:
            if self._state.conditions.scrcpy_fault == "encoder_error":
                self._write_line("[server] ERROR: Capture/encoding error: java.lang.IllegalStateException: null")
                return
            from mobile_agent.virtual.scrcpy.video import VideoSender

            sender = VideoSender(self._state, self._options, streams["video"])
            self._start_thread(lambda: sender.send_pictures(self._stopped))
        if "control" in streams:
            self._start_thread(ControlReceiver(self._state, streams["control"], sender).process_messages)
        while self._is_running():
            self._watched_streams[0].closed_event.wait(_POLL_INTERVAL)
        if self._state.conditions.scrcpy_fault == "killed":
            self._write_line("Killed")

    def _start_thread(self, function: Callable[[], None]) -> None:
        def run_until_disconnect() -> None:
            try:
                with contextlib.suppress(OSError):
                    function()
            finally:
                self._stopped.set()

        threading.Thread(target=run_until_disconnect, name="scrcpy", daemon=True).start()
