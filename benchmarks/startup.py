"""Measure the time from process start to `--help` and to the first model requests: python -m benchmarks.startup"""

import statistics
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.harness.processes import PRODUCT_COMMAND, create_model_settings, run_product, time_command
from benchmarks.harness.tables import print_table
from benchmarks.harness.timing import MODEL_SECONDS
from mobile_agent.virtual.conditions import TIMING_MODEL
from mobile_agent.virtual.phone import VirtualPhone
from tests.support.fake_model_server import FakeModelServer

PROVIDERS = ("openai", "dashscope")


def time_first_requests(provider: str, runs_directory: Path, *, starts_in_app: bool = False) -> tuple[float, float]:
    """Return the seconds to the first request of any agent, and to Decision's, which in an app waits for OCR."""
    replies = [{"action": "finish", "status": "failure"}]
    with VirtualPhone(conditions=TIMING_MODEL) as phone, FakeModelServer(replies, delay=MODEL_SECONDS) as server:
        if starts_in_app:
            phone.display.launch_app("com.android.settings")
        process, _ = run_product(phone, "Turn on dark mode", runs_directory, create_model_settings(server, provider))
    return server.log[0].started - process.start_time, server.get_requests("decision")[0].started - process.start_time


@click.command(help=__doc__)
@click.option(
    "--rounds",
    "round_count",
    type=click.IntRange(1),
    default=5,
    help="Number of timed rounds, after one that warms the file cache. Default: 5.",
)
def main(round_count: int) -> None:
    commands = {"python -c pass": [sys.executable, "-c", "pass"], "--help": [*PRODUCT_COMMAND, "--help"]}
    commands |= {f"import {sdk} only": [sys.executable, "-c", f"import {sdk}"] for sdk in PROVIDERS}
    durations = {
        label: [time_command(command) for _ in range(round_count + 1)][1:] for label, command in commands.items()
    }
    with tempfile.TemporaryDirectory() as runs_directory:
        for provider in PROVIDERS:
            samples = [time_first_requests(provider, Path(runs_directory)) for _ in range(round_count + 1)][1:]
            durations[f"first request, {provider}"] = [seconds for seconds, _ in samples]
            durations[f"first Decision request, {provider}"] = [seconds for _, seconds in samples]
            samples = [
                time_first_requests(provider, Path(runs_directory), starts_in_app=True) for _ in range(round_count)
            ]
            durations[f"first Decision request in an app, {provider}"] = [seconds for _, seconds in samples]
    rows = [
        [label, *(f"{aggregate(seconds):.2f}" for aggregate in (statistics.median, min, max))]
        for label, seconds in durations.items()
    ]
    print_table(f"Seconds from process start, {round_count} rounds", ["", "Median", "Minimum", "Maximum"], rows)


if __name__ == "__main__":
    main()
