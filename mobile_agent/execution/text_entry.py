"""Executes a `Type` action: focuses the field, protects secrets, sends the text, and reads it back."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NoReturn

from controller.actions import MAX_TEXT_LENGTH, Action, Tap, Type
from controller.concurrency import wait_until
from controller.device import DeviceState
from controller.errors import ActionFailed, ActionIncompleteError, ActionUncertainError
from mobile_agent.errors import ActionRejectedError, MistypedTextError
from mobile_agent.execution.device_input import InputSender
from mobile_agent.execution.effect import HandlerResult
from mobile_agent.execution.read_back.models import FieldReading, TypedText
from mobile_agent.execution.read_back.verifier import FieldVerifier, confirm_repair
from mobile_agent.observation.models import Observation
from mobile_agent.observation.observer import ScreenObserver
from mobile_agent.safety.duplicate_actions import DuplicateActionDetector
from mobile_agent.safety.mistyped_fields import MistypedField, MistypedFieldGuard
from mobile_agent.safety.policy import SafetyPolicy
from mobile_agent.safety.secrets import Secrets
from mobile_agent.variables import expand_variables, find_variable_names
from perception.query.elements import find_elements_at
from perception.screen import Box, Point

_FOCUS_TIMEOUT = 3.0
_MAX_QUOTED_LENGTH = 200


def check_text_length(template: str, values: Mapping[str, str]) -> None:
    """Raise `ActionRejectedError` if `template` exceeds the typing limit once its variables are expanded."""
    if (length := len(expand_variables(template, values))) > MAX_TEXT_LENGTH:
        names = ", ".join(f"${name}" for name in dict.fromkeys(find_variable_names(template, values)))
        raise ActionRejectedError(
            f"Nothing was typed: text has {length:,} characters{names and f' with the value of {names}'}, "
            f"and the limit is {MAX_TEXT_LENGTH:,}. Use a shorter text, or type it in several steps."
        )


class TextEntry:
    def __init__(
        self,
        sender: InputSender,
        observer: ScreenObserver,
        get_device_state: Callable[[], DeviceState],
        policy: SafetyPolicy,
        duplicates: DuplicateActionDetector,
        mistyped_fields: MistypedFieldGuard,
        verifier: FieldVerifier,
        secrets: Secrets,
        variables: Mapping[str, str],
    ) -> None:
        self._sender = sender
        self._observer = observer
        self._get_device_state = get_device_state
        self._policy = policy
        self._duplicates = duplicates
        self._mistyped_fields = mistyped_fields
        self._verifier = verifier
        self._secrets = secrets
        self._variables = variables

    def validate_action(self, action: Type) -> None:
        check_text_length(action.text, {**self._variables, **self._secrets.values})

    def type_text(self, action: Type, observation: Observation) -> HandlerResult | None:
        """Raise `MistypedTextError` if the field still differs from the text after one repair."""
        before, point = self._observer.merge_ui_tree(observation), action.point or self._duplicates.last_field
        if action.point:
            self.focus_field(action.point, observation)
        if secret_names := find_variable_names(action.text, self._secrets.values):
            before = self._register_secret_field(secret_names, point)
        if before.screen.focused_fields and (secret_names or not action.point):
            point = before.screen.focused_fields[0].point
        text = expand_variables(action.text, {**self._variables, **self._secrets.values})
        typed = TypedText(text, action.replace, point, before, bool(secret_names), was_tapped=action.point is not None)
        text_action = action.model_copy(update={"text": typed.text, "point": None})
        (text_action,) = self._mark_secrets([text_action], typed)
        # A terminal has no field, and a repair there would enter a command that nobody approved.
        if observation.state.runs_commands or not (typed.text or action.replace):
            self._sender.send_input(text_action, observation)
            return None
        reading, after = self._send_and_read([text_action], typed, observation)
        note = ""
        if reading.repair_actions:
            reading, after = self._repair_field(typed, reading, after)
            note = "The read-back did not confirm the text, so it was retyped once."
        if reading.status == "mismatch":
            self._fail_step(typed, reading, after, self._describe_mismatch(reading, is_retyped=bool(note)))
        self._mistyped_fields.record_typing(after, reading.box, reading.actual, is_replacement=action.replace)
        if reading.status == "unknown":
            note = "The field could not be read back, so its text is not verified."
        return HandlerResult(after=after, note=note)

    def _mark_secrets[A: Action](self, actions: Sequence[A], typed: TypedText) -> list[A]:
        """Mark every `Type` if any contains a secret. A repair can split one, or retype one that the field had."""
        text = "".join(action.text for action in actions if isinstance(action, Type))
        has_secret = typed.is_secret or self._secrets.redact(text) != text
        return [action.mark_as_secret() if has_secret and isinstance(action, Type) else action for action in actions]

    def _repair_field(
        self, typed: TypedText, first_reading: FieldReading, after: Observation
    ) -> tuple[FieldReading, Observation]:
        repair_actions = self._mark_secrets(first_reading.repair_actions, typed)
        if not first_reading.is_scrolled:
            reading, after = self._send_and_read(repair_actions, typed, after, is_repair=True)
            return confirm_repair(first_reading, reading), after
        readings = []
        for action in repair_actions:
            assert isinstance(action, Type)
            segment = TypedText(action.text, action.replace, None, after)
            reading, after = self._send_and_read([action], segment, after, is_repair=True)
            if reading.status == "mismatch":
                return replace(reading, expected=typed.text), after
            readings.append(reading)
        return next((reading for reading in readings if reading.status == "unknown"), readings[-1]), after

    def _send_and_read(
        self, actions: Sequence[Action], typed: TypedText, observation: Observation, *, is_repair: bool = False
    ) -> tuple[FieldReading, Observation]:
        failure = ""
        try:
            # After a lost connection, the read-back shows whether the text arrived.
            with suppress(ActionUncertainError):
                for action in actions:
                    self._sender.send_input(action, observation)
        except ActionFailed as error:
            if not (is_repair or isinstance(error, ActionIncompleteError)):
                raise
            failure = str(error)
        reading, after = self._verifier.read_field(typed, self._observer.wait_for_stable_screen(observation))
        if failure:
            self._fail_step(typed, reading, after, failure)
        return reading, after

    def _fail_step(self, typed: TypedText, reading: FieldReading, after: Observation, message: str) -> NoReturn:
        is_masked = reading.is_password or typed.is_secret
        actual = "" if reading.has_no_input else None if is_masked else reading.actual or None
        field = MistypedField(after.state.app, after.screen.title, reading.box, actual, reading.expected)
        self._mistyped_fields.add_field(field)
        raise MistypedTextError(message)

    def _describe_mismatch(self, reading: FieldReading, *, is_retyped: bool) -> str:
        if reading.has_no_input and not is_retyped:
            return "The text did not appear. It was not typed again, since it may have arrived."
        attempts = "It was retyped once" if is_retyped else "It could not be retyped safely"
        # Redaction does not recognize a secret that has lost characters, and any field may contain one.
        if reading.is_password or self._secrets.values or len(reading.expected) > _MAX_QUOTED_LENGTH:
            return f"The field does not contain the text as typed. {attempts}."
        return f'The field contains "{reading.actual[:_MAX_QUOTED_LENGTH]}", expected "{reading.expected}". {attempts}.'

    def focus_field(self, point: Point, observation: Observation) -> None:
        # Tapping a field that already has the focus would move its cursor.
        if any("focused" in element.states for element in find_elements_at(observation.screen, point)):
            return
        self._sender.send_input(Tap(point=point), observation)
        if not wait_until(lambda: self._get_device_state().keyboard is not False, _FOCUS_TIMEOUT):
            if self._observer.find_changes(observation, self._observer.get_latest_observation().frame):
                raise ActionFailed(
                    "The target was tapped and the screen changed, as when a picker or a menu opens, but no field "
                    "took the focus, so nothing was typed. Set the value with the controls that are shown now."
                )
            raise ActionFailed("The target was tapped, but no field took the focus, so nothing was typed.")
        # The gate authorized the text for the app that was in the foreground before the tap.
        before, after = observation.state, self._get_device_state()
        if after.app != before.app or (after.runs_commands and not before.runs_commands):
            raise ActionFailed("The tap brought another window to the front, so nothing was typed. Type again.")

    def _register_secret_field(self, secret_names: list[str], field_point: Point | None) -> Observation:
        """Verify that the focused field may receive these secrets, register it for masking, and return the screen."""
        observation = self._observer.capture_with_fresh_tree()
        app_id, screen = observation.state.app, observation.screen
        focused_fields = screen.focused_fields
        is_password_field = any("password" in field.states for field in focused_fields)
        for name in secret_names:
            if not (is_password_field or self._policy.matches_app(self._secrets.apps[name], app_id)):
                raise ActionFailed(
                    f"${name} is a secret, and goes only into a password field or an app named by --secret {name}@APP."
                )
        if focused_fields:
            bounds = focused_fields[0].box
        elif field_point:
            half_height = min(screen.size) // 16
            bounds = Box(0, max(field_point[1] - half_height, 0), screen.size[0], field_point[1] + half_height)
        else:
            raise ActionFailed("Name the field that takes the secret, so that it can be masked.")
        self._secrets.record_secret_field(app_id, screen.title, bounds)
        return observation
