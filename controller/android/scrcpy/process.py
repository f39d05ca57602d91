"""One scrcpy-server process on the phone, and its sockets."""

import contextlib
import re
import secrets
import socket
import threading
import time
from collections.abc import Mapping

from controller.android.adb.client import AdbProtocolError, read_bytes
from controller.android.adb.connection import AdbConnection
from controller.android.background_tasks import BackgroundTasks
from controller.android.scrcpy.errors import ScrcpyError

PHONE_PATH = "/data/local/tmp/mobile-agent-scrcpy-server.jar"
# By default, the server deletes its file, sends every clipboard change, and turns the screen on.
_COMMON_OPTIONS = {"audio": "false", "cleanup": "false", "clipboard_autosync": "false", "power_on": "false"}
_CONNECT_INTERVAL = 0.05
_DEVICE_NAME_SIZE = 64
_MAX_OUTPUT_SIZE = 1 << 20
_ERROR_LINE = re.compile(r"ERROR: (.+)|^(?!\[server])(\S.*)", re.MULTILINE)


class ServerProcess:
    """adbd kills the process when its shell socket closes, so it ends with this process, even after SIGKILL."""

    def __init__(self, connection: AdbConnection, version: str) -> None:
        self.version = version
        self.exited = threading.Event()
        self._connection = connection
        self._socket_id = f"{secrets.randbits(31):08x}"
        self._output = bytearray()
        self._lock = threading.Lock()
        self._sockets: list[socket.socket] = []
        self._exit_stack = contextlib.ExitStack()
        self._is_stopped = False

    @property
    def output(self) -> str:
        return self._output.decode(errors="replace").replace("\r\n", "\n")

    def start_process(self, options: Mapping[str, str], background_tasks: BackgroundTasks) -> None:
        all_options = {"scid": self._socket_id, "tunnel_forward": "true", **_COMMON_OPTIONS, **options}
        arguments = " ".join(f"{name}={value}" for name, value in all_options.items())
        command = f"CLASSPATH={PHONE_PATH} app_process / com.genymobile.scrcpy.Server {self.version} {arguments}"
        shell_socket = self._open_socket(f"exec:{command}")
        background_tasks.submit(lambda: self._read_output(shell_socket))

    def connect_sockets(self, socket_count: int) -> list[socket.socket]:
        """Return the first `socket_count` sockets of the server. The control socket is the last."""
        service, deadline = f"localabstract:scrcpy_{self._socket_id}", time.monotonic() + self._connection.timeout
        sockets: list[socket.socket] = []
        while not sockets:
            try:
                sockets.append(self._open_socket(service))
            except AdbProtocolError:
                if self.exited.wait(_CONNECT_INTERVAL) or time.monotonic() > deadline:
                    raise
        read_bytes(sockets[0], 1)
        sockets += [self._open_socket(service) for _ in range(socket_count - 1)]
        read_bytes(sockets[0], _DEVICE_NAME_SIZE)
        return sockets

    def describe_failure(self, error: Exception) -> ScrcpyError:
        """Return an error with the server's own message if it printed one, and with `error` otherwise."""
        if not self.exited.wait(0.2):
            return ScrcpyError(f"scrcpy-server does not respond ({error}).")
        match = _ERROR_LINE.search(self.output)
        return ScrcpyError(f"scrcpy-server exited ({(match[1] or match[2])[:300] if match else error}).")

    def stop_process(self) -> None:
        """Close all sockets, which also wakes the threads that read them."""
        with self._lock:
            self._is_stopped = True
            for open_socket in self._sockets:
                with contextlib.suppress(OSError):
                    open_socket.shutdown(socket.SHUT_RDWR)
            self._exit_stack.close()
        self.exited.set()

    def _open_socket(self, service: str) -> socket.socket:
        with contextlib.ExitStack() as stack:
            service_socket = stack.enter_context(self._connection.open_stream(service))
            with self._lock:
                if self._is_stopped:
                    raise ConnectionError("the server was stopped")
                self._sockets.append(service_socket)
                self._exit_stack.enter_context(stack.pop_all())
        return service_socket

    def _read_output(self, shell_socket: socket.socket) -> None:
        with contextlib.suppress(OSError):
            shell_socket.settimeout(None)
            while chunk := shell_socket.recv(1 << 16):
                self._output += chunk
                del self._output[:-_MAX_OUTPUT_SIZE]
        self.stop_process()
