"""Redaction of the strings in a record or an event."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from mobile_agent.records.events import RunEvent
from mobile_agent.records.models import Record

# These keys hold file names and enumeration values, which a short secret such as "0001" must not rewrite.
_STRUCTURAL_KEYS = {
    "before",
    "after",
    "final_screen",
    "images",
    "run_dir",
    "status",
    "outcome",
    "by",
    "kind",
    "states",
    "region",
    "role",
}
# These keys hold arbitrary JSON from a model or names from the user, in which no key is structural.
_FREE_FORM_KEYS = {"answer", "action", "values", "variables"}


# The names of screens are file names. A UI tree comes from a masked screen, and redaction would corrupt its bounds.
_UNREDACTED_EVENT_FIELDS = {"name", "screen_name", "xml"}


def redact_event(event: RunEvent, redact: Callable[[str], str]) -> RunEvent:
    """Return a copy of `event` with `redact` applied to each of its strings and records."""
    changes: dict[str, Any] = {
        name: redact(value) if isinstance(value, str) else redact_record(value, redact)
        for name, value in vars(event).items()
        if isinstance(value, str | Record) and name not in _UNREDACTED_EVENT_FIELDS
    }
    return replace(event, **changes)


def redact_record[R: Record](record: R, redact: Callable[[str], str]) -> R:
    """Return a copy of `record` with `redact` applied to each of its strings."""
    return record.model_validate(_redact_json(record.model_dump(mode="json"), redact, is_free_form=False))


def _redact_json(value: Any, redact: Callable[[str], str], *, is_free_form: bool) -> Any:
    if isinstance(value, dict):
        return {
            key: item
            if key in _STRUCTURAL_KEYS and not is_free_form
            else _redact_json(item, redact, is_free_form=is_free_form or key in _FREE_FORM_KEYS)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_redact_json(item, redact, is_free_form=is_free_form) for item in value]
    return redact(value) if isinstance(value, str) else value
