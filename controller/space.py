"""The conversion of points between coordinate spaces: model, encoded image, screenshot and device."""

from typing import NamedTuple

Point = tuple[int, int]


class Space(NamedTuple):
    """A coordinate system for a screen. `left` and `top` are the offset of a monitor within a larger desktop."""

    width: int
    height: int
    left: int = 0
    top: int = 0

    def convert_point(self, point: tuple[float, float], destination: Space) -> Point:
        """Return `point` in the coordinates of `destination`.

        Raise ValueError if `point` is outside this space. It is never clamped.
        """
        x, y = point[0] - self.left, point[1] - self.top
        if not (0 <= x <= self.width and 0 <= y <= self.height):
            raise ValueError(f"the point ({point[0]:g}, {point[1]:g}) is outside the {self.width}x{self.height} screen")
        # The maximum coordinate (1000 of 1000) maps to the last pixel.
        return (
            destination.left + min(round(x * destination.width / self.width), destination.width - 1),
            destination.top + min(round(y * destination.height / self.height), destination.height - 1),
        )
