"""Derives from a saved run where it failed, what was repaired, and which steps executed each flow line."""

from dataclasses import dataclass

from mobile_agent.flows.replay.record_actions import Stop
from mobile_agent.flows.syntax.parser import split_lines, strip_hints
from mobile_agent.records.models import Repair, Step, format_line_location
from mobile_agent.records.run_directory import APP_LOG_FILE_PATTERN, TRACEBACK_FILE_NAME, SavedRun


@dataclass(frozen=True)
class InstructionLine:
    number: int
    text: str  # without hints
    step_number: int | None  # the first step of the line; None if the run did not reach it


@dataclass(frozen=True)
class Failure:
    """The flow line at which a run failed."""

    line: int
    text: str
    step: Step | None  # the step that records the failure, if there is one
    file: str = ""  # the sub-flow that contains `line`

    @property
    def location(self) -> str:
        return format_line_location(self.line, self.file)


def list_instruction_lines(run: SavedRun) -> list[InstructionLine]:
    first_steps = {step.line: step.number for step in reversed(run.steps) if not step.file}
    texts = split_lines(strip_hints(run.header.instruction))
    return [InstructionLine(number, text, first_steps.get(number)) for number, text in enumerate(texts, 1)]


def find_failure(run: SavedRun) -> Failure | None:
    line = run.result.failed_line if run.result is not None else None
    if line is None:
        return None
    file = run.result.failed_file if run.result is not None else ""
    line_steps = [step for step in run.steps if (step.line, step.file) == (line, file)]
    # A Finally block may run the same sub-flow again.
    if failed_steps := [step for step in line_steps if step.action["action"] == Stop.name]:
        line_steps = [step for step in line_steps if step.number <= failed_steps[0].number]
    # One source line may have several clauses, and a step's intent is the clause that it executes.
    intents = [step.intent for step in line_steps if step.by == "flow"]
    source_text = next((item.text.strip() for item in list_instruction_lines(run) if item.number == line), "")
    has_failed_step = line_steps and (line_steps[-1].failed or line_steps[-1].partial)
    return Failure(line, intents[-1] if intents else source_text, line_steps[-1] if has_failed_step else None, file)


def index_repairs_by_step(run: SavedRun) -> dict[int, Repair]:
    repairs = run.result.repairs if run.result is not None else ()
    return {number: repair for repair in repairs for number in range(repair.first_step, repair.last_step + 1)}


def read_traceback(run: SavedRun) -> str:
    """Return the traceback of the unexpected exception that ended `run`, or "" if there was none."""
    path = run.path / TRACEBACK_FILE_NAME
    # A run directory may be untrusted, so a link in it must not cause another file to be embedded.
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file(follow_symlinks=False) else ""


def read_app_logs(run: SavedRun) -> dict[str, str]:
    """Return the content of each app log that `run` saved, by file name."""
    paths = (path for path in sorted(run.path.glob(APP_LOG_FILE_PATTERN)) if path.is_file(follow_symlinks=False))
    return {path.name: path.read_text(encoding="utf-8", errors="replace") for path in paths}
