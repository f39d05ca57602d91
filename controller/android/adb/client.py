"""The client of a local or remote adb server: the host protocol, and locating and starting adb.

adbutils supplies only the adb executable. Its client sleeps after every command, reads large responses in quadratic
time, and starts a server on the default port regardless of the port that it was given.
"""

import contextlib
import importlib.util
import logging
import os
import re
import shutil
import socket
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path

from controller.errors import DeviceError, RequestCancelledError

_DEFAULT_PORT = 5037
_PLATFORM_TOOLS_URL = "https://developer.android.com/tools/releases/platform-tools"
_LOOPBACK = "127.0.0.1"

_logger = logging.getLogger(__name__)


class AdbProtocolError(ConnectionError):
    """The server did not respond with OKAY. After FAIL, the message is the server's."""


def find_adb(adb_path: str | os.PathLike[str] | None = None) -> str:
    """Return the path of the adb executable. `adb_path` is that file or its directory.

    The user's adb takes precedence over the bundled one, because two versions kill each other's server.
    """
    if adb_path:
        path = Path(os.fsdecode(adb_path).strip().strip('"')).expanduser()
        if executable := shutil.which("adb", path=path) if path.is_dir() else shutil.which(path):
            return executable
        raise DeviceError(f"There is no adb program at {adb_path}. Set --adb-path to the full path of adb, or omit it.")
    if executable := shutil.which(os.environ.get("ADBUTILS_ADB_PATH") or "adb"):
        return executable
    sdk_roots = [Path(os.environ[name]) for name in ("ANDROID_HOME", "ANDROID_SDK_ROOT") if os.environ.get(name)]
    if local_app_data := os.environ.get("LOCALAPPDATA"):
        sdk_roots.append(Path(local_app_data, "Android", "Sdk"))
    sdk_roots += [Path.home() / "Library" / "Android" / "sdk", Path.home() / "Android" / "Sdk"]
    directories = [sdk_root / "platform-tools" for sdk_root in sdk_roots]
    if (adbutils_spec := importlib.util.find_spec("adbutils")) and adbutils_spec.origin:
        directories.append(Path(adbutils_spec.origin).parent / "binaries")
    for directory in directories:
        if executable := shutil.which("adb", path=directory):
            return executable
    raise DeviceError(
        f"adb was not found on PATH or in {', '.join(map(str, directories))}. "
        f"Install Android's platform tools ({_PLATFORM_TOOLS_URL}), or set --adb-path."
    )


def write_request(adb_socket: socket.socket, request: str) -> None:
    """Send `request` with its length prefix of four hexadecimal digits."""
    data = request.encode()
    adb_socket.sendall(b"%04x%s" % (len(data), data))


def read_bytes(adb_socket: socket.socket, size: int) -> bytearray:
    """Return exactly `size` bytes, or raise ConnectionError if the socket closes first."""
    data = bytearray()
    while len(data) < size:
        if not (chunk := adb_socket.recv(size - len(data))):
            raise ConnectionError("adb closed the connection")
        data += chunk
    return data


def check_status(adb_socket: socket.socket) -> None:
    """Read the status of a request, and raise AdbProtocolError unless it is OKAY."""
    status = read_bytes(adb_socket, 4)
    if status == b"FAIL":
        raise AdbProtocolError(_read_text(adb_socket))
    if status != b"OKAY":
        raise AdbProtocolError("the program on adb's port is not adb")


def _read_text(adb_socket: socket.socket) -> str:
    return read_bytes(adb_socket, int(read_bytes(adb_socket, 4), 16)).decode(errors="replace")


