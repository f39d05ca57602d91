"""Evaluates the condition of an If or a loop. It is false only if its opposite can be confirmed."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from mobile_agent.errors import RunAbortedError
from mobile_agent.execution.expectations import describe_empty_value
from mobile_agent.flows.replay import timeouts
from mobile_agent.flows.replay.assertion_rules import check_assertion
from mobile_agent.flows.replay.comparisons import evaluate_comparison
from mobile_agent.flows.replay.errors import FalseAssertionError, StepMismatchError
from mobile_agent.flows.replay.flow_screen import FlowScreen
from mobile_agent.flows.replay.locator import resolve_locator
from mobile_agent.flows.syntax.commands import Command


class ConditionEvaluator:
    def __init__(self, flow_screen: FlowScreen, variables: Mapping[str, str]) -> None:
        self._flow_screen = flow_screen
        self._variables = variables

    def evaluate_condition(self, condition: Command) -> bool:
        """Raise `RunAbortedError` if `condition` is neither true nor false when the timeout for a target ends."""
        if condition.verb == "compare":
            return evaluate_comparison(condition, self._variables)[0]
        if not condition.selector and (reason := describe_empty_value(condition.subject, self._variables)):
            raise RunAbortedError("failed_check", f"The condition cannot be decided: {reason}.")
        self._flow_screen.refresh_screen()
        self._flow_screen.wait_for_content()
        start_time = time.monotonic()
        while True:
            elapsed = time.monotonic() - start_time
            try:
                if (is_true := self._decide_on_current_screen(condition)) or elapsed >= condition.amount:
                    return is_true
            except StepMismatchError as error:
                if elapsed >= max(condition.amount, timeouts.TARGET_TIMEOUT):
                    raise RunAbortedError("failed_check", f"The condition cannot be decided: {error}.") from None
            self._flow_screen.wait_for_change(0.5)

    def _decide_on_current_screen(self, condition: Command) -> bool:
        self._flow_screen.merge_ui_tree(timeout=None)
        if condition.operator or condition.state not in ("", "gone"):
            try:
                self._check_assertion(condition)
            except FalseAssertionError:
                return False
            return True
        if condition.literal_text and self._is_shown(Command("assert", condition.literal_text, is_quoted=True)):
            return True
        if self._is_shown(replace(condition, state="", literal_text="")):
            return condition.state != "gone"
        self._check_assertion(replace(condition, state="gone", literal_text=""))
        return condition.state == "gone"

    def _is_shown(self, command: Command) -> bool:
        """Return whether the text is asserted, or is the label of an element that a tap would find, such as an icon."""
        with suppress(StepMismatchError):
            self._check_assertion(command)
            return True
        with suppress(StepMismatchError):
            is_label_only = not (command.page or command.selector.role)
            return is_label_only and bool(resolve_locator(self._flow_screen.screen, command, self._variables))
        return False

    def _check_assertion(self, command: Command) -> None:
        check_assertion(
            self._flow_screen.observation,
            command,
            self._variables,
            follows_typing=False,
            typed_elements=self._flow_screen.find_typed_elements(),
        )
