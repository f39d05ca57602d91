"""The bundled icon classifier."""

import tomllib
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perception.icons.classifier import MODEL_PATH, IconClassifier
from perception.screen import Box
from tests.support.icon_drawing import BLACK, ICON_SHAPES, WHITE, add_jpeg_artifacts, draw_icon, make_blank_image

TRAINING_DIRECTORY = Path(__file__).parents[3] / "training"


@pytest.fixture(scope="module")
def classifier():
    return IconClassifier()


@pytest.mark.parametrize("size", [28, 60, 150])
@pytest.mark.parametrize(
    ("background", "foreground"),
    [(WHITE, BLACK), (BLACK, WHITE), ((0, 140, 255), WHITE), (WHITE, (200, 200, 200)), ((60, 20, 20), (80, 80, 255))],
)
def test_common_icons_are_classified_in_any_color_and_size(classifier, background, foreground, size):
    image = make_blank_image(background, width=200 * len(ICON_SHAPES))
    boxes = [draw_icon(image, name, 20 + 200 * index, 100, size, foreground) for index, name in enumerate(ICON_SHAPES)]
    assert classifier.classify_icons(add_jpeg_artifacts(image, 80), boxes) == list(ICON_SHAPES)


@pytest.mark.parametrize("name", ICON_SHAPES)
@pytest.mark.parametrize("is_round", [True, False])
def test_button_is_classified_by_its_glyph(classifier, name, is_round):
    image = make_blank_image()
    if is_round:
        cv2.circle(image, (180, 180), 75, (200, 90, 20), -1, cv2.LINE_AA)
    else:
        cv2.rectangle(image, (105, 105), (255, 255), (200, 90, 20), -1)
    draw_icon(image, name, color=WHITE)
    assert classifier.classify_icons(image, [Box(105, 105, 256, 256)]) == [name]


def test_icons_in_the_image_corners_are_classified(classifier):
    image = make_blank_image()
    boxes = [draw_icon(image, "close", 0, 0), draw_icon(image, "search", 339, 339)]
    assert classifier.classify_icons(image, boxes) == ["close", "search"]


@pytest.mark.parametrize("text", ["A", "K", "g", "R", "5", "8", "OK"])
def test_letters_get_no_name(classifier, text):
    image = make_blank_image()
    cv2.putText(image, text, (140, 210), cv2.FONT_HERSHEY_SIMPLEX, 2, BLACK, 5, cv2.LINE_AA)
    assert classifier.classify_icons(image, [Box(130, 150, 240, 240)]) == [""]


def test_blank_noisy_out_of_bounds_and_empty_boxes_get_no_name(classifier):
    image = make_blank_image()
    image[200:] = cv2.resize(np.random.default_rng(0).integers(0, 256, (20, 40, 3), np.uint8), (400, 200))
    boxes = [Box(10, 10, 70, 70), Box(100, 250, 180, 330), Box(500, 500, 560, 560), Box(5, 5, 5, 5)]
    assert classifier.classify_icons(image, boxes) == [""] * 4


@given(st.lists(st.builds(Box, *[st.integers(-20, 140)] * 4), max_size=5))
def test_arbitrary_boxes_get_one_class_name_each(classifier, boxes):
    names = classifier.classify_icons(np.random.default_rng(0).integers(0, 256, (120, 90, 3), np.uint8), boxes)
    assert len(names) == len(boxes)
    assert set(names) <= set(classifier.class_names)


def test_bundled_model_is_under_3_mb_and_has_the_classes_of_meanings_toml(classifier):
    meanings = tomllib.loads((TRAINING_DIRECTORY / "meanings.toml").read_text("utf-8"))
    assert classifier.class_names == ["", *meanings]
    assert len(meanings) >= 60
    assert MODEL_PATH.stat().st_size < 3_000_000


def test_every_training_set_is_credited():
    set_groups = tomllib.loads((TRAINING_DIRECTORY / "sets.toml").read_text("utf-8"))
    del set_groups["held_out"]
    credits = MODEL_PATH.with_name("classifier-credits.md").read_text("utf-8")
    assert [prefix for prefix in " ".join(set_groups.values()).split() if f"`{prefix}`" not in credits] == []


@pytest.mark.parametrize("name", ["more", "search", "menu"])
def test_red_badge_does_not_hide_the_name(classifier, name):
    image = make_blank_image()
    box = draw_icon(image, name)
    cv2.circle(image, (box.right + 10, box.top + 2), 14, (40, 40, 235), -1, cv2.LINE_AA)
    assert classifier.classify_icons(image, [box._replace(top=box.top - 12, right=box.right + 25)]) == [name]
