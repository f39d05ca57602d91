"""Copying scrcpy-server to the phone, finding its version, and starting and stopping its processes."""

import hashlib
import re
import socket
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from controller.android.adb.connection import AdbConnection
from controller.android.background_tasks import BackgroundTasks
from controller.android.scrcpy import server_file
from controller.android.scrcpy.control import ControlChannel
from controller.android.scrcpy.errors import ScrcpyError
from controller.android.scrcpy.process import PHONE_PATH, ServerProcess
from controller.concurrency import wait_for_result
from controller.errors import DeviceError, RequestCancelledError

# The phone's encoder divides the bit rate among 60 frames. `python -m benchmarks.stream` measures its effect on OCR.
VIDEO_BIT_RATE = 32_000_000
_VIDEO_OPTIONS = {"video_bit_rate": str(VIDEO_BIT_RATE), "max_fps": "60"}
# Upstream's protocol is internal, and a major version may change it.
_MIN_VERSION, _MAX_MAJOR_VERSION = (3, 3), 5
_VERSION_MISMATCH = re.compile(r"The server version \((\d+\.\d+[\w.-]*)\) does not match")
# The package is on a line of its own if the label has 30 characters or more.
_APP_ROW = re.compile(r"^ [*-] (\S.*?)\s+(\w+(?:\.\w+)+)$", re.MULTILINE)


class Session(NamedTuple):
    process: ServerProcess
    control: ControlChannel
    video_socket: socket.socket | None


class ScrcpyServer:
    """Starts processes on demand until `stop_processes`. Each method raises ScrcpyError if it cannot."""

    def __init__(
        self, connection: AdbConnection, background_tasks: BackgroundTasks, file_path: Path | None, is_enabled: bool
    ) -> None:
        if is_enabled and file_path and not file_path.is_file():
            raise DeviceError(f"--scrcpy-server is {file_path}, which is not a file. Correct the path, or omit it.")
        self.version = server_file.PINNED_RELEASE.version  # an assumption until a process has started
        self._connection = connection
        self._background_tasks = background_tasks
        self._configured_path = file_path
        self.is_enabled = is_enabled
        self._launch_lock = threading.Lock()
        self._is_file_verified = False
        self._is_stopping = False
        self._processes: list[ServerProcess] = []
        self._sessions: list[Session] = []
        self._control_error: ScrcpyError | None = None
        self._download: Future[Path] | None = None

    @property
    def is_downloading(self) -> bool:
        return self._download is not None and not self._download.done()

    def open_video_session(self) -> Session:
        with self._launch_lock:
            return self._open_session(has_video=True)

    def get_control_channel(self, *, needs_touch: bool = False) -> ControlChannel:
        """Return the control socket of a running process, or of a new one. A failure is not retried in the run.

        A process that streams video drops a touch without notice unless it states the current video size, which a
        rotation changes. With `needs_touch`, the process therefore has no video.
        """
        self._raise_if_downloading()
        with self._launch_lock:
            for session in self._sessions:
                if not session.process.exited.is_set() and not (needs_touch and session.video_socket):
                    return session.control
            if self._control_error is None:
                try:
                    return self._open_session(has_video=False).control
                except ScrcpyError as error:
                    self._control_error = error
            raise self._control_error

    def list_app_labels(self) -> dict[str, str]:
        """Return the label of each launchable package. On a phone with many apps, this takes seconds."""

        def read_labels(process: ServerProcess) -> dict[str, str]:
            if not process.exited.wait(self._connection.timeout) or "List of apps:" not in process.output:
                raise ConnectionError("it listed no apps")
            return {package: label for label, package in _APP_ROW.findall(process.output)}

        self._raise_if_downloading()
        with nullcontext() if self._is_file_verified else self._launch_lock:
            return self._launch_server({"list_apps": "true"}, read_labels)

    def stop_processes(self) -> None:
        """Stop every process, and refuse new ones until `allow_processes`."""
        self._is_stopping = True
        for process in self._processes.copy():
            process.stop_process()

    def allow_processes(self) -> None:
        self._processes, self._sessions, self._control_error = [], [], None
        self._is_stopping = self._is_file_verified = False

    def _open_session(self, has_video: bool) -> Session:
        def connect_session(process: ServerProcess) -> Session:
            sockets = process.connect_sockets(1 + has_video)
            self._sessions.append(Session(process, ControlChannel(sockets[-1]), sockets[0] if has_video else None))
            return self._sessions[-1]

        return self._launch_server(_VIDEO_OPTIONS if has_video else {"video": "false"}, connect_session)

    def _launch_server[T](self, options: Mapping[str, str], use_process: Callable[[ServerProcess], T]) -> T:
        """Start a process from the first server file that has a supported version, and pass it to `use_process`."""
        if not self.is_enabled:
            raise ScrcpyError("scrcpy-server is not used with --capture screencap.")
        if self._is_file_verified:
            return self._run_process(options, use_process)
        for candidate in server_file.iter_server_files(self._configured_path):
            self._push_file(path := self._wait_for_download(candidate) if isinstance(candidate, Future) else candidate)
            try:
                return self._run_process(options, use_process)
            except ScrcpyError as error:
                # A file reveals its version only by rejecting another.
                if not (mismatch := _VERSION_MISMATCH.search(str(error))):
                    raise
            if _is_supported(version := mismatch[1]):
                self.version = version
                return self._run_process(options, use_process)
        raise ScrcpyError(
            f"{path} is scrcpy-server {version}, and only versions 3.3 to {_MAX_MAJOR_VERSION}.x are supported. "
            "Pass another file to --scrcpy-server, or omit that option."
        )

    def _wait_for_download(self, download: Future[Path]) -> Path:
        self._download = download
        return wait_for_result(download, self._raise_if_stopping)

    def _raise_if_downloading(self) -> None:
        """A blocked host must not delay an action that has a fallback."""
        if self.is_downloading:
            raise ScrcpyError("scrcpy-server is still being downloaded.")

    def _run_process[T](self, options: Mapping[str, str], use_process: Callable[[ServerProcess], T]) -> T:
        process = ServerProcess(self._connection, self.version)
        self._processes.append(process)
        self._raise_if_stopping()
        try:
            process.start_process(options, self._background_tasks)
            result = use_process(process)
        except OSError as error:
            failure = process.describe_failure(error)
            process.stop_process()
            raise failure from error
        self._is_file_verified = True
        return result

    def _push_file(self, path: Path) -> None:
        """Copy `path` to the phone, unless the phone's copy has the same content."""
        try:
            content = path.read_bytes()
            if hashlib.sha256(content).hexdigest() not in self._connection.run_query(f"sha256sum {PHONE_PATH}"):
                self._connection.push_file(content, PHONE_PATH)
        except OSError as error:
            raise ScrcpyError(f"{path} could not be copied to the phone ({error}).") from error

    def _raise_if_stopping(self) -> None:
        if self._is_stopping:
            raise RequestCancelledError("The start of scrcpy-server was cancelled, because the device is closing.")


def _is_supported(version: str) -> bool:
    major, minor = map(int, re.findall(r"\d+", version)[:2])
    return (major, minor) >= _MIN_VERSION and major <= _MAX_MAJOR_VERSION
