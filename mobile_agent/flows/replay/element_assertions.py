"""Assertions about one element: the value of a label or a field, and whether a control is visible or enabled."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import count

from mobile_agent.errors import RunAbortedError
from mobile_agent.flows.replay.comparisons import describe_case_difference, evaluate_comparison
from mobile_agent.flows.replay.errors import ElementObscuredError, FalseAssertionError, StepMismatchError
from mobile_agent.flows.replay.locator import find_candidates, get_control_role, resolve_locator
from mobile_agent.flows.replay.neighbors import filter_by_neighbor
from mobile_agent.flows.syntax.commands import ORDERING_OPERATORS, Command
from mobile_agent.flows.syntax.targets import format_target, is_bare_field
from mobile_agent.variables import expand_variables
from perception.query.label_values import find_label_value
from perception.query.role_words import has_role, split_role_word
from perception.query.switches import get_switch_state
from perception.query.text_matching import matches_label
from perception.screen import SYSTEM_REGIONS, Element, Screen

_PAGE_TITLE_NAMES = ("page title", "screen title", "页面标题")


def check_control_visible(screen: Screen, command: Command, variables: Mapping[str, str]) -> None:
    """Raise unless an element of the app has the whole label of `command`, and may have its role."""
    label, neighbor_text = (expand_variables(template, variables) for template in (command.subject, command.neighbor))
    candidates = [e for e in find_candidates(screen, label, command) if e.region not in SYSTEM_REGIONS]
    controls = [element for element in candidates if _may_have_role(screen, element, command.selector.role)]
    target_name = format_target(label, command.selector)
    if not controls:
        reason = ": the element with that label has another role" if candidates else ""
        raise StepMismatchError(f"{target_name} is not on the screen{reason}")
    if neighbor_text and not filter_by_neighbor(screen, controls, neighbor_text):
        raise StepMismatchError(f'{target_name} is on the screen, but not next to "{neighbor_text}"')


def _may_have_role(screen: Screen, element: Element, role: str) -> bool:
    if get_control_role(element) == role or (role == "toggle" and get_switch_state(screen, element) is not None):
        return True
    if element.role is None and not element.is_text_exact and role != "icon":
        # OCR reports no role, so only the page title can be excluded.
        return not (element.region == "app_bar" and element.text == screen.title)
    # Many apps build a tab from a plain clickable view.
    return has_role(element, role) or (role == "tab" and has_role(element, "button"))


def check_enabled_state(screen: Screen, command: Command, variables: Mapping[str, str]) -> None:
    """A switch that is off counts as disabled, because "Wi-Fi is enabled" must not pass on it."""
    element = resolve_locator(screen, command, variables)
    target_name = format_target(expand_variables(command.subject, variables), command.selector)
    is_on = get_switch_state(screen, element)
    if is_on is None and not (screen.tree and (element.is_text_exact or element.states)):
        raise StepMismatchError(f"only the UI tree shows whether {target_name} is enabled, and it lacks that element")
    is_enabled = "disabled" not in element.states and is_on is not False
    if is_enabled is not (command.state == "enabled"):
        raise FalseAssertionError(
            f"{target_name} is {'enabled' if is_enabled else 'off' if is_on is False else 'disabled'}"
        )


def check_label_value(screen: Screen, command: Command, variables: Mapping[str, str]) -> None:
    label = expand_variables(command.subject, variables)
    if command.selector or (is_bare_field(label) and not command.is_quoted):
        element = resolve_locator(screen, command, variables)
        label = format_target(label, command.selector) if command.selector else label
        is_caption = not command.selector and "editable" not in element.states
        value, is_exact = (
            _read_value(screen, element.text, is_quoted=True)
            if is_caption
            else (_read_field(element, label), element.is_text_exact)
        )
    else:
        value, is_exact = _read_value(screen, label, is_quoted=command.is_quoted)
    # The value is passed as a variable, because a `$` in it must not be expanded.
    name = next(name for name in (f"value{number}" for number in count(1)) if name not in variables)
    comparison = replace(command, verb="compare", subject=f"${{{name}}}", is_quoted=command.is_text_quoted)
    if not value and command.operator not in ORDERING_OPERATORS and expand_variables(command.text, variables).strip():
        if command.operator in ("!=", "does not contain"):
            return  # unlike an empty variable, an empty field has been seen
        raise FalseAssertionError(f'"{label}" is empty')
    try:
        is_true, statement = evaluate_comparison(comparison, {**variables, name: value}, ignores_case=not is_exact)
    except RunAbortedError as error:
        raise StepMismatchError(f'for "{label}", {str(error).rstrip(".")}') from None
    if not is_true:
        reason = describe_case_difference(comparison, {**variables, name: value})
        raise FalseAssertionError(f'"{label}" has the actual value "{value[:200]}": {statement} is false{reason}')


def _read_field(field: Element, label: str) -> str:
    """Return the content of `field`, which is "" if it shows its hint."""
    text = "" if field.text == field.control_label else field.text
    if "password" in field.states and text:
        raise StepMismatchError(f'"{label}" is a password field, whose content is hidden')
    return text


def _read_value(screen: Screen, label: str, *, is_quoted: bool) -> tuple[str, bool]:
    """Return the content of the field `label`, or else what `Get content of` reads, and whether it is from the tree."""
    role_target = None if is_quoted else split_role_word(label)
    names = [label] if is_quoted else [label, label.removeprefix("the "), *(role_target[:1] if role_target else ())]
    for name in names:
        fields = [e for e in screen.elements if e.role == "text_field" and matches_label(e.control_label, name)]
        if len(fields) == 1:
            text, point, is_exact = _read_field(fields[0], label), fields[0].point, fields[0].is_text_exact
        elif not fields and (value := find_label_value(screen, name)):
            text, point = value.text, value.box.center
            is_exact = any(e.is_text_exact and text in e.text and e.box.contains(point) for e in screen.elements)
        else:
            continue
        if screen.overlay and not screen.is_in_overlay(point):
            raise ElementObscuredError(f'"{label}"')
        return text, is_exact
    if not is_quoted and screen.title and label.lower().removeprefix("the ") in _PAGE_TITLE_NAMES:
        return screen.title, any(e.is_text_exact and e.text == screen.title for e in screen.elements)
    raise StepMismatchError(f'the screen has no single label or field "{label}" with a value')
