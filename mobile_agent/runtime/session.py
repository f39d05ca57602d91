"""The interface through which the agent loop, flows and MCP clients observe the screen and act on it."""

import time
from collections.abc import Callable, Mapping

from controller.actions import Action, Type
from controller.errors import ActionFailed, ActionUncertainError
from mobile_agent.errors import (
    ActionRejectedError,
    MistypedTextError,
    PartialActionError,
    RunAbortedError,
    StaleScreenError,
    classify_error,
)
from mobile_agent.execution.crash_detector import CrashDetector
from mobile_agent.execution.effect import ActionResult, HandlerResult, has_no_effect
from mobile_agent.execution.executor import ActionExecutor
from mobile_agent.execution.grounding import ActionGrounder
from mobile_agent.execution.label_lookup import LabelLookup
from mobile_agent.execution.step_recorder import StepRecorder, format_summary
from mobile_agent.observation.models import Observation
from mobile_agent.observation.observer import ScreenObserver
from mobile_agent.observation.stability import CHANGE_TIMEOUT
from mobile_agent.records.models import StepContext
from mobile_agent.records.recorder import RunRecorder
from mobile_agent.safety.gate import Gate, GroundedAction
from mobile_agent.variables import expand_variables


class Session:
    def __init__(
        self,
        observer: ScreenObserver,
        grounder: ActionGrounder,
        label_lookup: LabelLookup,
        gate: Gate,
        executor: ActionExecutor,
        crash_detector: CrashDetector,
        recorder: RunRecorder,
        step_recorder: StepRecorder,
        variables: Mapping[str, str],
        check_limits: Callable[[], None],
        restore_masked_text: Callable[[Action], Action],
    ) -> None:
        self._observer = observer
        self._grounder = grounder
        self._label_lookup = label_lookup
        self._gate = gate
        self._executor = executor
        self._crash_detector = crash_detector
        self._recorder = recorder
        self._step_recorder = step_recorder
        self._variables = variables
        self._check_limits = check_limits
        self._restore_masked_text = restore_masked_text

    def observe_screen(self) -> Observation:
        """Wait until the screen is stable, record it, and return it."""
        observation = self._observer.wait_for_stable_screen()
        self._recorder.record_screen(observation)
        self._crash_detector.record_screen(observation)
        return observation

    def execute_action(
        self,
        action: Action,
        observation: Observation,
        context: StepContext,
        *,
        is_flagged: bool = False,
        strict: bool = False,
        change_timeout: float = CHANGE_TIMEOUT,
    ) -> ActionResult:
        """Ground `action` on `observation`, authorize it, execute it, and observe the result.

        Raises `StaleScreenError` if the screen has changed since `observation`; with `strict`, any change counts.
        Raises `ActionRejectedError` if the action cannot be executed, and `RunAbortedError` if the run must end; both
        are recorded as a step. `PartialActionError` is the rejection that follows some input. A new crash of an
        app raises one of these, as `CrashDetector.check_crashes` describes.
        `is_flagged` is the model's own risk flag. An unchanged screen gets `change_timeout` seconds to respond.
        """
        start_time, think_duration = time.monotonic(), self._step_recorder.idle_duration
        # A flow waits for no model, so a slow UI tree would arrive too late and only delay one that is needed.
        self._observer.set_tree_policy(skip_slow_tree=context.by == "flow")
        action = self._restore_masked_text(action)
        grounded = None
        try:
            self._crash_detector.check_crashes(ActionRejectedError)
            prepared = self._executor.prepare_action(action, observation)
            text = expand_variables(prepared.text, self._variables) if isinstance(prepared, Type) else ""
            grounded = self._grounder.ground_action(prepared, observation, context, is_flagged=is_flagged)
            if open_action := self._label_lookup.convert_icon_tap(grounded):
                action = prepared = open_action
                grounded = self._grounder.ground_action(open_action, observation, context)
            # An action can have several risks, and each has its own rules.
            while self._label_lookup.resolve_labels(grounded):
                grounded = self._grounder.ground_action(prepared, observation, context, is_flagged=is_flagged)
            summary = format_summary(action, grounded)
            current = self._gate.authorize_action(grounded, summary, text, context, strict=strict)
            if action.changes_screen and not context.chained:
                # A subscriber may block on the finalized steps or cancel the run, so check the screen again after it.
                self._recorder.finalize_steps()
                current = self._gate.check_screen_unchanged(grounded, context, fresh=False, strict=strict)
            self._check_limits()
        except StaleScreenError:
            raise
        except (ActionRejectedError, RunAbortedError) as error:
            self._step_recorder.record_step(action, observation, context, grounded, executed=False, reason=str(error))
            raise

        timings = {"think": think_duration, "gate": time.monotonic() - start_time}
        approved = grounded.risk.kind if grounded.risk else ""
        step_number = self._step_recorder.record_step(
            action,
            observation,
            context,
            grounded,
            timings=timings,
            approved=approved,
            irreversible=grounded.is_irreversible,
        )
        input_time = time.monotonic()
        with self._crash_detector.watch_action(grounded.action, current):
            output, after, note = self._run_handler(grounded, text, current, step_number)
            last_input_time = self._executor.last_input_time
            settle_time = last_input_time if last_input_time > input_time else time.monotonic()
            after = after or self._observer.wait_for_stable_screen(current, change_timeout)
            result = ActionResult(step_number, grounded, after, output)
            timings = timings | {"act": settle_time - input_time, "settle": time.monotonic() - settle_time}
            self._record_result(result, text, timings, output or note)
        self._crash_detector.check_after_action(grounded.action, current, after)
        return result

    def _run_handler(
        self, grounded: GroundedAction, text: str, observation: Observation, step_number: int
    ) -> HandlerResult:
        try:
            return self._executor.execute_action(grounded.action, observation)
        except ActionUncertainError as error:
            return HandlerResult(note=str(error))
        except MistypedTextError as error:
            self._recorder.update_step(step_number, executed=False, partial=True, reason=str(error))
            result = ActionResult(step_number, grounded, self._observer.get_latest_observation(), "")
            self._record_result(result, text, self._recorder.steps[step_number - 1].timings, "")
            raise
        except BaseException as error:
            is_partial = self._recorder.has_sent_input(step_number)
            if is_partial or isinstance(error, ActionFailed | RunAbortedError):
                reason = classify_error(error)[1]
                self._recorder.update_step(step_number, executed=False, partial=is_partial, reason=reason)
            if isinstance(error, ActionFailed):
                raise (PartialActionError if is_partial else ActionRejectedError)(str(error)) from None
            raise

    def _record_result(self, result: ActionResult, text: str, timings: dict[str, float], description: str) -> None:
        self._step_recorder.reset_idle_timer()
        has_changed = not has_no_effect(result, result.after, self._observer)
        self._gate.record_execution(result.grounded_action, text, result.after, has_changed)
        self._label_lookup.record_icon_tap(result.grounded_action, result.after)
        self._recorder.update_step(
            result.step_number,
            after=self._recorder.record_screen(result.after),
            changed=has_changed if result.expects_change else None,
            timings=timings,
            **{"result": description} if description else {},
        )
