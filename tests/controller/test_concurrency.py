"""`TaskScope` owns its threads."""

import threading
from concurrent.futures import CancelledError

import pytest

from controller import concurrency
from controller.concurrency import TaskScope


def test_close_signals_running_tasks_and_joins_their_threads():
    with TaskScope() as scope:

        def wait_for_cancellation():
            scope.cancelled.wait()
            return threading.current_thread()

        futures = [scope.submit(wait_for_cancellation), scope.submit(wait_for_cancellation)]
        worker_thread = scope.create_serial_executor().submit(threading.current_thread).result()
    assert not any(thread.is_alive() for thread in [worker_thread, *(future.result(0) for future in futures)])


def test_closed_scope_starts_no_task():
    calls = []
    with TaskScope() as scope:
        pass
    with pytest.raises(CancelledError):
        scope.submit(calls.append, 1).result(0)
    assert calls == []


def test_close_abandons_a_thread_after_the_join_timeout(monkeypatch):
    monkeypatch.setattr(concurrency, "JOIN_TIMEOUT", 0.01)
    release = threading.Event()
    with TaskScope() as scope:
        future = scope.submit(release.wait)
    assert not future.done()
    release.set()
