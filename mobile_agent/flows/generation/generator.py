"""Generation of the command sequence that reproduces the recorded steps of a run."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

from mobile_agent.flows.generation.keypad_numbers import get_entered_number, is_number_in_instruction
from mobile_agent.flows.generation.recorded_steps import (
    create_screen_loader,
    get_action_name,
    is_back_navigation,
    is_silent_button_tap,
    load_screen_with_tree,
    parse_source_command,
)
from mobile_agent.flows.generation.step_converter import StepConverter
from mobile_agent.flows.generation.step_pruning import remove_redundant_steps
from mobile_agent.flows.generation.value_tracking import RequiredRead, ValueTracker
from mobile_agent.flows.replay.errors import StepMismatchError
from mobile_agent.flows.replay.locator import resolve_locator
from mobile_agent.flows.syntax.commands import ASSERTION_VERBS, CLIPBOARD_VERBS, GESTURE_VERBS, TOUCH_VERBS, Command
from mobile_agent.flows.syntax.formatter import format_command
from mobile_agent.flows.syntax.hints import OcrLocator
from mobile_agent.flows.syntax.quoting import BUILTIN_VARIABLES
from mobile_agent.records.models import Step
from mobile_agent.records.run_directory import SavedRun
from mobile_agent.variables import find_variable_names
from perception.query.elements import get_element_label
from perception.query.page_type import is_on_keypad
from perception.screen import Screen

# Represents a recorded wait until the next command supplies the text to wait for.
_PENDING_WAIT = Command("wait_for")
_SCROLL_VERBS = ("scroll", "scroll_to", "scroll_area_to")
# A step that a flow ran retains these fields of its source line.
_SOURCE_FIELDS = ("subject", "text", "neighbor", "page", "destination", "state", "is_optional")


class FlowGenerator:
    """Build a flow from steps of `run`. Generated reads never assign to `variables` or `reserved_names`."""

    def __init__(self, run: SavedRun, variables: Mapping[str, str], reserved_names: Iterable[str] = ()) -> None:
        self._run = run
        self.load_screen = create_screen_loader(run)
        secret_names = [rule.partition("@")[0] for rule in run.header.secrets]
        self.value_tracker = ValueTracker(
            run.header.instruction, variables, secret_names, self.load_screen, reserved_names
        )
        self._converter = StepConverter(run, self.load_screen, self.value_tracker)
        self._commands: list[Command] = []

    @property
    def commands(self) -> list[Command]:
        return [command for command in self._commands if command is not _PENDING_WAIT]

    def add_steps(self, steps: Sequence[Step], answer: str = "", *, is_answer_requested: bool = True) -> None:
        """Add the commands for `steps`, and a read for each value that they or `answer` copied from a screen.

        Without `is_answer_requested`, `answer` is a closing remark, so only the last screen is searched for its values.
        """
        steps = list(_skip_goal_substeps(steps))
        self._find_value_sources(steps)
        if answer:
            answer_steps = steps if is_answer_requested else steps[-1:]
            screen_names = [step.before for step in answer_steps]
            self.value_tracker.find_sources(answer, screen_names, requires_mention=not is_answer_requested)
        # Screen names are numbers in capture order.
        reads = sorted(self.value_tracker.required_reads, key=lambda read: int(read.screen_name))
        steps = remove_redundant_steps(steps, self.load_screen, {read.screen_name for read in reads})
        for index, step in enumerate(steps):
            while reads and int(reads[0].screen_name) <= int(step.before):
                self._add_read(reads.pop(0))
            if command := self._create_command(step, steps[:index], steps[index + 1 :]):
                self._add_after_scrolls(command, step, steps[:index])
                if command.variable:
                    self.value_tracker.define_variable(command.variable, _get_read_value(step))
        for read in reads:
            self._add_read(read)

    def add_command(self, command: Command, *, keeps_scrolls: bool = False) -> None:
        """Append `command`, and remove the preceding commands that it makes redundant."""
        commands = self._commands
        searches_for_target = command.verb in (*TOUCH_VERBS, *GESTURE_VERBS, "read", "set_slider") or (
            command.verb in ("type", *CLIPBOARD_VERBS) and command.is_quoted
        )
        if commands and commands[-1] is _PENDING_WAIT:
            commands.pop()
            has_visible_label = command.subject and not (command.is_optional or command.state == "gone")
            if (searches_for_target or command.verb == "assert") and has_visible_label:
                commands.append(replace(_PENDING_WAIT, subject=command.subject, is_quoted=True))
        if searches_for_target and not (command.is_optional or keeps_scrolls):
            while commands and commands[-1].verb in _SCROLL_VERBS:
                scroll = commands.pop()
                area = scroll.hints and scroll.hints.area
                command = command.with_hints(scroll=scroll.direction or "down", area=area)
        if commands and _is_superseded(commands[-1], command):
            commands.pop()
        commands.append(command)

    def create_page_template(self, screen: Screen) -> str:
        """Return the template for an `on page` condition, or "" if the title of `screen` may differ in another run."""
        return self._converter.create_page_template(screen)

    def _add_after_scrolls(self, command: Command, step: Step, previous_steps: Sequence[Step]) -> None:
        """Add `command`. A search replaces the scrolls before it only if it cannot stop early, at an equal target."""
        scroll_count = len(list(takewhile(lambda c: c.verb in _SCROLL_VERBS, reversed(self._commands))))
        if not (scroll_count and step.points) or command.verb in (*_SCROLL_VERBS, "goal"):
            self.add_command(command)
            return
        screens = [self.load_screen(scroll.before) for scroll in previous_steps[-scroll_count:]]
        ocr_locator = command.hints.ocr if command.hints else None
        if ocr_locator:
            names = [scroll.before for scroll in previous_steps[-scroll_count:]]
            screens += [load_screen_with_tree(self._run, name, self.load_screen) for name in names]
        if _depends_on_scroll_position(command) or (ocr_locator and _depends_on_scroll_position(ocr_locator)):
            self.add_command(command.with_hints(count=0), keeps_scrolls=True)
            return
        for candidate in (command, self._converter.bind_to_row(step, command)):
            if not any(self._resolves_on(screen, candidate) for screen in screens):
                self.add_command(candidate)
                return
        self.add_command(command, keeps_scrolls=True)

    def _resolves_on(self, screen: Screen, command: Command) -> bool:
        """Return whether a search would stop on `screen`, because it finds the target or an ambiguous one."""
        try:
            resolve_locator(screen, command, self.value_tracker.defined_values | BUILTIN_VARIABLES)
        except StepMismatchError as error:
            return not error.is_absent
        return True

    def _add_read(self, read: RequiredRead) -> None:
        self.add_command(read.command.with_hints(app=self._run.screen(read.screen_name).app))
        self.value_tracker.define_variable(read.command.variable, read.value)

    def _find_value_sources(self, steps: Sequence[Step]) -> None:
        """Search the earlier screens for each text that the agents typed, or memorized and then tapped."""
        screen_names = [step.before for step in steps]
        for step_count, step in enumerate(steps, 1):
            if step.by == "flow":
                if variable := parse_source_command(step).variable:
                    self.value_tracker.reserve_variable(variable, _get_read_value(step))
            elif not step.executed or step.judgement:
                continue
            elif get_action_name(step) == "type":
                text, tracker = step.action["text"], self.value_tracker
                if not (tracker.has_variable_reference(text) or tracker.is_in_instruction(text)):
                    tracker.find_sources(text, screen_names[:step_count])
            elif step.target and step.target.text and any(step.target.text in note for note in step.memory):
                # The label was memorized in one app and is tapped in another.
                app = self._run.screen(step.before).app
                other_app_screens = [name for name in screen_names[:step_count] if self._run.screen(name).app != app]
                self.value_tracker.find_sources(step.target.text, other_app_screens, match_whole_text=True)

    def _create_command(self, step: Step, previous_steps: Sequence[Step], next_steps: Sequence[Step]) -> Command | None:
        """Return a plain command or a goal for `step`, or None if the flow does not need it."""
        action_name = get_action_name(step)
        if step.by == "flow":
            return self._convert_flow_step(step)
        if action_name in ("finish", "wait", "read_screen"):
            return _PENDING_WAIT if action_name == "wait" else None
        # In a chain, the judgement applies to the first action and to any later action that types.
        # An action that waited for a verdict is not marked as chained, but has the same decision.
        is_deferred = step.decision_id is not None and any(s.decision_id == step.decision_id for s in previous_steps)
        if step.judgement and (not (step.chained or is_deferred) or action_name == "type"):
            self._converter.mark_volatile(get_element_label(step.target) if step.target else "")
            return self._create_goal(step, step.judgement)
        if action_name in ("ask_user", "take_over"):
            return self._create_goal(step, f"Ask the user: {step.action.get('question') or step.action.get('reason')}")
        if step.by == "agent" and (number := self._find_computed_number(step, previous_steps, next_steps)):
            return self._create_goal(step, f"Enter the number that the task needs here. Last time it was {number}")
        follows_launch = bool(self._commands) and self._commands[-1].verb in ("open_app", "back_to")
        # An app resumes on its most recent page, so the number of Back presses differs between runs.
        if follows_launch and is_back_navigation(step) and step.after:
            screen, next_screen = self._run.screen(step.before), self._run.screen(step.after)
            if screen.app == next_screen.app and next_screen.title and not re.search(r"\d", next_screen.title):
                return Command("back_to", self.value_tracker.create_label_template(next_screen.title), is_quoted=True)
        if (command := self._converter.convert_step(step)) is None:
            return self._create_goal(step, step.intent or step.summary)
        if goal := self._create_partial_match_goal(command):
            return goal
        # A dialog that appears right after a launch usually appears only once.
        is_startup_dialog = follows_launch and command.verb == "tap" and self.load_screen(step.before).overlay
        return replace(command, is_optional=True) if is_startup_dialog or is_silent_button_tap(step) else command

    def _create_partial_match_goal(self, command: Command) -> Command | None:
        """Return a goal if a label of `command` only contains an input value, because it differs for other inputs."""
        if command.verb not in TOUCH_VERBS:
            return None
        tracker = self.value_tracker
        replacements: dict[str, Any] = {}
        for field, label in (("subject", command.subject), ("neighbor", command.neighbor)):
            if not find_variable_names(label, tracker.defined_values) and (name := tracker.find_input_in_label(label)):
                self._converter.mark_volatile(label)
                replacements[field] = f"${{{name}}}"
        if not replacements:
            return None
        text = format_command(replace(command, page="", **replacements))
        return Command("goal", f"{text}. Its label may say more.", is_quoted=True)

    def _convert_flow_step(self, step: Step) -> Command | None:
        """Return the source command of a step that a flow ran, with the hints that this run can add."""
        action_name, source = get_action_name(step), parse_source_command(step)
        if action_name == "hand_over":
            return source if _must_remain_goal(source) else None
        if action_name in ("read", "check", "skip"):
            return source
        if source.verb == "goal":  # an action that the flow runner added to search for a target
            return self._converter.convert_step(step) if action_name == "scroll" else None
        if (command := self._converter.convert_step(step)) is None or source.verb in ("scroll", "hotkey", "press"):
            return replace(source, amount=0)
        if source.verb == "install_app":
            return command  # its path is absolute, so the flow can be saved in another directory
        # Hints describe one form of a target, so they are useless if the source line has another.
        if (source.subject or source.selector.resource_id or source.selector.position) and (
            source.selector != command.selector or not command.subject
        ):
            return source
        return replace(command, **{name: value for name in _SOURCE_FIELDS if (value := getattr(source, name))})

    def _create_goal(self, step: Step, text: str) -> Command:
        if get_action_name(step) == "type":
            text = text.rstrip(".。") + ". Only type it: a later step sends or saves it."
        return Command("goal", self.value_tracker.create_template(text, has_variables=True), is_quoted=True)

    def _find_computed_number(self, step: Step, previous_steps: Sequence[Step], next_steps: Sequence[Step]) -> str:
        """Return the number of which `step` tapped one digit, or "" if there is none or the instruction contains it."""
        number = get_entered_number(step, previous_steps, next_steps)
        if not number or is_number_in_instruction(number, self._run.header.instruction):
            return ""
        # One digit outside a keypad is an ordinary label, such as a page number or a day of the month.
        is_key = step.target is not None and step.target.role == "key"
        return (
            number if len(number) > 1 or is_key or is_on_keypad(self.load_screen(step.before), step.points[0]) else ""
        )


def _depends_on_scroll_position(locator: Command | OcrLocator) -> bool:
    """Return whether `locator` is an ordinal or a position with no anchor, which each scroll position can match."""
    is_anchored = locator.neighbor or (locator.hints and locator.hints.anchor)
    return bool(locator.selector.ordinal or locator.selector.position) and not is_anchored


def _is_superseded(previous: Command, command: Command) -> bool:
    """Return whether `previous` is unnecessary when `command` follows it."""
    if command.verb == "open_app":
        return (previous.verb, previous.subject) == ("press", "home")
    return command.verb == previous.verb == "back_to" or (command == previous and command.verb in ("goal", "read"))


def _get_read_value(step: Step) -> str:
    return step.result if get_action_name(step) == "read" else ""


def _must_remain_goal(command: Command) -> bool:
    """Return whether recorded actions cannot replace `command`: it returns a value, asserts or is an explicit goal."""
    is_explicit_goal = command.verb == "goal" and command.is_quoted
    return bool(command.variable) or command.verb in ("read", *ASSERTION_VERBS) or is_explicit_goal


def _skip_goal_substeps(steps: Sequence[Step]) -> Iterator[Step]:
    """Yield `steps` without the agent steps that ran a line which must remain a goal."""
    is_inside_goal = False
    for step in steps:
        if step.by == "flow":
            is_inside_goal = get_action_name(step) == "hand_over" and _must_remain_goal(parse_source_command(step))
        if step.by == "flow" or not is_inside_goal:
            yield step
