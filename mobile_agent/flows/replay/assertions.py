"""The flow steps that send no input: reading, asserting and waiting."""

import time
from collections.abc import Callable, Mapping, Sequence

from mobile_agent.execution.expectations import describe_empty_value
from mobile_agent.flows.replay import timeouts
from mobile_agent.flows.replay.assertion_rules import check_app_and_page, check_assertion
from mobile_agent.flows.replay.errors import ElementObscuredError, StepMismatchError
from mobile_agent.flows.replay.flow_screen import FlowScreen
from mobile_agent.flows.replay.number_reading import extract_number
from mobile_agent.flows.replay.record_actions import Check, Read, Skip, get_last_action_name
from mobile_agent.flows.replay.search import ElementSearch
from mobile_agent.flows.syntax.commands import ASSERTION_VERBS, TYPING_VERBS, Command
from mobile_agent.flows.syntax.formatter import format_command
from mobile_agent.flows.syntax.hints import Hints
from mobile_agent.observation.models import Observation
from mobile_agent.records.models import Step, StepContext
from mobile_agent.variables import expand_variables
from perception.ocr.text_lines import PRICE_WITHOUT_DECIMAL_POINT
from perception.query.elements import find_preferred_elements
from perception.query.label_values import LabelValue, find_label_value


class ReadOnlyStepRunner:
    """Each handler returns the text that it read, or None, and raises `StepMismatchError` if the step fails."""

    def __init__(
        self,
        flow_screen: FlowScreen,
        search: ElementSearch,
        variables: Mapping[str, str],
        steps: Sequence[Step],
        check_limits: Callable[[], None],
    ) -> None:
        self._flow_screen = flow_screen
        self._search = search
        self._variables = variables
        self._steps = steps
        self._check_limits = check_limits
        self._handlers: dict[str, Callable[[Command, StepContext], str | None]] = {
            "read": self._read_value,
            "assert": self._check_assertion,
            "wait_for": self._check_assertion,
            "pause": self._wait_duration,
            "answer": self._record_answer,
        }

    def can_run(self, command: Command) -> bool:
        return command.verb in self._handlers

    def run_command(self, command: Command, context: StepContext) -> str | None:
        return self._handlers[command.verb](command, context)

    def _read_value(self, command: Command, context: StepContext) -> str:
        label, hints = expand_variables(command.subject, self._variables), command.hints

        def find_value(observation: Observation) -> LabelValue:
            check_app_and_page(observation, command, self._variables)
            screen = observation.screen
            value = find_label_value(
                screen, label, allow_body=command.can_read_body, side=hints.side if hints else None
            )
            if value is None:
                count = len(find_preferred_elements(screen, label))
                reasons = ("is not on the screen", "has no value beside or under it", f"is there {count} times")
                raise StepMismatchError(f'"{label}" {reasons[min(count, 2)]}', is_absent=count < 2)
            if screen.overlay and not screen.is_in_overlay(value.box.center) and not (hints and hints.dimmed):
                raise ElementObscuredError(f'"{label}"')
            return value

        if command.is_description or command.is_optional:
            value = self._search.probe_current_screen(find_value)
        else:
            value = self._search.find_on_page(find_value, hints or Hints())
        # Prefer the UI tree: OCR misreads some letters, joins superscript cents to a price, and sees no clipped text.
        observation = self._flow_screen.merge_ui_tree(timeout=None)
        if observation.screen.tree:
            value = find_value(observation)
        elif value.text.endswith(("…", "...")) and value.box.right > observation.screen.size[0] * 0.8:
            raise StepMismatchError(f'the value of "{label}" is cut off; open it first')
        number_prefix = expand_variables(command.number_prefix, self._variables)
        text = extract_number(value.text, number_prefix, command) if command.reads_number else value.text
        if not text:
            raise StepMismatchError(f'the value of "{label}" is empty')
        self._flow_screen.record_step(Read(label=label), context, summary=f'read "{label}"', result=text)
        return text

    def _check_assertion(self, command: Command, context: StepContext) -> None:
        has_unlabeled_target = not command.subject and (command.selector or (command.hints and command.hints.look))
        if not has_unlabeled_target and (reason := describe_empty_value(command.subject, self._variables)):
            raise StepMismatchError(reason)
        follows_typing = get_last_action_name(self._steps, ignored_types=(Skip, Check, Read)) in TYPING_VERBS

        def check_screen(observation: Observation) -> None:
            typed_elements = self._flow_screen.find_typed_elements()
            check_assertion(
                observation, command, self._variables, follows_typing=follows_typing, typed_elements=typed_elements
            )

        def check_screen_with_tree(_: Observation) -> None:
            check_screen(self._flow_screen.merge_ui_tree(timeout=None))
            if command.state == "gone" and self._flow_screen.wait_for_content():
                check_screen(self._flow_screen.merge_ui_tree(timeout=None))

        needs_tree = needs_ui_tree(command, self._variables, follows_typing=follows_typing)
        default_timeout = timeouts.WAIT_FOR_TIMEOUT if command.verb == "wait_for" else timeouts.TARGET_TIMEOUT
        timeout = command.amount or default_timeout
        self._search.wait_for_match(check_screen_with_tree if needs_tree else check_screen, timeout)
        step_text = format_command(command)
        self._flow_screen.record_step(Check(that=step_text), context, summary=step_text[0].lower() + step_text[1:])

    def _wait_duration(self, command: Command, context: StepContext) -> None:
        self._flow_screen.record_step(Check(that="time passes"), context, summary=f"wait {command.amount:g} s")
        deadline = time.monotonic() + command.amount
        while (remaining := deadline - time.monotonic()) > 0:
            self._check_limits()
            time.sleep(min(remaining, 0.1))
        self._flow_screen.observe_screen()

    def _record_answer(self, command: Command, context: StepContext) -> str:
        text = expand_variables(command.text, self._variables)
        self._flow_screen.record_step(Read(label="the answer"), context, summary="answer", result=text)
        return text


def needs_ui_tree(command: Command, variables: Mapping[str, str], *, follows_typing: bool) -> bool:
    """Return whether `command` waits for the UI tree even if it could succeed from pixels."""
    if command.verb not in ASSERTION_VERBS:
        return command.verb == "read" or bool(
            command.selector.resource_id and not (command.hints and command.hints.look)
        )
    # OCR can miss a text or a price's decimal point, and pixels do not always show that a text is in a field.
    may_be_in_field = not (command.state or follows_typing or (command.hints and command.hints.pixels))
    is_price = PRICE_WITHOUT_DECIMAL_POINT.search(expand_variables(command.subject, variables))
    needs_role = command.selector.role and not command.state
    return command.state in ("gone", "enabled", "disabled") or any(
        (command.operator, may_be_in_field, is_price, needs_role)
    )
