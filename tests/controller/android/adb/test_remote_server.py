"""An adb server on another host, which is simulated by the loopback address 127.0.0.2."""

import contextlib
import socket
import socketserver
import subprocess
import sys
import threading

import pytest

from controller.actions import Tap
from controller.android.adb.client import find_adb
from controller.android.device import connect_device, list_devices
from controller.errors import DeviceError

pytestmark = pytest.mark.skipif(sys.platform == "darwin", reason="macOS has no 127.0.0.2")
REMOTE_HOST = "127.0.0.2"


def copy_stream(source, destination):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            destination.sendall(data)
        destination.shutdown(socket.SHUT_WR)


def find_free_port(host):
    with socket.create_server((host, 0)) as listener:
        return listener.getsockname()[1]


def set_variables(monkeypatch, variables, port):
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(host=REMOTE_HOST, port=port))


@pytest.fixture
def remote_port(adb_server):
    """A port of REMOTE_HOST that forwards to the test's adb server, which listens only on 127.0.0.1."""

    def forward_connection(client, address, server):
        with socket.create_connection(("127.0.0.1", adb_server.port)) as upstream:
            threading.Thread(target=copy_stream, args=(client, upstream), daemon=True).start()
            copy_stream(upstream, client)

    with socketserver.ThreadingTCPServer((REMOTE_HOST, 0), forward_connection) as server:
        server.daemon_threads = True
        server.socket.listen(64)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


@pytest.mark.parametrize(
    "variables",
    [
        {"ADB_SERVER_SOCKET": "tcp:{host}:{port}"},
        {"ADB_SERVER_SOCKET": "tcp:{host}:{port}", "ANDROID_ADB_SERVER_ADDRESS": "127.0.0.3"},
        {"ANDROID_ADB_SERVER_ADDRESS": "{host}", "ANDROID_ADB_SERVER_PORT": "{port}"},
        {"ANDROID_ADB_SERVER_HOST": "{host}", "ANDROID_ADB_SERVER_PORT": "{port}"},
    ],
    ids=" ".join,
)
def test_phone_is_operated_through_remote_server(start_phone, remote_port, monkeypatch, variables):
    phone = start_phone()
    set_variables(monkeypatch, variables, remote_port)
    assert list_devices() == [(phone.serial, "device")]
    device = connect_device()
    device.perform(Tap(point=(5, 6)), device.capture())
    assert phone.events("tap") == ["5 6"]


def test_unreachable_remote_server_is_reported_and_no_local_server_starts(monkeypatch):
    port = find_free_port(REMOTE_HOST)
    monkeypatch.setenv("ADB_SERVER_SOCKET", f"tcp:{REMOTE_HOST}:{port}")
    monkeypatch.setattr(subprocess, "run", lambda *arguments, **options: pytest.fail("adb was started"))
    with pytest.raises(DeviceError, match=f"{REMOTE_HOST}, port {port}, does not respond.*ADB_SERVER_SOCKET"):
        connect_device()


def test_virtual_phone_server_ignores_environment(start_phone, monkeypatch):
    monkeypatch.setenv("ADB_SERVER_SOCKET", f"tcp:{REMOTE_HOST}:{find_free_port(REMOTE_HOST)}")
    assert start_phone().connect().state().app


@pytest.mark.parametrize(
    "variables",
    [
        {"ADB_SERVER_SOCKET": "tcp:{port}"},
        {"ANDROID_ADB_SERVER_ADDRESS": "127.0.0.1", "ANDROID_ADB_SERVER_PORT": "{port}"},
    ],
    ids=" ".join,
)
def test_local_server_from_environment_is_started(monkeypatch, variables):
    port = find_free_port("127.0.0.1")
    set_variables(monkeypatch, variables, port)
    try:
        assert list_devices() == []
    finally:
        subprocess.run([find_adb(), "-L", f"tcp:{port}", "kill-server"], check=False)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ADB_SERVER_SOCKET", "127.0.0.2:5037"),
        ("ADB_SERVER_SOCKET", "tcp:127.0.0.2:70000"),
        ("ANDROID_ADB_SERVER_ADDRESS", "127.0.0.2:5037"),
    ],
)
def test_malformed_address_error_names_variable(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(DeviceError, match=f"{name} is '{value}'"):
        connect_device()
