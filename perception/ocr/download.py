"""Resumable, verified download of a file that several hosts serve."""

import hashlib
import queue
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import httpx2

from perception.errors import PerceptionError
from perception.ocr.weight_manifest import PinnedFile

# Durations are in seconds.
STAGGER_DELAY = 1.0  # between the requests to two hosts, unless the first one fails earlier
CONNECT_TIMEOUT = 8.0  # for DNS and TCP; it bounds the start-up delay on a network that drops every packet
READ_TIMEOUT = 30.0  # without a byte on an open connection; a transfer has no total timeout
RETRY_DELAYS = (0.5, 2.0)
PREFETCH_SIZE = 65_536  # bytes; a throttled host can send its headers first and still be the slowest


class Source(NamedTuple):
    host_name: str
    url: str
    file: PinnedFile
    headers: Mapping[str, str]


class DownloadError(PerceptionError):
    """Every source failed. The message lists each host with its cause."""


class _Stream(NamedTuple):
    source: Source
    offset: int
    chunks: Iterator[bytes]
    resources: ExitStack


def download_file(
    sources: Sequence[Source], directory: Path, report_progress: Callable[[float], None]
) -> tuple[Source, Path]:
    """Return the source that completed the download, and the verified file in `directory`.

    The caller holds a lock on `directory`. Sources of the same file resume each other's partial download.
    """
    candidates = list(sources)
    failures: dict[str, str] = {}
    paths = {source.host_name: directory / f"{source.file.sha256}.partial" for source in sources}
    is_partial_file_shared = True
    while stream := _HostSelector(paths, failures).open_fastest_stream(candidates):
        source = stream.source
        candidates = [c for c in candidates if c != source and c.host_name not in failures]
        path = paths[source.host_name]
        previous_size = _get_resume_offset(path, source)
        _write_stream(stream, path, report_progress)
        if source.file.matches_file(path):
            return source, path
        size = path.stat().st_size
        if size >= source.file.size:
            digest = hashlib.sha256(path.read_bytes()).hexdigest()
            path.unlink()
            if stream.offset == 0 or not is_partial_file_shared:
                failures[source.host_name] = f"SHA-256 is {digest[:12]}, expected {source.file.sha256[:12]}"
                continue
            # The incorrect bytes may be from another host. One partial file per host identifies the faulty one.
            paths = {name: paths[name].with_suffix(f".{index}.partial") for index, name in enumerate(paths)}
            is_partial_file_shared = False
        elif size <= previous_size:
            failures[source.host_name] = f"transfer interrupted at byte {size:,}, and the host cannot resume it"
            continue
        candidates.append(source)
    raise DownloadError("; ".join(f"{source.host_name}: {failures[source.host_name]}" for source in sources))


def _write_stream(stream: _Stream, path: Path, report_progress: Callable[[float], None]) -> None:
    """Write `stream` to `path`. An interrupted transfer keeps its bytes; the caller detects it from the file size."""
    with stream.resources, path.open("ab", buffering=0) as output, suppress(httpx2.RequestError):
        size = output.truncate(stream.offset)
        for chunk in stream.chunks:
            size += output.write(chunk)
            if size > stream.source.file.size:
                return
            report_progress(size / stream.source.file.size)


def _get_resume_offset(path: Path, source: Source) -> int:
    # A server rejects a range that starts at the end of the file, so a complete file resumes at its last byte.
    return min(path.stat().st_size, source.file.size - 1) if path.exists() else 0


