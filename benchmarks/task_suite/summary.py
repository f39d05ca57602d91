"""Prints the suite's results: one line for each trial, the scores, and the speed comparison with the peer."""

import statistics
from collections.abc import Sequence

import click

from benchmarks.harness.tables import print_table
from benchmarks.task_suite.trials import FLOW_TRIAL, PEER_TRIAL, SuiteConfig, TaskResult

TARGET_FLOW_SPEEDUP = 5


def print_trials(result: TaskResult) -> None:
    for trial_name, trial in result.trials.items():
        verdict = "passed" if trial.is_passed else f"FAILED {trial.status} {trial.message}".strip()
        metrics = f"{trial.step_count} steps, {trial.call_count} calls, {trial.seconds:.1f} s"
        click.echo(f"{result.task_name} (seed {result.seed}), {trial_name}: {metrics}, {verdict}", err=True)


def print_scores(results: Sequence[TaskResult], config: SuiteConfig) -> None:
    rows = []
    for trial_name in (*config.variants, FLOW_TRIAL):
        if trials := [result.trials[trial_name] for result in results if trial_name in result.trials]:
            pass_count = sum(trial.is_passed for trial in trials)
            pass_rate = f"{pass_count}/{len(trials)} = {pass_count / len(trials):.0%}"
            false_success_count = sum(trial.is_false_success for trial in trials)
            metrics = [(trial.step_count, trial.call_count, trial.token_count, trial.seconds) for trial in trials]
            means = [f"{statistics.mean(column):.1f}" for column in zip(*metrics, strict=True)]
            rows.append([trial_name, pass_rate, false_success_count, *means])
    source = "the model" if config.has_model else "scripted replies"
    headers = ["", "Success", "False successes", "Steps", "Model calls", "Tokens", "Seconds"]
    print_table(f"Run with {source} and scored on the phone's state; means per task", headers, rows)


def print_speed_comparison(results: Sequence[TaskResult], config: SuiteConfig) -> None:
    groups = {
        "all tasks": results,
        "no typing": [result for result in results if not result.has_typing],
        "typing": [result for result in results if result.has_typing],
    }
    peer_name = "the peer" if config.peer_command else "Open-AutoGLM's fixed baseline, which excludes start-up"
    headers = ["", "Both passed", "Mobile Agent, seconds", "Peer, seconds", "Speedup", "Speedup without start-up"]
    rows = [
        _format_speed_row(f"{variant}, {group_name}", group, variant)
        for variant in config.variants
        for group_name, group in groups.items()
        if group and all(variant in result.trials for result in group)
    ]
    print_table(f"Complete commands under the timing model, compared with {peer_name}", headers, rows)
    if flow_results := [result for result in results if FLOW_TRIAL in result.trials]:
        rows = [_format_speed_row(result.task_name, [result], FLOW_TRIAL) for result in flow_results]
        rows.append(_format_speed_row("all", flow_results, FLOW_TRIAL))
        print_table("Saved flows, replayed without a model", headers, rows)
        on_target_count = sum(
            result.trials[PEER_TRIAL].seconds >= TARGET_FLOW_SPEEDUP * result.trials[FLOW_TRIAL].seconds
            for result in _select_comparable_results(flow_results, FLOW_TRIAL)
        )
        print(
            f"{on_target_count} of {len(flow_results)} flows passed at least {TARGET_FLOW_SPEEDUP}x as fast as "
            "the peer's first run."
        )


def _select_comparable_results(results: Sequence[TaskResult], trial_name: str) -> list[TaskResult]:
    """Return the results in which both `trial_name` and the peer passed."""
    return [result for result in results if result.has_passed(trial_name) and result.has_passed(PEER_TRIAL)]


def _format_speed_row(label: str, results: Sequence[TaskResult], trial_name: str) -> list[str]:
    comparable_results = _select_comparable_results(results, trial_name)
    count_cell = f"{len(comparable_results)} of {len(results)}"
    if not comparable_results:
        return [label, count_cell, *"----"]
    product_seconds, product_startup = _sum_durations(comparable_results, trial_name)
    peer_seconds, peer_startup = _sum_durations(comparable_results, PEER_TRIAL)
    speedups = (peer_seconds / product_seconds, (peer_seconds - peer_startup) / (product_seconds - product_startup))
    speedup_cells = [f"{speedup:.2f}x" for speedup in speedups]
    return [label, count_cell, f"{product_seconds:.1f}", f"{peer_seconds:.1f}", *speedup_cells]


def _sum_durations(results: Sequence[TaskResult], trial_name: str) -> tuple[float, float]:
    """Return the total seconds and the total start-up seconds of `trial_name`."""
    trials = [result.trials[trial_name] for result in results]
    return sum(trial.seconds for trial in trials), sum(trial.startup_seconds for trial in trials)
