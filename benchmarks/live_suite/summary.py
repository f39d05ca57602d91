"""Prints the results of the live benchmark: one line for each finished trial, a table of tasks, and the totals."""

from collections.abc import Sequence

import click

from benchmarks.harness.tables import print_table
from benchmarks.live_suite.tasks import SPLIT_BY_TASK, TASKS
from benchmarks.live_suite.trials import AGENT_TRIAL
from benchmarks.task_suite.trials import FLOW_TRIAL, TaskResult, Trial
from benchmarks.task_suite.wasted_decisions import WASTE_CAUSES


def print_result(result: TaskResult, trial_names: Sequence[str]) -> None:
    for trial_name in filter(result.trials.__contains__, trial_names):
        trial = result.trials[trial_name]
        causes = ", ".join(f"{count} {cause}" for cause, count in trial.wasted_decisions.items()) or "none"
        decisions = f"{trial.decision_count} Decision calls (wasted: {causes}), " if trial.decision_count else ""
        verdict = _format_verdict(trial) + ("" if trial.is_passed else f": {trial.message}")
        label = f"{result.task_name} (seed {result.seed})" + (", flow" if trial_name == FLOW_TRIAL else "")
        click.echo(f"{label}: {trial.step_count} steps, {decisions}{trial.seconds:.0f} s, {verdict}", err=True)


def print_summary(results: Sequence[TaskResult], has_flows: bool) -> None:
    rows = []
    for result in results:
        trial = result.trials[AGENT_TRIAL]
        counts = [trial.step_count, trial.decision_count, _format_wasted_share([trial])]
        flow_cells = [_format_flow_verdict(result)] if has_flows else []
        split = SPLIT_BY_TASK[result.task_name]
        rows.append([result.task_name, result.seed, split, _format_verdict(trial), *counts, *flow_cells])
    count_headers = ["Steps", "Decision calls", "Wasted"]
    print_table("Tasks", ["Task", "Seed", "Split", "Result", *count_headers, *["Flow"] * has_flows], rows)

    groups = {
        split: group
        for split in ("tuning", "held-out")
        if (group := [result for result in results if SPLIT_BY_TASK[result.task_name] == split])
    }
    if len(groups) > 1:
        groups["all"] = results
    headers = ["", "Passed", "False successes", *count_headers, *WASTE_CAUSES]
    print_table("Totals", headers, [[name, *_format_agent_totals(group)] for name, group in groups.items()])
    if has_flows:
        headers = ["", "Passed", "False successes", "Left out: need judgment"]
        rows = [[name, *_format_flow_totals(group)] for name, group in groups.items()]
        print_table("Flows of the passed tasks, replayed without a model", headers, rows)


def _format_agent_totals(results: Sequence[TaskResult]) -> list[object]:
    trials = [result.trials[AGENT_TRIAL] for result in results]
    return [
        *_format_outcomes(trials),
        sum(trial.step_count for trial in trials),
        sum(trial.decision_count for trial in trials),
        _format_wasted_share(trials),
        *(sum(trial.wasted_decisions.get(cause, 0) for trial in trials) for cause in WASTE_CAUSES),
    ]


def _format_flow_totals(results: Sequence[TaskResult]) -> list[object]:
    trials = [result.trials[FLOW_TRIAL] for result in results if FLOW_TRIAL in result.trials]
    return [*_format_outcomes(trials), sum(map(_is_left_out_of_flows, results))]


def _format_outcomes(trials: Sequence[Trial]) -> list[object]:
    pass_count = sum(trial.is_passed for trial in trials)
    return [_format_share(pass_count, len(trials)), sum(trial.is_false_success for trial in trials)]


def _format_wasted_share(trials: Sequence[Trial]) -> str:
    wasted_count = sum(sum(trial.wasted_decisions.values()) for trial in trials)
    return _format_share(wasted_count, sum(trial.decision_count for trial in trials))


def _format_share(count: int, total_count: int) -> str:
    return f"{count}/{total_count} = {count / total_count:.1%}" if total_count else "-"


def _format_verdict(trial: Trial) -> str:
    return "passed" if trial.is_passed else "FALSE SUCCESS" if trial.is_false_success else f"FAILED {trial.status}"


def _format_flow_verdict(result: TaskResult) -> str:
    if FLOW_TRIAL in result.trials:
        return _format_verdict(result.trials[FLOW_TRIAL])
    return "needs judgment" if _is_left_out_of_flows(result) else "-"


def _is_left_out_of_flows(result: TaskResult) -> bool:
    return result.has_passed(AGENT_TRIAL) and TASKS[result.task_name].needs_judgment
