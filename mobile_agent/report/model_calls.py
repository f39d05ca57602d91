"""Assigns each model call of a run to the panel of a step, and identifies the Decisions that were discarded."""

from dataclasses import dataclass

from controller.actions import Press
from mobile_agent.records.models import ModelCall, Step
from mobile_agent.records.run_directory import SavedRun

# In a run that has no Decision IDs, only this intent distinguishes an automatic Back from one that the model chose.
_AUTOMATIC_BACK_INTENT = "Undo the wrong tap"


@dataclass(frozen=True)
class AssignedCall:
    call: ModelCall
    panel_number: int  # a step's number, or the step count plus 1 for the final panel
    is_discarded: bool

    @property
    def has_failed(self) -> bool:
        return bool(self.call.error) and not self.call.cancelled


def assign_calls(run: SavedRun) -> list[AssignedCall]:
    """Return one item for each of `run.calls`."""
    first_steps = {step.decision_id: step.number for step in reversed(run.steps) if step.decision_id is not None}
    automatic_steps = find_automatic_steps(run)
    final_panel_number = len(run.steps) + 1

    def assign_call(call: ModelCall) -> AssignedCall:
        if call.decision_id is not None and call.decision_id in first_steps:
            return AssignedCall(call, first_steps[call.decision_id], is_discarded=False)
        is_unused = call.decision_id is not None or (call.agent == "decision" and call.step in automatic_steps)
        is_discarded = is_unused and call.step < final_panel_number
        # Reflection evaluates a step while the next one is being chosen, and a negative verdict discards that choice.
        step_number = call.step - 1 if is_discarded or call.agent == "reflection" else call.step
        return AssignedCall(call, min(max(step_number, 1), final_panel_number), is_discarded)

    return [assign_call(call) for call in run.calls]


def find_automatic_steps(run: SavedRun) -> set[int]:
    """Return the numbers of the steps that pressed Back after a `wrong_page` verdict, without a Decision."""
    has_decision_ids = any(call.decision_id is not None for call in run.calls)
    back_action = Press(key="back").to_dict()

    def is_automatic(step: Step) -> bool:
        has_no_decision = step.decision_id is None if has_decision_ids else step.intent == _AUTOMATIC_BACK_INTENT
        return step.by == "agent" and step.action == back_action and has_no_decision

    return {step.number for step in run.steps if is_automatic(step)}
