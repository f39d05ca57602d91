"""Runs the trials of one live task, each in a new browser: the product with a model, and the saved flow."""

import json
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from benchmarks.harness.errors import BenchmarkError
from benchmarks.live_suite.tasks import TASKS, start_case
from benchmarks.task_suite.trials import FLOW_TRIAL, SuiteConfig, TaskResult, Trial, run_trial
from mobile_agent.errors import UsageError
from mobile_agent.flows.generation.writer import save_flow
from mobile_agent.records.models import Result
from mobile_agent.records.run_directory import read_run
from mobile_agent.virtual.phone import TIMING_MODEL, VirtualPhone

AGENT_TRIAL = "default"
RESULTS_FILE_NAME = "results.json"


@dataclass(frozen=True)
class LiveConfig(SuiteConfig):
    gitea_path: str | None = None
    has_network_namespace: bool = True


def run_live_trials(task_name: str, seed: int, config: LiveConfig) -> TaskResult:
    """Run the task with the model and, if it is enabled, the flow that is saved from that run."""
    trial = _catch_errors(lambda: _run_case(task_name, seed, config, AGENT_TRIAL, config.settings))
    result = TaskResult(task_name, seed, trials={AGENT_TRIAL: trial})
    return add_flow_trial(result, config.output_directory, config) if config.replays_flows else result


def add_flow_trial(result: TaskResult, kept_directory: Path, config: LiveConfig) -> TaskResult:
    """Save a flow from the run of `result` in `kept_directory`, and return `result` with the trial of its replay."""
    trials = {AGENT_TRIAL: result.trials[AGENT_TRIAL]}
    if result.has_passed(AGENT_TRIAL) and not TASKS[result.task_name].needs_judgment:
        trials[FLOW_TRIAL] = _catch_errors(lambda: _run_flow(result.task_name, result.seed, kept_directory, config))
    return replace(result, trials=trials)


def read_results(kept_directory: Path) -> list[TaskResult]:
    path = kept_directory / RESULTS_FILE_NAME
    if not path.is_file():
        raise BenchmarkError(f"{kept_directory} has no {RESULTS_FILE_NAME}. Pass the directory of an earlier --keep.")
    return [
        TaskResult(**entry | {"trials": {name: Trial(**trial) for name, trial in entry["trials"].items()}})
        for entry in json.loads(path.read_text(encoding="utf-8"))
    ]


def _catch_errors(run: Callable[[], Trial]) -> Trial:
    """An error fails its own trial only, because the other tasks may already have cost many model calls."""
    try:
        return run()
    except Exception as error:  # noqa: BLE001
        traceback.print_exc()
        return Trial(False, 0, status="benchmark_error", message=f"{type(error).__name__}: {error}")


def _run_flow(task_name: str, seed: int, kept_directory: Path, config: LiveConfig) -> Trial:
    # Run directories are named by their start time.
    run_path = max((kept_directory / f"{task_name}-{seed}" / AGENT_TRIAL).glob("*/run.json")).parent
    try:
        flow_path = save_flow(read_run(run_path), config.output_directory / f"{task_name}-{seed}" / "flow.txt")
    except UsageError as error:
        return Trial(False, 0, status="not_saved", message=str(error))
    return _run_case(task_name, seed, config, FLOW_TRIAL, config.flow_settings, flow_path)


def _run_case(
    task_name: str,
    seed: int,
    config: LiveConfig,
    trial_name: str,
    settings: Mapping[str, Any],
    flow_path: Path | None = None,
) -> Trial:
    settings = {**settings, "approve": [*settings.get("approve", ()), *TASKS[task_name].approvals]}
    directory = config.output_directory / f"{task_name}-{seed}" / trial_name
    failure = ""
    with start_case(task_name, seed, config.gitea_path, config.has_network_namespace) as case:

        def judge_result(result: Result[Any]) -> bool:
            nonlocal failure
            failure = case.find_failure(str(result.answer or ""))
            return result.ok and not failure

        with VirtualPhone(case.display, TIMING_MODEL if config.uses_timing_model else None) as phone:
            trial, _ = run_trial(judge_result, phone, flow_path or case.instruction, directory, settings)
    return trial if trial.is_passed else replace(trial, message=f"{trial.message} Judge: {failure or 'done.'}".strip())
