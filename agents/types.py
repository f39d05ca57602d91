"""The data types of the agents' inputs and outputs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Literal

from controller.actions import Action
from perception.screen import MaskedScreen, Point

Outcome = Literal["correct", "wrong_page", "no_op"]
FinishStatus = Literal["success", "failure"]
ReportedRiskKind = Literal["pay", "delete", "other"]


@dataclass(frozen=True)
class Verdict:
    """The Reflection agent's evaluation of a step or of a completion claim."""

    outcome: Outcome | None  # None if the response could not be parsed
    reason: str = ""
    has_given_up: bool = False  # for a completion claim: the agent's message says that it could not do the task
    risky_elements: Mapping[int, ReportedRiskKind] = field(default_factory=dict)  # by number, on the current screen
    is_task_complete: bool = False  # for a step: Reflection's own finding, made without seeing a finish
    answer: str = ""  # with `is_task_complete`: the information that the instruction asks for, if any


@dataclass(frozen=True)
class ExecutedAction:
    """An action that Reflection evaluates."""

    step_number: int
    summary: str  # for example: tap "Send"
    screen: MaskedScreen  # before the action
    points: tuple[Point, ...] = ()  # where it touched `screen`


@dataclass(frozen=True)
class Plan:
    subgoals: tuple[str, ...]  # the remaining ones, in order
    progress: str = ""
    last_step_number: int = 0  # the last step that `progress` covers


@dataclass(frozen=True)
class HistoryEntry:
    """One step, as prompts list it."""

    number: int
    action: str  # for example: tap "Send"
    intent: str = ""
    outcome: Outcome | None = None
    result: str = ""  # the action's return value, such as an app list or the user's answer
    points: tuple[Point, ...] = ()  # in screenshot pixels; empty if the labels in `action` identify the targets
    is_chained: bool = False


@dataclass(frozen=True)
class Exchange:
    """A Decision response, its input screen and the resulting steps. All values are JSON-serializable."""

    reply: str  # the assistant message, with secrets redacted
    image: str = ""  # the screenshot as it was sent, a base64 JPEG; empty if no later prompt includes it
    app_name: str = ""
    history_entries: tuple[HistoryEntry, ...] = ()  # the steps between this response and the next
    skipped_actions: tuple[str, ...] = ()  # actions of the response's chain that were never attempted


@dataclass(frozen=True)
class Task:
    """The prompt inputs that are constant during a run."""

    instruction: str
    device: str  # for example: "an Android phone"
    actions: tuple[type[Action], ...] = ()
    add_info: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()  # names only
    answer_schema: dict[str, Any] | None = None
    goal: str = ""  # if set, the single step of the instruction to execute
    # Fixed at the start, so that "tomorrow" in the instruction and the prompt's prefix do not change at midnight.
    today: date = field(default_factory=date.today)


@dataclass(frozen=True)
class AgentContext:
    """The input of one agent call. Each field is also a variable in the prompt templates."""

    task: Task
    screen: MaskedScreen | None = None  # None only for the first plan, which does not wait for a capture
    annotated_screen: MaskedScreen | None = None  # `screen` with the element numbers drawn on its image
    app: str = ""
    keyboard: bool | None = None  # whether a text field has the focus; None if the device does not report it
    tips: tuple[str, ...] = ()
    plan: Plan | None = None
    history: tuple[HistoryEntry, ...] = ()  # the steps since `plan.progress` was written
    notes: tuple[str, ...] | None = None  # None if the memory unit is disabled
    failure: str = ""  # the reason that the last action failed, was rejected or was discarded
    conversation: tuple[Exchange, ...] = ()  # this task's responses that produced steps, oldest first
    app_name: str = ""  # the display name of `app`, if the dialect includes it
    is_screen_parsed: bool = True  # False while OCR is loading: `screen` then has an image and no elements
    last_action: ExecutedAction | None = None  # for the completion check: a confirmation may hide what was submitted
    next_actions: str = ""  # for Planning: what Decision has just chosen, which is executed during the request

    def require_screen(self) -> MaskedScreen:
        if self.screen is None:
            raise ValueError("screen=None is only valid for the Planning agent. Pass the current screen.")
        return self.screen


@dataclass(frozen=True)
class Decision:
    """The Decision agent's validated output."""

    action: Action  # points are in screenshot pixels
    chain: tuple[Action, ...] = ()  # subsequent actions; their numbers and points refer to the same screen
    intent: str = ""  # the expected effect, in one sentence
    notes: tuple[str, ...] = ()
    ends_subgoal: bool = False
    risky: bool = False  # set by the model; the risk classifier evaluates the action independently
    judgement: str = ""  # if the action depends on a choice that could differ in another run, that choice as a goal
    exchange: Exchange | None = None  # set if the dialect is multi-turn
    has_status: bool = True  # False if `action` is a finish whose response did not state "success" or "failure"
    answer_error: str = ""  # for such a finish: how its answer violates the schema, which matters only for a success
    chain_stop: str = ""  # for the rest of a chain: why it lacks some actions of the response
    id: int | None = None  # unique in a run; the records of its requests and of its steps contain it


@dataclass(frozen=True)
class ModelCallLog:
    """One model request and its response or error. The field names are keys of the run directory's calls.jsonl."""

    agent: str
    model: str
    prompt: str  # the text of every message, in order
    images: tuple[bytes, ...]  # JPEG
    reply: str
    error: str
    input_tokens: int
    output_tokens: int
    started: float  # time.time()
    seconds: float
    decision_id: int | None = None
    cancelled: bool = False
