"""Compare the input of one step with Mobile-Agent-v2's on real screens: python -m benchmarks.prompt_size [STRIDE]

The measured step is the most expensive one: Decision, Reflection and Planning are all called, in the middle of a task.
A step of v2 has four full screenshots, 10,000 characters of prompt, and three element lists (one for the action, two
for reflection) whose entries count only as text and coordinates. Both sides use the same token estimate.
With STRIDE, only every STRIDE-th screen is used.
"""

import statistics
import sys
from dataclasses import replace
from typing import NamedTuple

from agents.knowledge.knowledge_base import KnowledgeBase
from agents.types import ExecutedAction, HistoryEntry, Plan
from benchmarks.harness.token_estimates import (
    count_patch_tokens,
    count_request_tokens,
    count_tile_tokens,
    estimate_v2_tokens,
)
from perception.annotation import draw_element_numbers
from perception.images import read_image
from perception.perceiver import Perceiver
from tests.support.context_fixtures import make_context, make_team
from tests.support.fake_model_server import FakeModelServer
from tests.support.ocr import get_ocr_directory
from tests.support.real_screens import list_screenshots

IMAGE_TOKEN_COUNTERS = {"32 px patches (Qwen3, GPT-5)": count_patch_tokens, "512 px tiles (GPT-4o)": count_tile_tokens}
ACTION_SUMMARY, INTENT = 'tap "Shopping list"', "Open the note with the address"
MID_TASK_CONTEXT = make_context(
    {"instruction": "Find the address in my shopping note and send it to Ann in Messages"},
    keyboard=False,
    plan=Plan(("Open the chat with Ann", "Send the address"), "The shopping note was opened, and its address noted."),
    history=tuple(HistoryEntry(step_number, ACTION_SUMMARY, INTENT, "correct") for step_number in range(5, 10)),
    notes=("The address is 12 Elm Road, Springfield",),
)


class StepTokens(NamedTuple):
    product_tokens: int
    v2_tokens: int
    is_large_screen: bool  # its shorter side is at least 1080 px


def call_all_agents(team, screen, app, tips) -> None:
    annotated_screen = replace(screen, image=draw_element_numbers(screen))
    context = replace(MID_TASK_CONTEXT, screen=screen, annotated_screen=annotated_screen, app=app, tips=tips)
    team.decision.choose_action(context)
    # With no elements on the previous screen, all text is new, which gives Reflection its longest prompt.
    team.reflection.evaluate_actions(context, [ExecutedAction(1, ACTION_SUMMARY, replace(screen, elements=()))], INTENT)
    team.planning.update_plan(context)


def print_token_ratios(counter_name: str, steps: list[StepTokens]) -> None:
    product_mean = statistics.mean(step.product_tokens for step in steps)
    v2_mean = statistics.mean(step.v2_tokens for step in steps)
    print(f"{counter_name}: {product_mean:.0f} tokens against {v2_mean:.0f}, ratio {product_mean / v2_mean:.2f}")
    for label, is_large_screen in (("1080 px or wider", True), ("below 1080 px", False)):
        ratios = [step.product_tokens / step.v2_tokens for step in steps if step.is_large_screen == is_large_screen]
        print(f"  maximum ratio of the {len(ratios)} screens {label}: {max(ratios, default=0):.2f}")


def main() -> None:
    stride = int(sys.argv[1]) if sys.argv[1:] else 1
    perceiver, knowledge_base = Perceiver("auto", get_ocr_directory()), KnowledgeBase()
    steps_by_counter = {name: [] for name in IMAGE_TOKEN_COUNTERS}
    kilobytes = []
    with FakeModelServer([{"action": "wait"}]) as server:
        team = make_team(server, "qwen3.7-plus")
        for path in list_screenshots()[::stride]:
            ui_tree = path.with_suffix(".xml").read_text(encoding="utf-8")
            screen, app = perceiver.create_parser().parse_screen(read_image(path), ui_tree), path.parent.name
            call_all_agents(team, screen, app, knowledge_base.find_tips(app, ""))
            requests = server.log[-3:]
            kilobytes.append(sum(request.size for request in requests) / 1000)
            for name, count_image_tokens in IMAGE_TOKEN_COUNTERS.items():
                product_tokens = count_request_tokens(requests, count_image_tokens)
                v2_tokens = estimate_v2_tokens(screen, count_image_tokens)
                steps_by_counter[name].append(StepTokens(product_tokens, v2_tokens, min(screen.size) >= 1080))
    print(
        f"{len(kilobytes)} screens. "
        f"Sent per step: median {statistics.median(kilobytes):.0f} KB, maximum {max(kilobytes):.0f} KB"
    )
    for name, steps in steps_by_counter.items():
        print_token_ratios(name, steps)


if __name__ == "__main__":
    main()
