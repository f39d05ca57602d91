"""Builds APK files for the virtual phone. Each contains only a manifest that names one of the demo apps."""

import io
import struct
import zipfile

_NO_INDEX = 0xFFFFFFFF


def create_apk(package: str) -> bytes:
    """Return an APK whose binary manifest is `<manifest package="PACKAGE"/>`. A physical phone would reject it."""
    strings = [
        struct.pack("<H", len(text)) + f"{text}\0".encode("utf-16-le") for text in ("manifest", "package", package)
    ]
    offsets = struct.pack("<3I", 0, len(strings[0]), len(strings[0] + strings[1]))
    pool = _create_chunk(0x0001, struct.pack("<5I", 3, 0, 0, 28 + len(offsets), 0), offsets + b"".join(strings))
    node_header, name = struct.pack("<II", 1, _NO_INDEX), struct.pack("<II", _NO_INDEX, 0)
    attribute = struct.pack("<IIIHBBI", _NO_INDEX, 1, 2, 8, 0, 3, 2)
    start_element = _create_chunk(0x0102, node_header, name + struct.pack("<6H", 20, 20, 1, 0, 0, 0) + attribute)
    manifest = _create_chunk(0x0003, b"", pool + start_element + _create_chunk(0x0103, node_header, name))
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo("AndroidManifest.xml"), manifest)
    return buffer.getvalue()


def _create_chunk(chunk_type: int, header: bytes, body: bytes) -> bytes:
    body += bytes(-len(body) % 4)
    return struct.pack("<HHI", chunk_type, 8 + len(header), 8 + len(header) + len(body)) + header + body
