"""Locating the scrcpy-server file on this computer, and downloading upstream's release."""

import hashlib
import os
import shutil
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from controller.android.scrcpy.errors import ScrcpyError
from controller.concurrency import start_daemon_thread


class Release(NamedTuple):
    version: str
    url: str
    sha256: str


PINNED_RELEASE = Release(
    "5.2",
    "https://github.com/Genymobile/scrcpy/releases/download/v5.2/scrcpy-server-v5.2",
    "24c077cb675b72adfa759e9d46a561585201a999fba172e196de85c71aae7e56",
)
FILE_ADVICE = "Install scrcpy, or pass a scrcpy-server file from its releases to --scrcpy-server."
_DOWNLOAD_TIMEOUT = 10

_download_lock = threading.Lock()
_downloads: dict[Path, Future[Path]] = {}


def iter_server_files(configured_path: Path | None) -> Iterator[Future[Path] | Path]:
    """Yield `configured_path` alone, or the file of an installed scrcpy and then the pinned release.

    The download starts only when the iteration reaches it, and at most once in a process.
    """
    if configured_path:
        yield configured_path
        return
    if installed_path := _find_installed_file():
        yield installed_path
    from platformdirs import user_cache_path

    cache_path = user_cache_path("mobile-agent", appauthor=False) / f"scrcpy-server-v{PINNED_RELEASE.version}"
    if cache_path.is_file() and hashlib.sha256(cache_path.read_bytes()).hexdigest() == PINNED_RELEASE.sha256:
        yield cache_path
        return
    if os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE"):
        raise ScrcpyError(f"No usable scrcpy-server was found, and HF_HUB_OFFLINE disables its download. {FILE_ADVICE}")
    with _download_lock:
        if cache_path not in _downloads:
            _downloads[cache_path] = start_daemon_thread(_download_release, PINNED_RELEASE, cache_path)
    yield _downloads[cache_path]


def _find_installed_file() -> Path | None:
    """Search where scrcpy does: its variable, the directory of a portable build, and the installation prefix."""
    candidates = [Path(path)] if (path := os.environ.get("SCRCPY_SERVER_PATH")) else []
    if executable := shutil.which("scrcpy"):
        directory = Path(executable).resolve().parent
        candidates += [directory / "scrcpy-server", directory.parent / "share" / "scrcpy" / "scrcpy-server"]
    return next(filter(Path.is_file, candidates), None)


def _download_release(release: Release, cache_path: Path) -> Path:
    """Download `release`, and return `cache_path`, which is written only if the content has the pinned hash."""
    import httpx2

    try:
        content = httpx2.get(release.url, follow_redirects=True, timeout=_DOWNLOAD_TIMEOUT).raise_for_status().content
        if (digest := hashlib.sha256(content).hexdigest()) != release.sha256:
            raise ValueError(f"its SHA-256 is {digest[:12]}, expected {release.sha256[:12]}")
        cache_path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = cache_path.with_name(uuid4().hex)
        temporary_path.write_bytes(content)
        return temporary_path.replace(cache_path)
    except Exception as error:  # an invalid proxy or CA setting raises no httpx2.HTTPError
        reason = str(error).partition("\n")[0] or type(error).__name__
        raise ScrcpyError(f"The download of {release.url} failed ({reason}). {FILE_ADVICE}") from error
