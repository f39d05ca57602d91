"""Builds the `AgentContext` that the agents receive, and the `StepContext` that each step records."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import takewhile

from agents.knowledge.knowledge_base import KnowledgeBase
from agents.memory import Memory
from agents.types import AgentContext, Decision, Task
from controller.actions import Finish
from controller.device import App
from mobile_agent.loop.conversation import create_history_entry
from mobile_agent.loop.planning import PlanScheduler
from mobile_agent.loop.state import LoopState
from mobile_agent.observation.models import Observation
from mobile_agent.records.models import Step, StepContext
from perception.annotation import draw_element_numbers
from perception.layout.keyboard import remove_keyboard_keys
from perception.screen import MaskedScreen

# The plan's progress summarizes older steps. The last few are always included, because a no-op can hide an effect.
_MIN_HISTORY_LENGTH, _MAX_HISTORY_LENGTH = 4, 14


class ContextBuilder:
    def __init__(
        self,
        task: Task,
        state: LoopState,
        steps: Sequence[Step],
        memory: Memory | None,
        knowledge: KnowledgeBase,
        planner: PlanScheduler,
        find_app: Callable[[str], App | None] | None,
    ) -> None:
        """`steps` is the run's live step list. `find_app` is None if the dialect does not need the app's name."""
        self._task = task
        self._state = state
        self._steps = steps
        self._memory = memory
        self._knowledge = knowledge
        self._planner = planner
        self._find_app = find_app and cache(find_app)

    def count_consecutive_failures(self) -> int:
        newest_first = reversed(self._steps[self._state.initial_step_count :])
        return sum(1 for _ in takewhile(lambda step: step.failed, newest_first))

    def request_initial_plan(self) -> None:
        """The first plan does not wait for a screen."""
        self._planner.request_plan(AgentContext(self._task, notes=self._get_notes()))

    def request_plan_if_due(self, context: AgentContext, decision: Decision) -> None:
        """`decision` is about to be executed on the screen of `context`."""
        actions = (decision.action, *decision.chain)
        if not any(isinstance(action, Finish) for action in actions):
            next_actions = f"{decision.intent} ({', then '.join(action.name for action in actions)})"
            context = replace(context, next_actions=next_actions)
            self._planner.request_plan_if_due(context, self.count_consecutive_failures())

    def build_agent_context(self, observation: Observation) -> AgentContext:
        self._planner.apply_completed_plan()
        state, screen, app_id = self._state, get_agent_screen(observation), observation.state.app
        subgoal = state.plan.subgoals[:1] if state.plan else ()
        query = " ".join([self._task.goal or self._task.instruction, *subgoal, screen.title])
        state.tips = self._knowledge.find_tips(app_id, query)
        if len(self._steps) == state.initial_step_count:  # the first chain may lead into an app that is not open yet
            state.tips += self._knowledge.find_named_app_tips(self._task.goal or self._task.instruction, app_id)
        history_length = min(max(len(self._steps) - state.planned_step_count, _MIN_HISTORY_LENGTH), _MAX_HISTORY_LENGTH)
        chain_length = 1 + sum(1 for _ in takewhile(lambda step: step.chained, reversed(self._steps)))
        history_length = max(history_length, chain_length)
        return AgentContext(
            self._task,
            screen,
            replace(screen, image=draw_element_numbers(screen)),
            app_id,
            observation.state.keyboard,
            state.tips,
            state.plan,
            tuple(map(create_history_entry, self._steps[-history_length:])),
            self._get_notes(),
            # A deferred chain has stopped only if the verdict discards it.
            " ".join(filter(None, [state.failure, "" if state.deferred_chain else state.chain_stop])),
            state.conversation.get_exchanges(self._steps),
            self._get_app_name(app_id),
            is_screen_parsed=observation.is_parsed,
        )

    def build_step_context(self, decision: Decision, *, is_chained: bool = False) -> StepContext:
        plan, notes = self._state.plan, self._get_notes()
        return StepContext(
            by="agent",
            intent=decision.intent,
            chained=is_chained,
            decision_id=decision.id,
            judgement=decision.judgement,
            plan=plan.subgoals if plan else (),
            progress=plan.progress if plan else "",
            memory=tuple(dict.fromkeys((*notes, *decision.notes))) if notes is not None else (),
            tips=self._state.tips,
        )

    def accept_decision(self, decision: Decision) -> None:
        """Store the notes and the subgoal flag of `decision`, and clear the failure that it responded to."""
        self._state.failure, self._state.chain_stop = "", decision.chain_stop
        self._state.has_subgoal_ended |= decision.ends_subgoal
        if self._memory:
            self._memory.add_notes(decision.notes)

    def record_exchange(self, decision: Decision) -> None:
        """Add the response behind `decision` to the conversation. Its first action must be the latest step."""
        if decision.exchange:
            self._state.conversation.add_exchange(decision.exchange, len(self._steps), decision.chain)

    def _get_notes(self) -> tuple[str, ...] | None:
        return self._memory.notes if self._memory else None

    def _get_app_name(self, app_id: str) -> str:
        """Prefer the name that the instruction uses, because the model compares the two before it launches an app."""
        if not (self._find_app and app_id):
            return ""
        app = self._find_app(app_id)
        names = app.names if app and app.names else (app_id,)
        instruction = self._task.instruction.casefold()
        return next((name for name in names if name.casefold() in instruction), names[0])


def get_agent_screen(observation: Observation) -> MaskedScreen:
    """Return the screen as the agents see it: masked, and without the keys of an on-screen keyboard."""
    screen = observation.masked_screen
    return MaskedScreen(remove_keyboard_keys(screen)) if observation.state.keyboard else screen
