"""Queries on the recorded steps and screens of a run."""

from collections.abc import Callable
from functools import lru_cache

from mobile_agent.flows.replay.locator import is_back_arrow
from mobile_agent.flows.syntax.commands import Command
from mobile_agent.flows.syntax.parser import parse_step_text
from mobile_agent.records.models import Step
from mobile_agent.records.run_directory import SavedRun
from perception.images import read_image
from perception.layout.overlay import find_overlay
from perception.pipeline import PixelAnalysis, build_screen
from perception.query import label_patterns
from perception.query.elements import get_element_label
from perception.scaled_image import ScaledImage
from perception.screen import Screen

type ScreenLoader = Callable[[str], Screen]


def create_screen_loader(run: SavedRun) -> ScreenLoader:
    """Return a cached function that rebuilds a `Screen` of `run` from its name."""

    @lru_cache(maxsize=8)
    def load_screen(name: str) -> Screen:
        record, image = run.screen(name), read_image(run.screenshot(name))
        tree_path = run.screenshot(name).with_suffix(".xml")
        # A UI tree that arrived after the elements were stored was not merged into them, so it is ignored.
        is_tree_merged = any("clickable" in element.states for element in record.elements)
        tree = tree_path.read_text(encoding="utf-8") if is_tree_merged and tree_path.exists() else None
        return Screen(image, record.elements, record.title, find_overlay(ScaledImage(image)), tree)

    return load_screen


def load_screen_with_tree(run: SavedRun, name: str, load_screen: ScreenLoader) -> Screen:
    """Return the screen `name`, merged with a UI tree that arrived after its elements were stored, if there is one."""
    screen, tree_path = load_screen(name), run.screenshot(name).with_suffix(".xml")
    if screen.tree or not tree_path.exists():
        return screen
    analysis = PixelAnalysis(ScaledImage(screen.image), list(screen.elements), screen.overlay)
    return build_screen(analysis, tree_path.read_text(encoding="utf-8"), has_ocr=True)


def get_action_name(step: Step) -> str:
    return str(step.action["action"])


def parse_source_command(step: Step) -> Command:
    """Return the command that a flow ran as `step`.

    A run directory stores no `Command`, only the source text of the flow line, in `intent`. A scroll or a Back press
    that the flow runner added has no source line, and parses as a goal.
    """
    return parse_step_text(step.intent)


def is_send(step: Step) -> bool:
    """Return whether `step` needed approval or targeted a submit button."""
    return bool(step.approved or (step.target and label_patterns.SUBMIT_LABEL.match(get_element_label(step.target))))


def is_silent_button_tap(step: Step) -> bool:
    """Return whether `step` tapped a button that gave no visible response, and that may still have worked."""
    is_button = step.target is not None and step.target.role == "button"
    return get_action_name(step) == "tap" and step.changed is False and is_button and not is_send(step)


def is_back_navigation(step: Step) -> bool:
    return step.action.get("key") == "back" or (step.target is not None and is_back_arrow(step.target))
