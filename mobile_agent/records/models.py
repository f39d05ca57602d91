"""The records of a run. Their field names are the JSON keys of the run directory, which docs/runs.md describes."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from agents.types import Outcome
from controller.actions import list_built_in_actions
from controller.app_monitor import CrashKind
from mobile_agent.errors import Status, get_exit_code
from perception.screen import Element, Point

StepSource = Literal["agent", "flow", "client"]

_INPUT_ACTION_NAMES = {action_type.name for action_type in list_built_in_actions() if action_type.changes_screen}


def format_line_location(line: int | None, file: str) -> str:
    """Return the text that follows the word "line": "3", or "3 of sign-in.txt" in a sub-flow."""
    return f"{line} of {file}" if file else str(line)


class Record(BaseModel):
    """The base class of every stored record."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class StepContext(Record):
    """The source of an action, its intent, and the state of the agent when the action was chosen."""

    by: StepSource = "client"
    intent: str = ""
    chained: bool = False  # True if the same model response contained the previous step
    decision_id: int | None = None  # the Decision that chose the action; None for an automatic Back
    judgement: str = ""
    plan: tuple[str, ...] = ()
    progress: str = ""
    memory: tuple[str, ...] = ()
    tips: tuple[str, ...] = ()


class Step(StepContext):
    number: int
    line: int | None = None  # the flow line that the step executes or repairs; None outside a flow
    file: str = ""  # the sub-flow that contains `line`; empty for the instruction itself
    action: dict[str, Any]  # the serialized action, with `$NAME` unexpanded
    summary: str  # for example: tap "Send"
    target: Element | None = None
    points: tuple[Point, ...] = ()  # the touch coordinates, in pixels of the screen `before`
    approved: str = ""  # the risk category, if the action required approval
    irreversible: bool = False  # True if the action required approval, or may have sent a message or submitted a form
    executed: bool = True  # False if the action was rejected; `reason` contains the cause
    partial: bool = False  # True if the action failed after some of its input had reached the device
    before: str  # the name of a screen in the run directory
    after: str = ""
    changed: bool | None = None
    outcome: Outcome | None = None
    reason: str = ""
    result: str = ""  # the action's output: an app list, the user's answer, or text read from the screen
    started: float  # the Unix time at which the action was executed
    timings: dict[str, float] = {}  # seconds: think and gate before `started`; act and settle after it

    @property
    def failed(self) -> bool:
        return not self.executed or self.outcome in ("no_op", "wrong_page")

    @property
    def is_input_action(self) -> bool:
        """Whether the action is a built-in one that sends input, unlike a wait, a read or a custom action."""
        return self.action["action"] in _INPUT_ACTION_NAMES


class ScreenRecord(Record):
    """The perception result for a saved screenshot."""

    size: tuple[int, int]
    app: str
    title: str
    elements: tuple[Element, ...]


class ModelCall(Record):
    step: int  # the number of the step that was being chosen when the request was sent
    agent: str
    model: str
    prompt: str
    images: tuple[str, ...]  # paths relative to the run directory
    reply: str
    error: str
    input_tokens: int
    output_tokens: int
    started: float
    seconds: float
    decision_id: int | None = None  # shared by the requests of one Decision; it was discarded if no step has this ID
    cancelled: bool = False  # the run ended before the response arrived


class Repair(Record):
    """A flow line that failed, and that the agents then executed."""

    line: int
    file: str = ""  # the sub-flow that contains `line`
    text: str  # the line, as it is written in the flow
    reason: str  # why the line failed
    first_step: int  # the numbers of the first and last step that the agents executed for it
    last_step: int

    @property
    def location(self) -> str:
        return format_line_location(self.line, self.file)


class Crash(Record):
    """A crash of an app that the run used."""

    app: str
    kind: CrashKind
    summary: str  # the exception and its message, the signal, or the reason of the ANR
    stack_trace: str  # empty if the device did not provide one
    step: int  # the number of the last step that had started when the crash was detected; 0 if there was none


class Result[Answer](Record):
    status: Status
    answer: Answer | None = None
    message: str = ""  # the cause, if `status` is not "success"
    checked_by: tuple[str, ...] = ()  # the checks that verified a success: reflection, expect, assertion
    failed_line: int | None = None  # the flow line at which the run failed
    failed_file: str = ""  # the sub-flow that contains `failed_line`
    values: dict[str, str] = {}  # the values that a flow read, by variable name, or by label if there is none
    repairs: tuple[Repair, ...] = ()
    crashes: tuple[Crash, ...] = ()
    steps: int = 0
    actions_executed: int = 0  # the actions that reached the device, wholly or partly
    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0
    final_screen: str = ""
    run_dir: Path | None = None

    def __bool__(self) -> bool:
        return self.ok

    @property
    def ok(self) -> bool:
        return self.status == "success"

    @property
    def exit_code(self) -> int:
        return get_exit_code(self.status)


class TaskSuccess(Record):
    """The result of a successful task or subgoal. Any other termination raises `RunAbortedError`."""

    answer: Any = ""
    checked_by: tuple[str, ...] = ()


class RunMetadata(Record):
    """The content of run.json."""

    format: int
    instruction: str
    started: float
    device: str
    model: str = ""
    variables: dict[str, str] = {}
    secrets: tuple[str, ...] = ()  # names only
    expect: tuple[str, ...] = ()
    task_name: str = ""  # empty unless the run is a task of a batch
