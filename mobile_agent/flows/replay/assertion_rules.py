"""Evaluates an assertion on one screen. Replay runs these rules, and generation tests its assertions with them."""

from collections.abc import Collection, Mapping

from mobile_agent.flows.replay.element_assertions import check_control_visible, check_enabled_state, check_label_value
from mobile_agent.flows.replay.errors import FalseAssertionError, StepMismatchError
from mobile_agent.flows.replay.locator import find_candidates, is_on_page, resolve_locator
from mobile_agent.flows.replay.neighbors import filter_by_neighbor
from mobile_agent.flows.syntax.commands import Command
from mobile_agent.flows.syntax.targets import format_target
from mobile_agent.observation.models import Observation
from mobile_agent.variables import expand_variables
from perception.query.elements import find_elements_by_label
from perception.query.switches import get_switch_state
from perception.query.text_assertions import check_text_absent, check_text_present
from perception.query.text_matching import matches_label
from perception.screen import Element, Screen


def check_assertion(
    observation: Observation,
    command: Command,
    variables: Mapping[str, str],
    *,
    follows_typing: bool,
    typed_elements: Collection[Element],
) -> None:
    """Raise `StepMismatchError` unless the assertion `command` holds. `typed_elements` are known to be in a field."""
    check_app_and_page(observation, command, variables)
    screen = observation.screen
    # "Wi-Fi is enabled" may be the text of a message.
    literal_command = Command("assert", command.literal_text, is_quoted=True, neighbor=command.neighbor)
    if command.literal_text and not _check_text(
        screen, literal_command, variables, typed_elements, follows_typing=False
    ):
        return
    if command.operator:
        check_label_value(screen, command, variables)
    elif command.state in ("enabled", "disabled"):
        check_enabled_state(screen, command, variables)
    elif command.state in ("on", "off"):
        _check_switch_state(screen, command, variables)
    elif command.selector.role and not command.state:
        check_control_visible(screen, command, variables)
    elif failure := _check_text(screen, command, variables, typed_elements, follows_typing=follows_typing):
        raise StepMismatchError(failure)


def _check_switch_state(screen: Screen, command: Command, variables: Mapping[str, str]) -> None:
    is_on = get_switch_state(screen, resolve_locator(screen, command, variables))
    actual_state = "no switch" if is_on is None else "on" if is_on else "off"
    target_name = format_target(expand_variables(command.subject, variables), command.selector)
    if actual_state != command.state:
        raise (StepMismatchError if is_on is None else FalseAssertionError)(f"{target_name} is {actual_state}")


def _check_text(
    screen: Screen,
    command: Command,
    variables: Mapping[str, str],
    typed_elements: Collection[Element],
    *,
    follows_typing: bool,
) -> str:
    text, neighbor_text = (expand_variables(template, variables) for template in (command.subject, command.neighbor))

    def is_named_field(element: Element) -> bool:
        return element.role == "text_field" and matches_label(element.control_label, neighbor_text)

    def select_in_row(elements: list[Element]) -> list[Element]:
        # OCR may have missed the neighbor, so its absence must not make every match count as gone.
        if not neighbor_text or (command.state and not find_elements_by_label(screen, neighbor_text)):
            return elements
        return [*filter(is_named_field, elements), *filter_by_neighbor(screen, elements, neighbor_text)]

    if command.state == "gone":
        return check_text_absent(
            screen,
            text,
            allows_role_word=not command.is_quoted,
            is_whole_label=bool(command.selector.role),
            tap_targets=find_candidates(screen, text, command),
            select_elements=select_in_row,
        )
    return check_text_present(
        screen,
        text,
        allows_role_word=not command.is_quoted,
        # Without a UI tree, a field is named by the caption in its row, which `select_in_row` verifies.
        accepts_field=lambda field: (
            follows_typing or is_named_field(field) or bool(neighbor_text and not field.is_text_exact)
        ),
        typed_elements=typed_elements,
        select_elements=select_in_row,
    )


def check_app_and_page(observation: Observation, command: Command, variables: Mapping[str, str]) -> None:
    """Raise unless this is the app and page that `command` names: every chat has a Send, and every app an OK."""
    expected_app, expected_page = command.hints.app if command.hints else "", expand_variables(command.page, variables)
    if expected_app and observation.state.app and observation.state.app != expected_app:
        raise StepMismatchError(f"it was saved in the app {expected_app}")
    screens = observation.screen, observation.masked_screen  # a saved flow has the masked title
    if expected_page and not any(is_on_page(screen, expected_page) for screen in screens):
        raise StepMismatchError(f'this is not the page "{expected_page}"')
