"""Conversion of one recorded action to a plain flow step."""

import re
from dataclasses import replace

from controller.actions import Direction
from controller.android.platform_defaults import is_launcher_package
from mobile_agent.flows.generation.locator_builder import convert_to_percent, create_locator
from mobile_agent.flows.generation.recorded_steps import ScreenLoader, get_action_name, is_send, load_screen_with_tree
from mobile_agent.flows.generation.tree_locator import adapt_locator_to_tree
from mobile_agent.flows.generation.value_tracking import ValueTracker
from mobile_agent.flows.replay.locator import find_element_at, strip_count_suffix
from mobile_agent.flows.replay.neighbors import MAX_NEIGHBOR_LENGTH
from mobile_agent.flows.replay.volatile_text import is_volatile
from mobile_agent.flows.syntax.commands import (
    APP_STATE_VERBS,
    CLIPBOARD_VERBS,
    GESTURE_VERBS,
    OPPOSITE_DIRECTIONS,
    TOUCH_VERBS,
    Command,
)
from mobile_agent.flows.syntax.quoting import BUILTIN_VARIABLES, VARIABLE_PATTERN, escape_template
from mobile_agent.records.models import Step
from mobile_agent.records.run_directory import SavedRun
from mobile_agent.safety.lexicon import parse_text
from mobile_agent.safety.wording import is_dismissal, is_generic_submit
from mobile_agent.variables import expand_variables
from perception.geometry import is_on_same_line
from perception.query.elements import find_elements_by_label, get_element_label
from perception.query.page_type import is_search_page
from perception.query.switches import find_switch_label, get_switch_state
from perception.screen import Box, Element, Point, Screen, normalize_text

_DISMISS_LABEL_PATTERN = re.compile(
    r"got it|not now|no,? thanks|(?:maybe|remind me) later|我?知道了|以后再说|稍后", re.IGNORECASE
)
_MAX_MAIN_LIST_OFFSET = 20  # percent from the center of the screen; a swipe beyond it may scroll another list
_SENTENCE_ENDINGS = (".", "。")
# The field of each action that becomes the subject of its command.
_SUBJECT_FIELDS = {"open_app": "app", "close_app": "app", "open_link": "url", "scroll_to": "text"}


