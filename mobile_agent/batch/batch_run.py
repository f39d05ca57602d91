"""The persistent state of a batch run: one pass through a suite, which may be stopped and resumed."""

import hashlib
import logging
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from mobile_agent.batch.attempt import HookOutcome
from mobile_agent.batch.ledger import HookEntry, Ledger, LedgerEntry, RunEntry, TaskState
from mobile_agent.batch.tasks import BatchTask, SuiteOptions
from mobile_agent.errors import HANDLED_ERRORS, UsageError
from mobile_agent.records.models import Result
from mobile_agent.records.run_directory import SavedRun, infer_action_count, read_run
from mobile_agent.report.html import write_report
from mobile_agent.report.outcome import find_failure
from mobile_agent.settings import Settings

type StartMode = Literal["resume", "retry", "restart"]
_CUT_OFF_ADVICE = "The task may be partially complete, so it was not run again. Check the device, then use --retry."
_RESULT_FIELDS = RunEntry.model_fields.keys() & Result.model_fields.keys()

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class BatchRun:
    name: str
    tasks: list[BatchTask]
    ledger: Ledger

    @property
    def directory(self) -> Path:
        return self.ledger.directory

    @property
    def index_path(self) -> Path:
        return self.directory / "index.html"

    def count_states(self) -> Counter[TaskState]:
        return Counter(self.ledger.get_state(task.key) for task in self.tasks)

    def count_flaky_tasks(self) -> int:
        return sum(self.ledger.is_flaky(task.key) for task in self.tasks)

    def read_entries(self) -> Iterator[tuple[BatchTask, LedgerEntry]]:
        """Yield each task with its last ledger entry, in file order."""
        return ((task, self.ledger.read_entry(task.key)) for task in self.tasks)

    def get_attempt_directory(self, entry: RunEntry) -> Path:
        return self.directory / entry.folder

    def find_run_directory(self, entry: RunEntry) -> Path | None:
        """Return the run directory of the attempt in `entry`, or None if no run started."""
        metadata_paths = self.get_attempt_directory(entry).glob("*/run.json") if entry.folder else ()
        return next((path.parent for path in metadata_paths), None)

    def record_start(self, task: BatchTask, device_name: str) -> LedgerEntry:
        """Create a directory for a new attempt at `task`, and record the task as running."""
        directory_name, attempt_number = f"{task.number:04}", 1
        while (self.directory / directory_name).exists():
            attempt_number += 1
            directory_name = f"{task.number:04}-{attempt_number}"
        (self.directory / directory_name).mkdir()
        entry = LedgerEntry(
            key=task.key,
            state="running",
            device=device_name,
            started=time.time(),
            folder=directory_name,
            earlier_attempts=self.ledger.read_entry(task.key).earlier_attempts,
        )
        self.ledger.append_entry(entry)
        return entry

    def create_final_entry(
        self, running_entry: LedgerEntry, result: Result[Any] | None, hook_outcomes: Sequence[HookOutcome] = ()
    ) -> LedgerEntry:
        """Return the entry of an ended attempt, without recording it. `result` is None if a set-up flow failed."""
        entry = running_entry.model_copy(update={"hooks": tuple(map(self._create_hook_entry, hook_outcomes))})
        if result is not None:
            return self._add_result(entry, result)
        assert entry.failed_hook is not None
        return entry.model_copy(update={"state": entry.failed_hook.state, "actions_executed": 0})

    def record_result(self, running_entry: LedgerEntry, result: Result[Any]) -> LedgerEntry:
        self.ledger.append_entry(entry := self.create_final_entry(running_entry, result))
        return entry

    def record_cut_off(self, running_entry: LedgerEntry, cause: str, saved_run: SavedRun | None = None) -> LedgerEntry:
        """Record that the task's process was terminated before it produced a result. `saved_run` is what it stored."""
        message = f"{cause} {_CUT_OFF_ADVICE}"
        fields: dict[str, Any] = {"state": "cut_off", "message": message}
        if saved_run:
            fields |= {"steps": len(saved_run.steps), "actions_executed": infer_action_count(saved_run.steps)}
            fields["irreversible_step"] = _describe_irreversible_step(saved_run)
        entry = running_entry.model_copy(update=fields)
        self.ledger.append_entry(entry)
        return entry

    def requeue_task(self, task: BatchTask, earlier_attempts: tuple[LedgerEntry, ...] = ()) -> LedgerEntry:
        entry = LedgerEntry(key=task.key, earlier_attempts=earlier_attempts)
        self.ledger.append_entry(entry)
        return entry

    def recover_task(self, running_entry: LedgerEntry) -> None:
        """Record the final state of a task that was running when the batch was killed.

        Its run may have stored a result just before the kill. Otherwise the state is "cut_off".
        """
        if saved_run := self._read_run(running_entry):
            with suppress(*HANDLED_ERRORS):
                write_report(saved_run)
        if saved_run and saved_run.result is not None and running_entry.key in self._keys_with_teardown:
            self.record_cut_off(running_entry, "The batch was killed during this task's tear-down.", saved_run)
        elif saved_run and saved_run.result is not None:
            self.record_result(running_entry, saved_run.result)
        else:
            self.record_cut_off(running_entry, "The batch was killed during this task.", saved_run)

    @property
    def _keys_with_teardown(self) -> set[str]:
        return {task.key for task in self.tasks if any(hook.phase == "teardown" for hook in task.hooks)}

    def _create_hook_entry(self, hook_outcome: HookOutcome) -> HookEntry:
        hook, directory, outcome = hook_outcome
        entry = HookEntry(phase=hook.phase, name=hook.name, folder=directory.name)
        if outcome.result is None:
            return entry.model_copy(update={"state": "cut_off", "message": outcome.device_error})
        return self._add_result(entry, outcome.result)

    def _add_result[E: RunEntry](self, entry: E, result: Result[Any]) -> E:
        """Return a copy of `entry` with the fields of `result` and of its run directory."""
        fields = result.model_dump(mode="json", include=_RESULT_FIELDS)
        fields |= {"state": result.status, "tokens": result.input_tokens + result.output_tokens}
        if saved_run := self._read_run(entry):
            failure = find_failure(saved_run)
            fields["failed_line_text"] = failure.text if failure else ""
            fields["partial_steps"] = [step.number for step in saved_run.steps if step.partial]
            fields["irreversible_step"] = _describe_irreversible_step(saved_run)
            step = failure.step if failure else None
            screenshot_path = saved_run.screenshot((step.after or step.before) if step else result.final_screen)
            if not result.ok and screenshot_path.is_file():
                fields["screenshot"] = screenshot_path.relative_to(self.directory).as_posix()
        elif result.actions_executed:
            fields["irreversible_step"] = "steps whose record is unreadable"
        return entry.model_validate(entry.model_dump() | fields)

    def _read_run(self, entry: RunEntry) -> SavedRun | None:
        """Return the run of the attempt in `entry`, or None if no run started or its directory is unreadable."""
        with suppress(OSError, UsageError):
            if run_directory := self.find_run_directory(entry):
                return read_run(run_directory)
        return None


