"""Run each task of the recordings of real apps with scripted replies, save it as a flow, and replay it with no model.

python -m benchmarks.flows_real [PREFIX]... [--perception auto|vision] [--scale 0.67] [--quality 60] [--keep DIR]

A PREFIX selects tasks by name, such as amazon_cart or yelp-2. The replay shows resized and recompressed screens.
"""

import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import click

from benchmarks.flow_recordings import RecordedTask, create_replies, iter_recorded_tasks, write_recording
from benchmarks.harness.scripted_decisions import DecisionScript, split_chains
from benchmarks.harness.tables import print_table
from mobile_agent.flows.generation.writer import save_flow
from mobile_agent.flows.syntax.parser import parse_flow
from mobile_agent.records.run_directory import SavedRun, read_run
from mobile_agent.runtime.run_request import SharedResources
from mobile_agent.settings import load_settings
from mobile_agent.virtual.phone import AdbServer, VirtualPhone
from mobile_agent.virtual.replay import Replay
from tests.support.fake_model_server import FakeModelServer
from tests.support.ocr import get_ocr_directory
from tests.support.runs import run_task_on_phone

ORIGINAL_QUALITY = 95
COLUMNS = ("Tasks", "First run passed", "Replayed", "With a final assertion", "False successes")


class RecordingBenchmark:
    def __init__(self, adb_server: AdbServer, perception: str, scale: float, quality: int) -> None:
        self._adb_server = adb_server
        self._perception = perception
        self._scale, self._quality = scale, quality
        self._resources = SharedResources(load_settings(perception=perception, ocr_models=get_ocr_directory()))

    def run_trial(self, task: RecordedTask, directory: Path) -> tuple[list[str], str]:
        """Return the `COLUMNS` that count `task`, and a failure message."""
        run, failure = self._load_or_record_run(task, directory)
        if failure:
            return ["Tasks"], f"first run: {failure}"
        flow_path = directory / "flow.txt"
        flow_path.unlink(missing_ok=True)
        lines = parse_flow(save_flow(run, flow_path).read_text(encoding="utf-8"), split_clauses=False).lines
        columns = ["Tasks", "First run passed"]
        if lines and lines[-1].command.verb == "assert":
            columns.append("With a final assertion")
        write_recording(task, directory / "resized", self._scale, self._quality)
        result, screen_name = self._run_instruction(flow_path, directory / "resized", directory / "replay")
        if not result.ok:
            return columns, result.message
        if screen_name != task.edges[-1].to:
            return [*columns, "False successes"], f"FALSE SUCCESS on screen {screen_name}"
        return [*columns, "Replayed"], ""

    def _load_or_record_run(self, task: RecordedTask, directory: Path) -> tuple[SavedRun, str]:
        marker_path = directory / "passed-run.txt"
        if marker_path.exists():
            return read_run(marker_path.read_text(encoding="utf-8")), ""
        write_recording(task, directory / "original", 1.0, ORIGINAL_QUALITY)
        with FakeModelServer(DecisionScript(split_chains([create_replies(task)]))) as model_server:
            result, screen_name = self._run_instruction(
                task.instruction, directory / "original", directory / "first", model_server, max_steps=10
            )
        failure = result.message or ("" if screen_name == task.edges[-1].to else f"ended on screen {screen_name}")
        if not failure:
            marker_path.write_text(str(result.run_dir), encoding="utf-8")
        return read_run(result.run_dir), failure

    def _run_instruction(self, instruction, recording_directory, runs_directory, model_server=None, **settings):
        """Return the result of the run, and the name of the screen on which it ended."""
        settings |= {"perception": self._perception, "yes": True, "planning_switch": False}
        with VirtualPhone(display := Replay(recording_directory), None, self._adb_server) as phone:
            result = run_task_on_phone(
                phone, instruction, runs_directory, model_server, resources=self._resources, **settings
            )
        return result, display.screen


@click.command(help=__doc__)
@click.argument("prefixes", nargs=-1, metavar="[PREFIX]...")
@click.option("--perception", "modes", type=click.Choice(["auto", "vision"]), multiple=True, default=["auto", "vision"])
@click.option("--scale", default=0.67)
@click.option("--quality", default=60)
@click.option(
    "--keep",
    "output_directory",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Save the flows and runs here. A first run that passed is reused.",
)
def main(prefixes, modes, scale, quality, output_directory):
    tasks = [task for task in iter_recorded_tasks() if task.name.startswith(prefixes or "")]
    counts_by_mode = defaultdict(Counter)
    with tempfile.TemporaryDirectory() as temporary_directory, AdbServer() as adb_server:
        for mode in modes:
            benchmark = RecordingBenchmark(adb_server, mode, scale, quality)
            for task in tasks:
                directory = (output_directory or Path(temporary_directory)).resolve() / mode / task.name
                columns, failure = benchmark.run_trial(task, directory)
                counts_by_mode[mode].update(columns)
                if failure:
                    click.echo(f"{task.name}, {mode}: {failure}", err=True)
    rows = [[mode, *(counts[column] for column in COLUMNS)] for mode, counts in counts_by_mode.items()]
    print_table(f"Saved flows, replayed at scale={scale} and quality={quality}", ["Perception", *COLUMNS], rows)


if __name__ == "__main__":
    main()
