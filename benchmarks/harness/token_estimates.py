"""Estimates the input tokens of model requests, and of one Mobile-Agent-v2 step on the same screen."""

import io
import math
from collections.abc import Callable, Sequence

from PIL import Image

from agents.llm.tokens import count_tokens
from tests.support.fake_model_server import Request

type ImageTokenCounter = Callable[[int, int], int]

# One step of Mobile-Agent-v2. Its action prompt has one element list, and its reflection prompt has two.
_V2_SCREENSHOT_COUNT = 4
_V2_PROMPT_CHARACTERS = 10_000
_V2_ELEMENT_LIST_COUNT = 3


def count_patch_tokens(width: int, height: int) -> int:
    """Return the tokens of an image for a model that uses 32 px patches."""
    return math.ceil(width / 32) * math.ceil(height / 32)


def count_tile_tokens(width: int, height: int) -> int:
    """Return the tokens of an image for a model that uses 512 px tiles."""
    scale = min(1, 2048 / max(width, height), 768 / min(width, height))
    return 85 + 170 * math.ceil(width * scale / 512) * math.ceil(height * scale / 512)


def count_request_tokens(
    requests: Sequence[Request], count_image_tokens: ImageTokenCounter = count_patch_tokens
) -> int:
    """Return the total text and image tokens of `requests`."""
    image_sizes = (Image.open(io.BytesIO(jpeg)).size for request in requests for jpeg in request.images)
    text_tokens = sum(count_tokens(request.text) for request in requests)
    return text_tokens + sum(count_image_tokens(*size) for size in image_sizes)


def estimate_v2_tokens(screen, count_image_tokens: ImageTokenCounter) -> int:
    """Return v2's tokens for one step on a `Screen` or `ScreenRecord`. An element counts as its point and text."""
    list_tokens = count_tokens("".join(f"{list(element.point)}; {element.text}\n" for element in screen.elements))
    image_tokens = _V2_SCREENSHOT_COUNT * count_image_tokens(*screen.size)
    return _V2_PROMPT_CHARACTERS // 4 + _V2_ELEMENT_LIST_COUNT * list_tokens + image_tokens
