"""Android's key codes. `input keyevent` ignores unknown names, so names are resolved here."""

import string

from controller.errors import ActionFailed

# Maps a key code to the names of that key and of the keys with the following codes.
_KEY_RANGES = {
    1: "soft_left soft_right home back call endcall 0 1 2 3 4 5 6 7 8 9 star pound dpad_up dpad_down dpad_left "
    f"dpad_right dpad_center volume_up volume_down power camera clear {' '.join(string.ascii_lowercase)} comma period "
    "alt_left alt_right shift_left shift_right tab space sym explorer envelope enter del grave minus equals "
    "left_bracket right_bracket backslash semicolon apostrophe slash at num headsethook focus plus menu notification "
    "search media_play_pause media_stop media_next media_previous media_rewind media_fast_forward mute page_up "
    "page_down",
    111: "escape forward_del ctrl_left ctrl_right caps_lock scroll_lock meta_left meta_right function sysrq break "
    "move_home move_end insert forward media_play media_pause media_close media_eject media_record "
    "f1 f2 f3 f4 f5 f6 f7 f8 f9 f10 f11 f12",
    160: "numpad_enter",
    164: "volume_mute info channel_up channel_down zoom_in zoom_out",
    176: "settings",
    187: "app_switch",
    204: "language_switch",
    219: "assist brightness_down brightness_up media_audio_track sleep wakeup",
    231: "voice_assist",
    277: "cut copy paste",
    284: "all_apps refresh",
}
KEYCODES = {name: code for start, names in _KEY_RANGES.items() for code, name in enumerate(names.split(), start)}
_KEY_ALIASES = {
    **dict.fromkeys(["recent", "recents", "recent_apps", "overview"], "app_switch"),
    **dict.fromkeys(["delete", "backspace"], "del"),
    **{direction: f"dpad_{direction}" for direction in ("up", "down", "left", "right")},
    "return": "enter",
    "esc": "escape",
    "end": "move_end",
    "wake": "wakeup",
}


def resolve_keycode(key: str) -> int:
    """Return the code of `key`, which is written like `back`, `KEYCODE_BACK` or `4`."""
    if key.isdecimal() and int(key) < 1000:
        return int(key)
    name = key.lower().removeprefix("keycode_")
    if code := KEYCODES.get(_KEY_ALIASES.get(name, name)):
        return code
    raise ActionFailed(f"Android has no key called {key}. Use back, home, enter, recent, or a key code's number.")
