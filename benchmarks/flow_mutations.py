"""Replay each saved flow of the suite on a phone that ignores its last effective input. Every such run must fail.

python -m benchmarks.flow_mutations [TASK]... [--perception auto|vision|tree] [--seed N] [--keep DIR]

A scripted model performs the run that saves the flow. The replays have no model, and use the default timeouts.
"""

import math
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import click

from benchmarks.flows import SCREEN_SIZE, FlowBenchmark
from benchmarks.harness.tables import print_table
from benchmarks.task_suite.tasks import TASKS, create_case
from mobile_agent.runtime.run_request import SharedResources
from mobile_agent.settings import load_settings
from mobile_agent.virtual.phone import AdbServer, VirtualPhone
from tests.support.ocr import get_ocr_directory
from tests.support.runs import run_task_on_phone

INPUT_METHODS = ("tap", "swipe", "press_key", "type_text", "clear_text", "launch_app", "stop_app")
# The text of the toast that an ignored input shows. With a toast, the screen changes although the action did nothing.
TOAST_BY_MUTATION = {"ignored": "", "ignored, with a toast": "One moment"}
FAILED, SUCCEEDED, NOT_MEASURED = OUTCOMES = ("Failed", "Reported success", "Not measured")


class InputFilter:
    """A `Display` that forwards to the handset of `case`, and ignores the inputs from `first_ignored_index` onward.

    Later inputs are ignored too, because a repeated tap that works would be a true success.
    """

    def __init__(self, case, first_ignored_index=math.inf, toast_text=""):
        self._case = case
        self._first_ignored_index = first_ignored_index
        self._toast_text = toast_text
        self.input_count = 0
        self.last_effective_index = None

    def __getattr__(self, name):
        attribute = getattr(self._case.handset, name)
        return partial(self._filter_input, attribute) if name in INPUT_METHODS else attribute

    def _filter_input(self, send_input, *arguments):
        index, self.input_count = self.input_count, self.input_count + 1
        if index < self._first_ignored_index:
            previous_state = self._read_state()
            send_input(*arguments)
            if self._read_state() != previous_state:
                self.last_effective_index = index
        elif self._toast_text:
            self._case.handset.settings.system.show_toast(self._toast_text)

    def _read_state(self):
        # `is_complete` covers an app that has no UI tree.
        return self._case.handset.page, self._case.handset.dump_ui_tree(), self._case.is_complete


class MutationBenchmark:
    def __init__(self, adb_server, perception, seed):
        self._adb_server = adb_server
        self._perception = perception
        self._seed = seed
        self._flow_benchmark = FlowBenchmark(adb_server, perception, seed)
        self._resources = SharedResources(load_settings(perception=perception, ocr_models=get_ocr_directory()))

    def run_mutations(self, task_name, directory):
        """Yield (mutation, outcome, detail) for each mutation, or nothing if the task has no saved flow."""
        first_run_failures = [failure for _, failure in self._flow_benchmark.run_trials(task_name, (), directory)]
        if not first_run_failures:
            return
        setup_failure, index = first_run_failures[0], None
        if not setup_failure:
            case, display, result = self._replay_flow(task_name, directory)
            index = display.last_effective_index
            if not (result.ok and case.is_passed(result)):
                setup_failure = f"The unmodified replay did not pass: {result.message}"
        for mutation, toast_text in TOAST_BY_MUTATION.items():
            if setup_failure:
                yield mutation, NOT_MEASURED, setup_failure
                continue
            _, display, result = self._replay_flow(task_name, directory, index, toast_text)
            if display.input_count <= index:
                yield mutation, NOT_MEASURED, f"The run ended before the ignored input: {result.message}"
            elif result.ok:
                yield mutation, SUCCEEDED, f"answer={result.answer!r}, run_dir={result.run_dir}"
            else:
                yield mutation, FAILED, f"{result.status}: {result.message}"

    def _replay_flow(self, task_name, directory, first_ignored_index=math.inf, toast_text=""):
        case = create_case(task_name, self._seed, size=SCREEN_SIZE)
        display = InputFilter(case, first_ignored_index, toast_text)
        settings = {"perception": self._perception, **case.settings}
        with VirtualPhone(display, None, self._adb_server) as phone:
            result = run_task_on_phone(phone, directory / "flow.txt", directory, resources=self._resources, **settings)
        return case, display, result


@click.command(help=__doc__)
@click.argument("task_names", nargs=-1, type=click.Choice(list(TASKS)), metavar="[TASK]...")
@click.option("--perception", type=click.Choice(["auto", "vision", "tree"]), default="auto")
@click.option("--seed", default=0)
@click.option(
    "--keep", "output_directory", type=click.Path(path_type=Path), metavar="DIR", help="Save the flows and runs here."
)
def main(task_names, perception, seed, output_directory):
    counts = Counter()
    with tempfile.TemporaryDirectory() as temporary_directory, AdbServer() as adb_server:
        benchmark = MutationBenchmark(adb_server, perception, seed)
        for task_name in task_names or TASKS:
            directory = (output_directory or Path(temporary_directory)) / task_name
            for mutation, outcome, detail in benchmark.run_mutations(task_name, directory):
                counts[mutation, outcome] += 1
                click.echo(f"{task_name}, {mutation}: {outcome}. {detail}", err=True)
    rows = [[mutation, *(str(counts[mutation, outcome]) for outcome in OUTCOMES)] for mutation in TOAST_BY_MUTATION]
    print_table(f"Mutated flows with --perception {perception}", ["The last effective input is", *OUTCOMES], rows)
    sys.exit(any(outcome != FAILED for _, outcome in counts))


if __name__ == "__main__":
    main()
