"""The errors raised when a flow step does not match the screen, or ends the run."""

from collections.abc import Iterator
from contextlib import contextmanager

from mobile_agent.errors import RunAbortedError, Status
from mobile_agent.flows.syntax.parser import FlowLine


class LineFailedError(RunAbortedError):
    """A flow line ends the run. `message` names the line, and `reason` is the cause alone."""

    def __init__(self, status: Status, message: str, reason: str) -> None:
        super().__init__(status, message)
        self.reason = reason


class StepMismatchError(Exception):
    """A step does not match the screen. The message is a lowercase clause that follows the step's line number."""

    def __init__(self, reason: str, *, is_absent: bool = False) -> None:
        super().__init__(reason)
        self.is_absent = is_absent  # the target is not visible, so scrolling may reveal it


class FalseAssertionError(StepMismatchError):
    """The element of an assertion was found, and has another state or value."""


class ElementObscuredError(StepMismatchError):
    """The target is on the screen, but behind a pop-up."""

    def __init__(self, target_name: str) -> None:
        super().__init__(f"a pop-up covers {target_name}")


@contextmanager
def add_line_to_error(line: FlowLine) -> Iterator[None]:
    try:
        yield
    except RunAbortedError as error:
        raise LineFailedError(error.status, f"Stopped at {line}. {error}", str(error)) from error.__cause__
