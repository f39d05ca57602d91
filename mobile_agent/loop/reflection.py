"""Obtains the verdict on the actions of the last decision."""

import json
import time
from collections.abc import Callable
from concurrent.futures import Future

from agents.reflection import ReflectionAgent
from agents.types import AgentContext, ExecutedAction, Verdict
from controller.actions import Tap
from controller.concurrency import TaskScope, create_completed_future
from mobile_agent.execution.effect import NO_CHANGE_MESSAGE, ActionResult, has_no_effect
from mobile_agent.loop.context_builder import get_agent_screen
from mobile_agent.observation.models import Observation
from mobile_agent.observation.observer import ScreenObserver
from mobile_agent.records.recorder import RunRecorder
from mobile_agent.safety.reported_risks import ReportedRisks
from mobile_agent.safety.staleness import is_same_page
from mobile_agent.safety.ticking_text import is_tick
from perception.screen import TOGGLE_STATES


class ReflectionTracker:
    """Holds the frames of the actions that still await a verdict."""

    def __init__(
        self,
        agent: ReflectionAgent | None,
        observer: ScreenObserver,
        reported_risks: ReportedRisks,
        recorder: RunRecorder,
        scope: TaskScope,
        *,
        is_launcher: Callable[[str], bool],
        reports_no_ops: bool,
    ) -> None:
        self._agent = agent
        self._observer = observer
        self._reported_risks = reported_risks
        self._recorder = recorder
        self._scope = scope
        self._is_launcher = is_launcher
        self._reports_no_ops = reports_no_ops
        self._pending_results: list[ActionResult] = []  # executed, with no final verdict
        self._evaluated_results: list[ActionResult] = []  # covered by the latest Reflection request
        self._is_effect_pending = False
        self._last_result: ActionResult | None = None
        self._request_time = 0.0
        self._latest_verdict: tuple[Verdict, Observation, int] | None = None  # with the step count at that time

    @property
    def has_agent(self) -> bool:
        return self._agent is not None

    @property
    def is_effect_pending(self) -> bool:
        """Whether the last action has shown no effect so far."""
        return self._is_effect_pending

    def add_result(self, result: ActionResult) -> None:
        self._pending_results.append(result)
        if result.expects_change:
            self._last_result = result

    def get_last_action(self) -> ExecutedAction | None:
        """Return the latest action that was meant to change the screen."""
        return self._describe_result(self._last_result) if self._last_result else None

    def clear_results(self) -> None:
        self._pending_results, self._is_effect_pending = [], False

    def check_last_effect(self, observation: Observation) -> str:
        """Mark the last action `no_op` from pixels alone, or revoke that mark. Return the failure message, or ""."""
        if not self._pending_results:
            self._is_effect_pending = False
            return ""
        result, was_pending = self._pending_results[-1], self._is_effect_pending
        self._is_effect_pending = has_no_effect(result, observation, self._observer)
        if self._reports_no_ops and self._is_effect_pending and not was_pending:
            reason = self._describe_no_op(result, observation)
            self._recorder.update_step(result.step_number, outcome="no_op", reason=reason)
            return reason
        if was_pending and not self._is_effect_pending:
            after = self._recorder.record_screen(observation)
            self._recorder.update_step(result.step_number, outcome=None, reason="", changed=True, after=after)
        return ""

    def request_verdict(self, context: AgentContext, observation: Observation) -> Future[Verdict | None]:
        """Start one Reflection request for the whole chain. The result is None if there is nothing to evaluate."""
        self._request_time = time.monotonic()
        results = self._pending_results[: -1 if self._is_effect_pending else None]
        self._evaluated_results = [result for result in results if result.expects_change]
        agent = self._agent
        if agent and self._evaluated_results:
            return self._scope.submit(self._evaluate_results, agent, self._evaluated_results, context, observation)
        if agent and self._needs_risk_check(observation):
            return self._scope.submit(agent.find_risky_elements, context)
        return create_completed_future(None)

    def record_verdict(self, verdict: Verdict | None, observation: Observation) -> str:
        """Store `verdict`, which is about `observation`. Return the failure message, or ""."""
        if verdict:
            self._reported_risks.replace_report(observation, verdict.risky_elements)
            self._latest_verdict = verdict, observation, len(self._recorder.steps)
        return self._update_evaluated_steps(verdict)

    def record_later_message(self, observation: Observation) -> None:
        """Add to the last step a message that appeared while the models were working on `observation`."""
        steps = self._recorder.steps
        lines = self._observer.find_later_message(observation, self._request_time) if steps else []
        # "now" becomes "1 minute ago" with no event behind it.
        texts = [element.text for element in observation.masked_screen.elements]
        if lines := [line for line in lines if not any(is_tick(text, line) for text in texts)]:
            message = f"Later the screen showed: {json.dumps(lines, ensure_ascii=False)}"
            self._recorder.update_step(len(steps), result=f"{steps[-1].result} {message}".strip())
            self._latest_verdict = None  # the message may say that the action has failed

    def get_verdict_on(self, observation: Observation) -> Verdict | None:
        """Return the latest verdict, if no step has followed it and `observation` still shows its screen."""
        if self._latest_verdict is None or self._is_effect_pending:
            return None
        verdict, evaluated_observation, step_count = self._latest_verdict
        if step_count != len(self._recorder.steps):
            return None
        return None if self._observer.find_changes(evaluated_observation, observation.frame) else verdict

    def can_undo_with_back(self, observation: Observation) -> bool:
        """Back undoes one tap that opened another page. After anything else it could lose input, or hide an effect."""
        if len(self._evaluated_results) != 1 or self._is_effect_pending:
            return False
        grounded = self._evaluated_results[0].grounded_action
        is_toggle = grounded.target is not None and bool(grounded.target.states & TOGGLE_STATES)
        may_have_committed = grounded.is_irreversible or is_toggle or grounded.observation.screen.overlay
        is_navigation = isinstance(grounded.action, Tap) and not may_have_committed
        return is_navigation and not is_same_page(grounded.observation, observation)

    def record_final_verdict(self, verdict: Verdict) -> None:
        """Store the confirmation of a success in the pending steps: a chain that ends with a finish gets no other."""
        results = [] if self._is_effect_pending else self._pending_results
        self._evaluated_results = [result for result in results if result.expects_change]
        self._update_evaluated_steps(verdict)

    def _evaluate_results(
        self, agent: ReflectionAgent, results: list[ActionResult], context: AgentContext, observation: Observation
    ) -> Verdict | None:
        intent = self._recorder.steps[results[0].step_number - 1].intent
        transient_screen = self._observer.find_transient_screen(results[0].before, observation)
        return agent.evaluate_actions(context, list(map(self._describe_result, results)), intent, transient_screen)

    def _describe_result(self, result: ActionResult) -> ExecutedAction:
        step = self._recorder.steps[result.step_number - 1]
        return ExecutedAction(step.number, step.summary, get_agent_screen(result.before), tuple(step.points))

    def _needs_risk_check(self, observation: Observation) -> bool:
        """The first screen of a run, and one that changed by itself, have no verdict to report their risks."""
        reported = self._reported_risks.observation
        is_reported = reported is not None and not self._observer.find_changes(reported, observation.frame)
        return not (is_reported or self._is_launcher(observation.state.app))

    def _update_evaluated_steps(self, verdict: Verdict | None) -> str:
        self._pending_results = self._pending_results[-1:] if self._is_effect_pending else []
        if verdict is None:
            return ""
        # A failed chain counts as one failure, and the faulty action is unknown, so only the last step gets it.
        for result in self._evaluated_results if verdict.outcome == "correct" else self._evaluated_results[-1:]:
            self._recorder.update_step(result.step_number, outcome=verdict.outcome, reason=verdict.reason)
        return f"{verdict.outcome}: {verdict.reason}" if verdict.outcome in ("wrong_page", "no_op") else ""

    def _describe_no_op(self, result: ActionResult, observation: Observation) -> str:
        transient_screen = self._observer.find_transient_screen(result.before, observation)
        lines = transient_screen.text.splitlines() if transient_screen else []
        if transient_lines := [line for line in lines if line not in observation.masked_screen.text]:
            return f"{NO_CHANGE_MESSAGE} For a moment it showed: {json.dumps(transient_lines, ensure_ascii=False)}"
        return NO_CHANGE_MESSAGE