def _read_server_address() -> tuple[str, int]:
    """Return the host and port from the environment. As in adb, ADB_SERVER_SOCKET overrides the other variables."""
    if socket_spec := os.environ.get("ADB_SERVER_SOCKET", "").strip():
        match = re.fullmatch(r"tcp:(?:([\w.-]+|\[[\w:.%]+\]):)?(\d+)", socket_spec)
        if not (match and 0 < int(match[2]) < 65536):
            raise DeviceError(
                f"ADB_SERVER_SOCKET is {socket_spec!r}. Set it to tcp:HOST:PORT or tcp:PORT, or unset it."
            )
        return (match[1] or _LOOPBACK).strip("[]"), int(match[2])
    port = os.environ.get("ANDROID_ADB_SERVER_PORT", "").strip() or str(_DEFAULT_PORT)
    if not (port.isdecimal() and 0 < int(port) < 65536):
        raise DeviceError(f"ANDROID_ADB_SERVER_PORT is {port!r}. Set it to a port number, or unset it.")
    # adb reads the first variable, and adbutils the second.
    for variable in ("ANDROID_ADB_SERVER_ADDRESS", "ANDROID_ADB_SERVER_HOST"):
        if host := os.environ.get(variable, "").strip():
            if not re.fullmatch(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|\[?[\w.%]*(:[\w.%]*){2,}\]?", host):
                raise DeviceError(
                    f"{variable} is {host!r}. Set it to a host name or an IP address, "
                    "and set the port in ANDROID_ADB_SERVER_PORT."
                )
            return host.strip("[]"), int(port)
    return _LOOPBACK, int(port)


class AdbClient:
    """Sends requests to the server in the environment variables, or to the caller's own local server at `port`."""

    def __init__(self, adb_path: str | None = None, port: int | None = None) -> None:
        host, self.port = (_LOOPBACK, port) if port else _read_server_address()
        self.host = _LOOPBACK if host == "localhost" else host
        self.can_restart_server = port is None and self.host == _LOOPBACK
        self._adb_path = find_adb(adb_path) if adb_path else None
        self._cancellation_lock = threading.Lock()
        self._cancellable_sockets: set[socket.socket] = set()
        self._is_cancelled = False

    @contextlib.contextmanager
    def open_socket(self, request: str, timeout: float, *, is_cancellable: bool = True) -> Iterator[socket.socket]:
        """Yield a socket on which the server has accepted `request`.

        Unless `is_cancellable` is True, `cancel_requests` does not interrupt the socket once it is open.
        """
        self._raise_if_cancelled()
        with socket.create_connection((self.host, self.port), timeout) as adb_socket:
            with self._cancellation_lock:
                self._raise_if_cancelled()
                if is_cancellable:
                    self._cancellable_sockets.add(adb_socket)
            try:
                adb_socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                write_request(adb_socket, request)
                check_status(adb_socket)
                yield adb_socket
            finally:
                with self._cancellation_lock:
                    self._cancellable_sockets.discard(adb_socket)
        if is_cancellable:
            # To the reader, a socket that was shut down is indistinguishable from the end of the output.
            self._raise_if_cancelled()

    def cancel_requests(self) -> None:
        """Shut down the open sockets, and raise RequestCancelledError for new ones until `resume_requests`."""
        with self._cancellation_lock:
            self._is_cancelled = True
            for adb_socket in self._cancellable_sockets:
                with contextlib.suppress(OSError):
                    adb_socket.shutdown(socket.SHUT_RDWR)

    def resume_requests(self) -> None:
        self._is_cancelled = False

    def send_request(self, request: str, timeout: float = 10) -> str:
        """Return the server's text response to the host request `request`."""
        with self.open_socket(request, timeout) as adb_socket:
            return _read_text(adb_socket)

    def list_devices(self) -> list[tuple[str, str]]:
        """Return the serial and state of each phone. Start the server if it is local and not running."""
        try:
            try:
                listing = self.send_request("host:devices")
            except ConnectionRefusedError:
                if self.host != _LOOPBACK:
                    raise
                self._start_server()
                listing = self.send_request("host:devices")
        except (OSError, UnicodeError) as error:
            if self.host != _LOOPBACK:
                raise DeviceError(
                    f"The adb server at {self.host}, port {self.port}, does not respond ({error}). Start it on that "
                    "host, or correct ADB_SERVER_SOCKET, ANDROID_ADB_SERVER_ADDRESS or ANDROID_ADB_SERVER_HOST."
                ) from error
            raise DeviceError(
                f"The adb server on port {self.port} does not respond ({error}). Run `adb kill-server` and retry, "
                "or set ANDROID_ADB_SERVER_PORT to a free port."
            ) from error
        return [(serial, state) for serial, _, state in (row.partition("\t") for row in listing.splitlines())]

    def _raise_if_cancelled(self) -> None:
        if self._is_cancelled:
            raise RequestCancelledError("The adb request was cancelled. Call close() before using the device again.")

    def _start_server(self) -> None:
        # -L overrides the environment variables, in which adb would treat the host 127.0.0.1 as remote.
        command = [self._adb_path or find_adb(), "-L", f"tcp:{self.port}", "start-server"]
        _logger.debug("Starting %s on port %d", command[0], self.port)
        try:
            # A new session keeps Ctrl-C from killing the server, which is still needed to restore the keyboard.
            subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, timeout=20, check=True, start_new_session=True
            )
        except (subprocess.SubprocessError, OSError) as error:
            reason = (getattr(error, "stderr", None) or b"").decode(errors="replace").strip() or error
            raise DeviceError(f"{command[0]} did not start ({reason}). Set --adb-path to a working adb.") from error
