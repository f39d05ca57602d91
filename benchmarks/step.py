"""Measure one step, from tap to tap, on real screenshots under the timing model: python -m benchmarks.step"""

import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product
from pathlib import Path
from random import Random

import click
from PIL import Image

from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.peer_agent import (
    BASELINE_STEP_KILOBYTES,
    BASELINE_STEP_SECONDS,
    PEER_OPTION,
    format_action,
    run_peer,
)
from benchmarks.harness.processes import create_model_settings, run_product
from benchmarks.harness.screenshot_display import PageTiming, ScreenshotDisplay
from benchmarks.harness.tables import print_table
from benchmarks.harness.timing import MODEL_SECONDS, SLIDE_SECONDS
from benchmarks.harness.token_estimates import (
    count_patch_tokens,
    count_request_tokens,
    count_tile_tokens,
    estimate_v2_tokens,
)
from mobile_agent.records.models import Step
from mobile_agent.records.run_directory import SavedRun
from mobile_agent.virtual.conditions import TIMING_MODEL, Conditions
from mobile_agent.virtual.phone import VirtualPhone
from tests.support.fake_model_server import FakeModelServer, Request
from tests.support.real_screens import SCREENS_DIRECTORY, list_screenshots

INSTRUCTION = "Look through each page in turn, and stop when you have seen them all"
PLANNING_REPLY = {
    "plan": ["Open the next page", "Look through the pages that are left", "Stop on the last page"],
    "progress": "The pages so far were opened one after another, and each was looked through.",
}
SCREEN_SIZES = {"default": (1080, 2340), "other": (1080, 2400)}
SLIDE_RANGE, LOAD_DELAY_RANGE = (0.1, 0.8), (0.3, 1.5)
SCENARIOS = {
    "default": (PageTiming(SLIDE_SECONDS), TIMING_MODEL),
    "queued": (PageTiming(SLIDE_SECONDS), replace(TIMING_MODEL, queue_captures=True)),
    "slides": (PageTiming(SLIDE_RANGE), TIMING_MODEL),
    "late": (PageTiming(SLIDE_RANGE, LOAD_DELAY_RANGE, delay_period=2), TIMING_MODEL),
    "half-late": (PageTiming(SLIDE_RANGE, LOAD_DELAY_RANGE, delay_period=4, initial_fraction=0.5), TIMING_MODEL),
}
CAPTURES = ("auto", "screencap")
SECTIONS = (*SCENARIOS, "peer", "growth")
EARLY_STEP_NUMBER, LATE_STEP_NUMBER = 10, 200
# Keys of `Step.timings`.
PHASES = ("act", "settle", "think", "gate")


@dataclass(frozen=True)
class TapInterval:
    """The time between two consecutive taps, and the model requests that started in it."""

    start_time: float
    end_time: float
    requests: list[Request]

    @property
    def decision_requests(self) -> list[Request]:
        return [request for request in self.requests if request.agent == "decision"]


@dataclass(frozen=True)
class Measurement:
    display: ScreenshotDisplay
    intervals: list[TapInterval]
    run: SavedRun

    @property
    def timed_steps(self) -> list[Step]:
        """The run's steps that waited for a stable screen, except the first, which includes start-up."""
        return [step for step in self.run.steps if "settle" in step.timings][1:]


def select_screenshots(screen_set: str = "default") -> list[Path]:
    """Return the screenshots of `screen_set`, shuffled so that consecutive pages rarely share text.

    The set "other" has another size, and only apps that the default set, on which the loop was tuned, does not have.
    """
    sizes = {path: Image.open(path).size for path in list_screenshots()}
    paths = [path for path, size in sizes.items() if size == SCREEN_SIZES["default"]]
    if not paths:
        raise BenchmarkError(f"No screenshot in {SCREENS_DIRECTORY}. Copy the real screens there.")
    if screen_set == "other":
        default_apps = {path.parent for path in paths}
        others = [path for path, size in sizes.items() if size == SCREEN_SIZES["other"]]
        paths = Random(0).sample([path for path in others if path.parent not in default_apps], len(paths))
    return Random(0).sample(paths, len(paths))


