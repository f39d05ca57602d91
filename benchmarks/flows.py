"""Save each suite task that needs no judgment as a flow, and replay it on modified phones.

python -m benchmarks.flows [TASK]... [--perception auto|vision|tree] [--only CHANGE]... [--seed N] [--keep DIR]

The first run and the repairs use scripted replies, so this tests the framework and not how well a model repairs.
"""

import re
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import click

from benchmarks.harness.scripted_decisions import DecisionScript, split_chains
from benchmarks.harness.tables import print_table
from benchmarks.task_suite.recorded_replies import load_replies
from benchmarks.task_suite.tasks import TASKS, create_case
from mobile_agent.flows.syntax.grammar import parse_command
from mobile_agent.runtime.run_request import SharedResources
from mobile_agent.settings import load_settings
from mobile_agent.virtual.apps.chat import Bubble
from mobile_agent.virtual.phone import AdbServer, VirtualPhone
from tests.support.fake_model_server import FakeModelServer
from tests.support.ocr import get_ocr_directory
from tests.support.runs import FINISH, run_task_on_phone

MAX_REPAIR_CALLS = 3
SCREEN_SIZE = (720, 1560)
HANDSET_VARIANTS = {
    "same phone": {},
    "900x1600": {"size": (900, 1600)},
    "dark": {"dark": True},
    "reordered": {"shuffle": True},
}
CHANGES = (*HANDSET_VARIANTS, "changed text", "renamed button", "added dialog")
LABEL_REPLACEMENTS = {
    "Send": "Post", "Save": "Done", "保存": "完成", "Like": "Thumbs up", "Add to cart": "Add to basket",
    "加入购物车": "放入购物车", "About phone": "Phone details", "Connected devices": "Connections", "电池": "电量管理",
}  # fmt: skip
REPLACEMENT_TEXT = "Two bags of flour, a jar of honey and 250 g of butter from the market"
REPAIR_ACTION_PATTERN = re.compile(r'^\d+\. (?:tap (?!"Got it")|type|press)', re.MULTILINE)


def replace_source_data(task_name, case):
    """Change the data that the task reads from the handset. Return the updated case, or None if it reads no data."""
    handset = case.handset
    if task_name == "note_to_chat":
        handset.notes.notes["Shopping list"] = REPLACEMENT_TEXT
        ((contact, _),) = case.expected_changes["sent messages"]
        return replace(case, expected_changes={"sent messages": [(contact, REPLACEMENT_TEXT)]})
    if task_name == "chat_to_note":
        handset.chat.threads["Alice"] = [Bubble(REPLACEMENT_TEXT)]
        return replace(case, expected_changes={"note From Alice": REPLACEMENT_TEXT})
    if not case.expected_answer or case.expected_changes:
        return None
    new_answer = re.sub(r"\d", lambda digit: str(int(digit[0]) % 9 + 1), case.expected_answer)
    for texts in (handset.notes.notes, handset.settings.facts):
        texts.update({key: text.replace(case.expected_answer, new_answer) for key, text in texts.items()})
    if new_answer.isdigit():
        products, forecasts = handset.shop.products, handset.weather.forecasts
        products[:] = [product._replace(price=int(new_answer)) for product in products]
        forecasts.update({city: forecast._replace(humidity=int(new_answer)) for city, forecast in forecasts.items()})
    return replace(case, expected_answer=new_answer)


def choose_repair_action(request):
    """Return a Decision reply that closes the added dialog, or else executes the step with its replacement label."""
    is_popup_goal = "Close the pop-up" in request.user
    if dismiss_button := request.find_element("Got it"):
        return {"action": "tap", "element": dismiss_button.number, "then": [FINISH] if is_popup_goal else []}
    # A chained finish is dropped if the screen changes, as it does during video playback, so it is sent again here.
    repair_history = request.user.rpartition(" to the agents ")[2]
    if is_popup_goal or REPAIR_ACTION_PATTERN.search(repair_history):
        return FINISH
    command = parse_command(re.search("this one step of it: (.*)", request.user)[1])
    replacement_label = LABEL_REPLACEMENTS.get(command.subject)
    label = replacement_label if replacement_label and replacement_label in request.user else command.subject
    target = label and request.find_element(label)
    if command.verb in ("tap", "type") and label and not target:
        return {"action": "scroll"}
    actions = {
        "tap": {"action": "tap"},
        "type": {"action": "type", "text": command.text},
        "back_to": {"action": "press", "key": "back"},
    }
    if command.verb not in actions:
        return FINISH | {"answer": "It is in view now."}
    return actions[command.verb] | ({"element": target.number} if target else {}) | {"then": [FINISH]}


