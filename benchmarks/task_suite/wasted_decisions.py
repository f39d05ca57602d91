"""Counts the Decision calls of a run that did not advance its task."""

from collections import Counter

from mobile_agent.records.models import ModelCall, Step
from mobile_agent.records.run_directory import SavedRun

WASTE_CAUSES = ("invalid", "dropped", "rejected", "no_op", "wrong_page")


def list_decision_calls(run: SavedRun) -> list[ModelCall]:
    return [call for call in run.calls if call.agent == "decision"]


def count_wasted_decisions(run: SavedRun) -> dict[str, int]:
    """Return the number of wasted calls for each of `WASTE_CAUSES` that occurred. A call has at most one cause."""
    causes = []
    for decision_id, call_count in Counter(call.decision_id for call in list_decision_calls(run)).items():
        causes += ["invalid"] * (call_count - 1)  # the requests that had to be repeated
        causes.append(_find_waste_cause([step for step in run.steps if step.decision_id == decision_id]))
    return dict(Counter(filter(None, causes)))


def _find_waste_cause(steps: list[Step]) -> str | None:
    """`steps` are those of one Decision. A reply that was discarded or stale has none."""
    if not steps:
        return "dropped"
    return next((step.outcome if step.executed else "rejected" for step in steps if step.failed), None)
