"""Shell commands on one phone. Each has a timeout. Queries are retried after a disconnect, and input never is."""

import contextlib
import logging
import socket
import stat
import struct
import threading
import time
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from controller.android.adb.client import AdbClient, check_status, read_bytes, write_request
from controller.android.adb.discovery import connect_tcp, is_tcp_address, select_serial
from controller.errors import ActionFailed, ActionIncompleteError, ActionUncertainError, DeviceError, DeviceLost

_SHELL_SERVICE = "shell,v2,raw:"
_STDOUT_PACKET, _STDERR_PACKET, _EXIT_PACKET = 1, 2, 3
_MAX_ATTEMPTS = 4
_TCP_CONNECT_TIMEOUT = 4
_SYNC_CHUNK_SIZE = 64 << 10
# Large enough for a raw 1440x3200 screenshot. Memory pages that are never written are not allocated.
_DOWNLOAD_BUFFER_SIZE = 20 << 20
_INPUT_ERROR_MARKERS = ("Exception", "Error", "Unknown command", "Usage:", "not found", "Killed")

_logger = logging.getLogger(__name__)


class Download(NamedTuple):
    data: memoryview
    transfer_seconds: float  # from the first byte to the last


def open_connection(
    serial: str | None = None, *, adb_path: str | None = None, port: int | None = None, timeout: float
) -> AdbConnection:
    """Return a connection to the phone `serial`, or to the only attached phone if `serial` is None."""
    client = AdbClient(adb_path, port)
    return AdbConnection(client, select_serial(client, serial, timeout), timeout)


