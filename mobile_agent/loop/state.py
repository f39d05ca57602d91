"""Everything that the agent loop remembers between iterations, as one JSON-serializable value."""

from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer, ValidationInfo

from agents.types import Decision, Plan
from controller.actions import Action
from mobile_agent.loop.conversation import Conversation
from mobile_agent.loop.cycle_detector import Visit


def _parse_action(value: Any, info: ValidationInfo) -> Any:
    if isinstance(value, Action):
        return value
    fields = dict(value)
    return (info.context or {})[fields.pop("action")].model_validate(fields)


_StoredAction = Annotated[Action, BeforeValidator(_parse_action), PlainSerializer(lambda action: action.to_dict())]


class DeferredChain(BaseModel):
    """The rest of a chain, which starts with an irreversible action and waits for the verdict on the steps so far."""

    model_config = ConfigDict(defer_build=True)

    actions: tuple[_StoredAction, ...]
    intent: str
    ends_subgoal: bool
    is_risky: bool
    judgement: str
    decision_id: int | None
    chain_stop: str = ""

    @classmethod
    def from_decision(cls, decision: Decision, actions: tuple[Action, ...], chain_stop: str = "") -> Self:
        return cls(
            actions=actions,
            intent=decision.intent,
            ends_subgoal=decision.ends_subgoal,
            is_risky=decision.risky,
            judgement=decision.judgement,
            decision_id=decision.id,
            chain_stop=chain_stop,
        )

    def to_decision(self) -> Decision:
        action, *chain = self.actions
        return Decision(
            action,
            tuple(chain),
            self.intent,
            (),
            self.ends_subgoal,
            self.is_risky,
            self.judgement,
            id=self.decision_id,
            chain_stop=self.chain_stop,
        )


class LoopState(BaseModel):
    """Steps are in the run's records, and notes in its `Memory`. Frames are not state: they can be captured again."""

    model_config = ConfigDict(defer_build=True, ser_json_bytes="base64", val_json_bytes="base64")

    initial_step_count: int  # the steps that the run had before this loop started
    conversation: Conversation
    failure: str = ""  # why the last action failed, for the next Decision prompt
    chain_stop: str = ""  # which actions of the last response were not executed, and why
    tips: tuple[str, ...] = ()

    plan: Plan | None = None
    planned_step_count: int  # the steps that the plan's progress summarizes
    plan_request_step_count: int  # the steps that existed at the last Planning request
    has_subgoal_ended: bool = False

    deferred_chain: DeferredChain | None = None
    visits: list[Visit] = []
    stale_decision_count: int = 0  # consecutive decisions that were dropped because the screen had changed
    rejected_finish_count: int = 0

    @classmethod
    def create_initial(cls, step_count: int, max_conversation_images: int) -> LoopState:
        # Validation is skipped, because building the schema would delay the first request.
        return cls.model_construct(
            initial_step_count=step_count,
            planned_step_count=step_count,
            plan_request_step_count=step_count,
            conversation=Conversation(max_conversation_images),
        )

    @classmethod
    def parse_json(cls, text: str, action_types: Iterable[type[Action]]) -> Self:
        """Parse the output of `model_dump_json`. `action_types` are the actions of the run."""
        return cls.model_validate_json(text, context={action_type.name: action_type for action_type in action_types})
