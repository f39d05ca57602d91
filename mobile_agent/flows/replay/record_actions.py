"""Actions that only flows record. They send no input to the device."""

from collections.abc import Sequence

from controller.actions import Action
from mobile_agent.records.models import Step


class Read(Action):
    name = "read"
    changes_screen = False
    label: str


class Check(Action):
    name = "check"
    changes_screen = False
    that: str


class HandOver(Action):
    """Delegates one flow step to the agents. Their steps up to the next `finish` belong to it."""

    name = "hand_over"
    changes_screen = False
    step: str


class Skip(Action):
    """An optional step whose target was absent."""

    name = "skip"
    changes_screen = False


class Branch(Action):
    """A condition was evaluated, or an iteration, a sub-flow or a Finally block started."""

    name = "branch"
    changes_screen = False


class Note(Action):
    """A variable was set, or a screenshot was saved."""

    name = "note"
    changes_screen = False


class Stop(Action):
    """The line at which a flow failed. It is recorded as not executed, with the screen at the failure."""

    name = "stop"
    changes_screen = False
    step: str


def get_last_action_name(steps: Sequence[Step], *, ignored_types: Sequence[type[Action]] = (Skip,)) -> str:
    ignored_names = {Branch.name, Note.name, *(action_type.name for action_type in ignored_types)}
    names = (str(step.action["action"]) for step in reversed(steps))
    return next((name for name in names if name not in ignored_names), "")
