"""Which scrcpy-server file reaches the phone. Downloads come from a server on loopback."""

import hashlib
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from controller.actions import Type
from controller.android.device import connect_device
from controller.android.scrcpy import server_file
from controller.android.scrcpy.process import PHONE_PATH
from controller.concurrency import wait_until
from controller.errors import DeviceError

RELEASE_CONTENT = bytes(range(256)) * 600  # more than one chunk of the sync protocol


@pytest.fixture
def release_host(monkeypatch, tmp_path):
    """Serves `content` as the pinned release once `is_reachable` is set, and counts the requests."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            host.request_count += 1
            host.is_reachable.wait(20)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(host.content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as host:
        host.content, host.request_count, host.is_reachable = RELEASE_CONTENT, 0, threading.Event()
        host.is_reachable.set()
        threading.Thread(target=host.serve_forever, args=[0.01], daemon=True).start()
        url, digest = f"http://127.0.0.1:{host.server_port}/server", hashlib.sha256(RELEASE_CONTENT).hexdigest()
        monkeypatch.setattr(server_file, "PINNED_RELEASE", server_file.Release("5.2", url, digest))
        monkeypatch.setattr("platformdirs.user_cache_path", lambda *_, **__: tmp_path / "cache")
        monkeypatch.setenv("PATH", str(tmp_path / "bin"))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE")
        yield host
        host.is_reachable.set()
        host.shutdown()


def start_stream(phone, **options):
    """Return the stream's failure, which is empty if it became active."""
    with closing(connect_device(phone.serial, port=phone.port, **options)) as device:
        stream = device.get_frame_stream()
        assert stream.wait_until_active(20) != bool(stream.failure)
        return stream.failure


def test_release_is_downloaded_and_pushed_once(start_phone, release_host, monkeypatch):
    phone = start_phone()
    phone.files[PHONE_PATH] = b"another version"
    assert start_stream(phone) == ""
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert start_stream(phone) == ""
    assert (phone.files[PHONE_PATH], release_host.request_count, len(phone.events("push"))) == (RELEASE_CONTENT, 1, 1)


def test_download_with_another_hash_is_neither_stored_nor_pushed(start_phone, release_host, tmp_path):
    phone, release_host.content = start_phone(), b"<html>Sign in to this network</html>"
    assert "SHA-256" in start_stream(phone)
    assert not phone.files and not list(tmp_path.glob("cache/*"))


def test_offline_mode_prevents_the_download(start_phone, release_host, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert "HF_HUB_OFFLINE" in start_stream(start_phone()) and release_host.request_count == 0


def test_unresponsive_host_delays_neither_typing_nor_close(start_phone, release_host):
    phone = start_phone()
    release_host.is_reachable.clear()
    with closing(connect_device(phone.serial, port=phone.port)) as device:
        device.get_frame_stream()
        assert wait_until(lambda: release_host.request_count, 10)
        device.perform(Type(text="你好"), device.capture())
    assert phone.display.text == "你好" and not any(
        download.done() for download in [*server_file._downloads.values()][-1:]
    )


@pytest.mark.skipif(sys.platform == "win32", reason="uses the executable bit")
@pytest.mark.parametrize("relative_path", ["bin/scrcpy-server", "share/scrcpy/scrcpy-server"])
def test_file_of_an_installed_scrcpy_is_preferred(start_phone, release_host, tmp_path, relative_path):
    for path in (tmp_path / "bin/scrcpy", tmp_path / relative_path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"installed")
        path.chmod(0o755)
    phone = start_phone(scrcpy_version="3.3.4")
    assert start_stream(phone) == ""
    assert (phone.files[PHONE_PATH], release_host.request_count) == (b"installed", 0)


def test_release_is_tried_after_an_installed_file_that_is_too_old(start_phone, release_host, tmp_path, monkeypatch):
    (tmp_path / "old").write_bytes(b"old")
    monkeypatch.setenv("SCRCPY_SERVER_PATH", str(tmp_path / "old"))
    phone = start_phone(scrcpy_version="1.25")
    start_stream(phone)
    assert len(phone.events("push")) == 2 and phone.files[PHONE_PATH] == RELEASE_CONTENT


def test_missing_configured_file_is_an_error(start_phone, tmp_path):
    with pytest.raises(DeviceError, match=r"--scrcpy-server is .*nowhere, which is not a file"):
        start_stream(start_phone(), scrcpy_server=tmp_path / "nowhere")
