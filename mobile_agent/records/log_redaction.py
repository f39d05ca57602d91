"""Redaction of the project's log records, for whichever handler receives them."""

import logging
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

PACKAGE_NAMES = ("agents", "controller", "mobile_agent", "perception")
_active_redactors: list[Callable[[str], str]] = []


@contextmanager
def redact_logs(redact: Callable[[str], str]) -> Iterator[None]:
    """Apply `redact` to each record that the project logs inside the context, on any thread."""
    _install_record_factory()
    _active_redactors.append(redact)
    try:
        yield
    finally:
        _active_redactors.remove(redact)


@cache
def _install_record_factory() -> None:
    """A logger's filter would miss its child loggers, and a handler's filter the handlers of an embedding program."""
    create_record = logging.getLogRecordFactory()

    def create_redacted_record(*arguments: Any, **options: Any) -> logging.LogRecord:
        record = create_record(*arguments, **options)
        if (record.name or "").partition(".")[0] in PACKAGE_NAMES:
            for redact in tuple(_active_redactors):
                record.msg, record.args = redact(record.getMessage()), ()
                if record.exc_info and record.exc_info[1]:
                    record.exc_text = redact(record.exc_text or "".join(traceback.format_exception(record.exc_info[1])))
        return record

    logging.setLogRecordFactory(create_redacted_record)
