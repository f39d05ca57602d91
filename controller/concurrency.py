"""Polling for a condition, and background threads with one owner."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from typing import Self

_POLL_INTERVAL = 0.03
# Bounds the wait for a call that cannot be cancelled, such as one to a user's own device that hangs.
JOIN_TIMEOUT = 10.0

_logger = logging.getLogger(__name__)


def wait_until(condition: Callable[[], object], timeout: float) -> bool:
    """Poll `condition` for up to `timeout` seconds, and return whether it became true."""
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_INTERVAL)
    return True


def wait_for_result[T](future: Future[T], check_cancelled: Callable[[], None]) -> T:
    """Return the result of `future`. `check_cancelled` is called every 0.1 s, and raises to end the wait."""
    while not wait([future], 0.1).done:
        check_cancelled()
    return future.result()


def create_completed_future[T](value: T) -> Future[T]:
    future: Future[T] = Future()
    future.set_result(value)
    return future


def start_daemon_thread[**P, T](function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Future[T]:
    """Call `function` on a thread that belongs to no run, and that does not delay the exit of the process."""
    return _start_thread(lambda: function(*args, **kwargs))[1]


class TaskScope:
    """Owns background threads: `close` cancels them and waits until they have exited."""

    def __init__(self) -> None:
        self.cancelled = threading.Event()  # a long task should watch this event, and return early
        self._lock = threading.Lock()
        self._threads: list[threading.Thread] = []
        self._executors: list[Executor] = []

    def submit[**P, T](self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        """Call `function` on a new daemon thread. After `cancel`, return a cancelled future instead."""
        with self._lock:
            if self.cancelled.is_set():
                cancelled_future: Future[T] = Future()
                cancelled_future.cancel()
                cancelled_future.set_running_or_notify_cancel()
                return cancelled_future
            thread, future = _start_thread(lambda: function(*args, **kwargs))
            self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
            return future

    def create_serial_executor(self) -> Executor:
        """Return an executor that runs one task at a time, and whose thread belongs to this scope."""
        executor = ThreadPoolExecutor(1, initializer=self._adopt_current_thread)
        self._executors.append(executor)
        return executor

    def cancel(self) -> None:
        """Refuse new tasks, drop queued ones, and signal the running ones through `cancelled`."""
        with self._lock:
            self.cancelled.set()
        for executor in self._executors:
            executor.shutdown(wait=False, cancel_futures=True)

    def close(self) -> None:
        """Cancel the tasks, and join their threads for up to JOIN_TIMEOUT seconds."""
        self.cancel()
        with self._lock:
            threads, self._threads = self._threads, []
        deadline = time.monotonic() + JOIN_TIMEOUT
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
            if thread.is_alive():
                _logger.debug("Thread %s did not exit within %g s", thread.name, JOIN_TIMEOUT)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _adopt_current_thread(self) -> None:
        with self._lock:
            self._threads.append(threading.current_thread())


def _start_thread[T](function: Callable[[], T]) -> tuple[threading.Thread, Future[T]]:
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def complete_future() -> None:
        try:
            future.set_result(function())
        except BaseException as error:  # noqa: BLE001 - `future.result()` raises it again
            future.set_exception(error)

    thread = threading.Thread(target=complete_future, daemon=True)
    thread.start()
    return thread, future
