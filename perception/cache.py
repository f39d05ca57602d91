"""A disk cache for data that is expensive to compute from other files."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from uuid import uuid4
from zlib import crc32

from platformdirs import user_cache_path

_CHECKSUM_SIZE = 4  # bytes
_LOGGER = logging.getLogger(__name__)


def get_cache_directory() -> Path:
    return user_cache_path("mobile-agent", appauthor=False)


def load_or_compute(compute: Callable[[], bytes], *source_paths: Path) -> bytes:
    """Return the result of `compute`, cached under a key that is derived from the contents of `source_paths`."""
    cache_key = "-".join(f"{crc32(path.read_bytes()):08x}" for path in source_paths)
    cache_path = get_cache_directory() / "derived" / cache_key
    with suppress(OSError):
        entry = cache_path.read_bytes()
        if entry[:_CHECKSUM_SIZE] == _compute_checksum(content := entry[_CHECKSUM_SIZE:]):
            return content
    _LOGGER.debug("No valid cache entry at %s; computing it from %s", cache_path, source_paths[0])
    content = compute()
    # An unwritable cache directory is not an error: the next call computes the content again.
    with suppress(OSError):
        cache_path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = cache_path.with_suffix(f".{uuid4().hex}")
        temporary_path.write_bytes(_compute_checksum(content) + content)
        temporary_path.replace(cache_path)
    return content


def _compute_checksum(content: bytes) -> bytes:
    return crc32(content).to_bytes(_CHECKSUM_SIZE)
