"""The flow steps that name no element, and are never repaired: app and device commands, Set, Call and screenshots."""

import re
from collections.abc import Callable, Iterable, Mapping
from itertools import count
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from controller.actions import MAX_TEXT_LENGTH, TESTING_ACTIONS, Action, Press
from mobile_agent.errors import ActionRejectedError, RunAbortedError, StaleScreenError
from mobile_agent.flows.replay.actions import MAX_STALE_RETRIES
from mobile_agent.flows.replay.flow_screen import FlowScreen
from mobile_agent.flows.replay.record_actions import Note
from mobile_agent.flows.syntax.commands import APP_STATE_VERBS
from mobile_agent.flows.syntax.parser import FlowLine
from mobile_agent.flows.syntax.step_checks import get_field_name
from mobile_agent.flows.syntax.subflows import resolve_flow_path
from mobile_agent.records.models import StepContext
from mobile_agent.records.run_directory import guard_write
from mobile_agent.variables import expand_variables

_MAX_FILE_NAME_LENGTH = 60


class DirectStepRunner:
    """Each handler returns the value for the step's variable, or None, and raises `RunAbortedError` if it fails."""

    def __init__(
        self,
        flow_screen: FlowScreen,
        variables: Mapping[str, str],
        custom_action_types: Iterable[type[Action]],
        flow_directory: Path,
        run_directory: Path,
    ) -> None:
        self._flow_screen = flow_screen
        self._variables = variables
        self._testing_types = {action_type.name: action_type for action_type in TESTING_ACTIONS}
        self._custom_types = {action_type.name: action_type for action_type in custom_action_types}
        self._flow_directory = flow_directory
        self._run_directory = run_directory
        self._handlers: dict[str, Callable[[FlowLine, StepContext], str | None]] = {
            **dict.fromkeys((*APP_STATE_VERBS, "install_app", "rotate"), self._prepare_device),
            "set": self._evaluate_template,
            "call": self._call_custom_action,
            "erase": self._erase_characters,
            "screenshot": self._save_screenshot,
        }

    def run_line(self, line: FlowLine, context: StepContext) -> str | None:
        return self._handlers[line.command.verb](line, context)

    def _prepare_device(self, line: FlowLine, context: StepContext) -> None:
        command, action_type = line.command, self._testing_types[line.command.verb]
        fields = {"app": command.subject, "permission": command.text, "orientation": command.subject}
        if command.verb == "install_app":
            name = expand_variables(command.subject, self._variables)
            fields["path"] = str(resolve_flow_path(name, line, self._flow_directory).absolute())
        self._execute_action(action_type, {name: fields[name] for name in action_type.model_fields}, context)

    def _evaluate_template(self, line: FlowLine, context: StepContext) -> str:
        value = expand_variables(line.command.text, self._variables)
        if len(value) > MAX_TEXT_LENGTH:  # a loop can double a value in each iteration
            raise RunAbortedError("failed", f"The value has more than {MAX_TEXT_LENGTH:,} characters. Shorten it.")
        self._flow_screen.record_step(Note(), context, summary=f"set ${line.command.variable}", result=value)
        return value

    def _call_custom_action(self, line: FlowLine, context: StepContext) -> str:
        action_type = self._custom_types[line.command.subject]
        fields = {
            get_field_name(name, action_type.model_fields): expand_variables(value, self._variables)
            for name, value in line.command.arguments
        }
        output = self._execute_action(action_type, fields, context)
        self._flow_screen.refresh_screen()  # the function may have changed the app's state
        return output

    def _erase_characters(self, line: FlowLine, context: StepContext) -> None:
        observation = self._flow_screen.merge_ui_tree(timeout=None)
        fields = observation.screen.focused_fields
        if observation.state.keyboard is False and not fields:
            raise RunAbortedError("failed", "No field has the focus. Tap one first.")
        # A key press in an empty field would wait for a change, and some apps react to it by moving the focus.
        lengths = [len(f.text) for f in fields if f.is_text_exact and f.text and "password" not in f.states]
        for _ in range(min([int(line.command.amount), *lengths])):
            self._execute_action(Press, {"key": "backspace"}, context)
        self._flow_screen.refresh_ui_tree()

    def _save_screenshot(self, line: FlowLine, context: StepContext) -> None:
        import cv2

        name = expand_variables(line.command.subject, self._variables).removesuffix(".png")
        stem = re.sub(r"[^\w-]+", "_", name)[:_MAX_FILE_NAME_LENGTH].strip("_") or "screenshot"
        directory = self._run_directory / "screenshots"
        paths = (directory / (f"{stem}-{number}.png" if number > 1 else f"{stem}.png") for number in count(1))
        path = next(path for path in paths if not path.exists())
        self._flow_screen.refresh_screen()
        image = self._flow_screen.merge_ui_tree(timeout=0).masked_screen.image
        with guard_write(path):
            directory.mkdir(exist_ok=True)
            path.write_bytes(cv2.imencode(".png", image)[1].tobytes())
        self._flow_screen.record_step(Note(), context, summary="take screenshot", result=f"screenshots/{path.name}")

    def _execute_action(self, action_type: type[Action], fields: dict[str, Any], context: StepContext) -> str:
        """Return the output of the action. It need not change the screen."""
        try:
            action = action_type(**fields)
        except ValidationError as error:
            details = error.errors()[0]
            raise RunAbortedError("failed", f"Its {details['loc'][0]} is invalid: {details['msg']}.") from None
        for _ in range(MAX_STALE_RETRIES):
            try:
                return self._flow_screen.execute_unverified_action(action, context).output
            except StaleScreenError:
                self._flow_screen.observe_screen()
            except ActionRejectedError as error:
                raise RunAbortedError("failed", str(error)) from None
        raise RunAbortedError("failed", "The screen kept changing.")
