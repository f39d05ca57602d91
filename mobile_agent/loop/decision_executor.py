"""Executes one decision: its first action, its chain, and its claim that the task is finished."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from agents.types import Decision
from controller.actions import Action, Finish, HideKeyboard, Paste, Press, ReadScreen, Scroll, ScrollTo, Type, Wait
from mobile_agent.errors import ActionRejectedError, RunAbortedError, StaleScreenError
from mobile_agent.execution.effect import ActionResult, has_no_effect
from mobile_agent.execution.grounding import ActionGrounder
from mobile_agent.execution.step_recorder import StepRecorder
from mobile_agent.loop.chain import (
    TARGET_GONE_REASON,
    ChainStoppedError,
    carry_chain,
    check_chain_continuation,
    format_chain_stop,
    get_change_timeout,
    is_focus_tap,
    wait_for_targets,
    was_overlay_visible,
)
from mobile_agent.loop.completion import Completion, CompletionChecker, format_message
from mobile_agent.loop.context_builder import ContextBuilder
from mobile_agent.loop.cycle_detector import HISTORY_LENGTH, MAX_REPETITIONS, Visit, count_repetitions, encode_effect
from mobile_agent.loop.reflection import ReflectionTracker
from mobile_agent.loop.state import DeferredChain, LoopState
from mobile_agent.observation.models import Observation
from mobile_agent.observation.observer import ScreenObserver
from mobile_agent.records.models import Step, StepContext, TaskSuccess
from mobile_agent.runtime.session import Session
from mobile_agent.safety.gate import GroundedAction
from mobile_agent.safety.staleness import has_material_change, select_valid_notes
from perception.page_identity import PageSignature

MAX_STALE_DECISIONS = 3
MAX_REJECTED_FINISHES = 3
_SAME_PAGE_ACTIONS = (Type, HideKeyboard, Scroll, ScrollTo, Wait)


class DecisionExecutor:
    def __init__(
        self,
        state: LoopState,
        session: Session,
        observer: ScreenObserver,
        grounder: ActionGrounder,
        context_builder: ContextBuilder,
        reflection: ReflectionTracker,
        completion_checker: CompletionChecker,
        step_recorder: StepRecorder,
        *,
        steps: Sequence[Step],
        check_step_limit: Callable[[], None],
        notify: Callable[[str], None],
        allows_cycles: bool,
    ) -> None:
        self._state = state
        self._session = session
        self._observer = observer
        self._grounder = grounder
        self._context_builder = context_builder
        self._reflection = reflection
        self._completion_checker = completion_checker
        self._step_recorder = step_recorder
        self._steps = steps
        self._check_step_limit = check_step_limit
        self._notify = notify
        self._allows_cycles = allows_cycles  # the instruction requests a repetition

    def execute_decision(self, decision: Decision, observation: Observation) -> Observation | TaskSuccess:
        """Return the next observation, or the verified success. A rejection becomes the state's `failure`."""
        actions, original = (decision.action, *decision.chain), observation
        is_overlay_known = observation.screen.overlay is not None
        is_previous_ineffective = False
        for index, action in enumerate(actions):
            try:
                if index:
                    check_chain_continuation(decision, index, is_previous_ineffective=is_previous_ineffective)
                if isinstance(action, Finish):
                    context = self._context_builder.build_step_context(decision, is_chained=index > 0)
                    return self._finish_task(action, decision, observation, context)
                if index:
                    result = self._execute_chained_action(decision, index, original, observation, is_overlay_known)
                else:
                    result = self._execute_action(action, decision, 0, observation)
            except ChainStoppedError as error:
                self._state.chain_stop = format_chain_stop(actions[index:], original, str(error))
                return self._observer.current_observation or observation
            except ActionRejectedError as error:
                self._record_rejection(error, decision, index, original)
                return self._session.observe_screen()
            self._reflection.add_result(result)
            if not isinstance(action, Wait | ReadScreen):
                self._check_for_cycle(result.before, result.after)
            observation = result.after
            is_overlay_known &= observation.screen.overlay is not None
            # A list that is already at its end is where the scroll was meant to bring it.
            needs_effect = not (isinstance(action, Scroll) or is_focus_tap(result))
            is_previous_ineffective = needs_effect and has_no_effect(result, observation, self._observer)
        return observation

    def can_follow_no_op(self, decision: Decision, observation: Observation) -> bool:
        """Return whether `decision` is safe although the action before it had no effect, which it may not have noticed.

        It is if it works on the page that it saw. One that leaves, commits or ends a subgoal assumed a success.
        """
        action = decision.action
        if decision.ends_subgoal or not (action.get_targets() or isinstance(action, _SAME_PAGE_ACTIONS)):
            return False
        context = self._context_builder.build_step_context(decision)
        try:
            grounded = self._grounder.ground_action(action, observation, context, is_flagged=decision.risky)
        except ActionRejectedError:
            return False
        return not grounded.is_irreversible

    def press_back(self, observation: Observation) -> Observation:
        self._check_step_limit()
        context = StepContext(by="agent", intent="Undo the wrong tap")
        try:
            return self._session.execute_action(Press(key="back"), observation, context).after
        except ActionRejectedError:
            return self._session.observe_screen()

    def _execute_action(self, action: Action, decision: Decision, index: int, observation: Observation) -> ActionResult:
        """Execute `action`, which has `index` among the actions of `decision` and has its targets on `observation`."""
        self._check_step_limit()
        context = self._context_builder.build_step_context(decision, is_chained=index > 0)
        step_count = len(self._steps)
        try:
            return self._session.execute_action(
                action,
                observation,
                context,
                is_flagged=decision.risky,
                strict=self._reflection.is_effect_pending,
                change_timeout=get_change_timeout(decision.chain[index:]),
            )
        finally:
            if not index and len(self._steps) > step_count:
                self._commit_decision(decision)

    def _execute_chained_action(
        self, decision: Decision, index: int, original: Observation, observation: Observation, is_overlay_known: bool
    ) -> ActionResult:
        """Execute the action at `index` of `decision`, which was chosen on `original`, once its targets are visible."""
        action, observation = self._locate_chained_action(decision, index, original, observation, is_overlay_known)
        try:
            return self._execute_action(action, decision, index, observation)
        except StaleScreenError:
            # The page was still loading. Typing is not retried, because the user may have taken over to log in.
            if isinstance(action, Type | Paste):
                raise
        observation = self._session.observe_screen()
        action, observation = self._locate_chained_action(decision, index, original, observation, is_overlay_known)
        return self._execute_action(action, decision, index, observation)

    def _locate_chained_action(
        self, decision: Decision, index: int, original: Observation, observation: Observation, is_overlay_known: bool
    ) -> tuple[Action, Observation]:
        """Return the action and the screen to run it on, or raise `ChainStoppedError`.

        An irreversible action is deferred, with the rest of the chain, until the verdict on the steps so far.
        """
        action, observation = wait_for_targets(decision.chain[index - 1], original.screen, observation, self._observer)
        if action is None:
            raise ChainStoppedError(TARGET_GONE_REASON)
        context = self._context_builder.build_step_context(decision)
        try:
            grounded_action = self._grounder.ground_action(action, observation, context)
        except ActionRejectedError as error:
            raise ChainStoppedError(str(error)) from None
        is_overlay_known = is_overlay_known or was_overlay_visible(original.screen, observation.screen)
        if _is_blocked_by_overlay(grounded_action, is_overlay_known):
            raise ChainStoppedError("A pop-up is in the way.")
        if not grounded_action.is_irreversible:
            return action, observation
        actions, chain_stop = carry_chain(decision.chain[index - 1 :], original, observation.screen)
        self._state.deferred_chain = DeferredChain.from_decision(decision, actions, chain_stop or decision.chain_stop)
        raise ChainStoppedError("An earlier action was not confirmed.")

    def _record_rejection(
        self, error: ActionRejectedError, decision: Decision, index: int, original: Observation
    ) -> None:
        """Tell the model why the action at `index` of `decision` failed, and which later actions were not executed."""
        action = (decision.action, *decision.chain)[index]
        if not isinstance(error, StaleScreenError):
            self._state.failure = str(error)
        elif index:
            self._state.failure = f"The {action.name} in your chain was not executed, because {error}."
        else:
            self._record_stale_decision(decision, original, str(error))
        if later_actions := decision.chain[index:]:
            self._state.chain_stop = format_chain_stop(later_actions, original, f"The {action.name} failed.")

    def _commit_decision(self, decision: Decision) -> None:
        """Call this after the first step of `decision`: the verdicts on earlier steps can no longer change."""
        self._context_builder.accept_decision(decision)
        self._context_builder.record_exchange(decision)
        self._reflection.clear_results()
        self._state.stale_decision_count = 0

    def _finish_task(
        self, finish: Finish, decision: Decision, observation: Observation, context: StepContext
    ) -> Observation | TaskSuccess:
        current = self._observer.get_latest_observation()
        changes = self._observer.find_changes(observation, current.frame)
        will_be_verified = finish.status == "success" and self._reflection.has_agent
        can_retry = self._state.stale_decision_count < MAX_STALE_DECISIONS - 1
        if not will_be_verified and can_retry and has_material_change(observation, current, changes):
            raise StaleScreenError("the screen changed")
        self._reflection.check_last_effect(current)
        self._context_builder.accept_decision(decision)
        completion = self._check_finish(finish, decision, current)
        if completion.outcome == "rejected" and context.chained:
            # The response to the chain's last action may have arrived during the check.
            latest = self._observer.get_latest_observation()
            if has_material_change(current, latest, self._observer.find_changes(current, latest.frame)):
                current = self._session.observe_screen()
                self._reflection.check_last_effect(current)
                completion = self._check_finish(finish, decision, current)
        message, reason = format_message(finish), completion.reason
        if completion.outcome == "gave_up":
            self._step_recorder.record_step(finish.model_copy(update={"status": "failure"}), current, context)
            raise RunAbortedError("gave_up", message or "The agent gave up.")
        if completion.verdict:
            self._reflection.record_final_verdict(completion.verdict)
        self._step_recorder.record_step(finish, current, context, executed=not reason, reason=reason)
        if completion.outcome == "success":
            return TaskSuccess(answer=finish.answer, checked_by=completion.checked_by)
        quoted_message = f' Its message: "{message}"' if message else ""
        if completion.outcome == "unclear":
            raise RunAbortedError("failed_check", f"{reason}{quoted_message}")
        self._commit_decision(decision)
        self._state.rejected_finish_count += 1
        if self._state.rejected_finish_count == MAX_REJECTED_FINISHES:
            raise RunAbortedError(
                "failed_check", f"The agent claimed success, but verification failed: {reason}{quoted_message}"
            )
        self._state.failure = f"The task is not finished: {reason}"
        return self._session.observe_screen()

    def _check_finish(self, finish: Finish, decision: Decision, observation: Observation) -> Completion:
        agent_context = self._context_builder.build_agent_context(observation)
        agent_context = replace(agent_context, last_action=self._reflection.get_last_action())
        step_verdict = self._reflection.get_verdict_on(observation)
        return self._completion_checker.check_finish(finish, decision, agent_context, observation, step_verdict)

    def _record_stale_decision(self, decision: Decision, observation: Observation, reason: str) -> None:
        """MAX_STALE_DECISIONS in a row count as a failed step, so that a screen that is never stable ends the run."""
        self._notify(f"Dropped {decision.action.name}: {reason}.")
        notes = select_valid_notes(decision.notes, observation, self._observer.get_latest_observation())
        self._context_builder.accept_decision(replace(decision, notes=notes, ends_subgoal=False))
        self._state.failure = f"The {decision.action.name} that you chose next was not done, because {reason}."
        self._state.stale_decision_count += 1
        if self._state.stale_decision_count == MAX_STALE_DECISIONS:
            self._check_step_limit()
            context = self._context_builder.build_step_context(decision)
            self._step_recorder.record_step(
                decision.action, observation, context, executed=False, reason="The screen kept changing."
            )
            self._commit_decision(replace(decision, notes=(), ends_subgoal=False, exchange=None))

    def _check_for_cycle(self, before: Observation, after: Observation) -> None:
        """Add the last step to the visits. Warn at 2 repetitions, and abort at 3."""
        state, step = self._state, self._steps[-1]
        effect = encode_effect(after.masked_screen.image, self._observer.find_changes(before, after.frame))
        visit = Visit(f"{step.summary} {step.points}", PageSignature.from_screen(before.masked_screen), effect)
        state.visits = [*state.visits, visit][-HISTORY_LENGTH:]
        repetitions = 1 if self._allows_cycles else count_repetitions(state.visits)
        if repetitions >= MAX_REPETITIONS:
            message = f"The same screens and actions repeated {repetitions} times, ending with {step.summary}."
            raise RunAbortedError("stuck", message)
        if repetitions > 1:
            state.failure = "You are going round in a circle. Take another way, or finish with failure."


def _is_blocked_by_overlay(grounded_action: GroundedAction, is_overlay_known: bool) -> bool:
    """The page's labels remain visible behind an overlay, but the overlay would receive the input."""
    screen, target = grounded_action.observation.screen, grounded_action.target
    is_new_overlay = screen.overlay is not None and not is_overlay_known
    is_obscured = target is not None and screen.is_obscured(target)
    return is_obscured or (is_new_overlay and grounded_action.action.changes_screen)
