"""Writes and reads a run directory.

docs/runs.md describes the format. A change to it needs a new FORMAT_VERSION and a migration.
"""

import json
import os
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from controller.actions import ScrollTo, SetSwitch
from mobile_agent.errors import RecordWriteError, UsageError
from mobile_agent.records import events
from mobile_agent.records.models import ModelCall, Record, Result, RunMetadata, ScreenRecord, Step

FORMAT_VERSION = 1
TRACEBACK_FILE_NAME = "traceback.txt"
CRASH_FILE_PATTERN, APP_LOG_FILE_PATTERN = "crash-*.txt", "logcat-*.txt"
_RESERVE_FILE_NAME = "result.json.part"
_RESERVE_BYTES = 64 * 1024  # enough for the last step, the traceback and the result


class RunDirectory:
    """Subscribes to the events of a run and writes each immediately, so that a crash loses no record."""

    def __init__(self, runs_dir: Path) -> None:
        try:
            runs_dir.mkdir(parents=True, exist_ok=True)
            # mkdtemp creates a directory that only its owner can read.
            self.path = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=runs_dir)).resolve()
            (self.path / "screens").mkdir()
            (self.path / "calls").mkdir()
        except OSError as error:
            raise UsageError(f"Cannot write to {runs_dir}: {error.strerror}. Choose another --runs-dir.") from None
        # A compressing file system would allocate no space for zeros.
        with suppress(OSError):
            (self.path / _RESERVE_FILE_NAME).write_bytes(os.urandom(_RESERVE_BYTES))

    def release_reserved_space(self) -> None:
        """Free the space that was reserved at the start, so that a run that filled the disk can store its result."""
        with suppress(OSError):
            (self.path / _RESERVE_FILE_NAME).unlink()

    def handle_event(self, event: events.RunEvent) -> None:
        match event:
            case events.RunStarted(metadata):
                self.write_file("run.json", metadata)
            case events.ScreenObserved(name, screen, jpeg):
                self.write_file(f"screens/{name}.jpg", jpeg)
                self.write_file(f"screens/{name}.json", screen)
            case events.UiTreeReceived(name, xml):
                self.write_file(f"screens/{name}.xml", xml.encode())
            case events.StepStarted(step) | events.StepUpdated(step):
                self.append_record("steps.jsonl", step)
            case events.ModelCalled(call, jpegs):
                for name, jpeg in zip(call.images, jpegs, strict=True):
                    self.write_file(name, jpeg)
                self.append_record("calls.jsonl", call)
            case events.DiagnosticsCollected(name, text):
                self.write_file(name, text.encode(errors="replace"))
            case events.RunEnded(result):
                self.write_result(result)

    def write_result(self, result: Result[Any]) -> None:
        self.write_file("result.json", result.model_copy(update={"run_dir": None}))

    def write_file(self, name: str, content: Record | bytes) -> None:
        """Write the file `name` atomically."""
        temporary_path = self.path / f"{name}.part"
        with guard_write(self.path / name, temporary_path):
            temporary_path.write_bytes(content if isinstance(content, bytes) else _encode_json_line(content))
            temporary_path.replace(self.path / name)

    def append_record(self, name: str, record: Record) -> None:
        """Append one line to the file `name`. A partial line is removed, because it would corrupt the next one."""
        path = self.path / name
        with guard_write(path):
            original_size = path.stat().st_size if path.exists() else 0
            try:
                with path.open("ab") as file:
                    file.write(_encode_json_line(record))
            except OSError:
                with suppress(OSError):
                    os.truncate(path, original_size)
                raise


@contextmanager
def guard_write(path: Path, partial_path: Path | None = None) -> Iterator[None]:
    """Convert an `OSError` from writing `path` to `RecordWriteError`, and delete the incomplete `partial_path`."""
    try:
        yield
    except OSError as error:
        if partial_path:
            with suppress(OSError):
                partial_path.unlink()
        raise RecordWriteError(path, error) from None


def _encode_json_line(record: Record) -> bytes:
    return json.dumps(record.model_dump(mode="json"), ensure_ascii=False).encode() + b"\n"


@dataclass(frozen=True)
class SavedRun:
    """The content of a run directory."""

    path: Path
    header: RunMetadata
    steps: tuple[Step, ...]
    calls: tuple[ModelCall, ...]
    result: Result[Any] | None  # None if the run is in progress or has crashed

    def screenshot(self, name: str) -> Path:
        """Return the path of the screenshot `name`, which is a value such as `Step.before`."""
        return self.path / "screens" / f"{name}.jpg"

    def screen(self, name: str) -> ScreenRecord:
        """Load the perception result for the screenshot `name`."""
        return ScreenRecord.model_validate_json(self.screenshot(name).with_suffix(".json").read_bytes())


def format_report_location(run_directory: Path) -> str:
    """Return a line that names the run's report, or its directory if the report could not be written."""
    report_path = run_directory / "report.html"
    return f"Report: {report_path}" if report_path.exists() else f"Run directory: {run_directory}"


def read_run(path: str | os.PathLike[str]) -> SavedRun:
    """Load the run directory at `path`, whose run may be unfinished. Raise `UsageError` if it is invalid."""
    if not isinstance(path, str | os.PathLike):
        raise UsageError(
            f"path must be a str or an os.PathLike, got {path!r}. A run that did not start has no run_dir."
        )
    path = Path(os.path.expanduser(os.fsdecode(path)))  # noqa: PTH111 - Path.expanduser raises for an unknown user
    if not (path / "run.json").is_file():
        raise UsageError(f"{path} is not a run directory: it has no run.json. Give a subdirectory of runs/.")
    try:
        metadata = RunMetadata.model_validate_json((path / "run.json").read_bytes())
        if metadata.format > FORMAT_VERSION:
            raise UsageError(f"{path} has format {metadata.format}, from a newer Mobile Agent. Upgrade to read it.")
        # A step is written before it is executed and again after each update, so its last line overrides the others.
        steps = {step.number: step for step in _read_records(path / "steps.jsonl", Step)}
        calls = sorted(_read_records(path / "calls.jsonl", ModelCall), key=lambda call: call.started)
        result = next(_read_records(path / "result.json", Result[Any]), None)
    except ValidationError as error:
        raise UsageError(f"{path} has a corrupt {error.title} record: {error.errors()[0]['msg']}.") from None
    if result is not None and "actions_executed" not in result.model_fields_set:
        result = result.model_copy(update={"actions_executed": infer_action_count(steps.values())})
    return SavedRun(path, metadata, tuple(steps.values()), tuple(calls), result)


def infer_action_count(steps: Iterable[Step]) -> int:
    """Return how many of `steps` reached the device, for a run that has not stored `actions_executed`."""
    return sum(map(_has_reached_device, steps))


def _has_reached_device(step: Step) -> bool:
    if step.partial:
        return True
    if step.action["action"] == SetSwitch.name and step.result.endswith(" already."):
        return False  # only this text records that the switch had the requested state
    if step.action["action"] == ScrollTo.name:
        # A search that scrolled and found nothing is stored as not executed, but it has passed the gate.
        return "gate" in step.timings and step.after != step.before
    # `changed` also identifies the actions that a custom device defines.
    return step.executed and (step.is_input_action or step.changed is not None)


def _read_records[R: Record](path: Path, record_type: type[R]) -> Iterator[R]:
    if path.exists():
        # The bytes after the last newline were truncated by a crash, or are still being written.
        for line in path.read_bytes().split(b"\n")[:-1]:
            yield record_type.model_validate_json(line)
