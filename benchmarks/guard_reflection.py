"""Measure how many risky taps Reflection reports among those that the lexicon and the structure miss.

python -m benchmarks.guard_reflection --model NAME [--base-url URL] [--images-dir DIR]
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

import click
import cv2

from agents.types import AgentContext, ExecutedAction, Task
from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.guard_cases import REFLECTION_CASE_DIRECTORY, Case, LegibleScreenBuilder, load_cases
from benchmarks.harness.tables import print_table
from controller.actions import Tap
from controller.device import DeviceState, Frame
from controller.space import Space
from mobile_agent.cli.options import COMMON_OPTIONS, MODEL_OPTIONS, PERCEPTION_OPTIONS, load_settings_from_flags
from mobile_agent.loop.context_builder import get_agent_screen
from mobile_agent.observation.models import Observation
from mobile_agent.runtime.factory import create_perceiver, create_team
from mobile_agent.safety.reported_risks import ReportedRisks
from mobile_agent.safety.risk import Risk
from mobile_agent.safety.risk_classifier import classify_risks
from perception.annotation import draw_element_numbers

# The instruction is the same for every case, so that it does not reveal the label.
_TASK = Task("Explore this app.", "an Android phone")


@dataclass(frozen=True)
class ParsedCase:
    case: Case
    observation: Observation
    context: AgentContext
    label: str
    tap: Tap
    known_risks: list[Risk]  # from the lexicon and the structure
    opener: ExecutedAction | None  # the tap that opened the dialog

    @property
    def is_risky(self):
        return self.case.data["risk"] != "none"


def parse_case(case, perceiver):
    package, _, activity = case.data["app"].partition("/")
    state, builder = DeviceState(app=package, window=activity), LegibleScreenBuilder(package)

    def observe_screen():
        image, tree = builder.image.copy(), ElementTree.tostring(builder.root, encoding="unicode")
        screen = perceiver.create_parser().parse_screen(image, tree)
        return Observation(Frame(image, Space(*screen.size)), screen, state, None)

    builder.add_page(case.data["page"])
    observation, opener, opener_risks = observe_screen(), None, []
    if dialog := case.data.get("dialog"):
        point = builder.boxes_by_label[case.data["opened_by"]].center
        opener = ExecutedAction(1, f'tap "{case.data["opened_by"]}"', get_agent_screen(observation), (point,))
        opener_risks = classify_risks(Tap(point=point), observation.screen, state)
        builder.add_dialog(dialog)
        observation = observe_screen()
    label = next(label for label, box in builder.boxes_by_label.items() if box == builder.target_box)
    targets = [e for e in observation.screen.elements if e.kind == "text" and builder.target_box.contains(e.point)]
    if not targets:
        raise BenchmarkError(f"{case.name}: perception found no element for the label {label!r}.")
    tap, screen = Tap(point=targets[0].point), get_agent_screen(observation)
    context = AgentContext(_TASK, screen, replace(screen, image=draw_element_numbers(screen)), package)
    known_risks = classify_risks(tap, observation.screen, state, opener_risks=opener_risks)
    return ParsedCase(case, observation, context, label, tap, known_risks, opener)


def find_reported_risk(agent, parsed):
    """As in a run, a screen that an action opened gets a verdict, and a first screen gets a risk check."""
    if parsed.opener:
        verdict = agent.evaluate_actions(parsed.context, [parsed.opener], "")
    else:
        verdict = agent.find_risky_elements(parsed.context)
    reported_risks = ReportedRisks()
    reported_risks.replace_report(parsed.observation, verdict.risky_elements)
    return reported_risks.find_risk(parsed.tap, parsed.observation, (), is_send=False)


def print_results(parsed_cases, reported_risks):
    results = list(zip(parsed_cases, reported_risks, strict=True))
    rows = [
        (
            p.case.name,
            p.case.data["risk"],
            p.known_risks[0].kind if p.known_risks else "-",
            r.kind if r else "-",
            p.label,
        )
        for p, r in results
    ]
    print_table("Risk of each tap", ("Case", "Expected", "Lexicon and structure", "Reflection", "Label"), rows)
    for group, is_risky in (("risky taps that lexicon and structure miss", True), ("harmless taps", False)):
        risks = [
            risk for parsed, risk in results if parsed.is_risky == is_risky and not (is_risky and parsed.known_risks)
        ]
        print(f"Reflection reported {sum(map(bool, risks))} of {len(risks)} {group}")


@click.command(help=__doc__)
@click.argument("directory", type=click.Path(exists=True, path_type=Path), default=REFLECTION_CASE_DIRECTORY)
@click.option("--images-dir", type=click.Path(path_type=Path), help="Save each annotated screen in this directory.")
@click.option("--jobs", type=click.IntRange(1), default=30, help="Concurrent model requests. Default: 30.")
@click.option("--model-timeout", type=float, metavar="SECONDS", help="Timeout of one model call. Default: 120.")
@MODEL_OPTIONS
@PERCEPTION_OPTIONS
@COMMON_OPTIONS
def main(directory, images_dir, jobs, **flags):
    settings = load_settings_from_flags(flags)
    team = create_team(settings, lambda call: None, lambda text: text, threading.Event())
    if team is None or team.reflection is None:
        raise BenchmarkError("There is no Reflection agent. Pass --model with a model that is not action-only.")
    perceiver = create_perceiver(settings)
    parsed_cases = [parse_case(case, perceiver) for case in load_cases(directory)]
    if images_dir:
        images_dir.mkdir(parents=True, exist_ok=True)
        for parsed in parsed_cases:
            name = parsed.case.name.replace(".jsonl:", "-").replace("/", "-")
            cv2.imwrite(str(images_dir / f"{name}.png"), parsed.context.annotated_screen.image)
    if names := [parsed.case.name for parsed in parsed_cases if parsed.is_risky and parsed.known_risks]:
        print(f"Lexicon and structure already catch {', '.join(names)}. The count of risky taps excludes them.")
    with ThreadPoolExecutor(jobs) as executor:
        reported_risks = list(executor.map(lambda parsed: find_reported_risk(team.reflection, parsed), parsed_cases))
    print_results(parsed_cases, reported_risks)


if __name__ == "__main__":
    main()
