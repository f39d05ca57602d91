"""Resolves the target of a command to one element of a screen."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

from rapidfuzz.fuzz import ratio

from mobile_agent.flows.replay.errors import ElementObscuredError, StepMismatchError
from mobile_agent.flows.replay.misread_icons import differs_only_in_icon
from mobile_agent.flows.replay.neighbors import (
    MAX_NEIGHBOR_LENGTH,
    filter_by_line,
    filter_by_neighbor,
    filter_by_row,
    find_split_text,
    list_sibling_texts,
)
from mobile_agent.flows.replay.volatile_text import get_volatile_kinds, remove_slider_value, remove_volatile_parts
from mobile_agent.flows.syntax.commands import GESTURE_VERBS, Command
from mobile_agent.flows.syntax.hints import Hints, compute_checksum
from mobile_agent.flows.syntax.targets import format_target, is_bare_field
from mobile_agent.variables import expand_variables
from perception.icons.template_matching import MIN_TEMPLATE_SIMILARITY, compute_similarity
from perception.query.elements import find_elements_at, find_elements_by_label, select_preferred_elements
from perception.query.role_words import find_elements_by_role_word, split_role_word
from perception.query.text_matching import contains_text, matches_label
from perception.screen import SYSTEM_REGIONS, TOGGLE_STATES, Box, Element, Point, Screen, normalize_text

CONTROL_ROLES = ("text_field", "toggle", "slider")
MAX_QUESTION_LENGTH = 100
_MAX_NAME_LENGTH = 12  # a longer text is a phrase or a sentence
_MAX_POSITION_ERROR = 3  # percent of the screen
_MIN_CONTEXT_SIMILARITY = 95  # percent: OCR may misread one letter of a sentence, but not a whole word
_MIN_PATCH_SIMILARITY = 0.6  # lower than for an icon, because the edges of a patch cut through its content


def resolve_locator(screen: Screen, command: Command, variables: Mapping[str, str]) -> Element:
    """Return the one element of `screen` that `command` identifies, or raise `StepMismatchError`."""
    command = command if screen.tree else _apply_ocr_locator(command, variables)
    label, hints = expand_variables(command.subject, variables), command.hints or Hints()
    selector = replace(command.selector, resource_id=expand_variables(command.selector.resource_id, variables))
    command = replace(command, selector=selector)
    target_name = format_target(label, selector) if selector else f'"{label}"' if label else "the saved icon"
    if selector.position:
        candidates = [_resolve_position(screen, selector.position, hints)]
    elif not (candidates := find_candidates(screen, label, command)):
        raise StepMismatchError(f"{target_name} is not on the screen", is_absent=not selector.ordinal)
    # A hand-written position may be meant for the area outside a pop-up.
    accepts_obscured = hints.dimmed or (selector.position and not command.hints)
    if not (candidates := [element for element in candidates if accepts_obscured or not screen.is_obscured(element)]):
        raise ElementObscuredError(target_name)
    neighbor_text = expand_variables(command.neighbor, variables)
    if command.neighbor:
        candidates = _filter_by_named_neighbor(screen, candidates, neighbor_text, command)
    elif hints.look and hints.near and not (hints.popup or selector.position) and "$" not in command.subject:
        # The step names no row, but if its icon was in a list, the first `near` text is the label of its row.
        neighbor_text = hints.near[0]
        candidates = candidates if selector.ordinal else filter_by_row(screen, candidates, neighbor_text)
    if not candidates:
        raise StepMismatchError(f'{target_name} is on the screen, but not next to "{neighbor_text}"', is_absent=True)
    if selector.ordinal:
        candidates = [_select_by_ordinal(screen, candidates, command, target_name)]
    elif len(candidates) > 1 and hints.at:
        candidates = [element for element in candidates if _is_at_position(screen, element, hints.at)] or candidates
    if label and not hints.varies:
        candidates = select_preferred_elements(screen, candidates, prefer_editable=command.verb == "type")
    else:
        candidates = [element for element in candidates if screen.is_in_overlay(element.point)] or candidates
    if len(candidates) > 1:
        raise StepMismatchError(
            f'{target_name} is on the screen {len(candidates)} times; add: next to "a text in the same row"'
        )
    element, page = candidates[0], expand_variables(command.page or hints.page, variables)
    # OCR may have joined a context text to its neighbor. A position has no label that would identify it instead.
    has_joined_context = selector.position and any(
        len(text) > _MAX_NAME_LENGTH and contains_text(screen, text) for text in hints.near
    )
    if not (has_joined_context or _has_saved_context(screen, element, page, hints.near)):
        raise StepMismatchError(
            f'{target_name} is on the screen, but in a different context: it was saved on the page "{page}"'
        )
    if hints.aim is None:
        return element
    return _apply_touch_offset(screen, element, hints.aim, is_gesture=command.verb in GESTURE_VERBS)


def compute_target_checksum(command: Command, variables: Mapping[str, str]) -> str:
    """Return the `of` key of an `OcrLocator` for `command`."""
    texts = (normalize_text(expand_variables(text, variables)) for text in (command.subject, command.neighbor))
    return compute_checksum(*texts, command.selector.role)


def _apply_ocr_locator(command: Command, variables: Mapping[str, str]) -> Command:
    """Return `command` with the target in its `ocr` hint, unless an edit or a variable has changed the target."""
    locator = command.hints.ocr if command.hints else None
    if locator is None or locator.of != compute_target_checksum(command, variables):
        return command
    hints = (locator.hints or Hints()).model_copy(update={"of": locator.of})
    return replace(command, subject=locator.label, neighbor=locator.neighbor, selector=locator.selector, hints=hints)


def find_element_at(screen: Screen, point: Point, target: Element | None = None) -> Element | None:
    """Return the element of `screen` with the box and text of `target`, or else the element at `point`."""
    matches = [e for e in screen.elements if target and (e.box, e.text) == (target.box, target.text)]
    return next(iter(matches or find_elements_at(screen, point)), None)


def is_back_arrow(element: Element) -> bool:
    return any(normalize_text(name) in ("back", "navigateup", "返回") for name in (element.text, element.description))


def is_on_page(screen: Screen, title: str) -> bool:
    """Return whether `screen` has `title`. Titles are inferred from the layout, so any text of the app bar matches."""
    if matches_label(screen.title, title) or matches_label(strip_count_suffix(screen.title), title):
        return True
    split_parts = [part for _, parts in find_split_text(screen, title) for part in parts]
    if any(part.text == screen.title for part in split_parts):
        return True
    elements = find_elements_by_label(screen, title) + split_parts
    return any(element.box.top < screen.size[1] / 8 and "editable" not in element.states for element in elements)


def strip_count_suffix(title: str) -> str:
    """Return `title` without a trailing count, such as the member count of a group or the item count of a cart."""
    return re.sub(r"(?<=\S)\s*[(（]\d+\+?[)）]$", "", title)


def get_control_role(element: Element) -> str:
    """Return the role of `element` if it is one of `CONTROL_ROLES`, or else ""."""
    if "editable" in element.states:
        return "text_field"
    # The label of a row inherits the state of the row's switch, but is not the switch.
    if element.kind == "icon" and element.states & TOGGLE_STATES:
        return "toggle"
    return element.role if element.role and element.role in CONTROL_ROLES else ""


def get_patch_bounds(screen: Screen, point: Point) -> Box:
    """Return the region whose image template identifies a position."""
    return Box(*point, *point).expand(min(screen.size) // 16)


def find_candidates(screen: Screen, label: str, command: Command) -> list[Element]:
    """Return the elements that match `label` and the role or ID of `command`, or the alternatives in its hints."""
    hints, selector = command.hints or Hints(), command.selector
    if selector.resource_id:
        if screen.tree:
            return [element for element in screen.elements if element.resource_id == selector.resource_id]
        # Waiting for the tree is unnecessary if the target has a distinct appearance.
        return _match_template(screen, "", [], command) if hints.look else []
    if hints.varies:
        return [element for element in screen.elements if _matches_volatile_label(element, label, hints.varies)]
    if selector.role in CONTROL_ROLES and ((controls := _find_controls(screen, selector.role, label)) or not label):
        return controls
    if hints.captioned:
        return []
    label_matches = find_elements_by_label(screen, label) or find_elements_by_label(screen, hints.icon)
    if not (label_matches or command.is_quoted) and (role_target := split_role_word(label)):
        label_matches = find_elements_by_role_word(screen, label)
        label_matches = label_matches or _find_controls(screen, role_target.role, role_target.label)
    if not (label_matches or command.is_quoted) and is_bare_field(label):
        label_matches = find_elements_by_label(screen, label.removeprefix("the "))
        label_matches = label_matches or _find_controls(screen, "text_field", "")
    if command.verb == "set_slider" and not label_matches:
        label_matches = [e for e in screen.elements if matches_label(remove_slider_value(e.text), label)]
    if command.hints and not label_matches and "$" not in command.subject:
        label_matches = [e for e in screen.elements if hints.id and e.resource_id == hints.id]
        label_matches = label_matches or [e for e in screen.elements if differs_only_in_icon(e.text, label)]
    # The classifier may name a letter key like an icon: an `x` "close", or an `i` "info".
    label_matches = [e for e in label_matches if not (e.is_keyboard_key and e.kind == "icon") or e.text == "backspace"]
    if len(label_matches) > 1 and selector.role:
        label_matches = [e for e in label_matches if selector.role in (e.role, e.kind)] or label_matches
    if not hints.look or "$" in command.subject:
        return label_matches
    return _match_template(screen, label, label_matches, command)


def _find_controls(screen: Screen, role: str, label: str) -> list[Element]:
    """Return the controls of `role` that have `label` as their caption, hint or text, or all if `label` is empty."""
    controls = [element for element in screen.elements if role and get_control_role(element) == role]
    return [
        control
        for control in controls
        if not label or any(matches_label(s, label) for s in (control.control_label, control.description, control.text))
    ]


def _matches_volatile_label(element: Element, label: str, kinds: str) -> bool:
    if element.kind != "text" or element.region == "status_bar" or get_volatile_kinds(element.text) != kinds:
        return False
    constant_text = remove_volatile_parts(element.text)
    return matches_label(constant_text, label) if label else not constant_text


def _match_template(screen: Screen, label: str, label_matches: list[Element], command: Command) -> list[Element]:
    # An icon's name is a prediction that can change with the resolution, so the template both adds and removes matches.
    # An icon may be recognized as a letter and a letter as an icon, but a saved 8 must never match a 3.
    max_length, template = 0 if len(label) == 1 else 2, command.hints.look if command.hints else ""
    glyphs = [e for e in screen.elements if e.kind == "icon" or len(e.text) <= max_length or e in label_matches]
    # OCR may read an arrow as a letter, and the UI tree has a symbol for it.
    if len(label) == 1 and not label.isdigit() and not label_matches:
        glyphs += [e for e in screen.elements if e.kind == "text" and len(e.text) == 1 and not e.text.isalnum()]
    if label_matches:  # a button of the navigation bar may look like the icon, and would leave the app
        glyphs = [e for e in glyphs if e.region not in SYSTEM_REGIONS or e in label_matches]
    scores = {element: compute_similarity(template, screen.image, element.box) for element in glyphs}
    template_matches = [element for element in label_matches if scores[element] > MIN_TEMPLATE_SIMILARITY]
    similar_glyphs = [element for element in glyphs if scores[element] > MIN_TEMPLATE_SIMILARITY + 0.1]
    if command.neighbor or command.selector.ordinal:
        return [element for element in glyphs if element in label_matches or element in similar_glyphs]
    template_matches = template_matches or similar_glyphs
    best_score = max((scores[element] for element in template_matches), default=0)
    return [element for element in template_matches if scores[element] > best_score - 0.05] or label_matches


def _filter_by_named_neighbor(screen: Screen, candidates: list[Element], text: str, command: Command) -> list[Element]:
    if command.selector.ordinal:
        return filter_by_line(screen, candidates, text)
    if command.selector.role in CONTROL_ROLES and not command.subject:
        if captioned_controls := [element for element in candidates if matches_label(element.control_label, text)]:
            return captioned_controls
        # If the intended control was not detected, the nearest one may be that of the adjacent row.
        captions = {normalize_text(element.text) for element in screen.elements if not get_control_role(element)}
        nearest = filter_by_neighbor(screen, candidates, text)
        return [e for e in nearest if not e.control_label or normalize_text(e.control_label) not in captions]
    return filter_by_neighbor(screen, candidates, text)


def _select_by_ordinal(screen: Screen, candidates: list[Element], command: Command, target_name: str) -> Element:
    """Return the candidate with the ordinal of `command`. A saved step also needs the saved count or position."""
    ordinal, hints, count = command.selector.ordinal, command.hints, len(candidates)
    if ordinal > count:
        raise StepMismatchError(f"{target_name} is not on the screen, which has only {count} of them")
    element = candidates[ordinal - 1]
    if hints and hints.at and count != hints.count and not _is_at_position(screen, element, hints.at):
        raise StepMismatchError(f"{target_name} is ambiguous: the screen has {count} of them, in other positions")
    return element


def _resolve_position(screen: Screen, position: tuple[float, float], hints: Hints) -> Element:
    """Return an element for `position`. A saved position moves with its anchor, and must still look the same."""
    x, y = (
        min(round(percent * length / 100), length - 1) for percent, length in zip(position, screen.size, strict=True)
    )
    if hints.anchor:
        text, *offset = hints.anchor
        if len(anchors := _find_anchor_bounds(screen, text)) != 1:
            reason = f'the position was saved relative to "{text}", which is on the screen {len(anchors)} times'
            raise StepMismatchError(reason, is_absent=not anchors)
        x, y = (anchors[0].center[axis] + offset[axis] * min(screen.size) // 1000 for axis in (0, 1))
    if not Box(0, 0, *screen.size).contains((x, y)):
        raise StepMismatchError("the saved position is outside the screen", is_absent=True)
    patch = get_patch_bounds(screen, (x, y))
    # The box of the anchor differs by a few pixels between runs, which changes what the patch cuts off.
    shifts = [step * min(screen.size) // 100 for step in (0, -1, 1)]
    patches = (get_patch_bounds(screen, (x + dx, y + dy)) for dx, dy in product(shifts, shifts))
    if hints.look and all(compute_similarity(hints.look, screen.image, p) < _MIN_PATCH_SIMILARITY for p in patches):
        raise StepMismatchError("the screen looks different at the saved position")
    texts = [e.text for e in screen.elements if e.kind == "text" and e.text and e.box.contains((x, y))]
    if hints.of and not (hints.look or hints.varies) and texts:
        raise StepMismatchError(f'the saved position was blank, and now has the text "{texts[0]}"')
    return Element(0, "icon", "", patch, (x, y))


def _find_anchor_bounds(screen: Screen, text: str) -> list[Box]:
    elements = find_elements_by_label(screen, text)
    # The UI tree repeats a caption as the description of its field.
    elements = [element for element in elements if matches_label(element.text, text)] or elements
    return [element.box for element in elements] or [box for box, _ in find_split_text(screen, text)]


def _is_at_position(screen: Screen, element: Element, position: tuple[int, int]) -> bool:
    """Return whether `element` is at `position`, which is in percent of the screen."""
    # OCR locates an empty field by its hint, which is in a corner of the bounds that the UI tree reports.
    point = position[0] * screen.size[0] // 100, position[1] * screen.size[1] // 100
    if "editable" in element.states and element.box.contains(point):
        return True
    errors = (abs(element.point[axis] * 100 / screen.size[axis] - position[axis]) for axis in (0, 1))
    return max(errors) <= _MAX_POSITION_ERROR


def _apply_touch_offset(screen: Screen, element: Element, aim: tuple[int, int, int], *, is_gesture: bool) -> Element:
    """Return `element` with its point moved by `aim`, or unchanged if the offset is not valid on `screen`."""
    offset_x, offset_y, width = (length * min(screen.size) // 1000 for length in aim)
    point = element.point[0] + offset_x, element.point[1] + offset_y
    if is_gesture:
        # The width is not compared: the UI tree reports the bounds of a whole slider, and OCR those of its label.
        # A thumb may be detected as an icon in only one of the runs, so only another text invalidates the point.
        texts_at_point = [e for e in screen.elements if e.kind == "text" and e.box.contains(point)]
        is_valid = not texts_at_point or element in texts_at_point
    else:
        is_valid = find_element_at(screen, point) is element and abs(element.box.width - width) <= width / 6
    return replace(element, point=point) if is_valid and Box(0, 0, *screen.size).contains(point) else element


def _has_saved_context(screen: Screen, element: Element, page: str, context_texts: Sequence[str]) -> bool:
    """Return whether `element` is on `page`, or shares its page or pop-up with one of `context_texts`."""
    is_in_popup = screen.is_in_overlay(element.point)
    if not context_texts and (is_in_popup or not page):
        return True
    if page and not is_in_popup and is_on_page(screen, page):
        return True
    if not context_texts and len(page) == MAX_NEIGHBOR_LENGTH:  # the `page` hint is cut at that length
        return normalize_text(screen.title).startswith(normalize_text(page))
    texts = [_mask_numbers(e.text[:MAX_QUESTION_LENGTH]) for e in (element, *list_sibling_texts(screen, element))]
    split_texts = (parts for expected in context_texts for _, parts in find_split_text(screen, expected))
    if any(screen.is_in_overlay(parts[0].point) is is_in_popup for parts in split_texts):
        return True
    return any(
        matches_label(text, expected)
        or ratio(normalize_text(text), normalize_text(expected)) >= _MIN_CONTEXT_SIMILARITY
        for text, expected in product(texts, map(_mask_numbers, context_texts))
    )


def _mask_numbers(text: str) -> str:
    """Replace each number in a sentence-length `text` with "#", because counts and prices change between runs."""
    return re.sub(r"\d+", "#", text) if len(text) > _MAX_NAME_LENGTH else text
