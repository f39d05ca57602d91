"""Selection of the assertion that ends a generated flow."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from controller.actions import Action, Press, Scroll, Tap, Type
from controller.device import DeviceState, Frame
from controller.space import Space
from mobile_agent.flows.generation.recorded_steps import ScreenLoader, get_action_name, load_screen_with_tree
from mobile_agent.flows.generation.value_tracking import ValueTracker
from mobile_agent.flows.replay.assertion_rules import check_assertion
from mobile_agent.flows.replay.errors import StepMismatchError
from mobile_agent.flows.replay.volatile_text import (
    get_volatile_kinds,
    has_date_time_or_id,
    is_volatile,
    remove_volatile_parts,
)
from mobile_agent.flows.syntax.commands import CHECK_VERBS, TYPING_VERBS, Command
from mobile_agent.flows.syntax.quoting import BUILTIN_VARIABLES, VARIABLE_PATTERN
from mobile_agent.observation.models import Observation
from mobile_agent.records.models import Step
from mobile_agent.records.run_directory import SavedRun
from mobile_agent.safety.typed_texts import TypedTextTracker
from mobile_agent.variables import expand_variables
from perception.query.elements import get_element_label, get_touch_bounds
from perception.query.page_type import is_chat_page
from perception.query.switches import get_switch_state
from perception.query.text_matching import contains_text, find_whole_words
from perception.screen import SYSTEM_REGIONS, Element, Screen, normalize_text

_MAX_ASSERTED_TEXT_LENGTH = 60
_MIN_PHRASE_LENGTH = 4  # of a Chinese text
_CONFIRMATION_PATTERN = re.compile(
    r"\b(?:added|saved|sent|created|updated|deleted|removed|copied|completed?|success\w*|thank you)\b|^已|成功",
    re.IGNORECASE,
)
# Words and common punctuation. Any other character, or an initial single letter, is probably a misread icon.
_WELL_FORMED_TEXT = re.compile(
    r"(?![B-HJ-Zb-z] )[\"“(]?[\dA-Za-zÀ-ÖØ-öø-ž][\dA-Za-zÀ-ÖØ-öø-ž ,.:!?&'’()/+\"”-]*"
    r"|(?=(?:.*[\u3040-\u9fff]){2})\w{2}[\w ，。：！？、（）]*"
)
_EARLIER_SCREEN_COUNT = 3
_MIN_LEGIBLE_HEIGHT = 0.025  # of the screen's short side; smaller text is often a part of a thumbnail


class FinalAssertionBuilder:
    """Find the strongest evidence of success on the last screen of `run` that is also valid in a later run.

    `page` is the template of that screen's title, or "" if the title is not stable.
    """

    def __init__(
        self,
        run: SavedRun,
        final_screen_name: str,
        page: str,
        commands: Sequence[Command],
        load_screen: ScreenLoader,
        value_tracker: ValueTracker,
    ) -> None:
        self._run = run
        self._final_screen_name = final_screen_name
        self._screen = load_screen(final_screen_name)
        self._page = page
        self._commands = commands
        self._load_screen = load_screen
        self._value_tracker = value_tracker
        self._variables = value_tracker.defined_values | BUILTIN_VARIABLES
        self._actions = [command for command in commands if command.verb not in ("read", "answer", *CHECK_VERBS)]
        self._last_change = _find_last_effective_step(run.steps)

    def create_assertion(self) -> Command | None:
        """Return the first candidate that holds on the last screen and fails before the last effective action."""
        final_views = self._create_views(self._final_screen_name, self._run.steps)
        previous_views = []
        if step := self._last_change:
            previous_views = self._create_views(step.before, self._run.steps[: self._run.steps.index(step)])
        for command in self._iter_candidates():
            # Replay waits for the tree if pixels fail, so the last screen is judged with its tree.
            if self._holds(command, *final_views[-1]) and not any(self._holds(command, *v) for v in previous_views):
                return self._mark_if_pixels_suffice(command)
        return None

    def _iter_candidates(self) -> Iterator[Command]:
        if self._actions and self._actions[-1].state:
            yield replace(self._actions[-1], verb="assert")
        candidates = (
            *self._iter_submitted_keypad_inputs(),
            *self._iter_typed_or_read_texts(),
            *self._iter_requested_switches(),
            *self._iter_deleted_items(),
            *self._iter_new_texts(),
            *self._iter_removed_targets(),
        )
        yield from (c for c in candidates if not has_date_time_or_id(re.sub(VARIABLE_PATTERN, "", c.subject)))

    def _iter_typed_or_read_texts(self) -> Iterator[Command]:
        # A rejected form still displays its input, so typed text is asserted on the page that followed the form.
        for command in reversed(self._actions[-3:]):
            if command.verb == "type" and command.text.strip():
                page = self._page if self._page != command.page else ""
                yield _create_assertion(_shorten_literal(command.text), page)
        # The previous page may show this page's title as a list row, so a title counts only as the title.
        for label in (command.subject for command in self._commands[-2:] if command.verb == "read"):
            yield _create_assertion(label, page=label if label == self._page else "")

    def _iter_requested_switches(self) -> Iterator[Command]:
        """Assert the state of a switch that the instruction names. It may have been correct without any tap."""
        for element in self._screen.elements:
            is_requested = element.kind == "text" and self._value_tracker.is_in_instruction(element.text)
            if is_requested and (is_on := get_switch_state(self._screen, element)) is not None:
                label = self._value_tracker.create_label_template(element.text)
                yield replace(_create_assertion(label), state="on" if is_on else "off")

    def _iter_deleted_items(self) -> Iterator[Command]:
        """After a deletion, assert that the item most recently opened from the final page is gone."""
        if any(step.approved == "delete" for step in self._run.steps[-3:]):
            title = self._screen.title
            opened_items = [c.subject for c in self._actions if c.hints and c.hints.leads and c.hints.page == title]
            page = self._value_tracker.create_label_template(title)
            yield from (replace(_create_assertion(item, page), state="gone") for item in opened_items[-1:] if item)

    def _iter_submitted_keypad_inputs(self) -> Iterator[Command]:
        """Assert that the text entered key by key is gone, if the last action replaced it with a value that is read."""
        if self._last_change is None or not self._commands or self._commands[-1].verb not in ("read", "answer"):
            return
        previous_texts = {element.text for element in self._load_screen(self._last_change.before).elements}
        keys = [command.subject if command.verb == "tap" else "\0" for command in self._actions[:-1]]
        for start in range(len(keys) - 1):
            if expand_variables(template := "".join(keys[start:]), self._variables) in previous_texts:
                yield replace(_create_assertion(template, self._page), state="gone")

    def _iter_new_texts(self) -> Iterator[Command]:
        """Assert the title, or a text that the last effective step added."""
        screen, tracker = self._screen, self._value_tracker
        previous_screen = self._load_screen(self._last_change.before) if self._last_change else None
        # Text that results from a goal or from a read value differs between runs.
        verbs = {command.verb for command in self._commands}
        chosen_labels = [get_element_label(step.target) for step in self._run.steps if step.judgement and step.target]
        follows_goal = bool(self._actions) and self._actions[-1].verb == "goal"
        earlier_steps = self._run.steps[: self._run.steps.index(self._last_change)] if self._last_change else []
        earlier_screens = [self._load_screen(step.before) for step in earlier_steps[-_EARLIER_SCREEN_COUNT:]]
        ranks: dict[str, tuple[bool, ...]] = {}
        for element in (element for element in screen.foreground_elements if _is_app_text(screen, element)):
            for text in _list_constant_parts(element.text, allows_counts=not verbs & {"goal", "read"}):
                is_chosen = any(text in label for label in chosen_labels) or (follows_goal and text != screen.title)
                if not is_chosen and (rank := self._rank_text(element, text, earlier_screens)):
                    ranks.setdefault(text, rank)
        for text in sorted(ranks, key=lambda text: ranks[text]):
            if previous_screen is None or not contains_text(previous_screen, text):
                yield _create_assertion(tracker.create_template(text))
        if self._page and screen.title in ranks:
            yield _create_assertion(self._page, self._page)

    def _rank_text(self, element: Element, text: str, earlier_screens: Sequence[Screen]) -> tuple[bool, ...]:
        """Return a sort key, or an empty tuple for a single word that says nothing about the task, such as "Label"."""
        word_count = len(text.split()) if text.isascii() else 1 + len(text) // _MIN_PHRASE_LENGTH
        step = self._last_change
        tap_points = step.points if step and self._run.screen(step.before).title == self._screen.title else ()
        is_confirmation = bool(_CONFIRMATION_PATTERN.search(text)) and len(text) <= _MAX_ASSERTED_TEXT_LENGTH / 2
        evidence = (
            is_confirmation,
            any(map(get_touch_bounds(element).contains, tap_points)),  # "Follow" to "Following"
            self._value_tracker.is_in_instruction(text),
            element.text == self._screen.title,
            self._screen.is_in_overlay(element.point),
        )
        if word_count == 1 and not any(evidence):
            return ()
        # The controls and headings of a page change less often than its content.
        is_legible = element.is_text_exact or element.box.height >= min(self._screen.size) * _MIN_LEGIBLE_HEIGHT
        preferences = (
            element.is_text_exact,
            is_legible,
            2 <= word_count <= 4,
            text == element.text,
            element.role in ("button", "tab"),
        )
        was_seen = not any(evidence) and any(contains_text(screen, text) for screen in earlier_screens)
        return bool(re.search(r"\d", text)), was_seen, *(not value for value in (*evidence, *preferences))

    def _iter_removed_targets(self) -> Iterator[Command]:
        """Assert that the text of the last tap is gone. An icon is excluded, because its name is only a prediction."""
        step, command = self._last_change, self._actions[-1] if self._actions else None
        text = step.target.text if step and step.target and step.target.kind == "text" else ""
        if command and command.verb == "tap" and text in _list_constant_parts(text, allows_counts=False):
            yield replace(_create_assertion(command.subject, self._page), state="gone")

    def _mark_if_pixels_suffice(self, command: Command) -> Command:
        """Add the `pixels` hint, unless only the UI tree can show that the text is not an unsent input."""
        if command.state or any(action.verb in ("paste", "goal") for action in self._actions):
            return command
        text = expand_variables(command.subject, self._variables)
        for action in (action for action in self._actions if action.verb == "type"):
            typed_text = expand_variables(action.text, self._variables)
            may_be_input = find_whole_words(text, typed_text) or find_whole_words(typed_text, text)
            has_left_page = bool(command.page and action.page and command.page != action.page)
            # Pixels show the draft of a chat: it is to the left of the Send button.
            if may_be_input and not (has_left_page or is_chat_page(self._screen)):
                return command
        return command.with_hints(pixels=True)

    def _holds(self, command: Command, observation: Observation, typed_elements: list[Element]) -> bool:
        follows_typing = bool(self._actions) and self._actions[-1].verb in TYPING_VERBS
        try:
            check_assertion(
                observation, command, self._variables, follows_typing=follows_typing, typed_elements=typed_elements
            )
        except StepMismatchError:
            return False
        return True

    def _create_views(self, screen_name: str, steps: Sequence[Step]) -> list[tuple[Observation, list[Element]]]:
        """Return the screen after `steps` as stored and with a late UI tree, each with the elements that hold input."""
        typed_texts = TypedTextTracker()
        first_typing_index = next((i for i, step in enumerate(steps) if get_action_name(step) == "type"), len(steps))
        for step in steps[first_typing_index:]:
            if step.executed and step.after and step.is_input_action:
                before, after = (self._create_observation(n, self._load_screen(n)) for n in (step.before, step.after))
                text = expand_variables(step.action.get("text", ""), self._variables)
                typed_texts.record_input(action := _create_equivalent_action(step), before)
                if isinstance(action, Type):
                    typed_texts.record_text(action, text, before, after, changed=True)
        screens = dict.fromkeys(
            [self._load_screen(screen_name), load_screen_with_tree(self._run, screen_name, self._load_screen)]
        )
        observations = [self._create_observation(screen_name, screen) for screen in screens]
        return [(observation, typed_texts.find_typed_elements(observation)) for observation in observations]

    def _create_observation(self, screen_name: str, screen: Screen) -> Observation:
        state = DeviceState(self._run.screen(screen_name).app)
        return Observation(Frame(screen.image, Space(*screen.size)), screen, state, None)


def _create_assertion(template: str, page: str = "") -> Command:
    return Command("assert", template, is_quoted=True, page=page)


def _shorten_literal(template: str) -> str:
    """Return the first words of a long text without variables, because each further word may be misread or clipped."""
    first_line = template.strip().partition("\n")[0]
    is_long = len(first_line) > _MAX_ASSERTED_TEXT_LENGTH
    prefix = re.sub(r"\s+\S*$", "", first_line[:_MAX_ASSERTED_TEXT_LENGTH]) if is_long else first_line
    return template if re.search(VARIABLE_PATTERN, template) else prefix


def _find_last_effective_step(steps: Sequence[Step]) -> Step | None:
    """Return the last step that changed the screen. Scrolling only reveals the effect of an earlier step."""
    changes = [step for step in steps if step.changed and step.is_input_action and step.after != step.before]
    actions = [step for step in changes if get_action_name(step) not in ("scroll", "scroll_to", "hide_keyboard")]
    return next(reversed(actions or changes), None)


def _create_equivalent_action(step: Step) -> Action:
    """Return an action that has the same effect on typed text as `step`: it types, moves a field, or may submit."""
    actions: dict[str, Action] = {"type": Type(text=""), "scroll": Scroll(), "hide_keyboard": Scroll()}
    return actions.get(get_action_name(step)) or (
        Press(key=step.action["key"]) if "key" in step.action else Tap(point=(0, 0))
    )


def _is_app_text(screen: Screen, element: Element) -> bool:
    is_input = "editable" in element.states or element.role in ("text_field", "key")
    # The status bar of a tablet has no region.
    is_in_system_bar = element.region in SYSTEM_REGIONS or element.box.center[1] < screen.size[1] / 30
    return element.kind == "text" and not (is_input or is_in_system_bar)


def _list_constant_parts(text: str, *, allows_counts: bool) -> list[str]:
    """Return the parts of `text` that can be asserted: the words before its first number, and then all of it."""
    if get_volatile_kinds(text) == "status":  # a status that the last action caused is its evidence
        return [text] if _is_readable(text) else []
    parts = [
        re.split(r"\W*\d", remove_volatile_parts(re.sub(r"^[(（]\d+[)）]", "", text)))[0],
        *([text] if allows_counts else []),
    ]
    return [part for part in dict.fromkeys(parts) if part in text and _is_readable(part) and not is_volatile(part)]


def _is_readable(text: str) -> bool:
    """Return whether `text` has a word, and is short and regular enough for OCR to read it again."""
    has_word = re.search(r"[^\W\d]{3}|[\u4e00-\u9fff]{2}", text) and len(set(normalize_text(text))) > 1
    is_complete = len(text) <= _MAX_ASSERTED_TEXT_LENGTH and not text.endswith(("…", "..", "。。"))
    return bool(has_word and is_complete and _WELL_FORMED_TEXT.fullmatch(text))
