"""Runs the Planning agent in the background, and decides when the plan needs an update."""

from concurrent.futures import Future
from dataclasses import replace

from agents.errors import ModelUnavailableError
from agents.planning import PlanningAgent
from agents.types import AgentContext, Plan
from controller.concurrency import TaskScope
from mobile_agent.loop.conversation import create_history_entry
from mobile_agent.loop.state import LoopState
from mobile_agent.records.recorder import RunRecorder

REPLAN_INTERVAL = 6  # steps
_MAX_HISTORY_LENGTH = 28


class PlanScheduler:
    def __init__(self, agent: PlanningAgent | None, state: LoopState, recorder: RunRecorder, scope: TaskScope) -> None:
        self._agent = agent
        self._state = state
        self._recorder = recorder
        self._scope = scope
        self._pending_plan: Future[Plan | None] | None = None

    def request_plan(self, context: AgentContext) -> None:
        if self._agent:
            self._pending_plan = self._scope.submit(self._agent.update_plan, context)

    def request_plan_if_due(self, context: AgentContext, failure_count: int) -> None:
        """Call this after the last step has its verdict, so that only correct steps become progress."""
        state, steps = self._state, self._recorder.steps
        new_step_count = len(steps) - state.plan_request_step_count
        is_due = (
            (state.has_subgoal_ended and not failure_count)
            or new_step_count >= REPLAN_INTERVAL
            or min(failure_count, new_step_count) >= 2
        )
        if self._agent and is_due and new_step_count and not self._pending_plan:
            history = tuple(map(create_history_entry, steps[state.planned_step_count :][-_MAX_HISTORY_LENGTH:]))
            self.request_plan(replace(context, history=history))
            state.plan_request_step_count, state.has_subgoal_ended = len(steps), False

    def apply_completed_plan(self) -> None:
        """Store the pending plan in the state, if it has arrived."""
        state, pending_plan = self._state, self._pending_plan
        if not (pending_plan and pending_plan.done()):
            return
        # Decision can continue without a new plan.
        if isinstance(error := pending_plan.exception(), ModelUnavailableError):
            self._recorder.publish_notice(f"No new plan: {error}")
        elif plan := pending_plan.result():
            state.plan = replace(plan, last_step_number=state.plan_request_step_count)
            state.planned_step_count = state.plan_request_step_count
        self._pending_plan = None
