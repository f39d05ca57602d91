"""The Android keycodes that `Handset` and `Replay` handle."""

from string import ascii_lowercase, digits

KEYCODE_UNKNOWN = 0
KEYCODE_HOME = 3
KEYCODE_BACK = 4
KEYCODE_ENTER = 66
KEYCODE_DEL = 67
KEYCODE_APP_SWITCH = 187
KEYCODE_CUT = 277
KEYCODE_COPY = 278
KEYCODE_PASTE = 279

SELECT_ALL_KEYS = (113, 29)  # Ctrl+A
KEYCODE_BY_SHORTCUT: dict[tuple[int, ...], int] = {
    (113, 52): KEYCODE_CUT,
    (113, 31): KEYCODE_COPY,
    (113, 50): KEYCODE_PASTE,
}

CHARACTER_BY_KEYCODE = {62: " ", **dict(enumerate(digits, 7)), **dict(enumerate(ascii_lowercase, 29))}
