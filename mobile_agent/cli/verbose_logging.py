"""The debug log that `--verbose` writes to stderr."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from mobile_agent.records.log_redaction import PACKAGE_NAMES
from mobile_agent.terminal_text import replace_control_characters


class _StderrHandler(logging.Handler):
    """Writes to the current `sys.stderr`, which a progress bar replaces in order to print above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            sys.stderr.write(f"{replace_control_characters(self.format(record))}\n")
        except Exception:  # noqa: BLE001 - as in the standard handlers, a logging error must not end the run
            self.handleError(record)


# A single instance is added only once, even if --verbose is passed both before and after a subcommand.
_HANDLER = _StderrHandler()
_HANDLER.setFormatter(logging.Formatter("%(asctime)s.%(msecs)03d %(levelname)s %(name)s: %(message)s", "%H:%M:%S"))


@contextmanager
def enable_debug_logging() -> Iterator[None]:
    """Write all log records of the project's packages to stderr, and restore the loggers on exit."""
    # The root logger is left unchanged, because the debug logs of the SDKs and HTTP libraries contain keys and prompts.
    loggers = [logging.getLogger(name) for name in PACKAGE_NAMES]
    original_states = [(logger, logger.level, logger.propagate) for logger in loggers]
    for logger in loggers:
        logger.addHandler(_HANDLER)
        logger.setLevel(logging.DEBUG)
        logger.propagate = False  # a handler that a library adds to the root logger would repeat each line
    try:
        yield
    finally:
        for logger, level, should_propagate in original_states:
            logger.removeHandler(_HANDLER)
            logger.setLevel(level)
            logger.propagate = should_propagate
