"""Runs a function on a worker thread that sends blocking requests to its caller, a thread or an event loop."""

import asyncio
import atexit
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import Any

from controller.concurrency import start_daemon_thread
from mobile_agent.errors import RunAbortedError

# On Windows, Ctrl-C cannot interrupt a wait that has no timeout.
_POLL_INTERVAL = 0.05


@dataclass(frozen=True)
class CallerRequest[Message]:
    """A message from the worker, which blocks until the caller completes `reply`."""

    message: Message
    reply: Future[Any] = field(default_factory=Future)
    # Requests form a linked list of futures, which ends with None. Unlike with a queue, both threads and event loops
    # can wait for the next item, and a cancelled wait does not consume it.
    next_request: Future[CallerRequest[Message] | None] = field(default_factory=Future)


class RunThread[Message, T]:
    """The worker calls `send_event` and `call_on_caller`. The caller gets each request in order, and replies to it."""

    def __init__(self, cancel_event: threading.Event) -> None:
        self.cancel_event = cancel_event
        self.future: Future[T] | None = None  # the function's result; None before `start`
        self._head: Future[CallerRequest[Message] | None] = Future()  # the next request for the caller to read
        self._tail = self._head  # the next future for the worker to complete

    def start(self, function: Callable[[], T]) -> None:
        self.future = start_daemon_thread(function)
        # A program may exit with a partially consumed stream, and the device's state must still be restored.
        atexit.register(self.stop)
        self.future.add_done_callback(self._close_request_list)

    def send_event(self, message: Message) -> Future[Any]:
        """Send `message`, and block until the caller replies or cancels. Return the future of the reply."""
        request = CallerRequest(message)
        previous_tail, self._tail = self._tail, request.next_request
        previous_tail.set_result(request)
        while not self.cancel_event.is_set() and not wait([request.reply], _POLL_INTERVAL).done:
            pass
        return request.reply

    def call_on_caller(self, message: Message) -> Any:
        """Send `message`, and return the caller's reply. Raise RunAbortedError if the caller cancels first."""
        reply = self.send_event(message)
        if not reply.done():
            raise RunAbortedError("interrupted", "Cancelled.")
        return reply.result()

    def get_request(self) -> CallerRequest[Message] | None:
        """Block until the next request is available, and return it. Return None after the function has ended."""
        _wait_interruptibly(self._head)
        if request := self._head.result():
            self._head = request.next_request
        return request

    async def wait_for_request(self) -> None:
        """Wait until `get_request` would return without blocking."""
        await asyncio.shield(asyncio.wrap_future(self._head))

    async def get_request_async(self) -> CallerRequest[Message] | None:
        await self.wait_for_request()
        return self.get_request()

    def stop(self) -> None:
        """Cancel the function, and wait until it has ended and thereby released the device."""
        self.cancel_event.set()
        if self.future:
            _wait_interruptibly(self.future)

    async def stop_async(self) -> None:
        self.cancel_event.set()
        while self.future and await self.get_request_async():
            pass

    def get_result(self) -> T:
        """Return the function's return value, or raise its exception."""
        assert self.future is not None
        return self.future.result()

    def _close_request_list(self, _: Future[T]) -> None:
        atexit.unregister(self.stop)
        self._tail.set_result(None)


def _wait_interruptibly(future: Future[Any]) -> None:
    while not wait([future], _POLL_INTERVAL).done:
        pass
