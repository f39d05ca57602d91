"""Fetches UI trees in the background."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future

from controller.concurrency import TaskScope

_SLOW_DUMP_DURATION = 1.0  # seconds; a dump that takes longer arrives after the next action of a flow
_logger = logging.getLogger(__name__)


class TreeFetcher:
    """A device allows one dump at a time, so a newer request supersedes one that has not started."""

    def __init__(self, dump_tree: Callable[[], str | None], scope: TaskScope) -> None:
        self._dump_tree = dump_tree
        self._scope = scope
        self._dump_lock = threading.Lock()
        self._latest_token = object()
        self._start_time = self._end_time = self._last_duration = 0.0
        self._requests: list[Future[str | None]] = []  # oldest first
        self._pending_request: Future[str | None] | None = None
        self._prefetch_request: Future[str | None] | None = None
        self.has_last_dump_failed = False

    @property
    def is_slow(self) -> bool:
        """Whether the last dump, or the running one, exceeded _SLOW_DUMP_DURATION."""
        running_duration = time.monotonic() - self._start_time if self._start_time > self._end_time else 0
        return max(self._last_duration, running_duration) > _SLOW_DUMP_DURATION

    @property
    def is_prefetching(self) -> bool:
        return self._prefetch_request is not None and not self._prefetch_request.done()

    def request_tree(self) -> Future[str | None]:
        """Start a dump. The future's result is None if the dump fails or is superseded."""
        self._latest_token = object()
        self._pending_request = self._scope.submit(self._fetch_tree, self._latest_token)
        self._requests = [*(request for request in self._requests if not request.done()), self._pending_request]
        return self._pending_request

    def prefetch_tree(self) -> Future[str | None] | None:
        """Return the running dump or a new one, or None if dumps are too fast to end after the next action."""
        if self._last_duration and not self.is_slow:
            return None
        running_request = next((request for request in self._requests if not request.done()), None)
        self._prefetch_request = running_request or self.request_tree()
        return self._prefetch_request

    def get_or_request_tree(self) -> Future[str | None]:
        """Reuse the pending dump: it waits for an idle screen, so it also matches the last frame of a transition."""
        request = self._pending_request
        return request if request and not request.done() else self.request_tree()

    def discard_pending_request(self) -> None:
        self._pending_request = None

    def _fetch_tree(self, token: object) -> str | None:
        with self._dump_lock:
            if self._latest_token is not token or self._scope.cancelled.is_set():
                return None
            self._start_time = time.monotonic()
            tree = self._dump_tree()
            self._end_time, self.has_last_dump_failed = time.monotonic(), tree is None
            self._last_duration = self._end_time - self._start_time
            _logger.debug("UI dump returned %d characters in %.2f s", len(tree or ""), self._last_duration)
            return tree
