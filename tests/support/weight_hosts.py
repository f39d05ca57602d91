"""Loopback servers with the URL formats of the four OCR weight hosts."""

import hashlib
import io
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from perception.ocr.weight_manifest import PinnedFile


def pin_content(name, content):
    return PinnedFile(name, len(content), hashlib.sha256(content).hexdigest())


def build_archive(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


class WeightHost(ThreadingHTTPServer):
    """Serves `routes`, a mapping from URL path to content. The other attributes inject faults."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.routes = {}
        self.request_headers = []
        self.error_statuses = []  # consumed by the next requests
        self.redirect_endpoint = None
        self.response_delay = 0
        self.chunk_delay = 0
        self.supports_ranges = True
        self.byte_limit = None  # per response; the connection then closes or, with `is_stalling`, stays idle
        self.is_stalling = False
        self.release_event = threading.Event()  # ends every delay and stall
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def list_ranges(self):
        return [headers["Range"] for headers in self.request_headers if "Range" in headers]

    def server_close(self):
        self.release_event.set()
        self.shutdown()
        super().server_close()

    def handle_error(self, request, client_address):
        """Ignore errors, because the client disconnects from every host except the fastest."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        host = self.server
        host.request_headers.append(self.headers)
        host.release_event.wait(host.response_delay)
        if host.redirect_endpoint:
            self.send_response(302)
            self.send_header("Location", host.redirect_endpoint + self.path)
            self.end_headers()
        elif host.error_statuses:
            self.send_error(host.error_statuses.pop(0))
        elif self.path not in host.routes:
            self.send_error(404)
        else:
            self._send_content(host.routes[self.path])

    def _send_content(self, content):
        host = self.server
        byte_range = self.headers["Range"] if host.supports_ranges else None
        offset = int(byte_range.removeprefix("bytes=").removesuffix("-")) if byte_range else 0
        if offset >= len(content):
            self.send_error(416)
            return
        self.send_response(206 if byte_range else 200)
        self.send_header("Content-Length", str(len(content) - offset))
        if byte_range:
            self.send_header("Content-Range", f"bytes {offset}-{len(content) - 1}/{len(content)}")
        self.end_headers()
        body = content[offset:][: host.byte_limit]
        for index in range(0, len(body), 20_000):
            host.release_event.wait(host.chunk_delay)
            self.wfile.write(body[index : index + 20_000])
        if host.is_stalling:
            host.release_event.wait()

    def log_message(self, *_):
        pass
