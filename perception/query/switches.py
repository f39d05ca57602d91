"""Finds the switch that belongs to a label, and determines its state."""

import numpy as np

from perception.geometry import is_on_same_line
from perception.screen import TOGGLE_STATES, Element, Screen

# Two colors are equal below the first channel difference, and distinct above the second.
_SAME_COLOR_THRESHOLD, _DISTINCT_COLOR_THRESHOLD = 20, 40


def find_switch(screen: Screen, element: Element) -> Element | None:
    """Return `element` if it is a switch, or else the only switch in its row, or None."""
    row_box = element.box.expand(element.box.height // 2)
    switches = [e for e in screen.elements if is_on_same_line(e.box, row_box) and _is_switch(screen, e)]
    if not switches and element.text and not element.states & TOGGLE_STATES:
        # The UI tree of a web page gives a checkbox the text of its caption, which is also an element of its own.
        twins = (e for e in screen.elements if e.text == element.text and e.states & TOGGLE_STATES)
        switches = [twin for twin in twins if is_on_same_line(twin.box, row_box)]
    return element if element in switches else switches[0] if len(switches) == 1 else None


def find_switch_label(screen: Screen, switch: Element) -> Element | None:
    candidates = (e for e in screen.elements if e.kind == "text" and e.box.left < switch.box.left)
    return next((element for element in candidates if find_switch(screen, element) is switch), None)


def get_switch_state(screen: Screen, element: Element) -> bool | None:
    """Return whether the switch of `element` is on, or None if it has no switch or the state is unreadable."""
    switch = find_switch(screen, element)
    for states in (element.states, switch.states if switch else frozenset()):
        if states & TOGGLE_STATES:
            return "checked" in states
    if switch is None:
        return None
    thumb_state = _infer_state_from_thumb(screen, switch)
    return _infer_state_from_color(screen, switch) if thumb_state is None else thumb_state


def has_unambiguous_switch_state(screen: Screen, element: Element) -> bool:
    """Return whether the thumb position and the color of the switch of `element` indicate the same state.

    If they do not, as with a gray theme or a switch-shaped button, the UI tree is required.
    """
    switch = find_switch(screen, element)
    return (
        switch is not None
        and (thumb_state := _infer_state_from_thumb(screen, switch)) is not None
        and thumb_state is _infer_state_from_color(screen, switch)
    )


def _infer_state_from_color(screen: Screen, switch: Element) -> bool | None:
    """Return True for a saturated switch, False for a gray one, and None if it is neither."""
    patch = switch.box.crop(screen.image)
    saturated_fraction = float((patch.max(2) - patch.min(2) > 45).mean())
    return True if saturated_fraction > 0.25 else False if saturated_fraction < 0.03 else None


def _infer_state_from_thumb(screen: Screen, switch: Element) -> bool | None:
    """Return whether the thumb is at the right end of the track, or None if its position is unclear.

    This requires a thumb inside its track: exactly one end then has the track's color, as sampled at the top center.
    """
    patch = switch.box.crop(screen.image).astype(np.int16)
    height, width = patch.shape[:2]
    if width < 1.3 * height:
        return None
    track_color = patch[round(height * 0.17), width // 2]
    left_difference, right_difference = differences = [
        np.abs(patch[height // 2, x] - track_color).max() for x in (height // 2, width - 1 - height // 2)
    ]
    if min(differences) < _SAME_COLOR_THRESHOLD and max(differences) > _DISTINCT_COLOR_THRESHOLD:
        return bool(right_difference > left_difference)
    return None


def _is_switch(screen: Screen, element: Element) -> bool:
    box = element.box
    if element.kind != "icon" or element.states & TOGGLE_STATES:
        return element.kind == "icon"
    is_switch_shaped = 1.45 < box.width / max(box.height, 1) < 2.4 and 0.07 < box.width / min(screen.size) < 0.17
    is_at_row_end = box.left > screen.size[0] * 0.7
    # The UI tree may report both a custom switch and a button as a plain image, so the switch must show a thumb.
    return (
        is_switch_shaped and is_at_row_end and (not screen.tree or _infer_state_from_thumb(screen, element) is not None)
    )
