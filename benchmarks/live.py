"""Run a model on live web apps, MiniWoB++ and Gitea: python -m benchmarks.live [TASK]... --model NAME

The apps run in headless Chromium, which the virtual phone displays. docs/live-benchmark.md describes the method.
"""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from benchmarks.live_suite.gitea import GITEA_TASKS
from benchmarks.live_suite.gitea_server import find_gitea
from benchmarks.live_suite.summary import print_result, print_summary
from benchmarks.live_suite.tasks import SPLIT_BY_TASK, TASKS
from benchmarks.live_suite.trials import (
    AGENT_TRIAL,
    RESULTS_FILE_NAME,
    LiveConfig,
    add_flow_trial,
    read_results,
    run_live_trials,
)
from benchmarks.suite import add_run_options, load_changed_settings, run_in_processes, write_results
from benchmarks.task_suite.trials import FLOW_TRIAL, TaskResult


def print_tasks(task_names: Sequence[str]) -> None:
    for name in task_names:
        task = TASKS[name]
        notes = [*["needs judgment"] * task.needs_judgment, *(f"approves {kind}" for kind in task.approvals)]
        print(f"{name}: {', '.join([SPLIT_BY_TASK[name], *notes])}")


def run_tasks(task_names: Sequence[str], seeds: Sequence[int], config: LiveConfig, jobs: int) -> list[TaskResult]:
    """Run the tasks. The results file keeps the entries of other tasks from an earlier run in the same directory."""
    if not config.has_model:
        raise click.UsageError("The live benchmark has no scripted replies. Add --model NAME, or --replay-kept DIR.")
    results_path = config.output_directory / RESULTS_FILE_NAME
    stored_results = read_results(config.output_directory) if results_path.exists() else []
    results_by_case = {(result.task_name, result.seed): result for result in stored_results}

    def store_result(result: TaskResult) -> None:
        results_by_case[result.task_name, result.seed] = result
        write_results(list(results_by_case.values()), results_path)
        print_result(result, (AGENT_TRIAL, FLOW_TRIAL))

    argument_tuples = [(name, seed, config) for seed in seeds or (0,) for name in task_names]
    return run_in_processes(run_live_trials, argument_tuples, jobs, store_result)


def replay_results(
    kept_results: Sequence[TaskResult], kept_directory: Path, config: LiveConfig, jobs: int
) -> list[TaskResult]:
    finished_results = []

    def store_result(result: TaskResult) -> None:
        finished_results.append(result)
        write_results(finished_results, config.output_directory / "replay-results.json")
        print_result(result, (FLOW_TRIAL,))

    argument_tuples = [(result, kept_directory, config) for result in kept_results]
    return run_in_processes(add_flow_trial, argument_tuples, jobs, store_result)


@click.command(help=__doc__, context_settings={"max_content_width": 110})
@click.argument("task_names", nargs=-1, type=click.Choice(list(TASKS)), metavar="[TASK]...")
@click.option("--list", "list_tasks", is_flag=True, help="Print the tasks and exit.")
@click.option("--split", type=click.Choice(["tuning", "held-out", "all"]), default="all", help="Default: all.")
@click.option("--seed", "seeds", multiple=True, type=int, help="Repeatable. Default: 0, or every kept seed.")
@click.option("--flows", is_flag=True, help="Save each passed task that needs no judgment as a flow, and replay it.")
@click.option(
    "--replay-kept",
    "kept_directory",
    type=click.Path(path_type=Path, resolve_path=True),
    metavar="DIR",
    help="Save and replay the flows of the runs that --keep DIR stored. No model is called.",
)
@click.option("--timing", is_flag=True, help="Delay captures, UI dumps and input as a physical phone does.")
@click.option("--gitea", "gitea_path", metavar="PATH", help="The Gitea executable. Default: gitea on PATH.")
@click.option("--no-network-namespace", is_flag=True, help="For systems that have no Linux user namespaces.")
@add_run_options
def main(
    task_names,
    list_tasks,
    split,
    seeds,
    flows,
    kept_directory,
    timing,
    gitea_path,
    no_network_namespace,
    jobs,
    output_directory,
    **flags: Any,
) -> None:
    task_names = [name for name in dict.fromkeys(task_names or TASKS) if split in ("all", SPLIT_BY_TASK[name])]
    if kept_directory:
        kept_results = [
            result
            for result in read_results(kept_directory)
            if result.task_name in task_names and (not seeds or result.seed in seeds)
        ]
        task_names = [result.task_name for result in kept_results]
    if not task_names:
        raise click.UsageError(f"No task matches TASK, --seed and --split {split}. --list prints each task's split.")
    if list_tasks:
        print_tasks(task_names)
        return
    with tempfile.TemporaryDirectory() as temporary_directory:
        config = LiveConfig(
            (output_directory or Path(temporary_directory)).resolve(),
            load_changed_settings(flags),
            uses_timing_model=timing,
            replays_flows=flows,
            gitea_path=find_gitea(gitea_path) if GITEA_TASKS.keys() & task_names else None,
            has_network_namespace=not no_network_namespace,
        )
        config.output_directory.mkdir(parents=True, exist_ok=True)
        if kept_directory:
            results = replay_results(kept_results, kept_directory, config, jobs)
        else:
            results = run_tasks(task_names, seeds, config, jobs)
    print_summary(results, has_flows=flows or bool(kept_directory))


if __name__ == "__main__":
    main()
