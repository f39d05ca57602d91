"""Creates the command that identifies an element, in the most readable form that resolves to that element alone."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from mobile_agent.flows.replay.errors import StepMismatchError
from mobile_agent.flows.replay.locator import (
    MAX_QUESTION_LENGTH,
    find_candidates,
    get_control_role,
    get_patch_bounds,
    is_back_arrow,
    resolve_locator,
)
from mobile_agent.flows.replay.misread_icons import split_misread_icon
from mobile_agent.flows.replay.neighbors import (
    MAX_NEIGHBOR_LENGTH,
    compute_row_distance,
    filter_by_line,
    find_caption,
    find_row_label,
    list_neighbors,
    list_sibling_texts,
)
from mobile_agent.flows.replay.volatile_text import (
    get_volatile_kinds,
    is_volatile,
    remove_slider_value,
    remove_volatile_parts,
)
from mobile_agent.flows.syntax.commands import GESTURE_VERBS, Command
from mobile_agent.flows.syntax.hints import Hints
from mobile_agent.flows.syntax.quoting import BUILTIN_VARIABLES, escape_template
from mobile_agent.flows.syntax.targets import Selector
from mobile_agent.variables import expand_variables
from perception.geometry import get_horizontal_gap, get_vertical_gap
from perception.icons.template_matching import encode_template
from perception.query.elements import find_elements_by_label, get_element_label, get_touch_bounds
from perception.query.text_matching import matches_label
from perception.screen import Element, Point, Screen

type _TouchOffset = tuple[int, int, int]  # the `aim` hint

_CONTEXT_TEXT_COUNT = 3
_MAX_NEIGHBOR_ATTEMPTS = 8


def create_locator(
    verb: str,
    screen: Screen,
    element: Element | None,
    point: Point,
    *,
    bind_to_row: bool = False,
    has_content: bool = False,
    is_requested: Callable[[str], bool] = lambda _text: False,
) -> Command:
    """Return a `verb` command that `resolve_locator` resolves to `element`, which was touched at `point`.

    With `bind_to_row`, the command names a neighbor even if the label is unique, so that it never matches another row.
    An icon in a list is always bound, because a row that is off the screen may have the same icon. `is_requested`
    returns whether the instruction names a text, which is then constant even if it is a date or an ID. With
    `has_content`, the step copies or replaces the text of a field, so that text is no label.
    """
    is_in_text = element is not None and element.kind == "text" and element.box.contains(point)
    # Without a role, a text to be replaced cannot be told from a caption.
    if has_content and is_in_text and verb != "type" and not (element and element.role):
        return _create_position_locator(verb, screen, point, is_requested).with_hints(look="", varies="content")
    if element is not None and not _is_undetected_target(screen, element, point):
        builder = _LocatorBuilder(
            verb, screen, element, point, is_requested, bind_to_row=bind_to_row, has_content=has_content
        )
        if command := builder.create_command():
            return command
    return _create_position_locator(verb, screen, point, is_requested)


def _is_undetected_target(screen: Screen, element: Element, point: Point) -> bool:
    """Return whether `point` is on something else than `element`. Only a text also stands for the rest of its row."""
    box = element.box
    if element.kind == "icon":
        return not get_touch_bounds(element).expand(min(screen.size) // 25).contains(point)
    icon_side = "" if element.is_text_exact else split_misread_icon(element.text)[1]
    return {"left": point[0] < box.left + box.height, "right": point[0] > box.right - box.height}.get(icon_side, False)


def convert_to_percent(screen: Screen, point: Point) -> tuple[int, int]:
    return point[0] * 100 // screen.size[0], point[1] * 100 // screen.size[1]


class _LocatorBuilder:
    def __init__(
        self,
        verb: str,
        screen: Screen,
        element: Element,
        point: Point,
        is_requested: Callable[[str], bool],
        *,
        bind_to_row: bool,
        has_content: bool,
    ) -> None:
        self._has_content = has_content
        self._verb = verb
        self._screen = screen
        self._element = element
        self._is_requested = is_requested
        self._bind_to_row = bind_to_row
        self._aim = _compute_touch_offset(screen, element, point, is_gesture=verb in GESTURE_VERBS)
        self._neighbors = list_neighbors(screen, element, is_requested)[:_MAX_NEIGHBOR_ATTEMPTS]
        self._hints = _create_context_hints(screen, element, is_requested)

    def create_command(self) -> Command | None:
        """Return None if only its position identifies the element."""
        forms = list(self._iter_target_forms())
        commands = (
            command for qualify in (self._add_neighbor, self._add_ordinal) for f in forms for command in qualify(f)
        )
        command = next(filter(self._resolves_to_element, commands), None)
        # The close button of an ad has no constant position.
        is_ad = "closes_ad" in self._element.states
        return command and command.with_hints(aim=None if is_ad else self._aim)

    def _iter_target_forms(self) -> Iterator[Command]:
        """Yield the ways to name the element, best first."""
        screen, element = self._screen, self._element
        role, label = get_control_role(element), _get_constant_label(element)
        caption = element.control_label if role and not is_volatile(element.control_label) else ""
        if role == "text_field" and self._has_content:
            label = element.description
        if self._verb == "set_slider":
            label, caption = remove_slider_value(label), remove_slider_value(caption)
        captions = [e for e in find_elements_by_label(screen, caption) if not element.box.contains(e.box.center)]
        if captions and all(e.box.height > screen.size[1] / 2 for e in captions):  # the title of a web view
            caption = ""
        if caption and (captions or not label):
            yield self._create_form(caption, Selector(role), captioned=bool(captions))
        yield from self._iter_volatile_forms(label)
        # The image of a toggle or a slider depends on its value.
        has_image = (element.kind == "icon" or len(element.text) == 1) and not (role or self._verb == "set_slider")
        template = encode_template(screen.image, element.box) if has_image else ""
        if label and "closes_ad" in element.states:
            yield replace(self._create_form(label), hints=Hints(icon=_get_alternative_name(element), popup=True))
        if label:
            field_id = element.resource_id if role == "text_field" else ""
            yield self._create_form(label, icon=_get_alternative_name(element), look=template, id=field_id)
        if element.resource_id and not (label and self._neighbors):
            yield self._create_form("", Selector(resource_id=escape_template(element.resource_id)), look=template)
        if role:
            yield self._create_form("", Selector(role))
        elif template and not label:
            is_image = element.role == "image" or min(element.box.width, element.box.height) > min(screen.size) / 5
            yield self._create_form("", Selector("image" if is_image else "icon"), look=template)

    def _iter_volatile_forms(self, label: str) -> Iterator[Command]:
        """Yield a form without the date, ID or status in `label`, unless the tap chose among several of that kind."""
        screen, element = self._screen, self._element
        kinds = get_volatile_kinds(label) if element.kind == "text" and label == element.text else ""
        if not kinds or self._bind_to_row or self._is_requested(label):
            return
        constant_text, role = remove_volatile_parts(label), kinds.split()[0].replace("id", "text")
        form = self._create_form(constant_text, Selector("" if constant_text else role), varies=kinds)
        others = [other for other in find_candidates(screen, constant_text, form) if other is not element]
        is_option = any(_are_adjacent(element, other) for other in others)
        if not (constant_text or is_option) and (caption := find_caption(screen, element)):
            yield replace(form, neighbor=escape_template(caption.text))
        elif not others and kinds != "status":
            yield form

    def _create_form(self, label: str, selector: Selector | None = None, **hints: object) -> Command:
        command = Command(self._verb, escape_template(label), is_quoted=True, selector=selector or Selector())
        return replace(command, hints=self._hints).with_hints(**hints)

    def _add_neighbor(self, form: Command) -> Iterator[Command]:
        """Yield `form` with each useful neighbor, and then without one."""
        screen, element = self._screen, self._element
        candidates = [c for c in self._find_candidates(form) if element.kind == "icon" or c.kind == "text"]
        if candidates and candidates[0] is not element and candidates[0].text == screen.title:
            del candidates[0]
        is_ambiguous = len(candidates) > 1
        # A role alone would match any other control once it is the only one on the screen.
        needs_neighbor = is_ambiguous or (bool(get_control_role(element)) and not form.subject and form.selector.role)
        neighbors = list(self._neighbors) if needs_neighbor else []
        if self._bind_to_row and not needs_neighbor:
            neighbors = [n for n in self._neighbors[:1] if compute_row_distance(n, element) < screen.size[0]]
        has_row = not (is_back_arrow(element) or "closes_ad" in element.states or (form.hints and form.hints.captioned))
        if has_row and (row_label := find_row_label(screen, element)):
            may_change = is_volatile(row_label.text) and not self._is_requested(row_label.text)
            neighbors = [*self._neighbors[: int(may_change)], row_label, *neighbors]
        if not form.neighbor:
            yield from (replace(form, neighbor=escape_template(neighbor.text)) for neighbor in neighbors)
        # A heading and a button with equal labels differ in type, so their position only breaks a later tie.
        if self._resolves_to_element(form):
            may_tie = is_ambiguous or is_back_arrow(element)  # the navigation bar may have a second back arrow
            yield form.with_hints(at=convert_to_percent(screen, element.point)) if may_tie else form

    def _add_ordinal(self, form: Command) -> Iterator[Command]:
        """Yield `form` with an ordinal within the row of a neighbor, and then with one within the screen."""
        screen, element = self._screen, self._element
        if form.selector.resource_id:
            return
        counted_form = replace(form, selector=replace(form.selector, ordinal=1))
        candidates = [c for c in self._find_candidates(counted_form) if self._hints.dimmed or not screen.is_obscured(c)]
        groups = {neighbor.text: filter_by_line(screen, candidates, neighbor.text) for neighbor in self._neighbors}
        for neighbor_text, group in (groups | {"": candidates}).items():
            if element in group:
                selector = replace(form.selector, ordinal=group.index(element) + 1)
                command = replace(form, selector=selector, neighbor=escape_template(neighbor_text))
                yield command.with_hints(count=len(group), at=convert_to_percent(screen, element.point))

    def _find_candidates(self, form: Command) -> list[Element]:
        return find_candidates(self._screen, expand_variables(form.subject, BUILTIN_VARIABLES), form)

    def _resolves_to_element(self, command: Command) -> bool:
        try:
            return resolve_locator(self._screen, command, BUILTIN_VARIABLES) is self._element
        except StepMismatchError:
            return False


def _create_position_locator(verb: str, screen: Screen, point: Point, is_requested: Callable[[str], bool]) -> Command:
    """Return a command for `point`, with the hints that verify it: the nearest constant text, and its appearance."""
    patch = Element(0, "icon", "", get_patch_bounds(screen, point), point)
    neighbors = list_neighbors(screen, patch, is_requested)
    constant_texts = [
        e for e in neighbors if not (is_volatile(e.text) or re.search(r"\d", e.text) or e.box.contains(point))
    ]
    unique_texts = [e for e in constant_texts if len(find_elements_by_label(screen, e.text)) == 1]
    anchor = None
    for text in unique_texts[:1]:
        x, y = (round((point[axis] - text.box.center[axis]) * 1000 / min(screen.size)) for axis in (0, 1))
        anchor = text.text, x, y
    x_percent, y_percent = (round(point[axis] * 100 / screen.size[axis], 1) for axis in (0, 1))
    hints = _create_context_hints(screen, patch, is_requested)
    command = Command(verb, is_quoted=True, selector=Selector(position=(x_percent, y_percent)), hints=hints)
    return command.with_hints(anchor=anchor, look=encode_template(screen.image, patch.box))


def _get_constant_label(element: Element) -> str:
    """Return the label of `element`, or "" if it has none, or only its value or a name derived from its ID."""
    role = get_control_role(element)
    description = (
        ""
        if matches_label(element.description, element.resource_id.replace("_", " ")) and not element.text
        else element.description
    )
    if role == "text_field":
        # The text of a field is its latest input, or its hint if the tree reports no description.
        return element.description or ("" if is_volatile(element.text) else element.text)
    if role and element.kind == "icon":
        return description
    # OCR reads some icons as a letter. The tree's description is then the better name.
    is_misread_icon = len(element.text) == 1 and not (element.is_text_exact or element.text.isdigit())
    return description if description and is_misread_icon and element.kind == "text" else element.text or description


def _get_alternative_name(element: Element) -> str:
    return element.description if element.kind == "icon" and element.description != get_element_label(element) else ""


def _are_adjacent(first: Element, second: Element) -> bool:
    gap = max(get_horizontal_gap(first.box, second.box) / 3, get_vertical_gap(first.box, second.box))
    return gap < 2 * first.box.height


def _create_context_hints(screen: Screen, element: Element, is_requested: Callable[[str], bool]) -> Hints:
    hints = Hints(popup=screen.is_in_overlay(element.point), dimmed=screen.is_obscured(element))
    # A back arrow has the same meaning on every page.
    if is_back_arrow(element):
        return hints
    context = {"page": screen.title[:MAX_NEIGHBOR_LENGTH], "near": _select_context_texts(screen, element, is_requested)}
    return hints.model_copy(update=context)


def _compute_touch_offset(screen: Screen, element: Element, point: Point, *, is_gesture: bool) -> _TouchOffset | None:
    """Return the `aim` hint for `point`, or None if touching the center of `element` is equivalent.

    A tap needs it for an undetected control next to a label, and for a part of a label, such as the hour of "3:00".
    A gesture always needs it, because its start point selects a slider's thumb and determines where it ends.
    """
    lengths = (point[0] - element.point[0], point[1] - element.point[1], element.box.width)
    offset_x, offset_y, width = (round(length * 1000 / min(screen.size)) for length in lengths)
    has_segments = bool(re.search(r"\d", element.text))
    is_outside = not get_touch_bounds(element).expand(min(screen.size) // 50).contains(point)
    is_off_center = max(abs(offset_x), abs(offset_y)) > 20
    return (offset_x, offset_y, width) if (is_gesture or has_segments or is_outside) and is_off_center else None


def _select_context_texts(screen: Screen, element: Element, is_requested: Callable[[str], bool]) -> tuple[str, ...]:
    """Return the `near` hint: the texts nearest to `element` or, in a pop-up, the pop-up's question."""
    if not screen.is_in_overlay(element.point):
        neighbor_texts = dict.fromkeys(neighbor.text for neighbor in list_neighbors(screen, element, is_requested))
        return tuple(neighbor_texts)[:_CONTEXT_TEXT_COUNT]
    # Every dialog has Cancel next to OK, so only the question distinguishes dialogs.
    texts = [sibling.text for sibling in list_sibling_texts(screen, element) if "editable" not in sibling.states]
    ranked_texts = sorted(texts, key=lambda text: (text.endswith(("?", "？")), len(text)))
    return tuple(text[:MAX_QUESTION_LENGTH] for text in ranked_texts[-1:])
