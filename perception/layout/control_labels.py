"""Finds the caption of each text field, toggle and slider that has no label yet."""

from collections.abc import Sequence
from dataclasses import replace

from perception.geometry import get_horizontal_gap, get_vertical_gap, is_on_same_line
from perception.screen import TOGGLE_STATES, Element

_MAX_CAPTION_LENGTH = 60
_MAX_TRAILING_CAPTION_GAP = 40  # dp


def assign_control_labels(elements: Sequence[Element], density: float, *, has_tree: bool) -> list[Element]:
    """Return `elements` with `control_label` set where a caption belongs to the control. `density` is pixels per dp.

    Without a UI tree, the caption of a toggle also gets its state, as the label of a row does in a tree.
    """
    captions = [
        element
        for element in elements
        if element.kind == "text"
        and element.role in (("text", "list_row") if has_tree else (None,))
        and len(element.text) <= _MAX_CAPTION_LENGTH
        and any(map(str.isalnum, element.text))
    ]
    controls = [element for element in elements if element.role in ("text_field", "toggle", "slider")]
    updates: dict[Element, Element] = {}
    for control in (control for control in controls if not control.control_label):
        candidates = [caption for caption in captions if caption.region == control.region]
        if control.role == "toggle":
            caption = _find_toggle_caption(control, candidates, controls, density)
        else:
            caption = _find_field_caption(control, candidates, controls, density)
        if caption:
            updates[control] = replace(control, control_label=caption.text)
            if not has_tree and (states := control.states & TOGGLE_STATES):
                # A caption that two toggles share has the state of neither.
                updates[caption] = caption if caption in updates else replace(caption, states=caption.states | states)
    return [updates.get(element, element) for element in elements]


def _find_toggle_caption(
    toggle: Element, candidates: Sequence[Element], controls: Sequence[Element], density: float
) -> Element | None:
    box = toggle.box
    row = [
        candidate
        for candidate in candidates
        if get_vertical_gap(candidate.box, box) < 4 * density and not _has_control_between(toggle, candidate, controls)
    ]
    trailing_captions = [c for c in row if c.box.center[0] > box.right]
    nearest_gap = min((get_horizontal_gap(caption.box, box) for caption in trailing_captions), default=0)
    if trailing_captions and nearest_gap < _MAX_TRAILING_CAPTION_GAP * density:
        row = [c for c in trailing_captions if get_horizontal_gap(c.box, box) < nearest_gap + 8 * density]
    elif row:  # excludes a value, such as "Off", between the title and the toggle
        left = min(caption.box.left for caption in row)
        row = [caption for caption in row if caption.box.left < left + 8 * density]
    # In a compact list, the row's height includes parts of its neighbors.
    offsets = {caption: abs(caption.box.center[1] - box.center[1]) for caption in row}
    row = [caption for caption in row if offsets[caption] < min(offsets.values()) + 9 * density]
    # The toggle of a two-line row is centered between the title and the summary, so the topmost text is its label.
    return min(row, key=lambda caption: caption.box.top, default=None)


def _find_field_caption(
    field: Element, candidates: Sequence[Element], controls: Sequence[Element], density: float
) -> Element | None:
    box = field.box
    candidates = [candidate for candidate in candidates if any(map(str.isalpha, candidate.text))]
    left_captions = [
        candidate
        for candidate in candidates
        if is_on_same_line(candidate.box, box)
        and candidate.box.center[0] < box.left
        and not _has_control_between(field, candidate, controls)
    ]
    upper_captions = [
        candidate
        for candidate in candidates
        if candidate.box.center[1] < box.top + 4 * density
        and get_vertical_gap(candidate.box, box) < max(16 * density, min(candidate.box.height, 32 * density))
        and abs(candidate.box.left - box.left) < 24 * density
    ]
    nearest_left = max(left_captions, key=lambda caption: caption.box.right, default=None)
    return nearest_left or max(upper_captions, key=lambda caption: caption.box.bottom, default=None)


def _has_control_between(control: Element, caption: Element, controls: Sequence[Element]) -> bool:
    left, right = sorted((control.box.center[0], caption.box.center[0]))
    return any(left < other.box.center[0] < right and is_on_same_line(other.box, control.box) for other in controls)
