"""A repeated action is a cycle only if it makes no progress, in the texts or in the pixels."""

from itertools import pairwise, permutations

import cv2
import pytest

from mobile_agent.loop.cycle_detector import Visit, count_repetitions, encode_effect
from perception.diff import find_changed_regions
from perception.page_identity import PageSignature
from tests.support.screens import make_label_screen


def count_max_repetitions(screens):
    """Return the highest repetition count while one action leads through `screens`."""
    visits = [
        Visit("tap", PageSignature.from_screen(a), encode_effect(b.image, find_changed_regions(a.image, b.image)))
        for a, b in pairwise(screens)
    ]
    return max(count_repetitions(visits[:end]) for end in range(1, len(visits) + 1))


def draw_unrecognized_text(text):
    screen = make_label_screen("Quantity", "+")
    cv2.putText(screen.image, text, (300, 900), cv2.FONT_HERSHEY_SIMPLEX, 1, (90, 90, 90), 2)
    return screen


@pytest.mark.parametrize(
    "texts", [list(map(str, range(11))), ["*" * count for count in range(1, 11)]], ids=["stepper", "password dots"]
)
def test_progress_that_ocr_misses_is_not_a_cycle(texts):
    assert count_max_repetitions(map(draw_unrecognized_text, texts)) == 1


def test_reordering_a_list_is_not_a_cycle():
    assert count_max_repetitions(make_label_screen(*rows) for rows in permutations(["Milk", "Eggs", "Tea"])) == 1


@pytest.mark.parametrize("texts", ["9999", "0101010"], ids=["stepper at its limit", "toggle"])
def test_returning_to_the_same_pixels_is_a_cycle(texts):
    assert count_max_repetitions(map(draw_unrecognized_text, texts)) == 3
