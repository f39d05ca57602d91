"""Computes the report's timeline: the time spans of each step's phases and of each model call."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from controller.actions import AskUser, TakeOver, Wait
from mobile_agent.flows.replay.record_actions import Check
from mobile_agent.flows.syntax.parser import parse_step_text
from mobile_agent.records.models import Step
from mobile_agent.records.run_directory import SavedRun
from mobile_agent.report.model_calls import AssignedCall

# The categories of the "steps" lane. Each key is also a CSS class in report.css.
PHASE_LABELS = {
    "startup": "Startup",
    "think": "Decision",
    "gate": "Safety check",
    "act": "Input",
    "settle": "Waiting",
    "final": "After the last step",
}
_WAITING_ACTION_NAMES = (Wait.name, AskUser.name, TakeOver.name)
_MAX_TICK_COUNT = 6


@dataclass(frozen=True)
class Span:
    category: str  # a key of PHASE_LABELS, or "call", "discarded" or "failed" for a model call
    start_time: float  # in seconds since the start of the run
    duration: float
    panel_number: int


@dataclass(frozen=True)
class Timeline:
    duration: float
    lanes: dict[str, list[Span]]  # "steps", which covers `duration` without gaps, followed by one lane for each agent

    @property
    def phase_totals(self) -> dict[str, float]:
        """The seconds in each of PHASE_LABELS."""
        return _sum_phases(self.lanes["steps"])

    @cached_property
    def phase_totals_by_panel(self) -> dict[int, dict[str, float]]:
        groups = groupby(self.lanes["steps"], key=lambda span: span.panel_number)
        return {panel_number: _sum_phases(spans) for panel_number, spans in groups}

    @property
    def ticks(self) -> list[float]:
        """The times of the axis labels, at an interval of 1, 2 or 5 times a power of ten."""
        magnitude = 10.0 ** math.floor(math.log10(self.duration / _MAX_TICK_COUNT))
        candidates = (factor * magnitude for factor in (1, 2, 5, 10))
        interval = next(candidate for candidate in candidates if candidate * _MAX_TICK_COUNT >= self.duration)
        return [interval * index for index in range(math.ceil(0.9 * self.duration / interval))]


def build_timeline(run: SavedRun, calls: Sequence[AssignedCall]) -> Timeline:
    call_lanes: dict[str, list[Span]] = {}
    for assigned in calls:
        call = assigned.call
        category = "failed" if assigned.has_failed else "discarded" if assigned.is_discarded else "call"
        span = Span(category, call.started - run.header.started, call.seconds, assigned.panel_number)
        call_lanes.setdefault(call.agent, []).append(span)
    phase_ends = [
        (category, end_time, step.number)
        for step in run.steps
        for category, end_time in _get_phase_ends(step, step.started - run.header.started)
    ]
    call_end_times = [span.start_time + span.duration for lane in call_lanes.values() for span in lane]
    last_end_time = max((end_time for _, end_time, _ in phase_ends), default=0)
    duration = max(0.01, last_end_time if run.result is None else run.result.seconds, *call_end_times)
    phase_ends.append(("final" if run.steps else "startup", duration, len(run.steps) + 1))
    step_lane, start_time = [], 0.0
    for category, end_time, panel_number in phase_ends:
        # An interrupted pause ends with the run.
        if (span_duration := min(end_time, duration) - start_time) > 0:
            step_lane.append(Span(category, start_time, span_duration, panel_number))
            start_time += span_duration
    return Timeline(duration, {"steps": step_lane, **call_lanes})


def _get_phase_ends(step: Step, action_time: float) -> Iterator[tuple[str, float]]:
    """Yield the category and the end time of each phase of `step`, whose action was executed at `action_time`."""
    think, gate, act, settle = (step.timings.get(phase, 0) for phase in ("think", "gate", "act", "settle"))
    action_name = step.action.get("action")
    if step.number == 1:
        yield "startup", action_time - gate - think
    # A flow decides nothing: its `think` time is spent waiting for the line's target or assertion.
    yield "settle" if step.by == "flow" else "think", action_time - gate
    yield "gate", action_time
    yield "settle" if action_name in _WAITING_ACTION_NAMES else "act", action_time + act
    # A flow's pause is recorded before it starts, so its duration is in the `think` time of the next step.
    if action_name == Check.name and step.executed and (command := parse_step_text(step.intent)).verb == "pause":
        settle = command.amount
    yield "settle", action_time + act + settle


def _sum_phases(spans: Iterable[Span]) -> dict[str, float]:
    totals = dict.fromkeys(PHASE_LABELS, 0.0)
    for span in spans:
        totals[span.category] += span.duration
    return totals
