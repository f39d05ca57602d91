"""Executes `SelectAll`, `Copy` and `Paste`, and tracks the clipboard so that the rules for typing apply to a paste."""

import re
from collections.abc import Callable

from pydantic import PrivateAttr

from controller.actions import MAX_TEXT_LENGTH, Action, Copy, DoubleTap, Paste, Press, SelectAll, Tap, Type
from controller.errors import ActionFailed
from mobile_agent.execution.device_input import InputSender
from mobile_agent.execution.effect import HandlerResult
from mobile_agent.execution.grounding import resolve_target
from mobile_agent.observation.models import Observation
from mobile_agent.observation.observer import ScreenObserver
from perception.geometry import intersects_any
from perception.query.elements import find_elements_at
from perception.query.text_matching import get_normalized_labels
from perception.screen import Box, Element, Point

_COPY_LABEL = re.compile(r"\b(?:copy|cut)\b|content_copy|复制|拷贝|剪切", re.IGNORECASE)
_VARIABLE_REFERENCE = re.compile(r"\$\{?[^\W\d]")
_SHORTCUT_MODIFIERS = {"ctrl", "control", "ctrlleft", "ctrlright", "cmd", "command", "meta", "win", "super"}
_PASTE_KEYS, _COPY_KEYS = {"paste", "279"}, {"copy", "278", "cut", "277"}


class PastedText(Type):
    """A paste, as the gate sees it. If the clipboard's content is unknown, `text` is a placeholder for it."""

    name = "paste"
    _device_action: Action = PrivateAttr(Paste())


class Clipboard:
    """Android does not let adb read the clipboard, so its content is inferred from the run's own actions."""

    def __init__(
        self, sender: InputSender, observer: ScreenObserver, focus_field: Callable[[Point, Observation], None]
    ) -> None:
        self._sender = sender
        self._observer = observer
        self._focus_field = focus_field
        self._copy_count = 0
        self._text = ""  # empty if it is unknown
        self._may_contain_secret = False
        self._is_all_selected = False
        self._selected_field: Element | None = None

    def convert_action(self, action: Action, observation: Observation) -> Action:
        """Return a `PastedText` for any form of paste. Text that follows `SelectAll` replaces the field's content."""
        if isinstance(action, Paste) or _is_shortcut(action, _PASTE_KEYS, "v", "shift"):
            # A "$NAME" on the clipboard is not a reference to a value that the user has provided.
            is_usable = self._text and not _VARIABLE_REFERENCE.search(self._text)
            target = {name: value for name, value in action if isinstance(action, Paste)}
            text = self._text[:MAX_TEXT_LENGTH] if is_usable else f"(clipboard {self._copy_count})"
            original_action, action = action, PastedText(text=text, **target)
            if not isinstance(original_action, Paste):
                action._device_action = original_action
        if isinstance(action, Type) and self._is_all_selected and self._targets_selected_field(action, observation):
            return action.model_copy(update={"replace": True})
        return action

    def record_action(self, action: Action, observation: Observation) -> None:
        """Record an action that is about to be executed. An app's own Copy button also fills the clipboard."""
        point = action.point if isinstance(action, Tap | DoubleTap) else None
        labels = get_normalized_labels(find_elements_at(observation.screen, point) if point else [])
        is_copy = _is_shortcut(action, _COPY_KEYS, "cx", "ctrl") or any(map(_COPY_LABEL.search, labels))
        if is_copy:
            self._set_content("", may_contain_secret=bool(_find_secret_boxes(observation)))
        if action.changes_screen and not isinstance(action, Copy):
            self._is_all_selected = False

    def select_all(self, action: SelectAll, observation: Observation) -> HandlerResult:
        self._select_field(action.point, observation)
        # An empty field does not change, which is no failure.
        return HandlerResult("Sent select all.")

    def copy_text(self, action: Copy, observation: Observation) -> HandlerResult:
        observation = self._observer.merge_ui_tree(observation)
        is_whole_field = action.point is not None or self._is_all_selected
        field = (
            _find_field(observation, action.point) if action.point else self._selected_field if is_whole_field else None
        )
        if field and "password" in field.states:
            raise ActionFailed("Nothing was copied: that is a password field.")
        has_known_bounds = field is not None and "editable" in field.states
        source_box = field.box if field and has_known_bounds else Box(0, 0, *observation.screen.size)
        if intersects_any(source_box, _find_secret_boxes(observation)):
            raise ActionFailed("Nothing was copied: the text may contain a secret. Type a secret as $NAME.")
        if action.point:
            self._select_field(action.point, observation)
        self._sender.send_input(Copy(), observation)
        text = field.text if field and field.kind == "text" and field.text != field.description else ""
        # If nothing was selected, the clipboard retains its content.
        self._set_content(text, may_contain_secret=self._may_contain_secret and not text)
        return HandlerResult(
            f'Copied the field, which shows "{text}".' if text else "Sent copy, for any selected text."
        )

    def paste_text(self, action: PastedText, observation: Observation) -> None:
        if self._may_contain_secret:
            raise ActionFailed("Nothing was pasted: the clipboard may contain a secret. Type a secret as $NAME.")
        if action.point and not action.replace:  # a tap would clear the selection
            self._focus_field(action.point, observation)
        self._sender.send_input(action._device_action, observation)

    def _select_field(self, point: Point | None, observation: Observation) -> None:
        observation = self._observer.merge_ui_tree(observation)
        field = _find_field(observation, point)
        if point:
            if observation.screen.tree and not (field and "editable" in field.states):
                raise ActionFailed("That target is no text field. To reuse other text, put it in notes and type it.")
            self._focus_field(point, observation)
        self._sender.send_input(SelectAll(), observation)
        self._is_all_selected, self._selected_field = True, field

    def _set_content(self, text: str, *, may_contain_secret: bool) -> None:
        self._copy_count += 1
        self._text, self._may_contain_secret = text, may_contain_secret

    def _targets_selected_field(self, action: Type, observation: Observation) -> bool:
        if not action.has_target:
            return True
        field = self._selected_field
        return field is not None and field.box.contains(resolve_target(observation.screen, action)[0])


def _is_shortcut(action: Action, key_names: set[str], letters: str, insert_modifier: str) -> bool:
    """Return whether `action` presses one of `key_names`, Ctrl with one of `letters`, or `insert_modifier`+Insert."""
    pressed_keys = [action.key] if isinstance(action, Press) else getattr(action, "keys", ())
    keys = {str(key).lower().removeprefix("keycode_").replace("_", "").lstrip("0") for key in pressed_keys}
    has_letter_shortcut = bool(keys & _SHORTCUT_MODIFIERS and keys & set(letters))
    return action.changes_screen and (
        bool(keys & key_names) or has_letter_shortcut or keys == {insert_modifier, "insert"}
    )


def _find_field(observation: Observation, point: Point | None) -> Element | None:
    """Return the element at `point` or, if `point` is None, the focused field."""
    screen = observation.screen
    elements = find_elements_at(screen, point) if point else screen.focused_fields
    return next((element for element in elements if "editable" in element.states), next(iter(elements), None))


def _find_secret_boxes(observation: Observation) -> list[Box]:
    """Return the boxes of the masked texts that can be copied, which those in password fields cannot."""
    pairs = zip(observation.screen.elements, observation.masked_screen.elements, strict=True)
    return [exact.box for exact, masked in pairs if exact.text != masked.text and "password" not in exact.states]
