"""The timing model's delays that `TIMING_MODEL` does not hold, and a wall-clock timer."""

import time
from collections.abc import Callable

MODEL_SECONDS = 2.0
SLIDE_SECONDS = 0.3


def measure_seconds(operation: Callable[[], object]) -> float:
    """Call `operation` once and return its wall-clock duration."""
    start_time = time.perf_counter()
    operation()
    return time.perf_counter() - start_time
