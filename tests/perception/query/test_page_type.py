"""Classification of chat and search pages, and removal of unsent drafts."""

from dataclasses import replace

import pytest

from perception.query.page_type import is_chat_page, is_search_page, remove_draft
from perception.screen import Box, Element
from tests.support.screens import make_label_screen


def make_text_element(text, left, top):
    box = Box(left, top, left + 150, top + 50)
    return Element(0, "text", text, box, box.center)


def make_screen(*elements, tree=None):
    numbered_elements = tuple(replace(element, number=number) for number, element in enumerate(elements, 1))
    return replace(make_label_screen(), elements=numbered_elements, tree=tree)


@pytest.mark.parametrize(("row_text", "expected"), [("see you", True), ("Cancel", False), ("验证码", False)])
def test_send_button_indicates_a_chat_unless_its_row_has_a_form_label(row_text, expected):
    screen = make_screen(make_text_element(row_text, 100, 2000), make_text_element("Send", 880, 2000))
    assert is_chat_page(screen) == expected


def test_search_bar_does_not_apply_to_a_field_outside_the_top_bar():
    screen = make_screen(make_text_element("Search the shop", 100, 150), make_text_element("Card number", 100, 1200))
    assert [is_search_page(screen, point) for point in (None, (300, 170), (300, 1220))] == [True, True, False]


@pytest.mark.parametrize(("field_text", "expected"), [("Message", "Message\nSend"), ("see you", "Send")])
def test_hint_that_the_tree_reports_as_field_text_is_not_a_draft(field_text, expected):
    field = replace(make_text_element(field_text, 100, 2000), states=frozenset({"editable"}), description="Message")
    screen = make_screen(field, make_text_element("Send", 880, 2000), tree="<hierarchy/>")
    assert remove_draft(screen).text == expected
