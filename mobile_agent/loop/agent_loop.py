"""The agent loop. The three agents overlap, so each step waits for one model call."""

from collections.abc import Callable
from concurrent.futures import Future

from agents.decision import DecisionAgent
from agents.types import AgentContext, Decision
from controller.actions import OpenApp
from controller.concurrency import TaskScope, create_completed_future
from mobile_agent.errors import RunAbortedError
from mobile_agent.loop.context_builder import ContextBuilder
from mobile_agent.loop.decision_executor import DecisionExecutor
from mobile_agent.loop.reflection import ReflectionTracker
from mobile_agent.loop.state import LoopState
from mobile_agent.observation.models import Observation
from mobile_agent.observation.observer import ScreenObserver
from mobile_agent.records.models import TaskSuccess
from mobile_agent.runtime.session import Session

MAX_CONSECUTIVE_FAILURES = 6


class AgentLoop:
    def __init__(
        self,
        state: LoopState,
        session: Session,
        observer: ScreenObserver,
        context_builder: ContextBuilder,
        decision_agent: DecisionAgent,
        reflection: ReflectionTracker,
        executor: DecisionExecutor,
        scope: TaskScope,
        is_launcher: Callable[[str], bool],
    ) -> None:
        self._state = state
        self._session = session
        self._observer = observer
        self._context_builder = context_builder
        self._decision_agent = decision_agent
        self._reflection = reflection
        self._executor = executor
        self._scope = scope
        self._is_launcher = is_launcher

    def run_until_finished(self) -> TaskSuccess:
        """Return the verified success of the task, or raise `RunAbortedError`."""
        self._context_builder.request_initial_plan()
        observation = self._observe_first_screen()
        while True:
            observation = self._observer.merge_ui_tree(observation)
            self._state.failure = self._reflection.check_last_effect(observation) or self._state.failure
            self._check_failure_limit()
            context = self._context_builder.build_agent_context(observation)

            # Decision chooses the next action while Reflection evaluates the previous one.
            pending_decision = self._request_decision(context)
            verdict = self._observer.capture_until_done(self._reflection.request_verdict(context, observation))
            failure = self._reflection.record_verdict(verdict, observation)
            if verdict and verdict.outcome == "wrong_page":
                # The pending decision assumed that the page is the right one, so it is discarded with its notes.
                self._state.failure = failure
                if self._reflection.can_undo_with_back(observation):
                    observation = self._executor.press_back(observation)
                continue

            decision = self._observer.capture_until_done(pending_decision)
            if not (observation.is_parsed or isinstance(decision.action, OpenApp)):
                unparsed, observation = observation, self._session.observe_screen()
                if self._observer.find_changes(unparsed, observation.frame):
                    continue
            self._reflection.record_later_message(observation)
            if failure and not self._executor.can_follow_no_op(decision, observation):
                self._state.failure = failure
                continue
            self._context_builder.request_plan_if_due(context, decision)
            outcome = self._executor.execute_decision(decision, observation)
            if isinstance(outcome, TaskSuccess):
                return outcome
            observation = outcome
            if failure and not self._state.failure:
                self._state.failure = f"Before your last reply: {failure}"

    def _observe_first_screen(self) -> Observation:
        """On the home screen the first action is usually `open_app`, so that decision does not wait for OCR to load."""
        observation = self._observer.current_observation
        if observation is None and self._decision_agent.supports_images:
            observation = self._observer.capture_while_ocr_loads(self._is_launcher)
        return observation or self._session.observe_screen()

    def _request_decision(self, context: AgentContext) -> Future[Decision]:
        deferred_chain, self._state.deferred_chain = self._state.deferred_chain, None
        if deferred_chain:
            return create_completed_future(deferred_chain.to_decision())
        return self._scope.submit(self._decision_agent.choose_action, context)

    def _check_failure_limit(self) -> None:
        if self._context_builder.count_consecutive_failures() >= MAX_CONSECUTIVE_FAILURES:
            message = f"{MAX_CONSECUTIVE_FAILURES} consecutive steps failed. Last failure: {self._state.failure}"
            raise RunAbortedError("stuck", message)
