"""The lifetime of the virtual adbd's streams."""

import queue
import socket
import struct

from mobile_agent.virtual.adb.daemon import AdbDaemon
from mobile_agent.virtual.conditions import Conditions


def test_stream_is_closed_for_other_threads_when_its_service_returns():
    streams = queue.SimpleQueue()
    daemon = AdbDaemon(Conditions(), lambda name: streams.put)
    try:
        with socket.create_connection(("127.0.0.1", daemon.port)) as host_socket:
            host_socket.sendall(struct.pack("<4sIIIII", b"OPEN", 1, 0, 0, 0, 0))
            assert streams.get(timeout=10).closed_event.wait(10)
    finally:
        daemon.stop_listening()
