"""Gives the detected elements the roles and states of the controls that they belong to."""

from collections.abc import Sequence
from dataclasses import replace

from perception.controls.detector import Control
from perception.controls.text_grouping import find_control_at
from perception.geometry import get_bounding_box, get_containment_ratio, get_horizontal_gap, is_on_same_line
from perception.layout.keyboard import find_keyboard
from perception.layout.reading_order import sort_in_reading_order
from perception.ocr.segmentation import segment_glyphs
from perception.ocr.text_lines import join_texts
from perception.scaled_image import ScaledImage
from perception.screen import Box, Element

# A hint is drawn with less than this fraction of the highest contrast that its background allows.
MAX_HINT_CONTRAST = 0.72
MAX_SINGLE_LINE_HEIGHT = 66  # dp, of a text field


def apply_controls(screenshot: ScaledImage, elements: Sequence[Element], controls: Sequence[Control]) -> list[Element]:
    """Return `elements` with one element for each control. A control without text or an icon gets a new one."""
    keyboard = find_keyboard(elements, screenshot.bounds.height)
    # The space bar resembles an empty field, and the letters get their role from the layout.
    controls = [control for control in controls if not keyboard or control.box.center[1] < keyboard.top]
    switches = [control.box for control in controls if control.shape == "switch"]
    # A frame around a switch is a row of settings.
    controls = [c for c in controls if c.role != "text_field" or not any(c.box.contains(s.center) for s in switches)]
    members_by_control: dict[Control | None, list[Element]] = {control: [] for control in (None, *controls)}
    for element in elements:
        members_by_control[_find_owner(controls, element)].append(element)
    result = members_by_control.pop(None)
    for control, members in members_by_control.items():
        assert control
        if control.role == "text_field":
            is_button = not keyboard and _is_field_shaped_button(control.box, members)
            result += members if is_button else _create_field(screenshot, control.box, members)
        elif control.role in ("toggle", "slider"):
            result += _create_toggle_or_slider(control, members)
        else:
            result += _create_button(control, members)
    return result


def _find_owner(controls: Sequence[Control], element: Element) -> Control | None:
    # The edge detector may report a control's own outline, with its shadow, as an icon.
    outlines = (
        control
        for control in controls
        if element.kind == "icon"
        and control.box.contains(element.box.center)
        and element.box.area < 3 * control.box.area
    )
    return find_control_at(controls, element.box) or next(outlines, None)


def _create_button(control: Control, members: list[Element]) -> list[Element]:
    """Return the label of a button, a tab or a key with its role. The element keeps the box of its glyphs."""
    texts = [member for member in members if member.kind == "text"]
    if len(labels := texts or members) != 1 or (control.role == "key" and len(labels[0].text) > 1 and texts):
        return members
    # The cross of a chip is a separate target. Any other icon decorates the label.
    other_targets = [member for member in members if member not in labels and member.text == "close"]
    return [replace(labels[0], role=control.role), *other_targets]


def _create_toggle_or_slider(control: Control, members: list[Element]) -> list[Element]:
    texts = [member for member in members if member.kind == "text"]
    states = frozenset([control.state] if control.state else [])
    if control.role == "slider":
        return [Element(0, "icon", "slider", control.box, control.box.center, role="slider"), *texts]
    if any(len(text.text) > 3 for text in texts):  # a toggle has room for ON, OFF or the initial of a weekday
        return members
    if len(texts) == 1 and control.shape == "checkbox" and texts[0].text.isalnum() and texts[0].text not in "OoVv0口":
        return [replace(texts[0], role="toggle", states=states, control_label=texts[0].text)]
    return [Element(0, "icon", control.shape, control.box, control.box.center, states, role="toggle")]


