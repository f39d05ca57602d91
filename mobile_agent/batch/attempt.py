"""One attempt at a task: its set-up flows, the task and its tear-down flows, in that order on one worker."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from mobile_agent.batch.ledger import HOOK_LABELS
from mobile_agent.batch.tasks import BatchTask, Hook
from mobile_agent.batch.worker import DeviceWorker, TaskOutcome
from mobile_agent.flows.syntax.subflows import list_subflow_inputs
from mobile_agent.records.events import RunEventHandler
from mobile_agent.variables import find_variable_names


class HookOutcome(NamedTuple):
    hook: Hook
    directory: Path  # the parent of its run directory
    outcome: TaskOutcome


@dataclass
class AttemptOutcome:
    task_outcome: TaskOutcome | None = None  # None if a set-up flow failed
    hook_outcomes: list[HookOutcome] = field(default_factory=list)
    outcomes: list[TaskOutcome] = field(default_factory=list)  # of every run, in order

    @property
    def device_error(self) -> str:
        return next((outcome.device_error for outcome in self.outcomes if outcome.device_error), "")

    @property
    def interruption_message(self) -> str:
        """The message of the first run that was interrupted, or "" if there is none."""
        return next((run.result.message for run in self.outcomes if run.result is not None and run.is_interrupted), "")

    @property
    def is_unstarted(self) -> bool:
        """Whether the device or the user ended the attempt before the task itself had sent any input."""
        if outcome := self.task_outcome:
            if outcome.result is None or outcome.result.actions_executed:
                return False
        else:
            outcome = next(outcome for outcome in self.outcomes if not outcome.result)
        return bool(outcome.device_error) or outcome.is_interrupted


def run_attempt(
    worker: DeviceWorker,
    task: BatchTask,
    directory: Path,
    subscriber: RunEventHandler,
    is_cancelled: Callable[[], bool],
) -> AttemptOutcome:
    """Run `task` in `directory`, and each of its hooks in a sibling of it. `is_cancelled` refers to the batch."""
    attempt = AttemptOutcome()
    values: dict[str, str] = {}  # what the earlier flows of the attempt have read

    def run_flow(flow_task: BatchTask, output_directory: Path) -> TaskOutcome:
        outcome = worker.run_task(_add_variables(flow_task, values), output_directory, subscriber)
        attempt.outcomes.append(outcome)
        values.update(outcome.result.values if outcome.result is not None else {})
        return outcome

    def run_hook(hook: Hook) -> bool:
        hook_directory = directory.with_name(f"{directory.name}-{hook.phase}-{len(attempt.hook_outcomes) + 1}")
        outcome = run_flow(_create_hook_task(task, hook), hook_directory)
        attempt.hook_outcomes.append(HookOutcome(hook, hook_directory, outcome))
        return bool(outcome.result)

    if all(run_hook(hook) for hook in task.hooks if hook.phase == "setup"):
        attempt.task_outcome = run_flow(task, directory)
    for hook in task.hooks:
        # A user who stops a run from the device itself has taken the device over, so it receives no further input.
        if hook.phase == "teardown" and (is_cancelled() or not attempt.interruption_message):
            run_hook(hook)
    return attempt


def _create_hook_task(task: BatchTask, hook: Hook) -> BatchTask:
    """A hook has the variables of `task`, but neither its expectations nor its limits."""
    return replace(
        task,
        name=f"{HOOK_LABELS[hook.phase]} of {task.name}",
        instruction=hook.instruction,
        path=hook.path,
        first_line=hook.first_line,
        overrides={"variables": task.overrides["variables"], "expect": ()},
        is_cancellable=hook.phase == "setup",
    )


def _add_variables(task: BatchTask, values: Mapping[str, str]) -> BatchTask:
    names = find_variable_names("\n".join([task.instruction, *task.overrides["expect"]]), values)
    if values:
        names += list_subflow_inputs(task.instruction, task.path.parent if task.path else Path()) & values.keys()
    variables = task.overrides["variables"] | {name: values[name] for name in names}
    return replace(task, overrides={**task.overrides, "variables": variables})
