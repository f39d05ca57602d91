"""The two-finger zoom gesture, which `input` cannot send."""

import time

from controller.android.scrcpy.control import ControlChannel, TouchAction
from controller.space import Point, Space

_MOVE_COUNT = 12
_MOVE_INTERVAL = 0.016
# Fractions of the screen's longer side. A touch near an edge starts a system gesture.
_EDGE_MARGIN_FRACTION = 0.12
_MIN_RADIUS_FRACTION = 0.1


def send_pinch(control: ControlChannel, center: Point, scale: float, space: Space) -> None:
    """Multiply the distance between two fingers around `center` by `scale`.

    Android ignores fingers that are closer than about 27 mm, so they are as far apart as the longer axis allows.
    """
    axis, length = (1, space.height) if space.height >= space.width else (0, space.width)
    margin, min_radius = _EDGE_MARGIN_FRACTION * length, _MIN_RADIUS_FRACTION * length
    position = min(max(center[axis], margin + min_radius), length - margin - min_radius)
    max_radius = min(position, length - position) - margin
    start_radius = max_radius / max(scale, 1)

    def send_touches(action: TouchAction, progress: float) -> None:
        radius = start_radius * (1 + (scale - 1) * progress)
        for pointer_id, offset in enumerate((-radius, radius)):
            coordinate = round(position + offset)
            control.send_touch(action, pointer_id, (center[0], coordinate) if axis else (coordinate, center[1]))

    send_touches(TouchAction.DOWN, 0)
    try:
        for index in range(_MOVE_COUNT):
            time.sleep(_MOVE_INTERVAL)
            send_touches(TouchAction.MOVE, (index + 1) / _MOVE_COUNT)
    finally:
        send_touches(TouchAction.UP, 1)
