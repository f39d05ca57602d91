"""Converts the outcome of a run to its result, and writes the last files of the run directory."""

import json
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from mobile_agent.errors import (
    RecordWriteError,
    RunAbortedError,
    Status,
    classify_error,
    format_action_count,
    is_unexpected_error,
)
from mobile_agent.records.models import Result, TaskSuccess
from mobile_agent.records.recorder import RunRecorder
from mobile_agent.records.run_directory import TRACEBACK_FILE_NAME, RunDirectory, guard_write, read_run


class ResultWriter:
    """Each output is attempted even if an earlier one has failed, and each such failure is added to the result."""

    def __init__(self, recorder: RunRecorder, directory: RunDirectory, redact: Callable[[str], str]) -> None:
        self._recorder = recorder
        self._directory = directory
        self._redact = redact
        self._success: TaskSuccess | None = None
        self._errors: list[BaseException] = []  # the first one determines the status

    def write_outputs(
        self, success: TaskSuccess | None, error: BaseException | None, flow_path: Path | None
    ) -> Result[Any]:
        """Store and return the result. `success` and `error` are both set if the run failed after its task."""
        self._success = success
        self._directory.release_reserved_space()
        self._add_error(error)
        with self._collect_error():
            self._recorder.stop_recording(classify_error(error)[1] if error else "")
        self._add_error(self._recorder.subscriber_error)
        # The result is stored first, because a subscriber may block on a finalized step.
        stored_error_count = len(self._errors)
        with self._collect_error():
            self._recorder.publish_result(result := self._create_result())
        with self._collect_error():
            self._recorder.finalize_steps()
        with self._collect_error():
            self._write_report(self._create_result() if len(self._errors) > stored_error_count else result)
        if len(self._errors) > stored_error_count:
            result = self._create_result()
            with suppress(RecordWriteError):
                self._directory.write_result(result)
        if result.ok and flow_path:
            self._save_flow(flow_path)
        return result

    @contextmanager
    def _collect_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:  # noqa: BLE001 - not even Ctrl-C may discard the result of an ended run
            self._add_error(error)

    def _add_error(self, error: BaseException | None) -> None:
        """Add `error`, unless it repeats an earlier one: a full disk or a faulty subscriber fails on every event."""
        if error is None or any(_is_same_fault(error, earlier_error) for earlier_error in self._errors):
            return
        self._errors.append(error)
        if is_unexpected_error(error):
            self._write_traceback(*filter(is_unexpected_error, self._errors))

    def _write_traceback(self, *errors: BaseException) -> None:
        text = "\n".join("".join(traceback.format_exception(error)) for error in errors)
        with suppress(RecordWriteError):
            self._directory.write_file(TRACEBACK_FILE_NAME, self._redact(text).encode(errors="backslashreplace"))

    def _create_result(self) -> Result[Any]:
        if not self._errors:
            return self._recorder.create_result("success", "", self._success)
        return self._recorder.create_result(self._get_failure_status(), self._format_message(), None)

    def _get_failure_status(self) -> Status:
        error = self._errors[0]
        status = classify_error(error)[0]
        # `setup_error` tells a caller that it is safe to run the task again. The one documented exception, a flow line
        # that turns out to need a model, is raised as RunAbortedError.
        has_started = self._success is not None or self._recorder.actions_executed > 0
        return (
            "failed" if status == "setup_error" and has_started and not isinstance(error, RunAbortedError) else status
        )

    def _format_message(self) -> str:
        sentences = [classify_error(error)[1] for error in self._errors]
        if any(isinstance(error, RecordWriteError) or is_unexpected_error(error) for error in self._errors):
            sentences.append(f"{format_action_count(self._recorder.actions_executed)}.")
        if self._success:
            answer = self._success.answer
            answer_text = f" Its answer was: {json.dumps(answer, ensure_ascii=False)}." if answer != "" else ""
            sentences.append(f"The task itself had succeeded, so running it again would repeat it.{answer_text}")
        if (self._directory.path / TRACEBACK_FILE_NAME).exists():
            sentences.append(f"See {TRACEBACK_FILE_NAME} in the run directory.")
        return " ".join(sentences)

    def _write_report(self, result: Result[Any]) -> None:
        from mobile_agent.report.html import write_report

        path = self._directory.path
        # If run.json is missing, its write error is already in the result.
        if (path / "run.json").exists() or not self._errors:
            # result.json may be missing or outdated, so the report receives the result directly.
            saved_run = replace(read_run(path), result=result)
            try:
                with guard_write(path / "report.html", partial_path=path / "report.html"):
                    write_report(saved_run)
            except RecordWriteError as error:
                if not result.ok:
                    raise
                # The run is completely recorded, and a false failure would make the user repeat the task.
                self._recorder.publish_notice(f"The report was not written. {error}")

    def _save_flow(self, flow_path: Path) -> None:
        """A failure is only a notice: the run is completely recorded, and the flow is not part of its result."""
        from mobile_agent.flows.generation.writer import save_flow

        try:
            saved_path = save_flow(read_run(self._directory.path), flow_path, self._recorder.publish_notice)
            message = f"Saved the flow as {saved_path}"
        except (Exception, KeyboardInterrupt) as error:  # noqa: BLE001 - the notice reports it
            message = f"The flow was not saved. {classify_error(error)[1]}"
            if is_unexpected_error(error):
                self._write_traceback(error)
        with suppress(Exception):
            self._recorder.publish_notice(message)


def _is_same_fault(error: BaseException, other: BaseException) -> bool:
    return type(error) is type(other) and (isinstance(error, RecordWriteError) or str(error) == str(other))
