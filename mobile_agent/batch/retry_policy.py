"""Decides whether a failed attempt at a task is retried automatically."""

from mobile_agent.batch.ledger import LedgerEntry
from mobile_agent.batch.tasks import BatchTask

_REPEATABLE_TAGS = frozenset({"repeatable", "可重复"})
# Any other status has a cause that a second attempt does not remove, such as an invalid flow or a missing approval.
_RETRIED_STATES = ("failed", "failed_check", "gave_up", "stuck", "limit")


def has_retry_left(entry: LedgerEntry, max_retries: int) -> bool:
    """Return whether the attempt in `entry` failed in a way that may be transient, and is not the last one allowed."""
    return entry.state in _RETRIED_STATES and len(entry.earlier_attempts) < max_retries


def get_retry_refusal(task: BatchTask, entry: LedgerEntry) -> str:
    """Return the reason why it is unsafe to repeat the attempt in `entry`, or "" if it is safe.

    Hooks are not considered, because they already run once for every task.
    """
    if not entry.irreversible_step or task.tags & _REPEATABLE_TAGS:
        return ""
    return (
        f"Not retried, because that would repeat {entry.irreversible_step}. "
        "If repeating it is harmless, give the task the tag repeatable."
    )
