"""Save labelled screens of the live benchmark's tuning tasks: python -m benchmarks.live_screens DIR [TASK]...

Seeded random input varies each page. Each screen is DIR/TASK/SEED-INDEX.png, and its UI dump is the .xml beside it.
"""

import re
import time
from pathlib import Path
from random import Random
from xml.etree.ElementTree import fromstring

import click

from benchmarks.live_suite.tasks import SPLIT_BY_TASK, start_case
from benchmarks.web_display.display import WebDisplay

TUNING_TASK_NAMES = [name for name, split in SPLIT_BY_TASK.items() if split == "tuning"]
SAMPLE_TEXTS = ("Lisbon", "42", "weekly report", "a.b@example.com")
STABLE_SECONDS = 0.4
MAX_STABILITY_CHECKS = 10
SCROLL_PROBABILITY = 0.25


def wait_until_stable(display: WebDisplay) -> None:
    for _ in range(MAX_STABILITY_CHECKS):
        screen = display.render_screen()
        time.sleep(STABLE_SECONDS)
        if display.render_screen() is screen:
            return


def send_random_input(display: WebDisplay, xml: str, random: Random) -> None:
    """Hide the keyboard, scroll, or tap a control. Fields and toggles are preferred, since buttons end an episode."""
    nodes = list(fromstring(xml).iter("node"))
    controls = [node for node in nodes if node.get("clickable") == "true"]
    width, height = display.size
    if display.is_keyboard_shown and random.random() < 0.5:
        display.press_key(4)
    elif any(node.get("scrollable") == "true" for node in nodes) and random.random() < SCROLL_PROBABILITY:
        display.swipe((width // 2, height // 2), (width // 2, height // 5), 0.5)
    elif controls:
        is_stateful = [node.get("checkable") == "true" or node.get("class").endswith("EditText") for node in controls]
        weights = [
            20 if stateful else 2 if node.get("focusable") == "true" else 0.1
            for node, stateful in zip(controls, is_stateful, strict=True)
        ]
        left, top, right, bottom = map(int, re.findall(r"\d+", random.choices(controls, weights)[0].get("bounds")))
        display.tap((left + right) // 2, (top + bottom) // 2)
        if display.is_keyboard_shown and random.random() < 0.7:
            display.type_text(random.choice(SAMPLE_TEXTS))


@click.command(help=__doc__)
@click.argument("output_directory", type=click.Path(path_type=Path), metavar="DIR")
@click.argument("task_names", nargs=-1, type=click.Choice(TUNING_TASK_NAMES), metavar="[TASK]...")
@click.option("--seed", "seeds", multiple=True, type=int, default=[100], help="Repeatable. Default: 100.")
@click.option("--screens", "screen_count", type=click.IntRange(1), default=4, help="For each task. Default: 4.")
@click.option("--gitea", "gitea_path", metavar="PATH", help="The Gitea executable. Default: gitea on PATH.")
def main(output_directory, task_names, seeds, screen_count, gitea_path) -> None:
    for seed in seeds:
        for task_name in task_names or TUNING_TASK_NAMES:
            directory, random = output_directory / task_name, Random(f"{task_name} {seed}")
            directory.mkdir(parents=True, exist_ok=True)
            with start_case(task_name, seed, gitea_path) as case:
                saved_dumps = set()
                for index in range(screen_count):
                    wait_until_stable(case.display)
                    xml = case.display.dump_ui_tree()
                    if xml not in saved_dumps and 'clickable="true"' in xml:
                        saved_dumps.add(xml)
                        case.display.render_screen().save(directory / f"{seed}-{index:02}.png")
                        (directory / f"{seed}-{index:02}.xml").write_text(xml, encoding="utf-8")
                    send_random_input(case.display, xml, random)
            click.echo(f"{task_name} (seed {seed}): {len(saved_dumps)} screens")


if __name__ == "__main__":
    main()
