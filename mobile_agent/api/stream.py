"""`Stream`, a synchronous and asynchronous iterator over the steps of one run."""

import asyncio
import inspect
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Self

from controller.concurrency import start_daemon_thread
from controller.errors import ActionFailed
from mobile_agent.api.run_thread import CallerRequest, RunThread
from mobile_agent.errors import RunAbortedError, UsageError
from mobile_agent.records.models import Result, Step

type StreamMessage = Step | Callable[[], Any]  # a step to yield, or a user function to call
type StreamThread = RunThread[StreamMessage, Result[Any]]


class Stream[Answer]:
    """Iterate it with `for` or `async for`. The run pauses during the loop body, and leaving the loop cancels it."""

    def __init__(self, execute_run: Callable[[StreamThread], Result[Answer]]) -> None:
        self._execute_run = execute_run
        self._thread: StreamThread = RunThread(threading.Event())

    @property
    def result(self) -> Result[Answer]:
        if not (self._thread.future and self._thread.future.done()):
            raise UsageError("The run has not ended. Read its result after the loop, or after the `with` block.")
        return self._thread.get_result()

    def cancel(self) -> None:
        """Cancel the run: it sends no further action, and ends as "interrupted". Any thread may call this."""
        self._thread.cancel_event.set()

    def close(self) -> None:
        """Cancel the run if it is in progress, and wait for it to end."""
        self._thread.stop()

    def __iter__(self) -> Iterator[Step]:
        self._start_run()
        try:
            for item in self._handle_requests(is_async=False):
                if isinstance(item, Step):
                    yield item
                else:
                    # This thread may be blocking a running event loop, in which case it cannot call asyncio.run.
                    start_daemon_thread(asyncio.run, item).result()
        finally:
            self.close()

    async def __aiter__(self) -> AsyncIterator[Step]:
        self._start_run()
        try:
            for item in self._handle_requests(is_async=True):
                if isinstance(item, Step):
                    yield item
                else:
                    await item
        finally:
            await self._thread.stop_async()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._thread.stop_async()

    def _start_run(self) -> None:
        if self._thread.future:
            raise UsageError("A stream can be iterated only once. Call `stream` again to repeat the task.")
        self._thread.start(partial(self._execute_run, self._thread))

    def _handle_requests(self, *, is_async: bool) -> Iterator[Step | Coroutine[Any, Any, None]]:
        """Reply to the run's requests until it ends, for both `__iter__` and `__aiter__`.

        Yield each step for the user, and each coroutine that the consumer must run before it resumes this generator.
        If `is_async` is true, waiting for a request is such a coroutine, so that the event loop is not blocked.
        """
        while True:
            if is_async:
                yield self._thread.wait_for_request()
            request = self._thread.get_request()
            if request is None:
                break
            if isinstance(request.message, Step):
                yield request.message
                request.reply.set_result(None)
            elif not self._thread.cancel_event.is_set():
                with _forward_errors(request):
                    value = request.message()
                    if inspect.isawaitable(value):
                        yield _reply_when_complete(request, value)
                    else:
                        request.reply.set_result(value)
        self._thread.get_result()  # raises any unhandled exception of the run


async def _reply_when_complete(request: CallerRequest[StreamMessage], awaitable: Awaitable[Any]) -> None:
    with _forward_errors(request):
        request.reply.set_result(await awaitable)


@contextmanager
def _forward_errors(request: CallerRequest[StreamMessage]) -> Iterator[None]:
    """Reply to `request` with an exception from a user function.

    `ActionFailed` is reported to the model. Any other exception ends the run, and propagates to the caller.
    """
    try:
        yield
    except ActionFailed as error:
        request.reply.set_exception(error)
    except Exception as error:
        abort_error = RunAbortedError("failed", f"A callback or custom action raised {type(error).__name__}: {error}.")
        abort_error.__cause__ = error  # the run stores its traceback
        request.reply.set_exception(abort_error)
        raise