def _is_field_shaped_button(box: Box, members: list[Element]) -> bool:
    """Return whether `box` is a row that ends in a chevron, or a search widget: icons at both ends, and no hint."""
    leading = [member for member in members if member.box.right < box.left + 1.5 * box.height]
    trailing_icons = [m.text for m in members if m.kind == "icon" and m.box.left > box.right - 1.5 * box.height]
    # OCR may recognize a logo as one letter. A field with one typed letter has a button that clears it.
    has_text = any(m.kind == "text" and (len(m.text) > 1 or m not in leading) for m in members)
    is_widget = bool(leading and trailing_icons) and not has_text and "close" not in trailing_icons
    return box.width > 5 * box.height and (is_widget or "next" in trailing_icons)


def _create_field(screenshot: ScaledImage, box: Box, members: list[Element]) -> list[Element]:
    """Return the element of the text field at `box`, and the `members` that are separate targets or captions."""
    texts = sort_in_reading_order(member for member in members if member.kind == "text")
    is_single_line = box.height < MAX_SINGLE_LINE_HEIGHT * screenshot.density
    caption = texts.pop(0) if texts and is_single_line and _is_floating_caption(box, texts) else None
    if is_single_line and texts:  # a prefix, a unit or a link may share the line
        widest_box = max((text.box for text in texts), key=lambda text_box: text_box.width)
        texts = [text for text in texts if get_horizontal_gap(text.box, widest_box) < widest_box.height]
    text_box = get_bounding_box(text.box for text in texts) if texts else None
    # A button taken for a field would be exempt from the guard's rules, and centered text is typical of a button.
    if text_box and _is_centered(text_box, box):
        return members
    others = [member for member in members if member not in texts and not _is_part_of_field(member, box)]
    input_box = _exclude_neighbors(box, text_box, [other.box for other in others if other is not caption])
    text = join_texts([text.text for text in texts]) if texts else ""
    is_hint = bool(texts) and _measure_contrast(screenshot, texts[0].box) < MAX_HINT_CONTRAST
    label = text if is_hint else caption.text if caption else ""
    point = text_box.center if text_box and is_single_line else input_box.center
    field = Element(0, "text", text, input_box, point, frozenset({"editable"}), text if is_hint else "")
    return [replace(field, role="text_field", control_label=label), *others]


def _is_floating_caption(box: Box, texts: list[Element]) -> bool:
    """Return whether the first of `texts` is a small caption above the input line of the field at `box`."""
    first_box = texts[0].box
    is_above_others = not any(is_on_same_line(first_box, text.box) for text in texts[1:])
    is_smaller = len(texts) == 1 or first_box.height < texts[1].box.height * 1.05
    return first_box.center[1] < box.top + 0.3 * box.height and is_above_others and is_smaller


def _is_centered(text_box: Box, box: Box) -> bool:
    left_margin, right_margin = text_box.left - box.left, box.right - text_box.right
    return left_margin > 2 * text_box.height and abs(left_margin - right_margin) < 0.25 * text_box.height + 2


def _is_part_of_field(element: Element, box: Box) -> bool:
    """Return whether `element` is the outline or the cursor of the field at `box`, detected as an icon."""
    is_outline = get_containment_ratio(box, element.box) > 0.5
    return element.kind == "icon" and (is_outline or (not element.text and element.box.height > 2 * element.box.width))


def _exclude_neighbors(box: Box, text_box: Box | None, neighbors: list[Box]) -> Box:
    """Return `box` without the icons and labels at its two ends, which are separate targets."""
    x = (text_box or box).center[0]
    left = max([box.left, *(other.right for other in neighbors if other.right <= (text_box.left if text_box else x))])
    right = min([box.right, *(other.left for other in neighbors if other.left >= (text_box.right if text_box else x))])
    return box._replace(left=left, right=max(right, left + 1))


def _measure_contrast(screenshot: ScaledImage, text_box: Box) -> float:
    glyphs = segment_glyphs(screenshot.gray, text_box.expand(2))
    background = glyphs.background_gray
    return abs(glyphs.foreground_gray - background) / max(background, 255 - background)
