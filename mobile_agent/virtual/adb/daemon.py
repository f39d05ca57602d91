"""adbd: the device side of the ADB wire protocol, on a loopback port."""

import contextlib
import itertools
import queue
import socket
import struct
import threading
from collections.abc import Callable

from mobile_agent.virtual.conditions import Conditions

_HEADER = struct.Struct("<4sIIIII")  # command, arg0, arg1, payload size, checksum, magic
_PROTOCOL_VERSION = 0x01000001
_MAX_PAYLOAD_SIZE = 1 << 20
_AUTH_TOKEN, _AUTH_PUBLIC_KEY = 1, 3
_BANNER = b"device::ro.product.name=virtual;ro.product.model=Virtual;ro.product.device=virtual;features=shell_v2,cmd"

type Service = Callable[[AdbStream], None]
type ServiceResolver = Callable[[str], Service | None]


class AdbStream:
    """The byte stream of one service that the host opened."""

    def __init__(self, connection: _HostConnection, conditions: Conditions, local_id: int, remote_id: int) -> None:
        self.closed_event = threading.Event()
        self._connection = connection
        self._conditions = conditions
        self._stream_ids = local_id, remote_id
        self._acknowledgments = threading.Semaphore(0)
        self._received_chunks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._read_buffer = b""

    def write_bytes(self, data: bytes) -> None:
        """Send `data` in chunks, and wait for each acknowledgment. Raise ConnectionError if the stream closes."""
        buffer, chunk_size = memoryview(data), self._connection.max_payload_size
        for offset in range(0, len(buffer), chunk_size):
            if self.closed_event.is_set():
                raise ConnectionError
            chunk = buffer[offset : offset + chunk_size]
            if bytes_per_second := self._conditions.bytes_per_second:
                self.closed_event.wait(len(chunk) / bytes_per_second)
            self.send_message(b"WRTE", chunk)
            self._acknowledgments.acquire()

    def read_bytes(self, size: int) -> bytes:
        """Return exactly `size` bytes. Raise ConnectionError if the stream closes first."""
        while len(self._read_buffer) < size:
            if not (chunk := self._received_chunks.get()):
                raise ConnectionError
            self._read_buffer += chunk
        data, self._read_buffer = self._read_buffer[:size], self._read_buffer[size:]
        return data

    def drop_connection(self) -> None:
        self._connection.shut_down_socket()

    def send_message(self, command: bytes, payload: bytes | memoryview = b"") -> None:
        self._connection.send_message(command, *self._stream_ids, payload)

    def handle_message(self, command: bytes, payload: bytes) -> None:
        if command == b"WRTE":
            self.send_message(b"OKAY")
            self._received_chunks.put(payload)
            return
        if command == b"CLSE":
            self.closed_event.set()
            self._received_chunks.put(b"")
        self._acknowledgments.release()


class AdbDaemon:
    """Accepts host connections from its construction until `stop_listening`, with one thread for each."""

    def __init__(self, conditions: Conditions, find_service: ServiceResolver) -> None:
        self._conditions = conditions
        self._find_service = find_service
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._connections: set[_HostConnection] = set()
        self._is_stopped = False
        self.port: int = self._listener.getsockname()[1]
        threading.Thread(target=self._accept_connections, name="adbd", daemon=True).start()

    def drop_connections(self) -> None:
        for connection in self._connections.copy():
            connection.shut_down_socket()

    def stop_listening(self) -> None:
        self._is_stopped = True
        # On some operating systems, closing a socket does not wake a thread that is blocked in accept().
        with contextlib.suppress(OSError):
            socket.create_connection(("127.0.0.1", self.port), 1).close()
        self.drop_connections()

    def _accept_connections(self) -> None:
        with self._listener:
            while True:
                host_socket, _ = self._listener.accept()
                if self._is_stopped:
                    host_socket.close()
                    return
                threading.Thread(
                    target=self._serve_connection, args=[host_socket], name="adbd-connection", daemon=True
                ).start()

    def _serve_connection(self, host_socket: socket.socket) -> None:
        connection = _HostConnection(host_socket, self._conditions, self._find_service)
        self._connections.add(connection)
        with host_socket, contextlib.suppress(OSError):
            connection.process_messages()
        self._connections.discard(connection)


class _HostConnection:
    """One TCP connection from an adb server, which multiplexes any number of streams."""

    def __init__(self, host_socket: socket.socket, conditions: Conditions, find_service: ServiceResolver) -> None:
        self.max_payload_size = _MAX_PAYLOAD_SIZE
        self._conditions = conditions
        self._socket = host_socket
        self._find_service = find_service
        self._send_lock = threading.Lock()
        self._streams: dict[int, AdbStream] = {}
        self._id_counter = itertools.count(1)

    def process_messages(self) -> None:
        """Dispatch incoming messages until the connection ends, then close every stream."""
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            with self._socket.makefile("rb") as reader:
                while len(header := reader.read(_HEADER.size)) == _HEADER.size and not self._conditions.unreachable:
                    command, arg0, arg1, payload_size, _, _ = _HEADER.unpack(header)
                    if payload_size > _MAX_PAYLOAD_SIZE:
                        return
                    self._handle_message(command, arg0, arg1, reader.read(payload_size))
        finally:
            for stream in self._streams.copy().values():
                stream.handle_message(b"CLSE", b"")

    def send_message(self, command: bytes, arg0: int, arg1: int, payload: bytes | memoryview = b"") -> None:
        magic = int.from_bytes(command, "little") ^ 0xFFFFFFFF
        with self._send_lock:
            self._socket.sendall(_HEADER.pack(command, arg0, arg1, len(payload), 0, magic))
            if payload:
                self._socket.sendall(payload)

    def shut_down_socket(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def _handle_message(self, command: bytes, arg0: int, arg1: int, payload: bytes) -> None:
        if command in (b"CNXN", b"AUTH") and self._conditions.unauthorized:
            # Reject every signature. The public key gets no response, as while the authorization dialog is open.
            if command == b"CNXN" or arg0 != _AUTH_PUBLIC_KEY:
                self.send_message(b"AUTH", _AUTH_TOKEN, 0, bytes(20))
        elif command == b"CNXN":
            self.max_payload_size = min(arg1, _MAX_PAYLOAD_SIZE)
            self.send_message(b"CNXN", _PROTOCOL_VERSION, _MAX_PAYLOAD_SIZE, _BANNER)
        elif command == b"OPEN":
            if service := self._find_service(payload.rstrip(b"\0").decode(errors="replace")):
                local_id = next(self._id_counter)
                self._streams[local_id] = AdbStream(self, self._conditions, local_id, arg0)
                threading.Thread(
                    target=self._run_service, args=[service, local_id], name="adbd-stream", daemon=True
                ).start()
            else:
                self.send_message(b"CLSE", 0, arg0)
        elif stream := self._streams.get(arg1):
            stream.handle_message(command, payload)

    def _run_service(self, service: Service, local_id: int) -> None:
        stream = self._streams[local_id]
        with contextlib.suppress(OSError):
            try:
                stream.send_message(b"OKAY")
                service(stream)
            finally:
                del self._streams[local_id]
                stream.handle_message(b"CLSE", b"")  # unblocks the service's other threads that read or write
                stream.send_message(b"CLSE")
