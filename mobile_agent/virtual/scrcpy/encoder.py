"""H.264 encoding with the rate control of a phone's encoder, at the lowest CPU cost. Importing this loads PyAV."""

from fractions import Fraction

import av
import cv2
import numpy as np
from PIL.Image import Image

# scrcpy configures this rate, which gives each picture 1/60 of the bit rate whatever the actual rate is.
_NOMINAL_FRAME_RATE = 60
_BUFFER_SECONDS = 0.25
# BT.601, limited range. OpenCV vectorizes only a matrix with three rows.
_RGB_TO_CHROMA = np.array([[-0.148, -0.291, 0.439, 128], [0.439, -0.368, -0.071, 128], [0, 0, 0, 0]])


class VideoEncoder:
    """Encodes pictures of `size`. `config` holds the SPS and PPS, and the first picture is a key frame."""

    def __init__(self, size: tuple[int, int], bit_rate: int) -> None:
        self.size = size
        self._picture_count = 0
        self._context = context = av.CodecContext.create("libx264", "w")
        context.width, context.height = size
        context.pix_fmt, context.bit_rate, context.thread_count = "yuv420p", bit_rate, 1
        context.framerate, context.time_base = Fraction(_NOMINAL_FRAME_RATE), Fraction(1, _NOMINAL_FRAME_RATE)
        context.gop_size = 10 * _NOMINAL_FRAME_RATE
        context.options = {
            "preset": "ultrafast",
            "tune": "zerolatency",
            "flags": "+global_header",
            "maxrate": str(bit_rate),
            "bufsize": str(round(bit_rate * _BUFFER_SECONDS)),
        }
        context.open()
        self.config = bytes(context.extradata or b"")

    def encode_image(self, image: Image) -> tuple[bytes, bool]:
        """Return the Annex B data of the RGB `image`, and whether it is a key frame."""
        pixels = np.frombuffer(image.tobytes(), np.uint8).reshape(image.height, image.width, 3)
        scaled_pixels = pixels if image.size == self.size else cv2.resize(pixels, self.size)
        planes = np.asarray(cv2.cvtColor(scaled_pixels, cv2.COLOR_RGB2YUV_I420), np.uint8)
        # OpenCV takes the color of one pixel in four, and a phone's encoder takes their mean.
        chroma = cv2.transform(cv2.resize(scaled_pixels, None, fx=0.5, fy=0.5), _RGB_TO_CHROMA)
        planes[self.size[1] :].reshape(2, *chroma.shape[:2])[:] = cv2.split(chroma)[:2]
        picture = av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
        picture.pts, self._picture_count = self._picture_count, self._picture_count + 1
        (packet,) = self._context.encode(picture)
        return bytes(packet), packet.is_keyframe
