"""Approvals, questions and takeovers. Without the matching callback, the run ends as `needs_person`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from typing import TYPE_CHECKING

from controller import capabilities
from mobile_agent.errors import RunAbortedError
from mobile_agent.runtime.limits import RunLimits

if TYPE_CHECKING:
    from controller.device import Device


@dataclass(frozen=True)
class Approval:
    """A risky action that requires the user's approval."""

    kind: str  # such as pay, delete or consent
    action: str  # such as: tap "Pay now"
    evidence: str  # the text on the screen that made the action risky
    app: str
    element: str = ""  # the label of the touched element; empty for a key or an element with no label
    amount: str = ""  # of a payment or a transfer, as the screen shows it; empty if the screen is ambiguous
    reason: str = ""  # how `evidence` relates to the element, such as: the dialog says

    @property
    def explanation(self) -> str:
        return f'{self.reason} "{self.evidence}"' if self.reason else self.evidence

    def list_details(self) -> list[tuple[str, str]]:
        """Return the caption and the value of each fact that a prompt shows."""
        details = {"Element": self.element, "Amount": self.amount, "Evidence": self.explanation, "App": self.app}
        return [(caption, value) for caption, value in details.items() if value]

    def __str__(self) -> str:
        location = f" in {self.app}" if self.app else ""
        return f"{self.action}{location} ({self.kind}{self.amount and f' {self.amount}'}: {self.explanation})"


@dataclass(frozen=True)
class UserCallbacks:
    approve: Callable[[Approval], bool] | None = None
    ask: Callable[[str], str] | None = None
    take_over: Callable[[str], object] | None = None  # returns when the user has finished with the device


class UserPrompter:
    """Calls the user's callbacks with secrets redacted and the run's deadline paused."""

    def __init__(
        self, callbacks: UserCallbacks, device: Device, limits: RunLimits, redact: Callable[[str], str]
    ) -> None:
        self._callbacks = callbacks
        self._device = device
        self._limits = limits
        self._redact = redact
        self.answers: list[str] = []

    def request_approval(self, approval: Approval, *, can_preapprove: bool = True) -> None:
        """Return if the user approves, and otherwise raise `RunAbortedError`."""
        approval = Approval(approval.kind, *map(self._redact, astuple(approval)[1:]))
        if self._callbacks.approve is None:
            rule = f'approve = ["{approval.kind}"]'
            remedy = f"Run it in a terminal, or allow it ahead with --yes or the setting {rule}."
            if not can_preapprove:
                remedy = "Check the orders on the device before you run the task again. --yes does not allow a repeat."
            raise RunAbortedError("needs_person", f"Stopped before {approval}, which needs approval. {remedy}")
        with self._wait_for_user():
            if self._callbacks.approve(approval) is not True:
                raise RunAbortedError("declined", f"Not approved: {approval}.")

    def ask_question(self, question: str) -> str:
        if self._callbacks.ask is None:
            remedy = "Put the answer in the instruction and run it again."
            raise RunAbortedError("needs_person", f"The agent asks: {question} {remedy}")
        with self._wait_for_user():
            self.answers.append(self._callbacks.ask(self._redact(question)))
        return self.answers[-1]

    def request_takeover(self, reason: str) -> None:
        if self._callbacks.take_over is None:
            raise RunAbortedError("needs_person", f"{reason} Deal with it on the device, then run the task again.")
        self._device.close()  # restores the user's own keyboard
        with self._wait_for_user():
            self._callbacks.take_over(self._redact(reason))
        self._limits.check_limits()

    @contextmanager
    def _wait_for_user(self) -> Iterator[None]:
        with self._limits.pause_deadline(), capabilities.create_user_prompt_context(self._device):
            yield
