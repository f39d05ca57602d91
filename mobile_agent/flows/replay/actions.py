"""The flow steps that send input, and the handling of one that has no effect."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import ValidationError

from controller.actions import Action, Direction, Press, Target
from controller.device import App
from mobile_agent.errors import ActionRejectedError, MistypedTextError, RunAbortedError, StaleScreenError
from mobile_agent.execution.text_entry import check_text_length
from mobile_agent.flows.replay import timeouts
from mobile_agent.flows.replay.assertion_rules import check_app_and_page
from mobile_agent.flows.replay.errors import StepMismatchError
from mobile_agent.flows.replay.flow_screen import FlowScreen
from mobile_agent.flows.replay.locator import is_back_arrow, is_on_page, resolve_locator
from mobile_agent.flows.replay.record_actions import Check, get_last_action_name
from mobile_agent.flows.replay.search import ElementSearch, Probe
from mobile_agent.flows.syntax.commands import CLIPBOARD_VERBS, SCROLL_TO_END_COUNT, TOUCH_VERBS, Command
from mobile_agent.flows.syntax.hints import Hints
from mobile_agent.observation.models import Observation
from mobile_agent.observation.observer import ScreenObserver
from mobile_agent.records.models import Step, StepContext
from mobile_agent.variables import expand_variables
from perception.query.switches import get_switch_state
from perception.query.text_fields import find_field_point
from perception.query.text_matching import contains_text
from perception.screen import Element, Point, Screen

MAX_STALE_RETRIES = 5
MAX_BACK_PRESSES = 6
_ACTIVE_STATES = {"focused", "selected"}  # a tap on such an element is expected to change nothing
_APP_SWITCH_VERBS = ("open_app", "close_app", "open_link")
_SWITCH_UNCHANGED_MESSAGE = "The switch did not move. It was not tapped again, because the app may still respond."
# In percent of the screen's width and height.
_SWIPE_OFFSETS: dict[Direction, tuple[int, int]] = {"up": (0, -40), "down": (0, 40), "left": (-85, 0), "right": (85, 0)}


class NoEffectError(StepMismatchError):
    """The action was executed, and the screen did not change."""

    def __init__(self, *, is_harmless: bool = False) -> None:
        super().__init__("it had no effect on the screen")
        self.is_harmless = is_harmless  # later steps may run, but this cannot be the last step of a successful flow


class ActionStepRunner:
    """Each handler raises `StepMismatchError` if the step may be repaired, and `RunAbortedError` if it must not."""

    def __init__(
        self,
        flow_screen: FlowScreen,
        search: ElementSearch,
        observer: ScreenObserver,
        variables: Mapping[str, str],
        steps: Sequence[Step],
        action_types: Iterable[type[Action]],
        find_app: Callable[[str], App | None],
    ) -> None:
        self._flow_screen = flow_screen
        self._search = search
        self._observer = observer
        self._variables = variables
        self._steps = steps
        self._action_types = {action_type.name: action_type for action_type in action_types}
        self._find_app = find_app
        self._handlers: dict[str, Callable[[Command, StepContext], None]] = {
            **dict.fromkeys((*TOUCH_VERBS, "open", "visit"), self._touch_element),
            **dict.fromkeys(("swipe", "drag"), self._swipe_element),
            **dict.fromkeys(("press", "hotkey"), self._press_key),
            **dict.fromkeys(_APP_SWITCH_VERBS, self._switch_app),
            "back_to": self._go_back_to_page,
            "type": self._type_text,
            "scroll": self._scroll_content,
            "scroll_to": self._scroll_to_text,
            "scroll_area_to": self._scroll_area_to_text,
            **dict.fromkeys(CLIPBOARD_VERBS, self._use_clipboard),
            "hide_keyboard": self._hide_keyboard,
            "set_slider": self._set_slider,
            "pinch": self._pinch_screen,
        }

    def run_command(self, command: Command, context: StepContext, *, has_agents: bool) -> None:
        if command.verb in ("open", "visit") and self._refers_to_app(command, has_agents):
            command = replace(command, verb="open_app")
        self._handlers[command.verb](command, context)

    def _refers_to_app(self, command: Command, has_agents: bool) -> bool:
        """Return whether the subject of "Open X" is an app, and not an element on the screen."""
        try:
            self._search.probe_current_screen(partial(self._resolve_target, command), may_wait_for_tree=False)
        except StepMismatchError as error:
            # With no agents as a fallback, the launcher search is the last way to resolve the name.
            use_launcher = command.verb == "open" and error.is_absent and not (command.is_description or has_agents)
            return use_launcher or self._find_app(self._expand_template(command.subject)) is not None
        return False

    def _resolve_target(self, command: Command, observation: Observation) -> Element:
        check_app_and_page(observation, command, self._variables)
        try:
            return resolve_locator(observation.screen, command, self._variables)
        except StepMismatchError:
            # A saved flow is generated from masked screens, so its labels and hints may contain a placeholder.
            with suppress(StepMismatchError):
                if observation.masked_screen is not observation.screen:
                    return resolve_locator(observation.masked_screen, command, self._variables)
            raise

    def _find_target(self, command: Command) -> Element:
        hints, probe = command.hints or Hints(), partial(self._resolve_target, command)
        if command.is_description or command.is_optional:
            may_wait_for_tree = not command.is_optional or self._flow_screen.screen.overlay is not None
            return self._search.probe_current_screen(probe, may_wait_for_tree=may_wait_for_tree)
        if after_launch := get_last_action_name(self._steps) in (*_APP_SWITCH_VERBS, "restart_app"):
            self._return_to_start_page(hints, probe)
        return self._search.find_on_page(probe, hints, after_launch=after_launch)

    def _return_to_start_page(self, hints: Hints, probe: Probe[Element]) -> None:
        """An app resumes on its last page, which is where an earlier run of this flow ended."""
        for _ in range(MAX_BACK_PRESSES if hints.page else 0):
            observation, screen = self._flow_screen.observation, self._flow_screen.screen
            # With a keyboard or a dialog open, Back could discard input.
            if observation.state.app != hints.app or observation.state.keyboard or screen.overlay:
                return
            top_elements = [element for element in screen.elements if element.point[1] < screen.size[1] / 4]
            if is_on_page(screen, self._expand_template(hints.page)) or not any(map(is_back_arrow, top_elements)):
                return
            with suppress(StepMismatchError):
                if not _is_page_title(screen, probe(observation)):
                    return
            self._press_back("Return to the page where the flow starts")

    def _go_back_to_page(self, command: Command, context: StepContext) -> None:
        title, app_id = self._expand_template(command.subject), self._flow_screen.observation.state.app
        for _ in range(MAX_BACK_PRESSES):
            if is_on_page(self._flow_screen.screen, title):
                self._flow_screen.record_step(Check(that=title), context, summary=f'on page "{title}"')
                return
            if command.is_description or self._flow_screen.observation.state.app != app_id:
                break
            self._press_back(f"Return to {title}")
        raise StepMismatchError(f'Back does not lead to a page "{title}"')

    def _press_back(self, intent: str) -> None:
        self._execute_with_retry(lambda: Press(key="back"), StepContext(by="flow", intent=intent))

    def _touch_element(self, command: Command, context: StepContext) -> None:
        if command.state:
            self._set_switch(command, context)
            return
        element = self._find_target(command)
        is_switch = get_switch_state(self._flow_screen.screen, element) is not None
        if is_switch and command.verb not in TOUCH_VERBS:
            raise StepMismatchError("it names a switch, which a tap could turn either way")
        action_name = command.verb if command.verb in TOUCH_VERBS else "tap"
        fields = {"seconds": command.amount} if command.amount and action_name == "long_press" else {}
        is_title = _is_page_title(self._flow_screen.screen, element)
        expects_change = not (is_title or element.states & _ACTIVE_STATES)

        def build_action() -> Action:
            return self._create_action(action_name, point=self._find_target(command).point, **fields)

        # A saved tap that opened no page may have done nothing but close the keyboard when it was recorded.
        accepts_focus_change = bool(command.hints and not command.hints.leads)
        # Only a tap that is known to do nothing but open a page may be repeated.
        for _ in range(2 if command.hints and command.hints.leads and not is_switch else 1):
            if self._execute_with_retry(
                build_action, context, expects_change=expects_change, accepts_focus_change=accepts_focus_change
            ):
                return
        if is_switch and not is_title:
            raise RunAbortedError("failed", _SWITCH_UNCHANGED_MESSAGE)
        if not self._resolve_target(command, self._flow_screen.merge_ui_tree(timeout=None)).states & _ACTIVE_STATES:
            raise NoEffectError(is_harmless=is_title)

    def _set_switch(self, command: Command, context: StepContext) -> None:
        def build_action() -> Action:
            return self._create_action("set_switch", point=self._find_target(command).point, on=command.state == "on")

        if not self._execute_with_retry(build_action, context):
            raise RunAbortedError("failed", _SWITCH_UNCHANGED_MESSAGE)
        self._search.wait_for_match(partial(self._check_switch_state, command), timeouts.EFFECT_TIMEOUT)

    def _check_switch_state(self, command: Command, observation: Observation) -> None:
        try:
            is_on = get_switch_state(observation.screen, resolve_locator(observation.screen, command, self._variables))
        except StepMismatchError:
            return  # the switch opened a confirmation dialog, which the next step answers
        if is_on is not (command.state == "on"):
            raise StepMismatchError(f"after the tap, the switch is not {command.state}")

    def _swipe_element(self, command: Command, context: StepContext) -> None:
        def build_action() -> Action:
            start_point = self._find_target(command).point
            screen = self._flow_screen.screen
            if command.has_destination:
                destination = Command(command.verb, command.destination, selector=command.destination_selector)
                end_point = resolve_locator(screen, destination, self._variables).point
            else:
                offset = (command.hints and command.hints.to) or _SWIPE_OFFSETS[command.direction or "right"]
                x, y = (
                    min(max(start + percent * length // 100, length // 50), length - length // 50)
                    for start, percent, length in zip(start_point, offset, screen.size, strict=True)
                )
                end_point = x, y
            return self._create_action(command.verb, point=start_point, to=Target(point=end_point))

        if not self._execute_with_retry(build_action, context):
            raise NoEffectError

    def _find_field_point(self, command: Command) -> Point | None:
        """Return a point in the field that `command` names or, if it names none, verify that one has the focus."""

        def check_focus(observation: Observation) -> None:
            check_app_and_page(observation, command, self._variables)
            has_focus = any("focused" in element.states for element in observation.screen.elements)
            if observation.state.keyboard is False and not has_focus:
                raise StepMismatchError("no field has the focus; tap one first")

        if not command.has_target:
            self._search.wait_for_match(check_focus, timeouts.TARGET_TIMEOUT)
            return None
        target, has_saved_point = self._find_target(command), command.hints and command.hints.aim
        return target.point if has_saved_point else find_field_point(self._flow_screen.screen, target)

    def _use_clipboard(self, command: Command, context: StepContext) -> None:
        def build_action() -> Action:
            # Text outside a field can be selected too, and then nothing has the focus.
            uses_selection = command.verb != "paste" and not command.has_target
            if uses_selection:
                check_app_and_page(self._flow_screen.observation, command, self._variables)
            return self._create_action(command.verb, point=None if uses_selection else self._find_field_point(command))

        is_paste = command.verb == "paste"
        if not self._execute_with_retry(build_action, context, expects_change=is_paste) and is_paste:
            raise RunAbortedError("failed", "No text appeared. It was not pasted again, since it may have arrived.")

    def _hide_keyboard(self, command: Command, context: StepContext) -> None:
        self._execute_with_retry(partial(self._create_action, command.verb), context, expects_change=False)

    def _set_slider(self, command: Command, context: StepContext) -> None:
        text = self._expand_template(command.text).strip()
        try:
            number = float(text.removesuffix("%"))
        except ValueError:
            raise RunAbortedError("failed", f'The slider value "{text}" is not a number, such as 7 or 50%.') from None
        fields = {"fraction": number / 100} if text.endswith("%") else {"value": number}

        def build_action() -> Action:
            return self._create_action(command.verb, point=self._find_target(command).point, **fields)

        # The action verifies the position itself, and sends no input if the slider already has it.
        self._execute_with_retry(build_action, context, expects_change=False)

    def _pinch_screen(self, command: Command, context: StepContext) -> None:
        def build_action() -> Action:
            check_app_and_page(self._flow_screen.observation, command, self._variables)
            point = self._find_target(command).point if command.has_target else None
            return self._create_action(command.verb, point=point, scale=command.amount)

        if not self._execute_with_retry(build_action, context):
            raise NoEffectError

    def _type_text(self, command: Command, context: StepContext) -> None:
        def build_action() -> Action:
            point = self._find_field_point(command)
            return self._create_action("type", text=command.text, replace=command.replaces_text, point=point)

        try:
            check_text_length(command.text, self._variables)
        except ActionRejectedError as error:
            raise RunAbortedError("failed", str(error)) from None
        text = self._expand_template(command.text)
        has_appeared = self._execute_with_retry(build_action, context) or not text.strip()
        if not has_appeared and len(text) == 1:  # a period changes as few pixels as the blinking cursor
            fields = self._observer.capture_with_fresh_tree().screen.focused_fields
            has_appeared = any(field.text.endswith(text) for field in fields)
        if not (has_appeared or (command.replaces_text and contains_text(self._flow_screen.screen, text))):
            raise RunAbortedError(
                "failed", "The text did not appear. It was not typed again, since it may have arrived."
            )

    def _press_key(self, command: Command, context: StepContext) -> None:
        key = command.subject
        fields = {"keys": key.split("+")} if command.verb == "hotkey" else {"key": key}

        def build_action() -> Action:
            check_page = partial(check_app_and_page, command=command, variables=self._variables)
            self._search.wait_for_match(check_page, timeouts.TARGET_TIMEOUT)
            return self._create_action(command.verb, **fields)

        # Home on the home screen changes too few pixels, as do a space, an erased period and a shortcut such as Copy.
        expects_change = key not in ("home", "space", "backspace")
        if not self._execute_with_retry(build_action, context, expects_change=expects_change) and expects_change:
            raise NoEffectError(is_harmless=command.verb == "hotkey")
        if key == "backspace":
            self._flow_screen.refresh_ui_tree()

    def _switch_app(self, command: Command, context: StepContext) -> None:
        name, is_link = self._expand_template(command.subject), command.verb == "open_link"
        # Prefer the saved package to a label that would need a launcher search.
        package = command.hints.app if command.hints and "$" not in command.subject and not is_link else ""
        if package and not self._find_app(name) and self._find_app(package):
            name = package
        action = self._create_action(command.verb, **{"url" if is_link else "app": name})
        # The driver verifies the foreground app, so an unchanged screen means that the app was already open.
        if not self._execute_with_retry(lambda: action, context, expects_change=is_link) and is_link:
            raise NoEffectError

    def _scroll_content(self, command: Command, context: StepContext) -> None:
        direction, count = command.direction or "down", int(command.amount) or 1
        saved_area = self._flow_screen.get_saved_scroll_area(command.hints)
        area = self._find_target(command).point if command.has_target else saved_area
        has_moved = self._flow_screen.scroll_content(direction, context.intent, count, area)
        if not has_moved and count != SCROLL_TO_END_COUNT:
            raise NoEffectError(is_harmless=True)

    def _scroll_area_to_text(self, command: Command, context: StepContext) -> None:
        def build_action() -> Action:
            point, direction = self._find_target(command).point, command.direction or "down"
            return self._create_action("scroll_to", point=point, text=command.text, direction=direction)

        self._execute_with_retry(build_action, context, expects_change=False)

    def _scroll_to_text(self, command: Command, context: StepContext) -> None:
        text = self._expand_template(command.subject)

        def check_visible(observation: Observation) -> None:
            if not contains_text(observation.screen, text):
                resolve_locator(observation.screen, replace(command, hints=None), self._variables)

        self._search.find_on_page(
            check_visible, (command.hints or Hints()).model_copy(update={"scroll": command.direction or "down"})
        )
        self._flow_screen.record_step(Check(that=text), context, summary=f'scrolled to "{text}"')

    def _execute_with_retry(
        self,
        build_action: Callable[[], Action],
        context: StepContext,
        *,
        expects_change: bool = True,
        accepts_focus_change: bool = False,
    ) -> bool:
        """Execute the action, rebuilding it while the screen is stale. Return whether it had an effect."""
        effect_timeout = timeouts.EFFECT_TIMEOUT if expects_change else 0
        for _ in range(MAX_STALE_RETRIES):
            action = build_action()
            try:
                result, has_effect = self._flow_screen.execute_action(
                    action, context, effect_timeout, accepts_focus_change=accepts_focus_change
                )
            except StaleScreenError:
                self._flow_screen.observe_screen()
                continue
            except MistypedTextError as error:
                # Neither a repair by the agents nor an optional step may let the flow continue to its Save.
                self._flow_screen.observe_screen()
                raise RunAbortedError("failed", str(error)) from None
            except ActionRejectedError as error:
                self._flow_screen.observe_screen()
                raise StepMismatchError(str(error).rstrip(".")) from None
            if result.grounded_action.is_irreversible and not has_effect:
                message = "The screen did not change. It was not done again, since it may have worked."
                raise RunAbortedError("failed", message)
            return has_effect
        raise StepMismatchError("the screen kept changing")

    def _create_action(self, name: str, **fields: Any) -> Action:
        # Target the element by number, so that the gate and the record get it and not a smaller one that overlaps it.
        if elements := [e for e in self._flow_screen.screen.elements if e.point == fields.get("point")]:
            fields |= {"element": max(elements, key=lambda element: bool(element.text)).number, "point": None}
        try:
            return self._action_types[name](**fields)
        except ValidationError as error:
            details = error.errors()[0]
            raise RunAbortedError("failed", f"Its {details['loc'][0]} is wrong: {details['msg']}.") from None

    def _expand_template(self, template: str) -> str:
        return expand_variables(template, self._variables)


def _is_page_title(screen: Screen, element: Element) -> bool:
    """Return whether `element` is the title of the open page. A button at the right of the app bar is not."""
    is_top_left = element.box.left < screen.size[0] / 2 and element.box.top < screen.size[1] / 4
    return element.text == screen.title != "" and is_top_left and "clickable" not in element.states
