"""The owner of the threads that an `AndroidDevice` starts."""

import threading
from collections.abc import Callable
from concurrent.futures import Future

from controller.concurrency import TaskScope


class BackgroundTasks:
    """Unlike a `TaskScope`, it accepts tasks after a join, because a device remains usable after `close`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._scope = TaskScope()

    def submit[T](self, function: Callable[[], T]) -> Future[T]:
        """Call `function` on a new thread, and return the future of its result."""
        with self._lock:
            return self._scope.submit(function)

    def join_threads(self) -> None:
        """Wait for the thread of every task that has been submitted so far."""
        with self._lock:
            previous_scope, self._scope = self._scope, TaskScope()
        previous_scope.close()