def measure_taps(
    display: ScreenshotDisplay,
    conditions: Conditions,
    tap_count: int,
    model_delay: float,
    output_directory: Path,
    **settings: object,
) -> Measurement:
    """Run the product with a model that replies with `tap_count` taps, each after `model_delay` seconds."""

    def choose_action(request: Request) -> dict:
        if (tap_index := len(display.tap_times)) >= tap_count:
            return {"intent": "Stop here", "action": "finish", "status": "success"}
        # Every tap opens the next page. The target varies because repeated actions would trigger cycle detection.
        candidates = [element.number for element in request.elements if element.text and not element.states][1:] or [1]
        if request.elements:
            target = {"element": Random(tap_index).choice(candidates)}
        else:
            target = {"point": [300, 600 + tap_index]}
        return {"intent": "Open the next page", "action": "tap", **target}

    with (
        VirtualPhone(display, replace(conditions)) as phone,
        FakeModelServer(choose_action, planning=[PLANNING_REPLY], delay=model_delay) as server,
    ):
        settings = create_model_settings(server) | {"yes": True} | settings
        _, run = run_product(phone, INSTRUCTION, output_directory, settings)
    if len(display.tap_times) < tap_count:
        raise BenchmarkError(f"The run ended after {len(display.tap_times)} of {tap_count} taps: {run.result.message}")
    intervals = [
        TapInterval(start, end, [request for request in server.log if start <= request.started < end])
        for start, end in pairwise(display.tap_times)
    ]
    return Measurement(display, intervals, run)


def count_sequential_calls(interval: TapInterval) -> int:
    """Return the length of the longest sequence of non-overlapping calls, of any agent, that end in `interval`."""
    requests = [request for request in interval.requests if request.ended and request.ended <= interval.end_time]
    call_count, previous_end_time = 0, 0.0
    for request in sorted(requests, key=lambda request: request.ended):
        if request.started >= previous_end_time:
            call_count, previous_end_time = call_count + 1, request.ended
    return call_count


def count_wasted_calls(measurement: Measurement) -> tuple[int, int]:
    """Return the number of Decision calls that were discarded or used a partly drawn screen, and the total number."""
    total_count = sum(len(interval.decision_requests) for interval in measurement.intervals)
    final_requests = [interval.decision_requests[-1] for interval in measurement.intervals]
    useful_count = sum(
        measurement.display.is_fully_drawn(request.images[0], request.started) for request in final_requests
    )
    return total_count - useful_count, total_count


def format_row(
    label: str, durations: Sequence[float], calls_per_step: float, kilobytes_per_step: float, waste_cell: str = ""
) -> list[str]:
    mean = statistics.mean(durations)
    values = (mean, statistics.median(durations), mean - MODEL_SECONDS, calls_per_step)
    return [label, *(f"{value:.2f}" for value in values), f"{kilobytes_per_step:.0f}", waste_cell]


def format_product_row(label: str, measurement: Measurement) -> list[str]:
    intervals = measurement.intervals
    wasted_count, total_count = count_wasted_calls(measurement)
    return format_row(
        label,
        [interval.end_time - interval.start_time for interval in intervals],
        statistics.mean(map(count_sequential_calls, intervals)),
        statistics.mean(sum(request.size for request in interval.requests) for interval in intervals) / 1000,
        f"{wasted_count}/{total_count} = {wasted_count / total_count:.0%}",
    )


def measure_peer_row(peer_command: str | None, screenshots: Sequence[Path], tap_count: int) -> list[str]:
    """Run the peer and return its table row. If `peer_command` is None, return the fixed baseline."""
    if not peer_command:
        return format_row("Open-AutoGLM, fixed baseline", [BASELINE_STEP_SECONDS], 1, BASELINE_STEP_KILOBYTES)
    display = ScreenshotDisplay(screenshots, PageTiming(SLIDE_SECONDS))
    route = [format_action("Tap", element=[500, 500])] * tap_count
    with VirtualPhone(display, TIMING_MODEL) as phone:
        _, requests = run_peer(peer_command, phone, INSTRUCTION, route, MODEL_SECONDS)
    tap_times = display.tap_times
    requests = [request for request in requests if tap_times[0] <= request.start_time < tap_times[-1]]
    durations = [end - start for start, end in pairwise(tap_times)]
    kilobytes = sum(request.body_size for request in requests) / 1000
    return format_row("peer", durations, len(requests) / len(durations), kilobytes / len(durations))


def format_phase_row(label: str, measurement: Measurement) -> list[str]:
    intervals, capture_times = measurement.intervals, measurement.display.capture_times
    durations = [statistics.mean(step.timings[phase] for step in measurement.timed_steps) for phase in PHASES]
    durations += [
        statistics.mean(interval.decision_requests[0].started - interval.start_time for interval in intervals),
        statistics.mean(interval.end_time - interval.decision_requests[-1].ended for interval in intervals),
    ]
    captures_per_step = statistics.mean(
        sum(interval.start_time <= timestamp < interval.end_time for timestamp in capture_times)
        for interval in intervals
    )
    return [label, *(f"{seconds:.2f}" for seconds in durations), f"{captures_per_step:.1f}"]


