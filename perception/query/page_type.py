"""Classifies a page as a search, a chat or a keypad. On these pages, risky keywords do not imply a risky action."""

from dataclasses import replace

from perception.geometry import get_vertical_gap, is_on_same_line
from perception.query import label_patterns
from perception.query.text_matching import get_normalized_labels
from perception.screen import Box, Element, Point, Screen


def is_search_page(screen: Screen, last_field_point: Point | None = None) -> bool:
    """Return whether typed text goes to a search field. `last_field_point` is in the most recently used field."""
    width, height = screen.size
    if any(label_patterns.SUBMIT_LABEL.match(label) for label in get_normalized_labels(screen.elements)):
        return False
    if screen.focused_fields:
        return any(map(label_patterns.SEARCH_KEYWORD.search, get_normalized_labels(screen.focused_fields)))
    # A search icon on the right of the top bar is only a button. On the left, it is part of a search field.
    top_bar_elements = [
        element
        for element in screen.elements
        if element.point[1] < height * 0.2 and (element.kind == "text" or element.point[0] < width / 2)
    ]
    return (last_field_point is None or last_field_point[1] < height * 0.2) and any(
        map(label_patterns.SEARCH_FIELD_HINT.match, get_normalized_labels(top_bar_elements))
    )


def find_send_buttons(screen: Screen) -> list[Element]:
    return [
        element
        for element in screen.elements
        if "editable" not in element.states
        and any(map(label_patterns.SEND_BUTTON_LABEL.match, get_normalized_labels([element])))
    ]


def is_chat_page(screen: Screen) -> bool:
    """Return whether a Send button ends the row of a message field. A form's Send button is alone in its row.

    The messages on a chat page are user content, and do not describe any button.
    """
    buttons = [button for button in find_send_buttons(screen) if button.point[0] > screen.size[0] * 0.7]
    input_row = [element for button in buttons for element in screen.elements if _is_left_of(element, button)]
    row_labels = get_normalized_labels(element for element in input_row if element.kind == "text")
    is_form = any(map(label_patterns.FORM_ROW_LABEL.match, row_labels))
    field_count = sum("editable" in element.states for element in screen.elements)
    return bool(input_row) and not (screen.overlay or is_form or field_count > 1)


def remove_draft(screen: Screen) -> Screen:
    """Return `screen` without unsent text: the filled fields or, with no UI tree, the elements left of Send."""
    buttons = find_send_buttons(screen)

    def is_draft(element: Element) -> bool:
        if screen.tree:
            return bool(buttons) and "editable" in element.states and element.text != element.description
        return any(_is_left_of(element, button) for button in buttons)

    return replace(screen, elements=tuple(element for element in screen.elements if not is_draft(element)))


def find_draft_elements(screen: Screen) -> list[Element]:
    """Return the texts left of a Send button, if no UI tree says what they are. A common hint is not a draft."""
    buttons = [] if screen.tree else find_send_buttons(screen)
    return [
        element
        for element in screen.elements
        if any(_is_left_of(element, button) for button in buttons)
        and not label_patterns.MESSAGE_FIELD_HINT.match(element.text)
    ]


def _is_left_of(element: Element, button: Element) -> bool:
    # The vertical tolerance covers a multi-line draft, which extends upward from the button's row.
    return element.box.right <= button.box.left and get_vertical_gap(element.box, button.box) < button.box.height


def is_on_keypad(screen: Screen, point: Point) -> bool:
    """Return whether `point` is on or near a keypad: at least 8 distinct single characters in at least 3 rows.

    The initials and quantities in a list do not form rows, and the single digits of a calendar form only two.
    """
    characters = (e for e in screen.elements if len(e.text) == 1 and e.text.isalnum() and not screen.is_obscured(e))
    candidates = list({e.text: e.box for e in characters if e.box.top > screen.size[1] / 4}.values())
    keys = [box for box in candidates if sum(is_on_same_line(box, candidate) for candidate in candidates) >= 2]
    leftmost_keys = [key for key in keys if not any(is_on_same_line(key, box) and box.left < key.left for box in keys)]
    if len(keys) < 8 or len(leftmost_keys) < 3:
        return False
    margin = min(screen.size) // 5
    top, bottom = min(key.top for key in keys) - margin, max(key.bottom for key in keys) + margin
    return Box(0, top, screen.size[0], bottom).contains(point)
