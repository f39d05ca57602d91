"""Decides what a finish means: a success, a claim that is rejected, or the agent giving up."""

import json
from dataclasses import dataclass
from typing import Literal

from agents.decision import DecisionAgent
from agents.reflection import ReflectionAgent
from agents.types import AgentContext, Decision, Verdict
from controller.actions import Finish
from controller.concurrency import TaskScope
from mobile_agent.execution.expectations import ExpectedTexts
from mobile_agent.loop.answer_agreement import do_answers_agree
from mobile_agent.observation.models import Observation
from mobile_agent.observation.observer import ScreenObserver
from mobile_agent.safety.mistyped_fields import MistypedFieldGuard


@dataclass(frozen=True)
class Completion:
    # "rejected" lets the agent continue. "unclear" means that the finish has no status, and nothing determined one.
    outcome: Literal["success", "rejected", "gave_up", "unclear"]
    reason: str = ""  # for "rejected" and "unclear"
    checked_by: tuple[str, ...] = ()
    verdict: Verdict | None = None  # Reflection's confirmation of a success


class CompletionChecker:
    def __init__(
        self,
        decision_agent: DecisionAgent,
        reflection_agent: ReflectionAgent | None,
        expected_texts: ExpectedTexts | None,
        mistyped_fields: MistypedFieldGuard,
        observer: ScreenObserver,
        scope: TaskScope,
    ) -> None:
        self._decision_agent = decision_agent
        self._reflection_agent = reflection_agent
        self._expected_texts = expected_texts
        self._mistyped_fields = mistyped_fields
        self._observer = observer
        self._scope = scope

    def check_finish(
        self,
        finish: Finish,
        decision: Decision,
        context: AgentContext,
        observation: Observation,
        step_verdict: Verdict | None,
    ) -> Completion:
        """Evaluate `finish`, the last action of `decision`. Only a model interprets its message.

        `step_verdict` is Reflection's verdict on `observation`, if it made one in parallel with `decision`.
        """
        if finish.status == "failure":
            return Completion("gave_up")
        mismatch = self._find_screen_mismatch(observation) or decision.answer_error
        rejected = Completion("rejected", mismatch) if mismatch else None
        # Without a status, a mismatch does not show whether the agent claimed a success or gave up.
        if rejected and decision.has_status:
            return rejected
        message, checked_by = format_message(finish), ("expect",) if self._expected_texts else ()

        # A message without a status may say that the agent has given up, which only a model can tell.
        if step_verdict and decision.has_status and _confirms_finish(step_verdict, finish, context):
            return Completion("success", checked_by=("reflection", *checked_by))
        if self._reflection_agent:
            thought = "" if decision.has_status else decision.intent
            request = self._scope.submit(self._reflection_agent.verify_completion, context, message, thought)
            verdict = self._observer.capture_until_done(request)
            if verdict.has_given_up:
                return Completion("gave_up")
            if verdict.outcome != "correct":
                return rejected or Completion("rejected", verdict.reason or "Reflection did not confirm it.")
            return rejected or Completion("success", checked_by=("reflection", *checked_by), verdict=verdict)

        if decision.has_status or (self._expected_texts and not rejected):
            return Completion("success", checked_by=checked_by)
        status_request = self._scope.submit(self._decision_agent.request_status, context, decision, message)
        match self._observer.capture_until_done(status_request):
            case "failure":
                return Completion("gave_up")
            case "success":
                return rejected or Completion("success")
            case _:
                return rejected or Completion("unclear", "The model did not state whether the task succeeded.")

    def _find_screen_mismatch(self, observation: Observation) -> str:
        if self._mistyped_fields.is_field_visible(observation):
            return "A field on this page does not contain the text that was typed. Type it again with replace=true."
        if self._expected_texts and (failure := self._expected_texts.find_failure(observation)):
            return f"The screen must show an expected text at the end. {failure}."
        return ""


def _confirms_finish(verdict: Verdict, finish: Finish, context: AgentContext) -> bool:
    """Return whether Reflection found independently that the task is complete, and with the same answer."""
    if not verdict.is_task_complete:
        return False
    if not isinstance(finish.answer, str):
        return format_message(finish) == verdict.answer
    seen_texts = [*(element.text for element in context.require_screen().elements), *(context.notes or ())]
    return do_answers_agree(finish.answer, verdict.answer, context.task.instruction, seen_texts)


def format_message(finish: Finish) -> str:
    """Return the answer of `finish` as text."""
    return finish.answer if isinstance(finish.answer, str) else json.dumps(finish.answer, ensure_ascii=False)