def print_token_comparison(measurement: Measurement) -> None:
    screens = [measurement.run.screen(step.before) for step in measurement.timed_steps]
    rows = []
    for label, count_image_tokens in (("32 px patches", count_patch_tokens), ("512 px tiles", count_tile_tokens)):
        product_tokens = statistics.mean(
            count_request_tokens(interval.requests, count_image_tokens) for interval in measurement.intervals
        )
        v2_tokens = statistics.mean(estimate_v2_tokens(screen, count_image_tokens) for screen in screens)
        rows.append([label, f"{product_tokens:.0f}", f"{v2_tokens:.0f}", f"{product_tokens / v2_tokens:.2f}"])
    headers = ["Image tokenization", "Mobile Agent", "Mobile-Agent-v2", "Ratio"]
    print_table("Input tokens per step, all agents", headers, rows)


def print_prompt_growth(screenshots: Sequence[Path], output_directory: Path) -> None:
    # With a cycle of 19 pages, steps that are 190 apart show the same page. Delays and OCR do not affect the growth.
    display = ScreenshotDisplay(screenshots[:19], PageTiming())
    measurement = measure_taps(
        display, Conditions(), LATE_STEP_NUMBER, 0, output_directory, perception="tree", max_steps=2 * LATE_STEP_NUMBER
    )
    early_tokens, late_tokens = (
        count_request_tokens(measurement.intervals[step_number - 2].decision_requests[-1:])
        for step_number in (EARLY_STEP_NUMBER, LATE_STEP_NUMBER)
    )
    print(
        f"Decision's input tokens: {early_tokens} at step {EARLY_STEP_NUMBER}, "
        f"{late_tokens} at step {LATE_STEP_NUMBER}: {late_tokens / early_tokens:.2f}x"
    )


@click.command(help=__doc__)
@click.option("--only", "sections", multiple=True, type=click.Choice(SECTIONS), help="Default: all.")
@click.option("--steps", "step_count", type=click.IntRange(2), help="Default: as many as show each screenshot once.")
@click.option(
    "--keep", "output_directory", type=click.Path(path_type=Path), metavar="DIR", help="Save the run directories here."
)
@click.option("--screens", "screen_set", type=click.Choice(SCREEN_SIZES), default="default", help="The screenshots.")
@click.option("--capture", "captures", multiple=True, type=click.Choice(CAPTURES), help="Default: both.")
@PEER_OPTION
def main(
    sections: tuple[str, ...],
    step_count: int | None,
    output_directory: Path | None,
    screen_set: str,
    captures: tuple[str, ...],
    peer_command: str | None,
) -> None:
    screenshots, sections = select_screenshots(screen_set), sections or SECTIONS
    tap_count = step_count + 1 if step_count else len(screenshots)
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = output_directory or Path(temporary_directory)
        measurements = {}
        for capture, (name, (timing, conditions)) in product(captures or CAPTURES, SCENARIOS.items()):
            # Serialized screenshots do not concern a stream.
            if name in sections and (capture == "screencap" or not conditions.queue_captures):
                display, label = ScreenshotDisplay(screenshots, timing), f"{name}-{capture}"
                settings = {"max_steps": 2 * tap_count, "capture": capture}
                measurements[label] = measure_taps(
                    display, conditions, tap_count, MODEL_SECONDS, directory / label, **settings
                )
        rows = [format_product_row(name, measurement) for name, measurement in measurements.items()]
        rows.append(measure_peer_row(peer_command if "peer" in sections else None, screenshots, tap_count))
        headers = ["Seconds per step", "Median", "Excluding one model call", "Sequential calls", "KB sent"]
        print_table(f"From tap to tap, mean of {tap_count - 1} steps", ["", *headers, "Wasted calls"], rows)
        if measurements:
            rows = [format_phase_row(name, measurement) for name, measurement in measurements.items()]
            headers = ["", *map(str.capitalize, PHASES), "Tap to request", "Reply to tap", "Captures"]
            print_table("Seconds per phase of a step", headers, rows)
            print_token_comparison(next(iter(measurements.values())))
        if "growth" in sections:
            print_prompt_growth(screenshots, directory / "growth")


if __name__ == "__main__":
    main()
