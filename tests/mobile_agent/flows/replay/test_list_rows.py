"""A saved icon in a list resolves to its own row, or to nothing."""

from dataclasses import replace

import cv2
import pytest

from mobile_agent.flows.generation.locator_builder import create_locator
from mobile_agent.flows.replay.errors import StepMismatchError
from mobile_agent.flows.replay.locator import resolve_locator
from perception.screen import Box, Element
from tests.support.positioned_screens import make_positioned_screen
from tests.support.runs import REPOSITORY_ROOT

LAMP, OTHER = cv2.MARKER_DIAMOND, cv2.MARKER_CROSS
LONG_LABEL = "Desk lamp with a clamp and three brightness levels"


def add_icon(screen, marker, center, name=""):
    x, y = center
    cv2.drawMarker(screen.image, center, (0, 0, 0), marker, 18, 3)
    icon = Element(len(screen.elements) + 1, "icon", name, Box(x - 12, y - 12, x + 12, y + 12), center)
    return replace(screen, elements=(*screen.elements, icon))


def make_list(markers_by_label, *, row_height=72, icon_x=30, icon_name=""):
    """Return a page with one row per label. A row whose marker is None has no icon."""
    labels = [(label, 60, 200 + row_height * index) for index, label in enumerate(markers_by_label)]
    screen = make_positioned_screen(("Shop", 20, 50), *labels, title="Shop")
    for (_, _, top), marker in zip(labels, markers_by_label.values(), strict=True):
        if marker is not None:
            screen = add_icon(screen, marker, (icon_x, top + 8), icon_name if marker == LAMP else "")
    return screen


def create_last_icon_locator(screen):
    return create_locator("tap", screen, screen.elements[-1], screen.elements[-1].point)


def resolve_row_label(screen, command):
    y = resolve_locator(screen, command, {}).point[1]
    return next(element.text for element in screen.elements if element.kind == "text" and element.point[1] == y)


@pytest.mark.parametrize("has_neighbor", [True, False], ids=["next to", "near hint only"])
@pytest.mark.parametrize(
    ("other_marker", "options"),
    [(OTHER, {}), (OTHER, {"icon_x": 380, "icon_name": "light"}), (None, {}), (OTHER, {"row_height": 44})],
    ids=["unnamed", "named and trailing", "only icon", "dense rows"],
)
def test_icon_that_was_unique_when_saved_is_bound_to_its_row(other_marker, options, has_neighbor):
    other_rows = {"Mug": other_marker, "Kettle": other_marker}
    command = create_last_icon_locator(make_list({**other_rows, "Desk lamp": LAMP}, **options))
    assert command.neighbor == "Desk lamp"
    command = command if has_neighbor else replace(command, neighbor="")

    both_lamps = make_list({"Floor lamp": LAMP, "Desk lamp": LAMP, **other_rows}, **options)
    assert resolve_row_label(both_lamps, command) == "Desk lamp"
    for rows in ({"Floor lamp": LAMP}, {"Floor lamp": LAMP, "Desk lamp": None}):
        with pytest.raises(StepMismatchError, match='not next to "Desk lamp"') as error:
            resolve_locator(make_list(rows | other_rows, **options), command, {})
        assert error.value.is_absent


def test_icon_is_bound_to_a_long_row_label():
    assert create_last_icon_locator(make_list({"Mug": OTHER, LONG_LABEL: LAMP})).neighbor == LONG_LABEL


@pytest.mark.parametrize("center", [(380, 58), (370, 784)], ids=["app bar", "floating action button"])
def test_icon_outside_the_list_is_not_bound_to_a_row(center):
    labels = [f"Item {letter}" for letter in "ABCDEFGHI"]
    command = create_last_icon_locator(add_icon(make_list(dict.fromkeys(labels, OTHER)), LAMP, center))
    reordered_screen = add_icon(make_list(dict.fromkeys(reversed(labels), OTHER)), LAMP, center)
    assert (command.neighbor, resolve_locator(reordered_screen, command, {}).point) == ("", center)


@pytest.mark.parametrize("has_saved_row", [True, False])
def test_stored_flow_opens_the_saved_row_of_a_shuffled_list_or_fails(create_phone, run_task, has_saved_row):
    lines = (REPOSITORY_ROOT / "tests/fixtures/e061969/flows/icons.txt").read_text(encoding="utf-8").splitlines()
    phone = create_phone(shuffle=True)
    shop = phone.display.shop
    if not has_saved_row:
        shop.products[:] = [product for product in shop.products if product.name in ("Ceramic mug", "Floor lamp")]
    result = run_task(phone, "\n".join(lines[1:4]), perception="auto")
    expected = ("success", ["Desk lamp"]) if has_saved_row else ("failed", [])
    assert (result.status, [product.name for product in shop.cart]) == expected
