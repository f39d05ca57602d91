"""The detection of a model's image support and coordinate convention."""

import io

import numpy as np
import pytest
from PIL import Image

from agents.llm.endpoint import Endpoint
from agents.llm.probe import probe_model
from tests.support.context_fixtures import make_endpoint
from tests.support.fake_model_server import NO_IMAGES, WRONG_KEY, FakeModelServer, RawMessage


def make_button_locator(uses_pixels):
    def locate_button(request):
        red_channel = np.asarray(Image.open(io.BytesIO(request.images[0])))[..., 0]
        y, x = np.argwhere(red_channel < 128).mean(axis=0) * (1 if uses_pixels else 1000 / np.array(red_channel.shape))
        return f"It is green: ({x:.0f}, {y:.0f})"

    return locate_button


@pytest.mark.parametrize(
    ("name", "reply", "supports_images", "coordinates", "advice"),
    [
        ("qwen3.7-plus", make_button_locator(uses_pixels=False), True, "1000", ""),
        ("qwen-vl-max", make_button_locator(uses_pixels=True), True, "pixels", ""),
        ("qwen-vl-max", make_button_locator(uses_pixels=False), True, "1000", "--coordinates 1000"),
        ("qwen3.7-plus", make_button_locator(uses_pixels=True), True, "pixels", "--coordinates pixels"),
        ("gpt-4o", "Green, at (300, 300)", True, None, "missed"),
        ("test-model", "I cannot see an image.", False, None, "--no-images"),
        ("test-model", NO_IMAGES, False, None, "--no-images"),
        ("deepseek-v4-pro", "ready", None, None, ""),
        ("qwen3-vl:8b", RawMessage(reasoning="Hm", finish_reason="length"), None, None, "while thinking"),
        ("test-model", WRONG_KEY, None, None, "OPENAI_API_KEY"),
    ],
)
def test_probe_detects_image_support_and_coordinates(name, reply, supports_images, coordinates, advice):
    with FakeModelServer(caption=[reply]) as server:
        result = probe_model(make_endpoint(server, name))
    assert (result.supports_images, result.coordinates) == (supports_images, coordinates)
    assert advice in result.advice and bool(advice) == bool(result.advice)


def test_missing_key_is_returned_as_an_error():
    assert "OPENAI_API_KEY" in probe_model(Endpoint("gpt-5.5")).error