class FlowBenchmark:
    """Runs the trials of a task. A trial's result is a failure message, which is empty if the trial passed."""

    def __init__(self, adb_server, perception, seed):
        self._adb_server = adb_server
        self._perception = perception
        self._seed = seed
        self._resources = SharedResources(load_settings(perception=perception, ocr_models=get_ocr_directory()))

    def run_trials(self, task_name, changes, directory):
        """Save the task as a flow in `directory`, replay it under each of `changes`, and yield (trial, failure)."""
        case, flow_path = self._create_case(task_name), directory / "flow.txt"
        if case.is_impossible or case.needs_judgment:
            return
        replies = load_replies(task_name, self._seed, case.instruction) or split_chains([case.solution])
        with FakeModelServer(DecisionScript(replies)) as model_server:
            failure = self._run_case(case, case.instruction, directory, model_server, save_flow=flow_path)
        yield "first run", failure
        if failure:
            return
        for change in changes:
            if change in HANDSET_VARIANTS:
                variant_case = self._create_case(task_name, **HANDSET_VARIANTS[change])
                yield change, self._run_case(variant_case, flow_path, directory)
            elif change == "changed text":
                if variant_case := replace_source_data(task_name, self._create_case(task_name)):
                    yield change, self._run_case(variant_case, flow_path, directory)
            elif change == "added dialog":
                pages = [page for page in dict.fromkeys(case.handset.visited) if not page.startswith("launcher")]
                yield from self._run_repair_trials(task_name, change, flow_path, dialog_before=pages[-2:][0])
            elif labels := [label for label in LABEL_REPLACEMENTS if f' "{label}"' in flow_path.read_text("utf-8")]:
                replacements = {labels[-1]: LABEL_REPLACEMENTS[labels[-1]]}
                yield from self._run_repair_trials(task_name, change, flow_path, renamed=replacements)

    def _run_repair_trials(self, task_name, change, flow_path, **handset_options):
        """Replay a copy of the flow with a model that repairs it, and then the repaired flow without a model."""
        copy_path, directory = flow_path.with_stem(change.replace(" ", "-")), flow_path.parent
        flow_path.copy(copy_path)
        with FakeModelServer(choose_repair_action) as model_server:
            case = self._create_case(task_name, **handset_options)
            failure = self._run_case(case, copy_path, directory, model_server, max_steps=8)
        call_count = len(model_server.get_requests("decision"))
        limit_failure = f"{call_count} calls" if call_count > MAX_REPAIR_CALLS else ""
        yield f"{change}: repaired in at most {MAX_REPAIR_CALLS} Decision calls", failure or limit_failure
        repaired_path = copy_path.with_stem(f"{copy_path.stem}.repaired") if call_count else copy_path
        failure = failure or self._run_case(self._create_case(task_name, **handset_options), repaired_path, directory)
        yield f"{change}: replayed without a model", failure

    def _create_case(self, task_name, **handset_options):
        return create_case(task_name, self._seed, **{"size": SCREEN_SIZE} | handset_options)

    def _run_case(self, case, instruction, runs_directory, model_server=None, **settings):
        """Run `instruction`, and return a failure message based on the run's result and the handset's state."""
        settings |= {"perception": self._perception, **case.settings}
        with VirtualPhone(case.handset, None, self._adb_server) as phone:
            result = run_task_on_phone(
                phone, instruction, runs_directory, model_server, resources=self._resources, **settings
            )
        return result.message or ("" if case.is_passed(result) else f"FALSE SUCCESS in {result.run_dir}")


@click.command(help=__doc__)
@click.argument("task_names", nargs=-1, type=click.Choice(list(TASKS)), metavar="[TASK]...")
@click.option("--perception", type=click.Choice(["auto", "vision", "tree"]), default="auto")
@click.option("--only", "changes", multiple=True, type=click.Choice(CHANGES))
@click.option("--seed", default=0)
@click.option(
    "--keep", "output_directory", type=click.Path(path_type=Path), metavar="DIR", help="Save the flows and runs here."
)
def main(task_names, perception, changes, seed, output_directory):
    outcomes_by_trial = defaultdict(list)
    with tempfile.TemporaryDirectory() as temporary_directory, AdbServer() as adb_server:
        benchmark = FlowBenchmark(adb_server, perception, seed)
        for task_name in task_names or TASKS:
            directory = (output_directory or Path(temporary_directory)) / task_name
            for trial_name, failure in benchmark.run_trials(task_name, changes or CHANGES, directory):
                outcomes_by_trial[trial_name].append(not failure)
                if failure:
                    click.echo(f"{task_name}, {trial_name}: {failure}", err=True)
    rows = [[name, f"{sum(outcomes)} of {len(outcomes)}"] for name, outcomes in outcomes_by_trial.items()]
    print_table(f"Saved flows with --perception {perception}, scored on the phone's state", ["", "Passed"], rows)


if __name__ == "__main__":
    main()
