"""Enforces a run's step, token and time limits, and its cancellation."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from mobile_agent.errors import RunAbortedError
from mobile_agent.records.recorder import RunRecorder
from mobile_agent.settings import Settings

CLEANUP_TIMEOUT = 120.0


class RunLimits:
    def __init__(self, settings: Settings, recorder: RunRecorder, cancel: threading.Event) -> None:
        self._settings = settings
        self._recorder = recorder
        self._cancel = cancel
        self._deadline = time.monotonic() + settings.max_seconds
        self._ignores_cancel = False
        self._exempt_tokens = self._exempt_steps = 0

    def check_limits(self) -> None:
        """Raise if the run is cancelled, out of time or tokens, or no longer recorded.

        Every wait and every input calls this.
        """
        self._recorder.check_subscribers()
        max_seconds, max_tokens = self._settings.max_seconds, self._settings.max_tokens
        if self._cancel.is_set() and not self._ignores_cancel:
            raise RunAbortedError("interrupted", "Cancelled.")
        if time.monotonic() > self._deadline:
            raise RunAbortedError("limit", f"Stopped after {max_seconds:g} s. Raise --max-seconds to allow more.")
        if self._recorder.input_tokens + self._recorder.output_tokens - self._exempt_tokens > max_tokens:
            raise RunAbortedError("limit", f"Stopped after {max_tokens} tokens. Raise --max-tokens to allow more.")

    def check_step_limit(self) -> None:
        """Raise if the agents have used `max_steps`. A flow's own steps do not count, because a flow is finite."""
        max_steps = self._settings.max_steps
        if self._count_agent_steps() - self._exempt_steps >= max_steps:
            raise RunAbortedError("limit", f"Stopped after {max_steps} steps. Raise --max-steps to allow more.")

    def _count_agent_steps(self) -> int:
        return sum(step.by == "agent" for step in self._recorder.steps)

    @contextmanager
    def allow_cleanup(self) -> Iterator[None]:
        """Give the context `CLEANUP_TIMEOUT` seconds and its own steps and tokens, also if the run has been stopped."""
        state = self._ignores_cancel, self._exempt_tokens, self._exempt_steps
        self._ignores_cancel = self._cancel.is_set()
        self._exempt_tokens = self._recorder.input_tokens + self._recorder.output_tokens
        self._exempt_steps = self._count_agent_steps()
        extension = time.monotonic() + CLEANUP_TIMEOUT - self._deadline
        extension = extension if self._ignores_cancel else max(extension, 0)
        self._deadline += extension
        try:
            yield
        finally:
            self._deadline -= extension
            self._ignores_cancel, self._exempt_tokens, self._exempt_steps = state

    @contextmanager
    def pause_deadline(self) -> Iterator[None]:
        """Exclude the time inside the context, such as a wait for the user, from `max_seconds`."""
        start_time = time.monotonic()
        try:
            yield
        finally:
            self._deadline += time.monotonic() - start_time
