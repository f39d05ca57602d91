"""The events of a run. The run directory, the terminal, the API, MCP and batches all subscribe to this one stream.

Secrets are redacted before an event is published. Subscribers are called synchronously, so a slow one pauses the run.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mobile_agent.records.models import ModelCall, Result, RunMetadata, ScreenRecord, Step


@dataclass(frozen=True)
class RunStarted:
    metadata: RunMetadata


@dataclass(frozen=True)
class ScreenObserved:
    name: str  # the value of `Step.before` or `Step.after`
    screen: ScreenRecord
    jpeg: bytes


@dataclass(frozen=True)
class UiTreeReceived:
    screen_name: str
    xml: str


@dataclass(frozen=True)
class StepStarted:
    """Published before the action reaches the device, so `step` has no verdict yet."""

    step: Step


@dataclass(frozen=True)
class StepUpdated:
    step: Step


@dataclass(frozen=True)
class StepFinalized:
    """Published once for each step, when it can no longer change."""

    step: Step


@dataclass(frozen=True)
class ModelCalled:
    """The only event that is published from a worker thread."""

    call: ModelCall
    jpegs: tuple[bytes, ...]  # in the order of `call.images`


@dataclass(frozen=True)
class DiagnosticsCollected:
    name: str  # the file in the run directory: a crash report or an app's log
    text: str


@dataclass(frozen=True)
class Notice:
    message: str


@dataclass(frozen=True)
class RunEnded:
    result: Result[Any]


type RunEvent = (
    RunStarted
    | ScreenObserved
    | UiTreeReceived
    | StepStarted
    | StepUpdated
    | StepFinalized
    | ModelCalled
    | DiagnosticsCollected
    | Notice
    | RunEnded
)
type RunEventHandler = Callable[[RunEvent], object]


class EventStream:
    def __init__(self, *subscribers: RunEventHandler) -> None:
        self._subscribers = subscribers

    def publish(self, event: RunEvent) -> None:
        for subscriber in self._subscribers:
            subscriber(event)


def log_notice(event: RunEvent) -> None:
    """Log each `Notice` as a warning. This is the subscriber for interfaces that have no terminal."""
    if isinstance(event, Notice):
        logging.getLogger("mobile_agent").warning(event.message)
