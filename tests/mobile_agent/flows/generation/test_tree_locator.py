"""A step that was recorded from pixels also resolves on a screen with a UI tree."""

from dataclasses import replace

import cv2
import pytest

from mobile_agent.flows.generation.locator_builder import create_locator
from mobile_agent.flows.generation.tree_locator import adapt_locator_to_tree
from mobile_agent.flows.replay.errors import StepMismatchError
from mobile_agent.flows.replay.locator import find_element_at, is_on_page, resolve_locator
from mobile_agent.flows.syntax.commands import Command
from mobile_agent.flows.syntax.formatter import format_line
from mobile_agent.flows.syntax.parser import parse_flow
from mobile_agent.flows.syntax.targets import Selector
from perception.screen import Box, Element
from tests.support.positioned_screens import make_positioned_screen


def make_tree_screen(*labels, **options):
    return replace(make_positioned_screen(*labels, **options), tree="<hierarchy/>")


def save_tap(pixel_screen, tree_screen, point):
    def create_command(screen, element):
        return create_locator("tap", screen, element, point)

    command = create_command(pixel_screen, find_element_at(pixel_screen, point))
    command = adapt_locator_to_tree(command, tree_screen, point, create_command)
    return parse_flow(format_line(command), split_clauses=False).lines[0].command


def test_misread_label_is_replaced_and_still_resolves_without_a_tree():
    pixel_screen, tree_screen = make_positioned_screen(("1 Next", 84, 300)), make_tree_screen(("Next", 100, 300))
    command = save_tap(pixel_screen, tree_screen, (112, 308))
    assert command.subject == "Next"
    assert resolve_locator(tree_screen, command, {}).text == "Next"
    assert resolve_locator(pixel_screen, command, {}).text == "1 Next"
    with pytest.raises(StepMismatchError):
        resolve_locator(pixel_screen, replace(command, neighbor="Row 2"), {})


def test_label_that_the_tree_confirms_has_no_ocr_hint():
    label = ("Next", 100, 300)
    assert save_tap(make_positioned_screen(label), make_tree_screen(label), (116, 308)).hints.ocr is None


def test_anchor_matches_a_text_that_the_tree_splits():
    command = create_locator("tap", make_positioned_screen(("Topic: Lunch", 20, 300)), None, (200, 400))
    tree_screen = make_tree_screen(("Topic:", 20, 330), ("Lunch", 76, 330))
    assert resolve_locator(tree_screen, command, {}).point == pytest.approx((200, 430), abs=2)
    with pytest.raises(StepMismatchError):
        resolve_locator(make_tree_screen(("Topic:", 20, 330), ("Dinner", 76, 330)), command, {})


@pytest.mark.parametrize(("title", "expected"), [("team /docs", True), ("team /wiki", False), ("team", False)])
def test_page_matches_a_title_that_the_tree_splits(title, expected):
    screen = make_tree_screen(("team", 20, 150), ("/", 56, 150), ("docs", 68, 150), title="docs")
    assert is_on_page(screen, title) is expected


def test_arrow_that_was_read_as_a_letter_matches_the_symbol_with_its_appearance():
    def draw_arrows(screen):
        for symbol, left in (("<", 100), (">", 300)):
            cv2.putText(screen.image, symbol, (left - 1, 312), cv2.FONT_HERSHEY_PLAIN, 0.9, (0, 0, 0), 2)
        return screen

    pixel_screen = draw_arrows(make_positioned_screen(("V", 300, 300)))
    command = create_locator("tap", pixel_screen, pixel_screen.elements[0], (304, 308))
    tree_screen = draw_arrows(make_tree_screen(("<", 100, 300), (">", 300, 300)))
    assert resolve_locator(tree_screen, command, {}).text == ">"
    with pytest.raises(StepMismatchError):
        resolve_locator(draw_arrows(make_tree_screen(("<", 100, 300))), command, {})


def test_label_match_is_preferred_to_a_similar_button_of_the_navigation_bar():
    def add_icon(screen, text, box, **fields):
        cv2.drawMarker(screen.image, box.center, (0, 0, 0), cv2.MARKER_SQUARE, 18, 3)
        return replace(screen, elements=(*screen.elements, Element(9, "icon", text, box, box.center, **fields)))

    pixel_screen = add_icon(make_positioned_screen(), "close", Box(300, 300, 324, 324))
    command = create_locator("tap", pixel_screen, pixel_screen.elements[0], (312, 312))
    tree_screen = make_tree_screen(("Close", 292, 304))
    tree_screen = add_icon(tree_screen, "recent apps", Box(300, 870, 324, 894), region="navigation_bar")
    assert resolve_locator(tree_screen, command, {}).text == "Close"


def test_only_button_below_a_long_title_is_saved_by_its_label():
    title = "Tell us what you think about this new version"
    screen = make_tree_screen((title, 10, 150), ("Submit", 100, 400), title=title)
    command = create_locator("tap", screen, screen.elements[1], (124, 408))
    assert command.subject == "Submit"
    with pytest.raises(StepMismatchError):
        resolve_locator(make_tree_screen(("Submit", 100, 400), title="Payment"), command, {})


def test_position_of_a_hint_matches_the_field_that_contains_it():
    command = Command("type", "Notes", is_quoted=True, selector=Selector(ordinal=2)).with_hints(at=(12, 40))
    box, screen = Box(20, 340, 400, 600), make_tree_screen(("Notes", 20, 300))
    field = Element(2, "text", "", box, box.center, description="Notes", states=frozenset({"editable"}))
    screen = replace(screen, elements=(*screen.elements, field))
    assert resolve_locator(screen, command, {}) is field
    with pytest.raises(StepMismatchError):
        resolve_locator(screen, command.with_hints(at=(12, 80)), {})