def _describe_irreversible_step(saved_run: SavedRun) -> str:
    # A step is stored as executed before its input is sent, so this includes one whose outcome is unknown.
    steps = (step for step in saved_run.steps if step.irreversible and (step.executed or step.partial))
    return next((f"step {step.number} ({step.summary})" for step in steps), "")


@contextmanager
def open_batch_run(
    batch_file: Path,
    tasks: list[BatchTask],
    settings: Settings,
    mode: StartMode,
    options: SuiteOptions,
    show_notice: Callable[[str], None],
) -> Iterator[BatchRun]:
    """Lock `batch_file`, a file or a directory, against other processes, and yield the batch run that `mode` selects.

    "resume" continues the last batch run if it is unfinished, and otherwise creates one. "restart" always creates one.
    "retry" requeues the unsuccessful tasks of the last one.
    """
    batch_directory = _get_batch_directory(batch_file, settings, options)
    try:
        batch_directory.mkdir(parents=True, exist_ok=True)
        lock = FileLock(batch_directory / "lock").acquire(blocking=False)
    except Timeout:
        raise UsageError(f"{batch_file} is already being run. Wait for that batch to finish.") from None
    except OSError as error:
        raise UsageError(f"Cannot write to {batch_directory}: {error.strerror}. Choose another --runs-dir.") from None
    with lock:
        last_number = max((int(path.name) for path in batch_directory.iterdir() if path.name.isdecimal()), default=0)
        if mode == "retry" and not last_number:
            raise UsageError(
                f"--retry: {batch_file} has no earlier results in {batch_directory}. "
                "Omit --retry, or use the same --runs-dir, tags, names and --data as before."
            )
        ledger = Ledger(batch_directory / f"{last_number:03}") if last_number and mode != "restart" else None
        if ledger is None or (ledger.is_finished and mode == "resume"):
            ledger = Ledger(batch_directory / f"{last_number + 1:03}")
        _logger.debug("Batch run %s: mode=%s, %d tasks", ledger.directory, mode, len(tasks))
        batch_run = BatchRun(_resolve_suite_path(batch_file).name, tasks, ledger)
        for key in ledger:
            if ledger.get_state(key) == "running":
                batch_run.recover_task(ledger.read_entry(key))
        if mode == "retry":
            for task in tasks:
                if ledger.get_state(task.key) not in ("success", "waiting"):
                    if step := ledger.read_entry(task.key).irreversible_step:
                        show_notice(f"--retry repeats {step} of {task.name}.")
                    batch_run.requeue_task(task)
        yield batch_run


def _resolve_suite_path(path: Path) -> Path:
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _get_batch_directory(batch_file: Path, settings: Settings, options: SuiteOptions) -> Path:
    """Return the directory, named NAME-ID, that contains every batch run of `batch_file` with these `options`."""
    batch_file = _resolve_suite_path(batch_file)
    # The default does not depend on the working directory. Otherwise a batch that is resumed from a different one
    # would find no ledger and repeat its tasks.
    default_directory = (batch_file if batch_file.is_dir() else batch_file.parent) / "runs"
    runs_directory = settings.runs_dir.resolve() if "runs_dir" in settings.model_fields_set else default_directory

    def format_path(path: Path) -> str:
        # The ID hashes a relative path, so a project can be moved with its runs. Windows has none between two drives.
        return os.path.relpath(path, runs_directory) if path.drive == runs_directory.drive else str(path)

    # Each selection has its own ledger. Otherwise, finishing one would mark another, stopped one as finished.
    data_path = format_path(options.data_path.resolve()) if options.data_path else ""
    identity = "\n".join(filter(None, [format_path(batch_file), str(options.selection), data_path]))
    return runs_directory / f"{batch_file.stem[:40]}-{hashlib.sha256(os.fsencode(identity)).hexdigest()[:8]}"