class StepConverter:
    def __init__(self, run: SavedRun, load_screen: ScreenLoader, value_tracker: ValueTracker) -> None:
        self._run = run
        self._load_screen = load_screen
        self._value_tracker = value_tracker
        self._tapped_labels: set[str] = set()
        self._volatile_labels: set[str] = set()
        self._scrolled_titles = _list_scrolled_titles(run)

    def convert_step(self, step: Step) -> Command | None:
        """Return the command for `step`, or None if no plain step can express it."""
        verb, action = get_action_name(step), step.action
        direction = action.get("direction", "down") if verb.startswith("scroll") else None
        if verb in ("scroll", "scroll_to") and step.points:
            return self._convert_area_scroll(step)
        if verb in _SUBJECT_FIELDS:
            subject = self._value_tracker.create_template(action[_SUBJECT_FIELDS[verb]], has_variables=True)
            command = Command(verb, subject, is_quoted=True, direction=direction)
            return command.with_hints(app=self._get_app(step.after)) if verb == "open_app" and step.after else command
        if verb in APP_STATE_VERBS:
            subject = self._value_tracker.create_template(action["app"], has_variables=True)
            return Command(verb, subject, is_quoted=True, text=action.get("permission", ""))
        if verb == "install_app":
            return Command(verb, escape_template(action["path"]), is_quoted=True)
        if verb == "rotate":
            return Command(verb, action["orientation"])
        if verb == "scroll":
            return Command(verb, direction=direction)
        if verb in ("press", "hotkey"):
            return Command(verb, "+".join(action.get("keys") or [action["key"]]).lower())
        if verb in (*CLIPBOARD_VERBS, "hide_keyboard", "pinch"):
            command = self._create_targeted_command(step) if step.points else Command(verb)
            page = self._create_input_page_template(step) if verb == "paste" else ""
            return replace(command, amount=action.get("scale", 0), page=page)
        if verb == "set_slider":
            value = action.get("value")
            text = f"{round(action['fraction'] * 100, 2):g}%" if value is None else f"{value:f}".rstrip("0").rstrip(".")
            return replace(self._create_targeted_command(step), text=self._value_tracker.create_label_template(text))
        if verb == "set_switch":
            return self._convert_switch(step, is_on=action["on"])
        if verb in GESTURE_VERBS:
            return self._convert_gesture(step)
        if verb == "type":
            return self._convert_typing(step)
        return self._convert_touch(step) if verb in TOUCH_VERBS else None

    def bind_to_row(self, step: Step, command: Command) -> Command:
        """Return `command`, which was converted from `step`, with a neighbor if its target has one."""
        bound_command = self._create_targeted_command(step, requires_row=True)
        has_same_target = (bound_command.subject, bound_command.selector) == (command.subject, command.selector)
        return replace(command, neighbor=command.neighbor or bound_command.neighbor) if has_same_target else command

    def mark_volatile(self, label: str) -> None:
        """Record that a goal chooses `label`, so that no later step requires it as its page title."""
        self._volatile_labels.add(normalize_text(label))

    def create_page_template(self, screen: Screen) -> str:
        """Return the template for an `on page` condition, or "" if the title of `screen` may differ in another run."""
        tracker, title = self._value_tracker, strip_count_suffix(screen.title)
        label = tracker.create_label_template(title)
        template = label if re.fullmatch(VARIABLE_PATTERN, label) else tracker.create_template(title)
        is_requested = tracker.is_in_instruction(title) or normalize_text(title) in self._tapped_labels
        has_volatile_number = re.search(r"\d", re.sub(VARIABLE_PATTERN, "", template)) and not is_requested
        is_editable = any("editable" in element.states for element in find_elements_by_label(screen, screen.title))
        may_change = has_volatile_number or normalize_text(title) in self._volatile_labels or is_editable
        is_content = screen.title in self._scrolled_titles or any(
            "editable" in element.states and element.control_label == screen.title for element in screen.elements
        )
        is_sentence = len(title) > MAX_NEIGHBOR_LENGTH and title.endswith(_SENTENCE_ENDINGS)
        # Only a title that the task names, or that a tap has selected, is known to identify the page.
        if ((is_content and not is_requested) or is_sentence) and not re.search(VARIABLE_PATTERN, template):
            return ""
        is_truncated = title.endswith(("…", ".."))  # where it is cut depends on the screen's width
        return "" if may_change or is_truncated or _is_title_in_metadata(screen) or screen.overlay else template

    def _create_input_page_template(self, step: Step) -> str:
        screen = self._load_screen(step.before)
        # From pixels, the hint of a field at the top of a page is taken as the page's title.
        is_hint = bool(step.target and step.target.text == screen.title)
        return "" if is_hint or is_search_page(screen) else self.create_page_template(screen)

    def _create_targeted_command(
        self, step: Step, substitute: Element | None = None, *, requires_row: bool = False
    ) -> Command:
        """Return a command for the target of `step`, or for `substitute`."""
        screen = self._load_screen(step.before)
        point = substitute.point if substitute else step.points[0]
        verb, element = get_action_name(step), substitute or find_element_at(screen, point, step.target)
        bind_to_row = requires_row or (bool(step.approved) and not screen.overlay)
        is_requested = self._value_tracker.is_requested
        has_content = verb in ("copy", "select_all") or bool(step.action.get("replace"))

        def create_command(source: Screen, target: Element | None) -> Command:
            return create_locator(
                verb, source, target, point, bind_to_row=bind_to_row, has_content=has_content, is_requested=is_requested
            )

        command = create_command(screen, element)
        # The locator from the tree might not contain the variable, and would then ignore its value.
        if not (screen.tree or self._has_variable_label(command)):
            tree_screen = load_screen_with_tree(self._run, step.before, self._load_screen)
            command = adapt_locator_to_tree(command, tree_screen, point, create_command)
            command = command.with_hints(ocr=None) if self._has_variable_label(command) else command
        create_label_template = self._value_tracker.create_label_template
        subject = create_label_template(expand_variables(command.subject, BUILTIN_VARIABLES))
        neighbor = create_label_template(expand_variables(command.neighbor, BUILTIN_VARIABLES))
        page = create_label_template(command.hints.page) if command.hints else ""
        self._tapped_labels.add(normalize_text(get_element_label(element) if element else ""))
        return replace(command, subject=subject, neighbor=neighbor).with_hints(
            app=self._get_app(step.before), page=page
        )

    def _has_variable_label(self, command: Command) -> bool:
        """Return whether the label or neighbor of `command` is the value of a variable, or contains an input."""
        tracker = self._value_tracker
        labels = (expand_variables(text, BUILTIN_VARIABLES) for text in (command.subject, command.neighbor))
        return any(
            tracker.create_label_template(s) != escape_template(s) or tracker.find_input_in_label(s)
            for s in labels
            if s
        )

    def _convert_touch(self, step: Step) -> Command:
        screen, next_screen = self._load_screen(step.before), self._load_screen(step.after or step.before)
        command, element = self._create_targeted_command(step), find_element_at(screen, step.points[0], step.target)
        app, next_app = self._get_app(step.before), self._get_app(step.after or step.before)
        if command.verb == "tap" and element:
            if is_launcher_package(app) and next_app != app and element.kind == "text" and command.subject:
                return Command("open_app", command.subject, is_quoted=True).with_hints(app=next_app)
            was_on, next_element = get_switch_state(screen, element), find_element_at(next_screen, element.box.center)
            if was_on is not None and next_element and get_switch_state(next_screen, next_element) is (not was_on):
                return self._convert_switch(step, is_on=not was_on)
        if is_send(step):
            return replace(command, page=self.create_page_template(screen))
        label = get_element_label(element) if element else ""
        closes_popup = _DISMISS_LABEL_PATTERN.fullmatch(label) or (screen.overlay and is_dismissal(parse_text(label)))
        is_optional = bool(closes_popup or (element and "closes_ad" in element.states))
        opens_page = screen.title != next_screen.title and not (
            screen.overlay or is_optional or not command.subject or is_generic_submit(parse_text(label))
        )
        duration = step.action.get("seconds", 0)
        return replace(command, is_optional=is_optional, amount=duration).with_hints(leads=opens_page)

    def _convert_switch(self, step: Step, *, is_on: bool) -> Command:
        screen = self._load_screen(step.before)
        element = find_element_at(screen, step.points[0], step.target)
        # The image of a switch depends on its state, so the command targets the label of its row.
        row_label = find_switch_label(screen, element) if element and element.kind == "icon" else None
        command = self._create_targeted_command(step, row_label)
        return replace(command, verb="tap", state="on" if is_on else "off")

    def _convert_typing(self, step: Step) -> Command | None:
        tracker, screen, text = self._value_tracker, self._load_screen(step.before), step.action["text"]
        template = tracker.create_template(text, has_variables=True)
        if step.by == "agent" and not (tracker.is_in_instruction(text) or tracker.is_reproducible(template)):
            return None
        if not step.points:
            command = Command("type").with_hints(app=self._get_app(step.before))
        else:
            command = self._create_targeted_command(step)
        page = self._create_input_page_template(step)
        command = replace(command, text=template, replaces_text=step.action.get("replace", False), page=page)
        return command.with_hints(popup=screen.overlay is not None)

    def _convert_area_scroll(self, step: Step) -> Command:
        area = convert_to_percent(self._load_screen(step.before), step.points[0])
        command = replace(self._create_targeted_command(step), direction=step.action.get("direction", "down"))
        if command.verb == "scroll_to":
            text = self._value_tracker.create_template(step.action["text"], has_variables=True)
            command = replace(command, verb="scroll_area_to", text=text)
        return command.with_hints(area=area)

    def _convert_gesture(self, step: Step) -> Command:
        screen = self._load_screen(step.before)
        start_point, end_point = step.points
        delta_x, delta_y = ((end_point[axis] - start_point[axis]) * 100 // screen.size[axis] for axis in (0, 1))
        is_horizontal = abs(delta_x) > abs(delta_y)
        direction: Direction = (
            ("right" if delta_x > 0 else "left") if is_horizontal else ("down" if delta_y > 0 else "up")
        )
        start_element = find_element_at(screen, start_point, step.target)
        # A row or a slider extends beyond its label, and a scroll would start at the center of the screen instead.
        is_in_row = start_element is not None and _is_in_row(screen, start_element, start_point)
        if (
            get_action_name(step) == "swipe"
            and not step.approved
            and not (is_horizontal and (step.target or is_in_row))
        ):
            scroll = Command("scroll", direction=OPPOSITE_DIRECTIONS[direction])
            area = convert_to_percent(screen, Box(*start_point, *end_point).center)
            is_off_center = max(abs(percent - 50) for percent in area) > _MAX_MAIN_LIST_OFFSET
            return scroll.with_hints(area=area) if is_off_center else scroll
        command = self._create_targeted_command(step)
        destination = find_element_at(screen, end_point) if command.verb == "drag" else None
        # A drag within one element, such as a slider's track, is a displacement and not a drop on its center.
        if destination and destination.box.contains(end_point) and not destination.box.contains(start_point):
            label = get_element_label(destination)
            if find_elements_by_label(screen, label) == [destination]:
                return replace(command, destination=self._value_tracker.create_label_template(label))
        return replace(command, direction=direction).with_hints(to=(delta_x, delta_y))

    def _get_app(self, screen_name: str) -> str:
        return self._run.screen(screen_name).app


def _list_scrolled_titles(run: SavedRun) -> set[str]:
    """Return the titles that a scroll changed to, which are content that was at the top by chance."""
    scrolls = [step for step in run.steps if get_action_name(step) in ("scroll", "scroll_to", "swipe")]
    titles = ((run.screen(step.before).title, run.screen(step.after).title) for step in scrolls if step.after)
    return {after for before, after in titles if after != before}


def _is_title_in_metadata(screen: Screen) -> bool:
    """Return whether the inferred title is below the app bar and shares its line with a date, so it is no heading."""
    titles = [e for e in find_elements_by_label(screen, screen.title)[:1] if e.box.top >= screen.size[1] / 8]
    return any(is_on_same_line(e.box, title.box) and is_volatile(e.text) for title in titles for e in screen.elements)


def _is_in_row(screen: Screen, element: Element, point: Point) -> bool:
    """Return whether `point` is at the height of `element`, at any horizontal distance."""
    return element.box.expand(min(screen.size) // 40).contains((element.box.center[0], point[1]))
