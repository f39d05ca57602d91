"""The types that a driver's checks exchange with `mobile-agent doctor`."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal, NamedTuple

from controller.device import Device

# "warn" limits what a run can do, and "fail" prevents a run.
type CheckStatus = Literal["ok", "warn", "fail"]
type CheckOutcome = tuple[CheckStatus, str]


class CheckResult(NamedTuple):
    name: str
    status: CheckStatus
    message: str  # the observation and, unless `status` is "ok", the fix


@dataclass(frozen=True)
class DiagnosticsContext:
    """The options and functions that the application supplies to a driver's checks."""

    requires_tree: bool  # `--perception tree`
    should_restore_keyboard: bool  # `--restore-keyboard`
    # Calls a named check, and converts a handled error to the status "fail".
    run_check: Callable[[str, Callable[[], CheckOutcome]], CheckResult]
    check_screenshot: Callable[[Device], CheckOutcome]
    # Yields False if a run holds the lease. Otherwise it holds the lease, and closes the device on exit.
    try_acquire_lease: Callable[[Device], AbstractContextManager[bool]]
