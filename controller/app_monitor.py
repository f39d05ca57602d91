"""The optional source of a run's crash reports and app logs."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

CrashKind = Literal["exception", "native", "anr"]


@dataclass(frozen=True)
class CrashReport:
    app_id: str
    kind: CrashKind
    summary: str  # one line: the exception and its message, the signal, or the reason of the ANR
    stack_trace: str  # empty if the device did not provide one


class LogLine(NamedTuple):
    level: str  # V, D, I, W, E or F
    text: str  # the whole line, with its time and tag


class AppMonitor(Protocol):
    """Watches a device from its creation until `stop_monitoring`."""

    def take_new_crashes(self, app_ids: Collection[str], *, fresh: bool) -> list[CrashReport]:
        """Return each crash of `app_ids`, or of an app whose screen was launched since the start, once.

        Without `fresh`, this does not contact the device unless it has announced a crash.
        """

    def read_past_crashes(self, app_id: str) -> list[CrashReport]:
        """Return the crashes of `app_id` that the device still has, including those before the start, oldest first."""

    def read_app_log(self, app_id: str, *, includes_past: bool = False) -> list[LogLine]:
        """Return the log lines of `app_id` since the start or, with `includes_past`, all that the device still has."""

    def stop_monitoring(self) -> None:
        """End whatever runs on the device for this monitor."""