class AdbConnection:
    """Runs commands on the phone `serial`, each on its own socket. It is thread-safe."""

    def __init__(self, client: AdbClient, serial: str, timeout: float) -> None:
        self.serial = serial
        self.timeout = timeout
        self._client = client
        self._reconnect_lock = threading.Lock()

    def run_query(self, command: str) -> str:
        """Return the output of `command`, which must be idempotent."""
        return self.run_queries(command)[0]

    def run_queries(self, *commands: str) -> list[str]:
        """Run the idempotent `commands` concurrently, and return their outputs in order."""

        def run_commands() -> list[str]:
            deadline = time.monotonic() + self.timeout
            with contextlib.ExitStack() as stack:
                sockets = [stack.enter_context(self._open_service(_SHELL_SERVICE + command)) for command in commands]
                return [_read_shell_output(adb_socket, deadline) for adb_socket in sockets]

        return self.retry_on_disconnect(run_commands, commands[0])

    def retry_on_disconnect[T](self, operation: Callable[[], T], command: str) -> T:
        """Call the idempotent `operation` up to _MAX_ATTEMPTS times, reconnecting after each OSError.

        `command` identifies the operation in error messages.
        """
        reason = "timed out"
        for _ in range(_MAX_ATTEMPTS):
            try:
                return operation()
            except TimeoutError as error:
                # A wireless connection can break without an error, so a timeout may also be a disconnect.
                if not self._reconnect():
                    raise DeviceError(
                        f"The phone {self.serial} did not respond to `{command}` within {self.timeout:g} s "
                        "(adb_timeout). Check its cable or network, or restart it."
                    ) from error
            except OSError as error:
                reason = str(error)
                self._reconnect()
        raise DeviceLost(
            f"`{command}` failed {_MAX_ATTEMPTS} times on {self.serial} ({reason}). Check its cable or network."
        )

    def download_output(self, command: str, timeout: float | None = None, *, is_cancellable: bool = True) -> Download:
        """Return the raw output of `command`, like `adb exec-out`. Raise OSError on failure, without a retry."""
        deadline = time.monotonic() + (timeout or self.timeout)
        buffer, size, first_byte_time = np.empty(_DOWNLOAD_BUFFER_SIZE, np.uint8), 0, 0.0
        with self._open_service(f"exec:{command}", is_cancellable=is_cancellable) as adb_socket:
            check_status(_set_deadline(adb_socket, deadline))
            while byte_count := _set_deadline(adb_socket, deadline).recv_into(buffer.data[size:]):
                first_byte_time = first_byte_time or time.monotonic()
                size += byte_count
                if size == len(buffer):
                    buffer = np.concatenate([buffer, np.empty_like(buffer)])
        return Download(buffer.data[:size], time.monotonic() - first_byte_time if size else 0)

    @contextlib.contextmanager
    def open_stream(self, service: str) -> Iterator[socket.socket]:
        """Yield a socket to `service`, which `cancel_commands` does not interrupt. Raise OSError on failure."""
        with self._open_service(service, is_cancellable=False) as adb_socket:
            check_status(adb_socket)
            yield adb_socket

    def push_file(self, content: bytes, path: str) -> None:
        """Write `content` to `path` on the phone, like `adb push`. Raise OSError on failure, without a retry."""
        packets = [(b"SEND", f"{path},{stat.S_IFREG | 0o644}".encode())]
        packets += [(b"DATA", content[at : at + _SYNC_CHUNK_SIZE]) for at in range(0, len(content), _SYNC_CHUNK_SIZE)]
        with self._open_service("sync:") as adb_socket:
            check_status(adb_socket)
            adb_socket.sendall(b"".join(struct.pack("<4sI", name, len(data)) + data for name, data in packets))
            adb_socket.sendall(struct.pack("<4sI", b"DONE", int(time.time())))
            status, size = struct.unpack("<4sI", read_bytes(adb_socket, 8))
            if status != b"OKAY":
                raise OSError(read_bytes(adb_socket, size).decode(errors="replace"))

    def run_once(self, *commands: str, duration: float = 0, interval: float = 0) -> str:
        """Run `commands` at most once, starting them `interval` seconds apart, and return their joined output.

        Their expected `duration` extends the timeout. Raise ActionUncertainError if an exit status does not arrive.
        """
        with contextlib.ExitStack() as stack:
            # Selecting the transport sends nothing to the phone, so it is safe to retry.
            sockets = [
                self.retry_on_disconnect(lambda: stack.enter_context(self._open_transport()), "input") for _ in commands
            ]
            deadline = time.monotonic() + self.timeout + duration
            try:
                for index, (adb_socket, command) in enumerate(zip(sockets, commands, strict=True)):
                    time.sleep(interval if index else 0)
                    write_request(adb_socket, _SHELL_SERVICE + command)
                output = "".join(_read_shell_output(adb_socket, deadline) for adb_socket in sockets)
            except OSError as error:
                self._reconnect()
                raise ActionUncertainError("The phone did not confirm the action, which may have happened.") from error
        if "INJECT_EVENTS" in output:
            raise DeviceError(
                f"The phone {self.serial} rejects taps and keys from adb. In Developer options, enable "
                '"USB debugging (Security settings)" (USB 调试（安全设置）) on Xiaomi, Redmi and POCO, or its '
                "equivalent on other brands (USB 模拟点击, 禁止权限监控). Then reboot the phone."
            )
        return output

    def run_with_input(self, command: str, stdin: BinaryIO, timeout: float) -> str:
        """Run `command` at most once, and return its output. `timeout` applies to each chunk and to the output."""
        output = bytearray()
        with contextlib.ExitStack() as stack:
            adb_socket = self.retry_on_disconnect(lambda: stack.enter_context(self._open_transport()), command)
            # A command that rejects its input exits without reading the rest, and its output states the reason.
            with contextlib.suppress(OSError):
                write_request(adb_socket, f"exec:{command}")
                check_status(adb_socket)
                adb_socket.settimeout(timeout)
                with contextlib.suppress(ConnectionError):
                    while chunk := stdin.read(_SYNC_CHUNK_SIZE):
                        adb_socket.sendall(chunk)
                while chunk := adb_socket.recv(_SYNC_CHUNK_SIZE):
                    output += chunk
        if not output:
            self._reconnect()
            raise ActionIncompleteError(
                f"The phone did not respond to `{command}`, which may have run. Check its screen and its connection."
            )
        return output.decode(errors="replace")

    def run_input(self, *commands: str, duration: float = 0, interval: float = 0) -> None:
        """Run `input` commands with `run_once`, and raise ActionFailed if they print an error."""
        output = self.run_once(*commands, duration=duration, interval=interval)
        if any(marker in output for marker in _INPUT_ERROR_MARKERS):
            # The message omits the output, which may quote typed text.
            raise ActionFailed("The phone's `input` command failed.")

    def cancel_commands(self) -> None:
        """Make running and new commands fail immediately, without reconnecting, until `resume_commands`."""
        self._client.cancel_requests()

    def resume_commands(self) -> None:
        self._client.resume_requests()

    def _open_transport(self, *, is_cancellable: bool = True) -> contextlib.AbstractContextManager[socket.socket]:
        return self._client.open_socket(f"host:transport:{self.serial}", self.timeout, is_cancellable=is_cancellable)

    @contextlib.contextmanager
    def _open_service(self, service: str, *, is_cancellable: bool = True) -> Iterator[socket.socket]:
        with self._open_transport(is_cancellable=is_cancellable) as adb_socket:
            write_request(adb_socket, service)
            yield adb_socket

    def _probe_connection(self) -> OSError | None:
        """Run `echo` on the phone, and return the error, or None if it succeeds."""
        try:
            with self._open_service(_SHELL_SERVICE + "echo") as adb_socket:
                _read_shell_output(adb_socket, time.monotonic() + min(self.timeout, 3))
        except OSError as error:
            return error
        return None

    def _reconnect(self) -> bool:
        """Wait until the phone responds, and return whether it was disconnected. Raise DeviceLost after the timeout."""
        deadline, was_disconnected = time.monotonic() + self.timeout, False
        with self._reconnect_lock:
            while error := self._probe_connection():
                is_server_down = isinstance(error, ConnectionRefusedError)
                reason = str(error).partition("\n")[0]
                if time.monotonic() > deadline or (is_server_down and not self._client.can_restart_server):
                    raise DeviceLost(
                        f"The phone {self.serial} was disconnected and did not reconnect (adb: {reason}). "
                        "Check its cable or network, and that `adb devices` lists it."
                    )
                _logger.debug("Reconnecting to %s (adb: %s)", self.serial, reason)
                time.sleep(0.25 if was_disconnected else 0)
                was_disconnected = True
                if is_server_down:
                    self._client.list_devices()  # starts the server
                if is_tcp_address(self.serial):
                    timeout = min(max(deadline - time.monotonic(), 1), _TCP_CONNECT_TIMEOUT)
                    connect_tcp(self._client, self.serial, timeout)
        return was_disconnected


def _set_deadline(adb_socket: socket.socket, deadline: float) -> socket.socket:
    """Set the timeout of `adb_socket` to the time that remains until `deadline`, and return the socket."""
    adb_socket.settimeout(max(deadline - time.monotonic(), 0.001))
    return adb_socket


def _read_shell_output(adb_socket: socket.socket, deadline: float) -> str:
    """Return stdout followed by stderr. Only the exit packet distinguishes completion from a disconnect."""
    check_status(_set_deadline(adb_socket, deadline))
    streams = {_STDOUT_PACKET: bytearray(), _STDERR_PACKET: bytearray()}
    while True:
        packet_type, size = struct.unpack("<BI", read_bytes(_set_deadline(adb_socket, deadline), 5))
        data = read_bytes(adb_socket, size)
        if packet_type == _EXIT_PACKET:
            return (streams[_STDOUT_PACKET] + streams[_STDERR_PACKET]).decode(errors="replace")
        streams.get(packet_type, bytearray()).extend(data)
