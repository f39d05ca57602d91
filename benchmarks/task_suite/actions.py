"""Builds the scripted actions of the reference solutions."""

from collections.abc import Callable

from benchmarks.harness.scripted_decisions import ScriptedAction
from mobile_agent.virtual.apps.settings import SECTIONS

_VISIBLE_SECTION_COUNT = 9  # on the main page of Settings, without scrolling


def open_app(app: str) -> ScriptedAction:
    return {"action": "open_app", "app": app}


def tap_labels(*labels: str) -> list[ScriptedAction]:
    return [{"action": "tap", "label": label} for label in labels]


def fill_field(label: str, text: str) -> ScriptedAction:
    return {"action": "type", "label": label, "text": text}


def scroll_to_text(text: str) -> ScriptedAction:
    return {"action": "scroll_to", "text": text}


def press_key(key: str) -> ScriptedAction:
    return {"action": "press", "key": key}


def toggle_switch(label: str, translate_label: Callable[[str], str] = str) -> list[ScriptedAction]:
    """Return the actions that toggle the switch with the English `label`, starting on the main page of Settings."""
    index, title = next((index, section.title) for index, section in enumerate(SECTIONS) if label in section.rows)
    scrolls = [scroll_to_text(translate_label(title))] if index >= _VISIBLE_SECTION_COUNT else []
    return [*scrolls, *tap_labels(translate_label(title), translate_label(label))]


def send_message(contact: str, text: str) -> list[ScriptedAction]:
    # Chat opens in its last conversation, which is with another contact.
    return [open_app("Chat"), press_key("back"), *tap_labels(contact), fill_field("Message", text), *tap_labels("Send")]


def write_note(title: str, body: str) -> list[ScriptedAction]:
    typing_actions = [{"action": "type", "text": title}, fill_field("Content", body)]
    return [open_app("Notes"), *tap_labels("New note"), *typing_actions, *tap_labels("Save")]


def search_shop(query: str) -> list[ScriptedAction]:
    return [open_app("Shop"), fill_field("Search products", query), press_key("enter")]
