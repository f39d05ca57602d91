"""Assigns the waiting tasks of a batch run to idle workers, and records their outcomes."""

import logging
import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from functools import partial
from typing import Protocol

from controller.concurrency import start_daemon_thread
from mobile_agent.batch.attempt import AttemptOutcome, run_attempt
from mobile_agent.batch.batch_run import BatchRun
from mobile_agent.batch.ledger import LedgerEntry
from mobile_agent.batch.retry_policy import get_retry_refusal, has_retry_left
from mobile_agent.batch.tasks import BatchTask
from mobile_agent.batch.worker import DeviceWorker
from mobile_agent.errors import HANDLED_ERRORS, classify_error
from mobile_agent.records.events import RunEvent

_logger = logging.getLogger(__name__)


class BatchListener(Protocol):
    def handle_task_start(self, task: BatchTask, entry: LedgerEntry) -> None: ...

    def handle_run_event(self, task: BatchTask, event: RunEvent) -> None:
        """Receive an event of the run of `task`. The worker's threads call this method."""

    def handle_task_end(self, task: BatchTask, entry: LedgerEntry) -> None:
        """Receive the last entry of an attempt. `entry.state` is "waiting" if `task` was requeued."""

    def handle_retry(self, task: BatchTask, failed_entry: LedgerEntry) -> None:
        """Receive an attempt that will be retried, before `handle_task_end`."""

    def show_notice(self, message: str) -> None: ...


class Dispatcher:
    """The thread that calls `run_tasks` is the only writer of the ledger. Each task runs on a separate thread."""

    def __init__(
        self, batch_run: BatchRun, workers: Sequence[DeviceWorker], listener: BatchListener, max_retries: int
    ) -> None:
        self._max_retries = max_retries
        self._batch_run = batch_run
        self._workers = workers
        self._listener = listener
        self._queue = deque(task for task in batch_run.tasks if batch_run.ledger.get_state(task.key) == "waiting")
        self._idle_workers: deque[DeviceWorker] = deque()
        self._assignments: dict[Future[AttemptOutcome], tuple[DeviceWorker, BatchTask, LedgerEntry]] = {}
        self._cancel_event = threading.Event()

    @property
    def is_cancelled(self) -> bool:
        return self._cancel_event.is_set()

    def cancel(self) -> None:
        """Cancel the running tasks, and assign no further ones."""
        if not self.is_cancelled:
            self._cancel_event.set()
            for worker in self._workers:
                worker.cancel()

    def run_tasks(self) -> bool:
        """Run the queued tasks. Return False if the batch was cancelled or every worker has failed."""
        if not self._queue:
            return True
        try:
            self._open_workers()
            self._assign_tasks()
            while self._assignments:
                for future in wait(self._assignments, return_when=FIRST_COMPLETED).done:
                    self._record_outcome(*self._assignments.pop(future), future.result())
                self._assign_tasks()
        except BaseException:
            self.cancel()
            wait(self._assignments)
            raise
        finally:
            for close_future in [start_daemon_thread(worker.close) for worker in self._workers]:
                with suppress(*HANDLED_ERRORS):
                    close_future.result()
        return bool(self._idle_workers) and not self.is_cancelled

    def _open_workers(self) -> None:
        """Open the workers concurrently, skipping any that fails or repeats a phone. If all fail, raise the error."""
        failures = []
        workers_by_id: dict[str, DeviceWorker] = {}
        for worker, future in [(worker, start_daemon_thread(worker.open)) for worker in self._workers]:
            if error := future.exception():
                failures.append((worker, error))
            elif future.result() and (first := workers_by_id.setdefault(future.result(), worker)) is not worker:
                self._listener.show_notice(f"Device {worker.name} is skipped. It is the same phone as {first.name}.")
            else:
                self._idle_workers.append(worker)
        for worker, error in failures:
            if not isinstance(error, HANDLED_ERRORS) or (not self._idle_workers and worker is self._workers[-1]):
                raise error
            if self._idle_workers or str(error) != str(failures[-1][1]):
                self._listener.show_notice(f"Device {worker.name} is skipped. {classify_error(error)[1]}")

    def _assign_tasks(self) -> None:
        while self._idle_workers and self._queue and not self.is_cancelled:
            worker, task = self._idle_workers.popleft(), self._queue.popleft()
            entry = self._batch_run.record_start(task, worker.name)
            _logger.debug("Task %d is assigned to %s", task.number, worker.name)
            self._listener.handle_task_start(task, entry)
            output_directory = self._batch_run.get_attempt_directory(entry)
            subscriber = partial(self._listener.handle_run_event, task)
            future = start_daemon_thread(
                run_attempt, worker, task, output_directory, subscriber, self._cancel_event.is_set
            )
            self._assignments[future] = worker, task, entry

    def _record_outcome(
        self, worker: DeviceWorker, task: BatchTask, running_entry: LedgerEntry, attempt: AttemptOutcome
    ) -> None:
        outcome = attempt.task_outcome
        if outcome and outcome.result is None:
            entry = self._batch_run.record_cut_off(running_entry, outcome.device_error)
        else:
            result = outcome.result if outcome else None
            entry = self._batch_run.create_final_entry(running_entry, result, attempt.hook_outcomes)
            entry = self._record_final_entry(task, entry, attempt)
        self._listener.handle_task_end(task, entry)
        if attempt.device_error:
            self._listener.show_notice(f"Device {worker.name} receives no further tasks. {attempt.device_error}")
        else:
            self._idle_workers.append(worker)
        # The user can also interrupt a run from the device itself.
        if attempt.interruption_message and not self.is_cancelled:
            self._listener.show_notice(attempt.interruption_message)
            self.cancel()

    def _record_final_entry(self, task: BatchTask, entry: LedgerEntry, attempt: AttemptOutcome) -> LedgerEntry:
        """Record `entry`, or requeue `task`. Return the entry that was recorded."""
        if attempt.is_unstarted:
            # This task has not sent any input to the device, so it is safe to run it again.
            for hook in entry.hooks:
                if hook.phase == "teardown" and hook.state != "success" and not attempt.device_error:
                    self._listener.show_notice(f"{hook.label} failed. {hook.message}")
            return self._requeue_task(task, entry.earlier_attempts)
        if has_retry_left(entry, self._max_retries):
            if not (refusal := get_retry_refusal(task, entry)):
                self._listener.handle_retry(task, entry)
                failed_entry = entry.model_copy(update={"earlier_attempts": ()})
                return self._requeue_task(task, (*entry.earlier_attempts, failed_entry))
            entry = entry.model_copy(update={"retry_refusal": refusal})
        self._batch_run.ledger.append_entry(entry)
        return entry

    def _requeue_task(self, task: BatchTask, earlier_attempts: tuple[LedgerEntry, ...]) -> LedgerEntry:
        self._queue.appendleft(task)
        return self._batch_run.requeue_task(task, earlier_attempts)
