"""Finds on the current screen the element or point that a model chose on an earlier one."""

from collections import Counter

import cv2

from controller.actions import Target
from mobile_agent.safety.ticking_text import mask_ticks
from perception.geometry import get_horizontal_gap, get_vertical_gap, intersect_boxes, is_on_same_line, translate_box
from perception.query.elements import get_element_label
from perception.screen import SYSTEM_REGIONS, Box, Element, Screen

_LANDMARK_COUNT = 3
_MAX_PIXEL_DIFFERENCE = 40
_MAX_CHANGED_FRACTION = 0.03


def track_target(target: Target, original: Screen, current: Screen) -> Target | None:
    """Return the target on `current` for `target` on `original`, or None if it is gone. A label is returned as is.

    A position alone does not identify an element: when a row is deleted, the next row's buttons take its position.
    So the target must have moved together with a landmark, a nearby text that both screens show exactly once.
    """
    if target.label or original is current:
        return Target(element=target.element, label=target.label, point=target.point)
    if original.size != current.size:
        return None
    if target.point:
        (x, y), element = target.point, _find_containing_element(original, target)
    else:
        element = next(element for element in original.elements if element.number == target.element)
        x, y = element.point
    box = element.box if element else Box(x, y, x, y).expand(min(original.size) // 40)
    is_on_element = element is not None and (x, y) == element.point
    for offset in _find_offsets(original, current, box, element):
        moved_box = translate_box(box, 0, offset)
        matches = [e for e in current.elements if element and _is_same_element(element, e, moved_box)]
        if matches and is_on_element:
            return Target(element=max(matches, key=lambda match: intersect_boxes(match.box, moved_box).area).number)
        if (matches or _has_same_pixels(original, box, current, moved_box)) and 0 <= y + offset < current.size[1]:
            return Target(point=(x, y + offset))
    if element and is_on_element and (moved_element := _find_unique_element(element, original, current)):
        return Target(element=moved_element.number)
    return None


def _find_containing_element(screen: Screen, target: Target) -> Element | None:
    elements = (element for element in screen.elements if target.point and element.box.contains(target.point))
    return min(elements, key=lambda element: element.box.area, default=None)


def _get_identity(element: Element) -> str:
    """Return a label that does not change when the element is typed into, toggled, or ticks."""
    if "editable" in element.states:
        return mask_ticks(element.control_label or element.description or element.text)
    return mask_ticks(element.text if element.kind == "text" else get_element_label(element), is_strict=True)


def _index_unique_texts(screen: Screen) -> dict[str, Element]:
    texts = [(_get_identity(e), e) for e in screen.elements if e.kind == "text" and e.region != "status_bar"]
    counts = Counter(identity for identity, _ in texts)
    return {identity: element for identity, element in texts if identity and counts[identity] == 1}


def _find_offsets(original: Screen, current: Screen, box: Box, element: Element | None) -> list[int]:
    """Return the vertical distances by which the landmarks of `box` have moved, the nearest landmark's first."""
    old_texts, new_texts = _index_unique_texts(original), _index_unique_texts(current)

    def get_distance(identity: str) -> tuple[int, int]:
        text_box = old_texts[identity].box
        return max(get_vertical_gap(text_box, box), 0), get_horizontal_gap(text_box, box)

    # A container, such as a web view, has a label too, but its center moves whenever it is resized.
    landmarks = [name for name, text in old_texts.items() if text is element or not text.box.contains(box.center)]
    landmarks.sort(key=get_distance)
    if not landmarks:
        return [0] if original.title == current.title else []
    # A counter beside the target changes with each tap, so it does not identify the row.
    row_landmarks = [
        identity
        for identity in landmarks
        if is_on_same_line(old_texts[identity].box, box)
        and (len(identity) > 2 or not identity.isdecimal())
        and old_texts[identity] is not element
    ]
    own_landmarks = [identity for identity in landmarks if old_texts[identity] is element]
    page_elements = (e for e in original.elements if e.region not in SYSTEM_REGIONS)
    is_repeated = element and any(_is_repetition(element, other) for other in page_elements)
    candidates = row_landmarks if is_repeated and row_landmarks else [*own_landmarks, *landmarks[:_LANDMARK_COUNT]]
    offsets = (
        new_texts[name].box.center[1] - old_texts[name].box.center[1] for name in candidates if name in new_texts
    )
    # OCR boxes of unmoved text vary by a pixel or two.
    return list(dict.fromkeys(0 if abs(offset) <= 3 else offset for offset in offsets))


def _is_repetition(element: Element, other: Element) -> bool:
    """Return whether `other` may be the same control in another row. Unlabeled icons must also share a column."""
    identity = _get_identity(element)
    if identity != _get_identity(other) or is_on_same_line(element.box, other.box):
        return False
    return bool(identity) or get_horizontal_gap(element.box, other.box) < 0


def _is_same_element(original: Element, candidate: Element, expected_box: Box) -> bool:
    is_at_position = expected_box.contains(candidate.box.center) or candidate.box.contains(expected_box.center)
    if "editable" in original.states & candidate.states:
        return is_at_position  # its hint disappears when it receives the focus or text
    is_same_control = original.role in ("toggle", "slider") and original.role == candidate.role
    has_same_label = bool(identity := _get_identity(original)) and identity == _get_identity(candidate)
    is_ticking = original.kind == "text" and mask_ticks(original.text) == mask_ticks(candidate.text)
    return is_at_position and (is_same_control or has_same_label or is_ticking)


def _has_same_pixels(original: Screen, box: Box, current: Screen, moved_box: Box) -> bool:
    old_patch, new_patch = box.crop(original.image), moved_box.crop(current.image)
    if moved_box.top < 0 or old_patch.shape != new_patch.shape or not old_patch.size:
        return False
    return bool((cv2.absdiff(old_patch, new_patch) > _MAX_PIXEL_DIFFERENCE).mean() < _MAX_CHANGED_FRACTION)


def _find_unique_element(element: Element, original: Screen, current: Screen) -> Element | None:
    """Return the element that has the label of `element`, if each screen has only one and the page is the same."""
    identity = _get_identity(element)
    old_matches, new_matches = ([e for e in s.elements if _get_identity(e) == identity] for s in (original, current))
    if not (identity and len(old_matches) == len(new_matches) == 1):
        return None
    is_unmoved = element.box.contains(new_matches[0].box.center)
    return new_matches[0] if is_unmoved or original.title == current.title else None
