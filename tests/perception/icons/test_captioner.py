"""Icon captions from a vision model: response parsing, batching and caching."""

import cv2
import numpy as np
import pytest

from perception.geometry import translate_box
from perception.icons.captioner import CACHE_CAPACITY, MAX_ICONS_PER_REQUEST, IconCaptioner
from perception.screen import Box
from tests.support.icon_drawing import BLACK, ICON_SHAPES, add_jpeg_artifacts, draw_icon, make_blank_image


class FakeCaptionModel:
    def __init__(self, *responses):
        self.responses, self.requests = list(responses), []

    def __call__(self, jpeg, prompt):
        self.requests.append((cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR), prompt))
        response = self.responses.pop(0)
        if isinstance(response, Exception):
            raise response
        return response


def draw_icon_row(*names, top=100, color=BLACK):
    image = make_blank_image(width=100 * len(names) + 40)
    return image, [draw_icon(image, name, 20 + 100 * index, top, color=color) for index, name in enumerate(names)]


def draw_random_icons(count, seed=0):
    cells = np.random.default_rng(seed).integers(0, 2, (6, 6 * count, 1), np.uint8).repeat(3, 2) * 255
    return cells.repeat(8, 0).repeat(8, 1), [Box(48 * index, 0, 48 * index + 48, 48) for index in range(count)]


@pytest.mark.parametrize(
    "response",
    [
        "1: shopping cart\n2: wi-fi",
        "Here they are:\r\n\r\n1. **Shopping cart**\r\n2. Wi-Fi icon.\r\n",
        "- **2**: wi-fi (three arcs)\n- **1**: shopping cart\n- **7**: extra",
        '```json\n{"1": "shopping cart", "2": "wi-fi"}\n```',
        "Icon 1：shopping cart；Icon 2：wi-fi",
        "1) shopping cart, 2) wi-fi",
    ],
)
def test_common_response_formats_are_parsed(response):
    captioner = IconCaptioner(FakeCaptionModel(response))
    assert captioner.caption_icons(*draw_icon_row("add", "menu")) == ["shopping cart", "wi-fi"]


@pytest.mark.parametrize(
    "response",
    [
        "",
        "I see some icons.",
        "1: unknown\n2: Unknown.",
        "1: 2\n2:",
        "1: this one is a picture of a cart\n2: <b>cart</b>",
        "1: \x1b[31mred\n2: " + "x" * 500,
    ],
)
def test_invalid_response_yields_empty_captions_and_is_not_retried(response):
    model = FakeCaptionModel(response)
    captioner = IconCaptioner(model)
    assert captioner.caption_icons(*draw_icon_row("add", "menu")) == ["", ""]
    assert captioner.caption_icons(*draw_icon_row("add", "menu")) == ["", ""]
    assert len(model.requests) == 1


def test_icons_of_a_screen_are_deduplicated_and_sent_in_one_request():
    model = FakeCaptionModel("1: plus\n2: lines")
    assert IconCaptioner(model).caption_icons(*draw_icon_row("add", "menu", "add")) == ["plus", "lines", "plus"]
    ((_, prompt),) = model.requests
    assert "There are 2." in prompt


def test_grid_contains_the_icons_in_order_with_only_a_narrow_margin():
    image = make_blank_image((0, 255, 0))
    image[5:55, 5:55], image[95:145, 5:55] = (255, 0, 0), (0, 255, 255)
    model = FakeCaptionModel("")
    IconCaptioner(model).caption_icons(image, [Box(10, 10, 50, 50), Box(10, 100, 50, 140)])
    ((grid, _),) = model.requests
    assert np.allclose(grid[70, [64, 192]], [(255, 0, 0), (0, 255, 255)], atol=10)
    assert not cv2.inRange(grid, (0, 220, 0), (40, 255, 40)).any()


def test_cache_matches_a_moved_or_compressed_icon():
    model = FakeCaptionModel("1: plus\n2: lines", "1: cross")
    captioner = IconCaptioner(model)
    captioner.caption_icons(*draw_icon_row("add", "menu"))
    image, boxes = draw_icon_row("menu", "close", "add", top=233)
    shifted_boxes = [translate_box(box, 1, 0) for box in boxes]
    assert captioner.caption_icons(add_jpeg_artifacts(image), shifted_boxes) == ["lines", "cross", "plus"]
    assert "There are 1." in model.requests[1][1]


def test_cache_distinguishes_shapes_and_colors():
    model = FakeCaptionModel("", "")
    captioner = IconCaptioner(model)
    captioner.caption_icons(*draw_icon_row(*ICON_SHAPES))
    captioner.caption_icons(*draw_icon_row("share", color=(0, 0, 255)))
    assert f"There are {len(ICON_SHAPES)}." in model.requests[0][1]
    assert len(model.requests) == 2


def test_no_request_is_sent_without_icons():
    assert IconCaptioner(FakeCaptionModel()).caption_icons(make_blank_image(), []) == []
    assert IconCaptioner(FakeCaptionModel()).caption_icons(make_blank_image(), [Box(900, 900, 950, 950)]) == [""]


def test_icons_over_the_request_limit_are_deferred_to_the_next_call():
    captioner = IconCaptioner(FakeCaptionModel("1: first", "1: late"))
    image, boxes = draw_random_icons(MAX_ICONS_PER_REQUEST + 1)
    assert captioner.caption_icons(image, boxes)[::MAX_ICONS_PER_REQUEST] == ["first", ""]
    assert captioner.caption_icons(image, boxes)[::MAX_ICONS_PER_REQUEST] == ["first", "late"]


def test_full_cache_evicts_the_oldest_icons():
    screen_count = CACHE_CAPACITY // MAX_ICONS_PER_REQUEST + 1
    captioner = IconCaptioner(FakeCaptionModel("1: early", *[""] * screen_count, "1: again"))
    assert captioner.caption_icons(*draw_icon_row("add")) == ["early"]
    for seed in range(screen_count):
        captioner.caption_icons(*draw_random_icons(MAX_ICONS_PER_REQUEST, seed))
    assert captioner.caption_icons(*draw_icon_row("add")) == ["again"]


def test_request_error_propagates_and_is_not_cached():
    captioner = IconCaptioner(FakeCaptionModel(ConnectionError(), "1: plus"))
    with pytest.raises(ConnectionError):
        captioner.caption_icons(*draw_icon_row("add"))
    assert captioner.caption_icons(*draw_icon_row("add")) == ["plus"]
