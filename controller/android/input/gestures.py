"""Touch gestures, sent as `input` commands."""

import math

from controller.actions import Direction
from controller.android.adb.connection import AdbConnection
from controller.space import Point, Space

# In screen lengths per second. `input swipe` releases the touch at full speed. At this speed a list flings for less
# than a tenth of a screen, so consecutive screens overlap.
_SCROLL_SPEED = 0.6
_SCROLL_FRACTION = 0.4
# A touch that starts closer to an edge triggers a system gesture: Back, Home or the notification shade.
_EDGE_MARGIN_FRACTION = 0.12
# For `input draganddrop`. Includes the long press that starts the drag.
_DRAG_SECONDS = 1.5
_MIN_SDK_WITH_MOTION_EVENTS = 29
# Android's long-press timeout is 0.4 or 0.5 s, and web pages commonly use 0.5 s.
_HOLD_SECONDS = 0.7
_REST_SECONDS = 0.15
_MOVE_COUNT = 5
_OVERSHOOT_FRACTION = 0.05  # of the screen's shorter side; more than the touch slop, and less than half a list row


def send_tap(connection: AdbConnection, point: Point) -> None:
    connection.run_input(f"input tap {point[0]} {point[1]}")


def send_double_tap(connection: AdbConnection, point: Point) -> None:
    # Before Android 12, the start-up time of `input` exceeds the double-tap timeout, so the commands overlap.
    connection.run_input(*[f"input tap {point[0]} {point[1]}"] * 2, interval=0.12)


def send_swipe(connection: AdbConnection, start: Point, end: Point, duration: float, subcommand: str = "swipe") -> None:
    """Move one touch from `start` to `end` in `duration` seconds."""
    command = f"input {subcommand} {start[0]} {start[1]} {end[0]} {end[1]} {round(duration * 1000)}"
    connection.run_input(command, duration=duration)


def send_drag(connection: AdbConnection, start: Point, end: Point, space: Space, sdk_level: int) -> None:
    """Hold `start`, move to `end`, and release once the touch is at rest.

    `input draganddrop` is the fallback: it starts to move at the very end of the long-press timeout, so a list may
    scroll instead. A list swaps two rows only when one has passed the other, so the path overshoots `end` and returns.
    """
    if sdk_level < _MIN_SDK_WITH_MOTION_EVENTS:
        send_swipe(connection, start, end, _DRAG_SECONDS, "draganddrop")
        return
    overshoot = _OVERSHOOT_FRACTION * min(space.width, space.height) / max(math.dist(start, end), 1)

    def format_event(event_type: str, progress: float) -> str:
        x, y = (
            min(max(round(first + (last - first) * progress), 0), length - 1)
            for first, last, length in zip(start, end, (space.width, space.height), strict=True)
        )
        return f"input motionevent {event_type} {x} {y}"

    moves = [format_event("MOVE", (index + 1) / _MOVE_COUNT) for index in range(_MOVE_COUNT)]
    commands = [format_event("DOWN", 0), f"sleep {_HOLD_SECONDS}", *moves]
    # An app receives one move per frame, so the touch rests at each point that the app must see. The first is `end`
    # itself: the overshoot may leave the list, and some lists reorder only while the touch advances within a row.
    for event_type, progress in (("MOVE", 1 + overshoot), ("MOVE", 1), ("UP", 1)):
        commands += [f"sleep {_REST_SECONDS}", format_event(event_type, progress)]
    # One command line, so that a lost connection cannot separate the release from the press.
    connection.run_input("; ".join(commands), duration=_DRAG_SECONDS)


def send_scroll(connection: AdbConnection, direction: Direction, space: Space, point: Point | None) -> None:
    """Scroll the list at `point` in `direction`. If `point` is None, center the swipe in `space`."""
    axis = 1 if direction in ("up", "down") else 0
    sign = -1 if direction in ("down", "right") else 1
    length = (space.width, space.height)[axis]
    displacement = sign * _SCROLL_FRACTION * length
    start = list(point or (space.width // 2, space.height // 2))
    # Only the start of the swipe has to be inside the list.
    start_position = start[axis] if point else start[axis] - displacement / 2
    start[axis] = round(min(max(start_position, _EDGE_MARGIN_FRACTION * length), (1 - _EDGE_MARGIN_FRACTION) * length))
    end = start.copy()
    end[axis] = round(min(max(start[axis] + displacement, 1), length - 2))
    duration = math.dist(start, end) / (_SCROLL_SPEED * max(space.width, space.height))
    send_swipe(connection, (start[0], start[1]), (end[0], end[1]), max(duration, 0.3))
