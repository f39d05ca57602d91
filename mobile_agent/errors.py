"""Run statuses, the application's exceptions, and the mapping from an exception to a status and an exit code."""

from typing import Literal

from agents.errors import AgentError, SetupError
from controller.errors import ActionFailed, DeviceError, DeviceLost, ScreenHidden, UserAbortError
from perception.errors import PerceptionError

Status = Literal[
    "success", "gave_up", "stuck", "limit", "failed_check", "declined", "failed", "device_lost",
    "setup_error", "needs_person", "interrupted",
]  # fmt: skip


class MobileAgentError(Exception):
    """Base class of the application's errors. The message states the cause and what to do next."""

    status: Status = "failed"


class UsageError(MobileAgentError):
    """An argument, a setting or an input file is invalid."""

    status = "setup_error"


class RunAbortedError(MobileAgentError):
    """Ends a run with an unsuccessful `status`."""

    def __init__(self, status: Status, message: str) -> None:
        super().__init__(message)
        self.status = status


class AppCrashError(RunAbortedError):
    """An app that the run uses has crashed, or has stopped responding."""

    def __init__(self, message: str) -> None:
        super().__init__("failed", message)


class RecordWriteError(MobileAgentError):
    """A file of the run directory could not be written, so the run must send no further action."""

    def __init__(self, path: object, error: OSError) -> None:
        super().__init__(f"Cannot write {path}: {error.strerror or error}. Free some space, or change --runs-dir.")


class ActionRejectedError(MobileAgentError):
    """An action was not sent to the device. The message is returned to the component that chooses the next action."""


class PartialActionError(ActionRejectedError):
    """An action failed after some of its input had reached the device."""


class CrashingActionError(PartialActionError):
    """An app crashed during an action of an agent or an MCP client, which may continue."""


class MistypedTextError(PartialActionError):
    """A field does not contain the text that was typed into it, and cannot be submitted until it is corrected."""


class StaleScreenError(ActionRejectedError):
    """The screen changed between the choice of an action and its execution."""


# The lower-level packages cannot import this module, so each has a separate base exception.
# The first matching entry applies, so subclasses precede their base classes.
_STATUS_BY_ERROR_TYPE: dict[type[BaseException], Status] = {
    KeyboardInterrupt: "interrupted",
    UserAbortError: "interrupted",
    ScreenHidden: "needs_person",
    DeviceLost: "device_lost",
    ActionFailed: "failed",
    DeviceError: "setup_error",
    PerceptionError: "setup_error",
    SetupError: "setup_error",
    AgentError: "failed",
    OSError: "setup_error",
}
HANDLED_ERRORS: tuple[type[BaseException], ...] = (MobileAgentError, *_STATUS_BY_ERROR_TYPE)


def classify_error(error: BaseException) -> tuple[Status, str]:
    """Return the status and the message for `error`."""
    if isinstance(error, MobileAgentError):
        return error.status, str(error)
    for error_type, status in _STATUS_BY_ERROR_TYPE.items():
        if isinstance(error, error_type):
            return status, str(error) or ("Interrupted." if status == "interrupted" else f"{type(error).__name__}.")
    # Unlike repr, str does not escape a secret in the message, which redaction would then miss.
    description = f"{type(error).__name__}: {error}".rstrip(".: ")
    return "failed", f"Unexpected error: {description.encode(errors='backslashreplace').decode()}."


def is_unexpected_error(error: BaseException) -> bool:
    """Return whether `error` has no message written for the user, so that only its traceback explains it."""
    if isinstance(error, RunAbortedError) and error.__cause__:
        return is_unexpected_error(error.__cause__)
    return isinstance(error, OSError) or not isinstance(error, HANDLED_ERRORS)


def format_status(status: str) -> str:
    """Return the display label of `status`, such as "Gave up" for "gave_up"."""
    return "Done" if status == "success" else status.replace("_", " ").capitalize()


def format_action_count(action_count: int) -> str:
    return f"{action_count} action{'' if action_count == 1 else 's'} reached the device"


def get_exit_code(status: Status) -> int:
    return {"success": 0, "setup_error": 2, "needs_person": 3, "interrupted": 130}.get(status, 1)
