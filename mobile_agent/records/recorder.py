"""Builds the records of one run, and publishes each change as an event."""

import logging
import re
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from agents.types import ModelCallLog
from controller.errors import ActionIncompleteError, ActionUncertainError, DeviceError, DeviceLost
from mobile_agent.errors import Status
from mobile_agent.records import events
from mobile_agent.records.models import Crash, ModelCall, Repair, Result, RunMetadata, ScreenRecord, Step, TaskSuccess
from mobile_agent.records.redaction import redact_event, redact_record
from mobile_agent.records.run_directory import APP_LOG_FILE_PATTERN, CRASH_FILE_PATTERN
from perception.screen import MaskedScreen

if TYPE_CHECKING:
    from controller.device import DeviceState, Frame

_JPEG_QUALITY = 88
_NOT_STARTED_REASON = "The run ended while this step was being recorded."
_logger = logging.getLogger(__name__)


class ObservedScreen(Protocol):
    """The part of an observation that is recorded."""

    @property
    def frame(self) -> Frame: ...
    @property
    def masked_screen(self) -> MaskedScreen: ...
    @property
    def state(self) -> DeviceState: ...


class RunRecorder:
    def __init__(self, run_directory: Path, redact: Callable[[str], str], stream: events.EventStream) -> None:
        self.run_directory = run_directory
        self.steps: list[Step] = []  # not redacted
        self.crashes: list[Crash] = []
        self.model_calls = self.input_tokens = self.output_tokens = 0
        self.failed_line: int | None = None
        self._failed_file = ""
        self.subscriber_error: Exception | None = None  # the first exception from a subscriber, on any thread
        self._redact = redact
        self._stream = stream
        self._current_line: tuple[int | None, str] = None, ""  # a line number, and its sub-flow
        self._values: dict[str, str] = {}
        self._repairs: list[Repair] = []
        self._input_step_numbers: set[int] = set()  # the steps whose input has, or may have, reached the device
        self._unpublished_step_numbers: set[int] = set()  # the steps whose latest state may not be stored
        self._start_time = time.monotonic()
        self._finalized_count = 0
        self._screen_count = 0
        # For each recorded frame: its name, and whether its UI tree has been recorded.
        self._recorded_frames: weakref.WeakKeyDictionary[Frame, tuple[str, bool]] = weakref.WeakKeyDictionary()
        self._last_screen_name = ""
        self._calls_lock = threading.Lock()
        self._has_ended = False

    @property
    def actions_executed(self) -> int:
        return sum(map(self._has_sent_input, self.steps))

    def has_sent_input(self, step_number: int) -> bool:
        return step_number in self._input_step_numbers

    def check_subscribers(self) -> None:
        """Raise the first exception from a subscriber, such as a failed write on a worker thread."""
        if self.subscriber_error:
            raise self.subscriber_error

    @contextmanager
    def track_line(self, line_number: int, file: str = "") -> Iterator[None]:
        """Assign the steps that start inside the context to `line_number` of the flow, or of the sub-flow `file`."""
        previous_line, self._current_line = self._current_line, (line_number, file)
        try:
            yield
        finally:
            self._current_line = previous_line

    @contextmanager
    def track_input(self) -> Iterator[None]:
        """Count the last step as having reached the device, unless the device refuses the input inside the context."""
        number = len(self.steps)
        is_first_input = number not in self._input_step_numbers
        self._input_step_numbers.add(number)
        try:
            yield
        except DeviceError as error:
            # A connection may break or time out after it has delivered the input.
            is_uncertain = isinstance(error, DeviceLost | ActionUncertainError) or isinstance(error.__cause__, OSError)
            if is_first_input and not (is_uncertain or isinstance(error, ActionIncompleteError)):
                self._input_step_numbers.discard(number)
            raise

    def record_value(self, value: str, *, variable: str, label: str) -> None:
        """Record `value` under `variable`, or else under `label`, which is numbered if it was read before."""
        label = self._redact(label)
        label_names = (f"{label} ({number})" if number > 1 else label for number in count(1))
        self._values[variable or next(name for name in label_names if name not in self._values)] = value

    def record_failed_line(self, line_number: int, file: str) -> None:
        """Only the first failure is the run's. A later one is in a Finally block."""
        if self.failed_line is None:
            self.failed_line, self._failed_file = line_number, file

    def record_repair(self, repair: Repair) -> None:
        self._repairs.append(repair)

    def record_crash(self, crash: Crash, report_text: str) -> None:
        self.crashes.append(crash)
        self._publish(events.DiagnosticsCollected(CRASH_FILE_PATTERN.replace("*", str(len(self.crashes))), report_text))

    def record_app_log(self, app_id: str, text: str) -> None:
        # An app can write any text in the place of its name in a crash report.
        file_name = APP_LOG_FILE_PATTERN.replace("*", re.sub(r"[^\w.]", "_", app_id, flags=re.ASCII)[:200])
        self._publish(events.DiagnosticsCollected(file_name, text))

    def start_run(self, metadata: RunMetadata) -> None:
        self._publish(events.RunStarted(metadata))

    def publish_notice(self, message: str) -> None:
        self._publish(events.Notice(message))

    def record_screen(self, observation: ObservedScreen) -> str:
        """Record `observation` once and return its name. A later call adds a UI tree that arrived late."""
        import cv2

        screen = observation.masked_screen
        name, has_tree = self._recorded_frames.get(observation.frame, ("", False))
        if not name:
            self._screen_count += 1
            name = f"{self._screen_count:04}"
            jpeg = cv2.imencode(".jpg", screen.image, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1]
            record = ScreenRecord(
                size=screen.size, app=observation.state.app, title=screen.title, elements=screen.elements
            )
            self._publish(events.ScreenObserved(name, record, jpeg.tobytes()))
        if screen.tree and not has_tree:
            self._publish(events.UiTreeReceived(name, screen.tree))
        self._recorded_frames[observation.frame] = name, has_tree or bool(screen.tree)
        self._last_screen_name = name
        return name

    def start_step(self, step: Step) -> None:
        """Append `step`. Earlier steps are finalized first, unless `step` continues their chain."""
        self._correct_unsent_step(step.reason)
        if not step.chained:
            self.finalize_steps()
        step = step.model_copy(update={"line": self._current_line[0], "file": self._current_line[1]})
        self.steps.append(step)
        _logger.debug("Step %d by %s: %s", step.number, step.by, step.summary)
        try:
            self._publish_step(events.StepStarted(step))
        except BaseException:
            self.steps[-1] = step.model_copy(update={"executed": False, "reason": step.reason or _NOT_STARTED_REASON})
            raise

    def update_step(self, number: int, **changes: Any) -> None:
        step = self.steps[number - 1] = self.steps[number - 1].model_copy(update=changes)
        self._publish_step(events.StepUpdated(step))

    def finalize_steps(self) -> None:
        open_steps, self._finalized_count = self.steps[self._finalized_count :], len(self.steps)
        for step in open_steps:
            _logger.debug("Step %d finalized: outcome=%s, timings=%s", step.number, step.outcome, step.timings)
            self._publish(events.StepFinalized(step))

    def record_model_call(self, call: ModelCallLog) -> None:
        """Record a model call. This method is thread-safe, and ignores a call that completes after the run."""
        with self._calls_lock:
            if self._has_ended:
                return
            self.model_calls += 1
            self.input_tokens += call.input_tokens
            self.output_tokens += call.output_tokens
            paths = [f"calls/{self.model_calls:04}-{number}.jpg" for number, _ in enumerate(call.images, 1)]
            step_number = 1 + sum(step.started <= call.started for step in self.steps)
            values = {field.name: getattr(call, field.name) for field in fields(call)}
            record = ModelCall(**values | {"images": paths, "step": step_number})
            # The caller's future may never be read, so `check_subscribers` raises the exception instead.
            with suppress(Exception):
                self._publish(events.ModelCalled(record, call.images))

    def stop_recording(self, reason: str) -> None:
        """Store the final state of each step. `reason` is the cause of the run's failure, if it has failed."""
        with self._calls_lock:
            self._has_ended = True
        self._correct_unsent_step(reason)
        for number in sorted(self._unpublished_step_numbers):
            self.update_step(number)

    def create_result(self, status: Status, message: str, success: TaskSuccess | None) -> Result[Any]:
        result = Result[Any](
            status=status,
            answer=success.answer if success else None,
            message=message,
            checked_by=success.checked_by if success else (),
            failed_line=self.failed_line,
            failed_file=self._failed_file,
            values=self._values,
            repairs=tuple(self._repairs),
            crashes=tuple(self.crashes),
            steps=len(self.steps),
            actions_executed=self.actions_executed,
            model_calls=self.model_calls,
            input_tokens=self.input_tokens,
            output_tokens=self.output_tokens,
            seconds=round(time.monotonic() - self._start_time, 2),
            final_screen=self._last_screen_name,
            run_dir=self.run_directory,
        )
        return redact_record(result, self._redact)

    def publish_result(self, result: Result[Any]) -> None:
        self._publish(events.RunEnded(result))

    def _has_sent_input(self, step: Step) -> bool:
        return step.partial or step.number in self._input_step_numbers

    def _correct_unsent_step(self, reason: str) -> None:
        """Mark the last step as not executed if it was aborted between being recorded and sending its first input."""
        for step in self.steps[-1:]:
            if step.executed and step.is_input_action and not (step.after or self._has_sent_input(step)):
                self.update_step(step.number, executed=False, reason=step.reason or reason)

    def _publish_step(self, event: events.StepStarted | events.StepUpdated) -> None:
        self._unpublished_step_numbers.add(event.step.number)
        self._publish(event)
        self._unpublished_step_numbers.discard(event.step.number)

    def _publish(self, event: events.RunEvent) -> None:
        try:
            self._stream.publish(redact_event(event, self._redact))
        except Exception as error:
            self.subscriber_error = self.subscriber_error or error
            raise