class _HostSelector:
    """Sends staggered requests and selects the first host that delivers PREFETCH_SIZE bytes or the entire file.

    Requests run on daemon threads, because a DNS lookup has no timeout and must not block Ctrl-C or the exit.
    """

    def __init__(self, partial_paths: Mapping[str, Path], failures: dict[str, str]) -> None:
        self._partial_paths, self._failures = partial_paths, failures
        self._results: queue.SimpleQueue[tuple[str, _Stream | str]] = queue.SimpleQueue()
        self._connected_hosts: set[str] = set()
        # Acquired once, by the fastest request or on exit. The other requests stop when they find it locked.
        self._finish_lock = threading.Lock()

    def open_fastest_stream(self, sources: Sequence[Source]) -> _Stream | None:
        """Return the first responsive stream, or None if all hosts fail. Record each failure's cause in `failures`."""
        queued_sources = list(sources)
        pending_hosts: set[str] = set()
        next_start_time = time.monotonic()
        connect_deadline = next_start_time + CONNECT_TIMEOUT
        try:
            while queued_sources or (
                pending_hosts and (time.monotonic() < connect_deadline or pending_hosts & self._connected_hosts)
            ):
                if queued_sources and time.monotonic() >= next_start_time:
                    source = queued_sources.pop(0)
                    pending_hosts.add(source.host_name)
                    threading.Thread(target=self._request_with_retries, args=[source], daemon=True).start()
                    next_start_time = time.monotonic() + STAGGER_DELAY
                with suppress(queue.Empty):
                    host_name, result = self._results.get(timeout=0.05)
                    if isinstance(result, _Stream):
                        return result
                    self._failures[host_name] = result
                    pending_hosts.remove(host_name)
                    next_start_time = time.monotonic()
        finally:
            self._finish_lock.acquire(blocking=False)
        self._failures.update(dict.fromkeys(pending_hosts, f"no connection within {CONNECT_TIMEOUT:g} s"))
        return None

    def _request_with_retries(self, source: Source) -> None:
        for retry_delay in (*RETRY_DELAYS, None):
            try:
                self._request_stream(source)
                return
            except Exception as error:  # noqa: BLE001 - an invalid URL, proxy or CA setting raises no httpx2.HTTPError
                if retry_delay is None or not _is_transient(error):
                    self._results.put((source.host_name, _describe_error(error)))
                    return
            time.sleep(retry_delay)

    def _request_stream(self, source: Source) -> None:
        def record_connection(event_name: str, _details: object) -> None:
            if event_name.endswith("connect_tcp.complete"):
                self._connected_hosts.add(source.host_name)

        if self._finish_lock.locked():
            return
        offset = _get_resume_offset(self._partial_paths[source.host_name], source)
        headers = {**source.headers, "Accept-Encoding": "identity"} | ({"Range": f"bytes={offset}-"} if offset else {})
        with ExitStack() as resources:
            client = resources.enter_context(httpx2.Client(follow_redirects=True, timeout=READ_TIMEOUT))
            request = client.stream("GET", source.url, headers=headers, extensions={"trace": record_connection})
            response = resources.enter_context(request).raise_for_status()
            if response.status_code != httpx2.codes.PARTIAL_CONTENT:
                offset = 0
            chunks, prefix = response.iter_bytes(), b""
            for chunk in chunks:
                prefix += chunk
                if len(prefix) >= PREFETCH_SIZE or self._finish_lock.locked():
                    break
            else:
                # A captive portal's page or a Git LFS pointer must not overwrite the partial download.
                if (size := offset + len(prefix)) != source.file.size:
                    raise ValueError(f"{source.file.name} has {size:,} bytes, expected {source.file.size:,}")
            if self._finish_lock.acquire(blocking=False):
                stream = _Stream(source, offset, chain([prefix], chunks), resources.pop_all())
                self._results.put((source.host_name, stream))


def _is_transient(error: Exception) -> bool:
    if isinstance(error, httpx2.HTTPStatusError):
        return error.response.is_server_error
    return isinstance(error, httpx2.ReadError | httpx2.RemoteProtocolError)


def _describe_error(error: Exception) -> str:
    if isinstance(error, httpx2.HTTPStatusError):
        return f"HTTP {error.response.status_code}"
    if isinstance(error, httpx2.TimeoutException):
        return f"no data for {READ_TIMEOUT:g} s"
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
