"""UI timing: durations, and the slide transition between two rendered pages."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from PIL.Image import Image

type Clock = Callable[[], float]
type Duration = float | tuple[float, float]  # seconds: a constant, or a (low, high) range that is sampled on each use

LONG_PRESS_SECONDS = 0.4


def sample_duration(duration: Duration, rng: Random) -> float:
    return duration if isinstance(duration, int | float) else rng.uniform(*duration)


@dataclass(frozen=True)
class SlideTransition:
    render_previous_image: Callable[[], Image]  # called only if a frame is captured during the transition
    start_time: float
    duration: float
    is_reversed: bool = False

    def render_frame(self, next_image: Image, now: float, top_inset: int = 0, bottom_inset: int = 0) -> Image:
        """Return the frame at time `now`. The insets are the heights of the system bars, which do not move."""
        if now >= self.start_time + self.duration:
            return next_image
        width, height = next_image.size
        remaining_distance = max(round(width * (1 - (now - self.start_time) / self.duration) ** 2), 1)
        if self.is_reversed:
            left_image, right_image, split_x = next_image, self.render_previous_image(), width - remaining_distance
        else:
            left_image, right_image, split_x = self.render_previous_image(), next_image, remaining_distance
        frame = next_image.copy()
        frame.paste(left_image.crop((width - split_x, top_inset, width, height - bottom_inset)), (0, top_inset))
        frame.paste(right_image.crop((0, top_inset, width - split_x, height - bottom_inset)), (split_x, top_inset))
        return frame
