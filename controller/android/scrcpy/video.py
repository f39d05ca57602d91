"""Parsing and decoding the video socket of scrcpy-server. Importing this module loads PyAV."""

import socket
import struct
from collections.abc import Iterator

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from controller.android.adb.client import read_bytes
from controller.android.scrcpy.errors import ScrcpyError

_PACKET_HEADER = struct.Struct(">QI")  # flags and presentation time, payload size
_MAX_PACKET_SIZE = 64 << 20
_SIZE_PACKET_FLAG = 1 << 63  # from version 4.0
_THUMBNAIL_SIZE = (32, 32)


def iter_pictures(video_socket: socket.socket, major_version: int) -> Iterator[tuple[av.VideoFrame, bool]]:
    """Yield each picture, and whether it is the first after a start of the encoder. Raise when the stream ends."""
    has_size_packets = major_version >= 4
    config_flag = 1 << (62 if has_size_packets else 63)
    if (codec_id := bytes(read_bytes(video_socket, 4 if has_size_packets else 12)[:4])) != b"h264":
        raise ScrcpyError(f"scrcpy-server sent the codec ID {codec_id!r}, expected b'h264'.")
    decoder, config = create_decoder(), b""
    while True:
        flags, size = _PACKET_HEADER.unpack(read_bytes(video_socket, _PACKET_HEADER.size))
        if has_size_packets and flags & _SIZE_PACKET_FLAG:
            continue  # the next config packet has the same size in its SPS
        if not 0 < size <= _MAX_PACKET_SIZE:
            raise ScrcpyError(f"scrcpy-server sent a video packet of {size} bytes.")
        payload = bytes(read_bytes(video_socket, size))
        if flags & config_flag:
            config = payload
            continue
        try:
            pictures = decoder.decode(av.Packet(config + payload))
        except av.FFmpegError as error:
            raise ScrcpyError(f"The video of scrcpy-server cannot be decoded ({error.strerror}).") from error
        for picture in pictures:
            yield picture, bool(config)
            config = b""


def create_decoder() -> av.VideoCodecContext:
    """Return a decoder that holds no picture back, because the last one of a transition has no successor."""
    decoder = av.CodecContext.create("h264", "r")
    decoder.thread_count = 1
    decoder.options = {"flags": "+low_delay", "err_detect": "explode"}
    return decoder


def convert_picture(picture: av.VideoFrame, size: tuple[int, int]) -> NDArray[np.uint8]:
    """Return `picture` as a BGR image of `size`. An encoder rounds the size of the display to a multiple of 2 to 16."""
    # `picture.reformat` would share one scaler between threads.
    image = np.asarray(VideoReformatter().reformat(picture, format="bgr24", threads=1).to_ndarray(), np.uint8)
    if (picture.width, picture.height) == size:
        return np.ascontiguousarray(image)
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_CUBIC), np.uint8)


def create_thumbnail(source: av.VideoFrame | NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return the mean BGR color of each cell of a coarse grid over a picture or a screenshot."""
    image = source if isinstance(source, np.ndarray) else convert_picture(source, (source.width, source.height))
    return np.asarray(cv2.resize(image[::2, ::2], _THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA), np.uint8)
