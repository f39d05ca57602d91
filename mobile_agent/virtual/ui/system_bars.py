"""The system UI: status bar, navigation bar, keyboard, toast and spinner. A UI dump lists only the spinner."""

import math
from collections.abc import Callable
from functools import partial

from mobile_agent.virtual.ui.keycodes import (
    KEYCODE_APP_SWITCH,
    KEYCODE_BACK,
    KEYCODE_DEL,
    KEYCODE_ENTER,
    KEYCODE_HOME,
    KEYCODE_UNKNOWN,
)
from mobile_agent.virtual.ui.view import View
from mobile_agent.virtual.ui.widgets import (
    PILL_RADIUS,
    SPACER,
    WHITE,
    make_column,
    make_icon,
    make_row,
    make_stack,
    make_text_view,
)

STATUS_BAR_HEIGHT = 30
NAVIGATION_BAR_HEIGHT = 44
KEYBOARD_HEIGHT = 232


def make_status_bar(uptime_minutes: int, color: str) -> View:
    hour, minute = divmod((9 * 60 + 41 + uptime_minutes) % (24 * 60), 60)
    status_icons = (
        make_icon(icon_name, 16, color=color) for icon_name in ("wifi", "signal_cellular_4_bar", "battery_full")
    )
    clock = make_text_view(f"{hour}:{minute:02}", 14, color=color)
    return make_row(
        clock, SPACER, *status_icons, height=STATUS_BAR_HEIGHT, spacing=4, padding=(20, 0, 18, 0), is_in_tree=False
    )


def make_navigation_bar(on_key: Callable[[int], None], color: str) -> View:
    keys = (("arrow_left", 44, KEYCODE_BACK), ("circle", 18, KEYCODE_HOME), ("square", 18, KEYCODE_APP_SWITCH))
    return make_row(
        *(
            make_icon(icon_name, size, color=color, weight=1, height=44, on_tap=partial(on_key, code))
            for icon_name, size, code in keys
        ),
        height=NAVIGATION_BAR_HEIGHT,
        padding=(48, 0, 48, 0),
        is_in_tree=False,
    )


def make_keyboard(on_text: Callable[[str], None], on_key: Callable[[int], None]) -> View:
    def make_character_keys(characters: str) -> list[View]:
        return [
            make_text_view(
                character,
                21,
                text_align=0.5,
                background="raised",
                corner_radius=6,
                height=46,
                weight=6 if character == " " else 1,
                on_tap=partial(on_text, character),
            )
            for character in characters
        ]

    def make_function_key(icon_name: str, code: int) -> View:
        return make_icon(
            icon_name, 22, background="tint", corner_radius=6, height=46, weight=1.5, on_tap=partial(on_key, code)
        )

    return make_column(
        make_row(*make_character_keys("qwertyuiop"), spacing=5),
        make_row(*make_character_keys("asdfghjkl"), spacing=5, padding=(20, 0, 20, 0)),
        make_row(
            make_function_key("keyboard_capslock", KEYCODE_UNKNOWN),
            *make_character_keys("zxcvbnm"),
            make_function_key("backspace", KEYCODE_DEL),
            spacing=5,
        ),
        make_row(
            make_function_key("language", KEYCODE_UNKNOWN),
            *make_character_keys(", ."),
            make_function_key("keyboard_return", KEYCODE_ENTER),
            spacing=5,
        ),
        background="card",
        height=KEYBOARD_HEIGHT,
        spacing=9,
        padding=(5, 12, 5, 0),
        is_in_tree=False,
    )


def make_toast(message: str) -> View:
    label = make_text_view(
        message,
        15,
        color=WHITE,
        background="#3c3f46",
        corner_radius=22,
        padding=(20, 12, 20, 12),
        max_lines=2,
        anchor=(0.5, 1),
    )
    return make_stack(label, padding=(24, 0, 24, 96), is_in_tree=False)


def make_spinner(now: float) -> View:
    dots = []
    for index in range(8):
        angle, diameter = (index + int(now * 10) % 8) * math.pi / 4, 3 + index
        anchor = (0.5 + math.cos(angle) / 2, 0.5 + math.sin(angle) / 2)
        dots.append(
            View(
                background="primary",
                width=diameter,
                height=diameter,
                corner_radius=PILL_RADIUS,
                anchor=anchor,
                is_in_tree=False,
            )
        )
    return make_stack(make_stack(*dots, widget_class="ProgressBar", width=48, height=48, anchor=(0.5, 0.45)))
