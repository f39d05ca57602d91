"""Tests a model's connectivity, image support and coordinate convention, for the `doctor` command."""

import math
import re
import time
from dataclasses import dataclass

import numpy as np

from agents.dialects.response_parser import strip_reasoning
from agents.errors import AgentError, ImagesUnsupportedError, InvalidResponseError
from agents.llm.client import ModelClient, create_client
from agents.llm.endpoint import Endpoint
from agents.llm.messages import Prompt
from agents.llm.model_profiles import Coordinates
from agents.prompts.images import THOUSANDTHS, encode_model_image
from controller.space import Space

_SCREEN_SIZE = Space(1080, 2400)
# Near the bottom of a portrait screen, where the two coordinate conventions differ most.
_BUTTON_CENTER = (280, 1900)
_BUTTON_RADIUS = 150
_BUTTON_COLOR_PATTERN = r"green|绿"
_QUESTION = "This screen has one round button. Say its colour, then where to tap it, as (x, y)."


@dataclass(frozen=True)
class ProbeResult:
    error: str = ""  # the cause of a failed request, with the fix; empty if the key and the URL are valid
    supports_images: bool | None = None  # None if not tested
    assumed_coordinates: Coordinates = "pixels"  # from the settings or the model profile
    coordinates: Coordinates | None = None  # the detected convention; None if the point is wrong in both
    seconds: float = 0

    @property
    def advice(self) -> str:
        """The recommended change of settings, or "" if the current settings are correct for this model."""
        if self.error:
            return self.error
        if self.supports_images is False:
            return "The model does not support images. Add --no-images, or choose a vision model."
        if self.supports_images and self.coordinates is None:
            return "The model missed the test button. It can still select elements by number, with --dialect json."
        if self.supports_images and self.coordinates != self.assumed_coordinates:
            return (
                f"The model does not use coordinates={self.assumed_coordinates}. Add --coordinates {self.coordinates}."
            )
        return ""


def probe_model(
    endpoint: Endpoint, *, coordinates: Coordinates | None = None, images: bool | None = None
) -> ProbeResult:
    """Send one small request to `endpoint`. `coordinates` and `images` are the user's settings, or None if unset."""
    try:
        client = create_client(endpoint)
        client.initialize_sdk()
        assumed_coordinates, start_time = coordinates or client.profile.coordinates, time.perf_counter()
        supports_images, detected_coordinates = None, None
        if client.profile.supports_images if images is None else images:
            supports_images, detected_coordinates = _probe_vision(client)
        else:
            client.send_request("probe", Prompt("", "Reply with the word: ready"))
        seconds = time.perf_counter() - start_time
        return ProbeResult("", supports_images, assumed_coordinates, detected_coordinates, seconds)
    except ImagesUnsupportedError:
        return ProbeResult(supports_images=False)
    except AgentError as error:
        return ProbeResult(str(error))


def _probe_vision(client: ModelClient) -> tuple[bool, Coordinates | None]:
    """Send an image of a green button. Return whether the model processed it, and its coordinate convention."""
    rows, columns = np.ogrid[: _SCREEN_SIZE.height, : _SCREEN_SIZE.width]
    image = np.full((_SCREEN_SIZE.height, _SCREEN_SIZE.width, 3), 245, np.uint8)
    image[(columns - _BUTTON_CENTER[0]) ** 2 + (rows - _BUTTON_CENTER[1]) ** 2 <= _BUTTON_RADIUS**2] = (40, 170, 30)
    encoded_image = encode_model_image(image, client.profile.patch_size)
    try:
        answer = strip_reasoning(client.send_request("probe", Prompt("", _QUESTION, encoded_image.jpeg)))
    except InvalidResponseError as error:
        raise AgentError(f"{client.endpoint.model} returned no answer to the test prompt. {error}") from None
    point = [float(number) for number in re.findall(r"(?<![\w.])\d+(?:\.\d+)?", answer)[-2:]]
    spaces: dict[Coordinates, Space] = {"pixels": encoded_image.space, "1000": THOUSANDTHS}
    coordinates = next((name for name, space in spaces.items() if _is_inside_button(point, space)), None)
    # An action-only model returns the point without the color.
    has_color = re.search(_BUTTON_COLOR_PATTERN, answer, re.IGNORECASE) is not None
    return coordinates is not None or has_color, coordinates


def _is_inside_button(point: list[float], space: Space) -> bool:
    try:
        x, y = point
        return math.dist(space.convert_point((x, y), _SCREEN_SIZE), _BUTTON_CENTER) <= _BUTTON_RADIUS
    except ValueError:
        return False
