"""Reading the package name from the binary manifest of an APK."""

import struct
import zipfile
import zlib
from pathlib import Path
from typing import BinaryIO

from controller.errors import ActionFailed

# The chunk types and the layouts below are those of AOSP's ResourceTypes.h.
_STRING_POOL_CHUNK, _START_ELEMENT_CHUNK = 0x0001, 0x0102
_UTF8_FLAG = 0x100
_MAX_MANIFEST_SIZE = 16 << 20


def read_package_name(apk: Path | BinaryIO) -> str:
    """Return the package that `apk` installs. Raise ActionFailed if it is no readable APK."""
    try:
        with zipfile.ZipFile(apk) as archive, archive.open("AndroidManifest.xml") as manifest:
            return _find_package_attribute(manifest.read(_MAX_MANIFEST_SIZE))
    except OSError as error:
        raise ActionFailed(f"Cannot read the APK file {apk}: {error.strerror or error}.") from None
    except zipfile.BadZipFile, zlib.error, struct.error, LookupError, ValueError, RuntimeError, EOFError:
        raise ActionFailed(
            f"{apk} is not a valid APK file. For an app bundle (.aab, .apks, .xapk), build a universal APK."
        ) from None


def _find_package_attribute(manifest: bytes) -> str:
    offset, pool = 8, b""
    while True:
        chunk_type, header_size, size = struct.unpack_from("<HHI", manifest, offset)
        chunk, offset = manifest[offset : offset + size], offset + max(size, 8)
        if chunk_type == _STRING_POOL_CHUNK:
            pool = chunk
        elif chunk_type == _START_ELEMENT_CHUNK:
            break
    first_offset, attribute_size, attribute_count = struct.unpack_from("<HHH", chunk, header_size + 8)
    for index in range(attribute_count):
        _, name_index, value_index = struct.unpack_from(
            "<III", chunk, header_size + first_offset + index * attribute_size
        )
        if _read_string(pool, name_index) == "package":
            return _read_string(pool, value_index)
    raise KeyError("package")


def _read_string(pool: bytes, index: int) -> str:
    _, header_size, _, _, _, flags, strings_offset = struct.unpack_from("<HHIIIII", pool)
    offset = strings_offset + struct.unpack_from("<I", pool, header_size + 4 * index)[0]
    if not flags & _UTF8_FLAG:
        return pool[offset + 2 : offset + 2 + 2 * struct.unpack_from("<H", pool, offset)[0]].decode("utf-16-le")
    # The character count and the byte count precede the text. Each has a second byte if its high bit is set.
    for _ in range(2):
        offset += 2 if pool[offset] & 0x80 else 1
    return pool[offset : pool.index(0, offset)].decode()
