"""Dispatches an authorized action to its handler."""

from collections.abc import Callable, Mapping
from typing import Any

from controller.actions import (
    TESTING_ACTIONS,
    Action,
    AskUser,
    CloseApp,
    Copy,
    HideKeyboard,
    ListApps,
    OpenApp,
    ReadScreen,
    Scroll,
    ScrollTo,
    SelectAll,
    SetSlider,
    SetSwitch,
    TakeOver,
    Tap,
    Target,
    Type,
    Wait,
)
from controller.device import App
from controller.errors import ActionFailed
from mobile_agent.execution.app_launcher import AppLauncher
from mobile_agent.execution.app_setup import AppSetup, IdentifiedInstall
from mobile_agent.execution.clipboard import Clipboard, PastedText
from mobile_agent.execution.device_input import InputSender
from mobile_agent.execution.effect import HandlerResult
from mobile_agent.execution.grounding import resolve_target
from mobile_agent.execution.scrolling import Scroller
from mobile_agent.execution.slider import SliderSetter
from mobile_agent.execution.target_tracking import track_target
from mobile_agent.execution.text_entry import TextEntry
from mobile_agent.observation.models import Observation
from mobile_agent.observation.observer import ScreenObserver
from mobile_agent.observation.stability import CHANGE_TIMEOUT
from mobile_agent.runtime.user_interaction import UserPrompter
from perception.query.switches import find_switch, get_switch_state
from perception.screen import SYSTEM_REGIONS

type CustomActions = Mapping[type[Action], Callable[[Any], str]]


class ActionExecutor:
    def __init__(
        self,
        sender: InputSender,
        observer: ScreenObserver,
        text_entry: TextEntry,
        app_launcher: AppLauncher,
        app_setup: AppSetup,
        prompter: UserPrompter,
        list_apps: Callable[[], list[App]],
        scroller: Scroller,
        slider_setter: SliderSetter,
        custom_actions: CustomActions,
    ) -> None:
        self._sender = sender
        self._observer = observer
        self._text_entry = text_entry
        self._app_setup = app_setup
        self._prompter = prompter
        self._get_apps = list_apps
        self._clipboard = clipboard = Clipboard(sender, observer, text_entry.focus_field)
        self._custom_actions = custom_actions
        # A handler returns None if it has neither an output nor an observation.
        self._handlers: dict[type[Action], Callable[[Any, Observation], HandlerResult | None]] = {
            Type: text_entry.type_text,
            OpenApp: lambda action, before: HandlerResult(after=app_launcher.open_app(action.app, before)),
            CloseApp: lambda action, before: app_launcher.close_app(action.app, before),
            SelectAll: clipboard.select_all,
            Copy: clipboard.copy_text,
            PastedText: clipboard.paste_text,
            HideKeyboard: self._hide_keyboard,
            Scroll: scroller.scroll_once,
            ScrollTo: scroller.scroll_to_text,
            SetSlider: slider_setter.set_slider,
            SetSwitch: self._set_switch,
            Wait: lambda action, before: HandlerResult(after=observer.wait_for_stable_screen(before, action.seconds)),
            ReadScreen: self._read_screen,
            ListApps: self._list_apps,
            AskUser: self._ask_user,
            TakeOver: self._request_takeover,
            **dict.fromkeys((*TESTING_ACTIONS, IdentifiedInstall), app_setup.execute_action),
            **dict.fromkeys(custom_actions, self._call_custom_action),
        }

    @property
    def last_input_time(self) -> float:
        return self._sender.last_input_time

    def prepare_action(self, action: Action, observation: Observation) -> Action:
        """Return `action` as the gate must see it. Raise `ActionRejectedError` if it cannot be executed at all."""
        if isinstance(action, TESTING_ACTIONS):
            return self._app_setup.prepare_action(action)
        if isinstance(action, Type):
            self._text_entry.validate_action(action)
        return self._clipboard.convert_action(action, observation)

    def execute_action(self, action: Action, observation: Observation) -> HandlerResult:
        """Execute `action`, whose targets are points on `observation`. The default handler is one device input."""
        self._clipboard.record_action(action, observation)
        return self._handlers.get(type(action), self._sender.send_input)(action, observation) or HandlerResult()

    def _set_switch(self, action: SetSwitch, observation: Observation) -> HandlerResult | None:
        observation = self._observer.merge_ui_tree(observation)
        _, label = resolve_target(observation.screen, action)
        if label is None or (is_on := get_switch_state(observation.screen, label)) is None:
            raise ActionFailed("There is no switch there with a readable state. Target the label in the switch's row.")
        if is_on is action.on:
            return HandlerResult(f"It is {'on' if is_on else 'off'} already.", observation)
        # Tap the switch itself, because its label may open a separate page.
        tap = Tap(point=(find_switch(observation.screen, label) or label).point)
        after = self._observer.merge_ui_tree(self._sender.send_input_and_observe(tap, observation))
        # The state is evidence for the completion check, which may not see this page again.
        target = track_target(Target(element=label.number), observation.screen, after.screen)
        new_label = resolve_target(after.screen, target)[1] if target else None
        is_visible = new_label is not None and not after.screen.is_obscured(new_label)
        is_confirmed = new_label and is_visible and get_switch_state(after.screen, new_label) is action.on
        return HandlerResult(after=after, note=f"It is now {'on' if action.on else 'off'}." if is_confirmed else "")

    def _hide_keyboard(self, action: HideKeyboard, observation: Observation) -> HandlerResult:
        self._sender.send_input(action, observation)
        after = self._observer.wait_for_stable_screen(observation, CHANGE_TIMEOUT if observation.state.keyboard else 0)
        has_changed = self._observer.find_changes(observation, after.frame)
        return HandlerResult("" if has_changed else "No keyboard was shown.", after)

    def _read_screen(self, _: ReadScreen, observation: Observation) -> HandlerResult:
        observation = self._observer.merge_ui_tree(observation)
        elements = (e for e in observation.masked_screen.foreground_elements if e.region not in SYSTEM_REGIONS)
        texts = [element.text for element in elements if element.kind == "text" and element.text]
        return HandlerResult(" | ".join(texts) or "The screen has no text.", observation)

    def _list_apps(self, _: ListApps, observation: Observation) -> HandlerResult:
        return HandlerResult("; ".join(" / ".join((*app.names, app.id)) for app in self._get_apps()), observation)

    def _ask_user(self, action: AskUser, _: Observation) -> HandlerResult:
        return HandlerResult(self._prompter.ask_question(action.question), self._observer.wait_for_stable_screen())

    def _request_takeover(self, action: TakeOver, _: Observation) -> HandlerResult:
        self._prompter.request_takeover(action.reason)
        return HandlerResult("The user has handed the device back.", self._observer.wait_for_stable_screen())

    def _call_custom_action(self, action: Action, _: Observation) -> HandlerResult:
        return HandlerResult(self._custom_actions[type(action)](action) or "done")
