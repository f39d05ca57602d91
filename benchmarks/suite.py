"""Run the task suite on the virtual phone: python -m benchmarks.suite [TASK]...

With --model, that model performs the tasks. Without it, scripted replies do, which tests only the framework.
"""

import json
import multiprocessing
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from benchmarks.harness.peer_agent import PEER_OPTION
from benchmarks.task_suite.recorded_replies import REPLIES_PATH
from benchmarks.task_suite.summary import print_scores, print_speed_comparison, print_trials
from benchmarks.task_suite.tasks import TASKS, create_case
from benchmarks.task_suite.trials import (
    SWITCH_SETTINGS,
    TIMING_VARIANTS,
    SuiteConfig,
    TaskResult,
    run_peer_trial,
    run_product_trials,
)
from mobile_agent.cli.options import (
    AGENT_OPTIONS,
    COMMON_OPTIONS,
    MODEL_OPTIONS,
    PERCEPTION_OPTIONS,
    load_settings_from_flags,
)
from mobile_agent.errors import UsageError


def run_in_processes(
    function: Callable[..., TaskResult],
    argument_tuples: Sequence[tuple],
    process_count: int,
    handle_result: Callable[[TaskResult], None] = print_trials,
) -> list[TaskResult]:
    """Call `function` with each argument tuple, handle each result on completion, and return them in input order."""
    with ProcessPoolExecutor(process_count, multiprocessing.get_context("spawn")) as pool:
        futures = [pool.submit(function, *arguments) for arguments in argument_tuples]
        try:
            for future in as_completed(futures):
                handle_result(future.result())
        finally:
            pool.shutdown(cancel_futures=True)
    return [future.result() for future in futures]


def validate_config(config: SuiteConfig) -> None:
    if config.recording_path and not config.has_model:
        raise click.UsageError("--record saves the replies of a real model. Add --model.")
    if config.uses_timing_model and config.has_model:
        raise click.UsageError("--timing uses scripted replies with a 2 s delay for both agents. Remove --model.")
    if config.peer_command and not config.uses_timing_model:
        raise click.UsageError("--peer is only used with --timing. Add --timing.")


def add_run_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that this command shares with the live benchmark."""
    options = (
        click.option(
            "--jobs", type=click.IntRange(1), default=1, help="Number of concurrent task processes. Default: 1."
        ),
        click.option(
            "--keep",
            "output_directory",
            type=click.Path(path_type=Path),
            metavar="DIR",
            help="Save the run directories here.",
        ),
        click.option("--model-timeout", type=float, metavar="SECONDS", help="Timeout of one model call. Default: 120."),
        click.option("--max-seconds", type=float, metavar="N", help="Time limit of one task. Default: 3600."),
        click.option("--max-steps", type=int, metavar="N", help="Step limit of one task. Default: 50."),
        click.option("--capture", type=click.Choice(["auto", "screencap"]), help="As for run.py. Default: auto."),
        MODEL_OPTIONS,
        AGENT_OPTIONS,
        PERCEPTION_OPTIONS,
        COMMON_OPTIONS,
    )
    for add_option in reversed(options):
        command = add_option(command)
    return command


def load_changed_settings(flags: dict[str, Any]) -> dict[str, Any]:
    """Return the settings that differ from the defaults."""
    try:
        return load_settings_from_flags(flags).model_dump(exclude_defaults=True)
    except UsageError as error:
        raise click.UsageError(str(error)) from None


def write_results(results: Sequence[TaskResult], path: Path) -> None:
    path.write_text(json.dumps([asdict(result) for result in results], indent=1), encoding="utf-8")


@click.command(help=__doc__, context_settings={"max_content_width": 110})
@click.argument("task_names", nargs=-1, type=click.Choice(list(TASKS)), metavar="[TASK]...")
@click.option("--list", "list_tasks", is_flag=True, help="Print the tasks and exit.")
@click.option("--seed", "seeds", multiple=True, type=int, default=[0], help="Repeatable. Default: 0.")
@click.option("--switches", is_flag=True, help="Also run with each switch off, and as a single agent (react).")
@click.option("--timing", is_flag=True, help="Compare speed with the peer, also for screencap, no chains and flows.")
@click.option("--flows", is_flag=True, help="Save each run that needs no judgment as a flow, and replay it.")
@PEER_OPTION
@click.option("--record", is_flag=True, help=f"Save the replies of passed tasks in {REPLIES_PATH.name}.")
@click.option("--peer-jobs", type=click.IntRange(1), default=1, help="--jobs for the peer, which runs afterwards.")
@add_run_options
def main(
    task_names,
    list_tasks,
    seeds,
    switches,
    timing,
    flows,
    peer_command,
    record,
    jobs,
    peer_jobs,
    output_directory,
    **flags: Any,
) -> None:
    task_names = task_names or TASKS
    if list_tasks:
        for task_name in task_names:
            print(f"{task_name}: {create_case(task_name, seeds[0]).instruction}")
        return
    settings = load_changed_settings(flags)
    variants = tuple(SWITCH_SETTINGS) if switches else TIMING_VARIANTS if timing else ("default",)
    with tempfile.TemporaryDirectory() as temporary_directory:
        config = SuiteConfig(
            (output_directory or Path(temporary_directory)).resolve(),
            settings,
            variants,
            uses_timing_model=timing,
            replays_flows=flows or timing,
            peer_command=peer_command,
            recording_path=REPLIES_PATH if record else None,
        )
        validate_config(config)
        argument_tuples = [(task_name, seed, config) for seed in seeds for task_name in task_names]
        results = run_in_processes(run_product_trials, argument_tuples, jobs)
        passed_results = [result for result in results if timing and result.has_passed("default")]
        peer_results = run_in_processes(run_peer_trial, [(result, config) for result in passed_results], peer_jobs)
        for result, peer_result in zip(passed_results, peer_results, strict=True):
            result.trials |= peer_result.trials
        write_results(results, config.output_directory / "results.json")
    print_scores(results, config)
    if timing:
        print_speed_comparison(results, config)


if __name__ == "__main__":
    main()
