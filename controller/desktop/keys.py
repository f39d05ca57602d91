"""Converting key names to pyautogui's names, and recognizing hotkeys that can open a launcher."""

import re
from collections.abc import Iterable

# No alias may map to Enter, Space or Delete, because the risk classifier reads the names before this conversion.
_KEY_ALIASES = {
    "back": "esc",
    "escape": "esc",
    "control": "ctrl",
    "option": "alt",
    "menu": "apps",
    "plus": "+",
    "minus": "-",
}
_SYSTEM_KEY_ALIASES = {"win", "windows", "super", "meta", "cmd", "command"}
_MODIFIER_SIDE_SUFFIX = re.compile(r"(?<=ctrl)(?:left|right)$|(?<=alt)(?:left|right)$|(?<=win)(?:left|right)$")
_LAUNCHER_HOTKEYS = (
    {"alt", "f2"}, {"alt", "f3"}, {"alt", "space"}, {"command", "space"}, {"ctrl", "esc"}, {"ctrl", "alt"},
)  # fmt: skip


def normalize_key_names(key_names: Iterable[str], system_key: str) -> list[str]:
    """Return pyautogui's name for each of `key_names`. An uppercase letter does not add Shift, so "Ctrl+S" saves."""
    keys = (key.lower() if len(key) == 1 else key.lower().replace("_", "").removeprefix("arrow") for key in key_names)
    return [system_key if key in _SYSTEM_KEY_ALIASES else _KEY_ALIASES.get(key, key) for key in keys]


def can_open_launcher(keys: Iterable[str]) -> bool:
    """Return whether a desktop may bind the normalized `keys` to a run dialog or a terminal."""
    pressed_keys = {_MODIFIER_SIDE_SUFFIX.sub("", key) for key in keys}
    return "win" in pressed_keys or any(hotkey <= pressed_keys for hotkey in _LAUNCHER_HOTKEYS)
