"""Downloads the pinned OCR models into the cache."""

import os
import re
import shutil
import tarfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path, PurePosixPath

from filelock import FileLock, Timeout
from huggingface_hub import constants

from perception.ocr import weight_manifest
from perception.ocr.download import DownloadError, Source, download_file
from perception.ocr.download_progress import show_progress
from perception.ocr.weight_manifest import Host, PinnedFile, PinnedModel


def download_models(models: Sequence[PinnedModel], cache_directory: Path, notify: Callable[[str], None]) -> None:
    """Store each model in `cache_directory / model.name`. A file gets its final name only after verification."""
    if constants.is_offline_mode():
        raise DownloadError("HF_HUB_OFFLINE is set, which disables every host")
    partial_directory = cache_directory / "partial"
    partial_directory.mkdir(parents=True, exist_ok=True)
    lock = FileLock(cache_directory / "download.lock")
    try:
        acquired_lock = lock.acquire(blocking=False)
    except Timeout:
        notify(f"Waiting for another process to download the OCR weights (lock file: {lock.lock_file}).")
        acquired_lock = lock.acquire()
    with acquired_lock:
        missing_files = [
            (model, file)
            for model in models
            for file in model.files
            if not file.matches_file(cache_directory / model.name / file.name)
        ]
        if missing_files:
            _download_files(missing_files, cache_directory, partial_directory, notify)
        for path in partial_directory.iterdir():
            path.unlink()


def _download_files(
    files: Sequence[tuple[PinnedModel, PinnedFile]],
    cache_directory: Path,
    partial_directory: Path,
    notify: Callable[[str], None],
) -> None:
    hosts = _get_hosts()
    total_size = sum(file.size for _, file in files)
    completed_size, last_host_name = 0, ""
    notify(f"Downloading the OCR weights ({max(total_size / 1e6, 1):.0f} MB, once).")
    with show_progress("OCR weights", total_size, notify) as report_progress:

        def report_fraction(fraction: float) -> None:
            report_progress(completed_size + fraction * file.size)

        for model, file in files:
            output_directory = cache_directory / model.name
            output_directory.mkdir(exist_ok=True)
            if not file.matches_file(output_directory / file.name):  # an archive supplies several files
                sources = [_build_source(host, headers, model, file) for host, headers in hosts.items()]
                sources.sort(key=lambda source: source.host_name != last_host_name)
                source, path = download_file(sources, partial_directory, report_fraction)
                last_host_name = source.host_name
                if source.file == model.archive:
                    _unpack_archive(path, model, output_directory)
                else:
                    path.replace(output_directory / file.name)
            completed_size += file.size


def _get_hosts() -> dict[Host, Mapping[str, str]]:
    """Return the hosts in order of preference, each with its request headers."""
    hub = weight_manifest.HUGGING_FACE
    if endpoint := os.environ.get("HF_ENDPOINT", "").strip().rstrip("/"):
        redacted_endpoint = re.sub(r"[^/]*@", "", endpoint)
        hub = hub._replace(name=f"HF_ENDPOINT={redacted_endpoint}", endpoint=endpoint)
    # A private mirror may require the token. httpx2 removes the header on a redirect to another origin.
    # Not huggingface_hub.get_token: it can refresh a saved login over the network, from a host that may be blocked.
    token = os.environ.get("HF_TOKEN", "").strip()
    hub_headers = {"Authorization": f"Bearer {token}"} if token else {}
    return {hub: hub_headers, **{host: {} for host in weight_manifest.ALTERNATIVE_HOSTS}}


def _build_source(host: Host, headers: Mapping[str, str], model: PinnedModel, file: PinnedFile) -> Source:
    remote_file = model.archive if host.serves_archive else file
    url = host.endpoint + host.path_template.format(model=model, file=remote_file)
    return Source(host.name, url, remote_file, headers)


def _unpack_archive(archive_path: Path, model: PinnedModel, output_directory: Path) -> None:
    """Extract and verify the files of `model`. Output paths come from the manifest, never from the archive."""
    temporary_path = archive_path.with_suffix(".member")
    with tarfile.open(archive_path) as archive:
        members = {PurePosixPath(member.name).name: member for member in archive if member.isfile()}
        for file in model.files:
            if (member := members.get(file.name)) and (content := archive.extractfile(member)):
                with temporary_path.open("wb") as output:
                    shutil.copyfileobj(content, output)
            if not file.matches_file(temporary_path):
                raise DownloadError(f"{model.archive.name} contains no {file.name} with SHA-256 {file.sha256}")
            temporary_path.replace(output_directory / file.name)
