"""`ScreenParser` end to end: arbitrary input, concurrency, annotation, captions and real screenshots."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perception.annotation import draw_element_numbers
from perception.diff import find_changed_regions, is_blank
from perception.errors import PerceptionError
from perception.images import read_image
from perception.perceiver import Perceiver
from perception.screen import Box
from tests.support.markers import requires_real_screens
from tests.support.ocr import get_ocr_directory
from tests.support.real_screens import TRACES_DIRECTORY
from tests.support.screenshot_builder import (
    ScreenshotBuilder,
    find_element,
    format_dump,
    format_node,
    get_icons,
    get_perceiver,
    get_texts,
    parse_screenshot,
)

SIDE_LENGTHS = st.one_of(st.integers(1, 40), st.integers(40, 500))


@settings(max_examples=25)
@given(SIDE_LENGTHS, SIDE_LENGTHS, st.integers(0, 99), st.tuples(*[st.integers(-50, 600)] * 4))
def test_arbitrary_image_and_node_bounds_yield_tap_points_inside_the_screen(width, height, seed, bounds):
    blocks = np.random.default_rng(seed).integers(0, 2, (height // 6 + 1, width // 6 + 1, 3), np.uint8) * 255
    image = np.ascontiguousarray(blocks.repeat(6, 0).repeat(6, 1)[:height, :width])
    tree = format_dump(format_node(bounds, text="Label", clickable=True))
    screen = get_perceiver().create_parser().parse_screen(image, tree)
    assert all(Box(0, 0, width, height).contains(element.point) for element in screen.elements)
    assert draw_element_numbers(screen).shape == image.shape
    assert all(region.area for region in find_changed_regions(image, 255 - image))
    assert is_blank(np.zeros_like(image))


def test_oversized_screenshot_is_rejected():
    with pytest.raises(PerceptionError, match="too large"):
        get_perceiver().create_parser().parse_screen(np.zeros((20_000, 10, 3), np.uint8))


def draw_label(label):
    builder = ScreenshotBuilder()
    builder.draw_text(label, 60, 300)
    return builder


def test_concurrent_parsers_share_only_the_models():
    labels = [f"Order number {number}" for number in range(20, 26)]
    with ThreadPoolExecutor(6) as executor:
        assert [screen.text for screen in executor.map(parse_screenshot, map(draw_label, labels))] == labels


def test_numbers_are_drawn_on_a_copy_and_do_not_cover_the_text():
    screen = parse_screenshot(draw_label("Battery"))
    original_image, box = screen.image.copy(), find_element(screen, "Battery").box
    annotated_image = draw_element_numbers(screen)
    assert (screen.image == original_image).all()
    assert (box.crop(annotated_image) == box.crop(original_image)).all()
    assert (box.expand(40).crop(annotated_image) != box.expand(40).crop(original_image)).any()


def test_captions_are_requested_only_for_unclassified_icons():
    builder, requests = ScreenshotBuilder(), []
    builder.draw_cross(28, 70)
    parser = Perceiver(
        "auto", get_ocr_directory(), request_captions=lambda *request: requests.append(request) or "1. tile"
    ).create_parser()
    assert ([icon.text for icon in get_icons(parser.parse_screen(builder.image))], requests) == (["close"], [])
    builder.draw_rectangle((200, 300, 260, 360), "#2a9d5c", radius=14)
    assert [icon.text for icon in get_icons(parser.parse_screen(builder.image))] == ["close", "tile"]


@requires_real_screens
def test_labels_of_real_screenshots_are_recognized_without_a_tree():
    parser = get_perceiver().create_parser()
    network_screen = parser.parse_screen(read_image(TRACES_DIRECTORY / "settings_network" / "03.png"))
    assert network_screen.title == "Network & internet"
    assert {"Internet", "Calls & SMS", "Airplane mode", "Hotspot & tethering"} <= set(get_texts(network_screen))
    assert find_element(network_screen, "back").kind == "icon"
    clock_screen = parser.parse_screen(read_image(next((TRACES_DIRECTORY / "clock_graph").glob("a4f57821.[jp]*"))))
    assert {"9:00", "Timer", "Stopwatch"} <= {text.removesuffix("AM").strip() for text in get_texts(clock_screen)}
