"""Chooses the cheapest evidence that decides whether a field contains the typed text."""

import logging
import time
from dataclasses import replace

from mobile_agent.execution.read_back.comparison import differs_only_in_grouping
from mobile_agent.execution.read_back.models import UNKNOWN_READING, FieldReading, TypedText
from mobile_agent.execution.read_back.pixel_reader import has_text_response, read_field_from_pixels
from mobile_agent.execution.read_back.tree_reader import get_raw_tree, read_field_from_tree
from mobile_agent.observation.models import Observation
from mobile_agent.observation.observer import ScreenObserver

_LATE_TEXT_TIMEOUT = 3.0  # seconds, for a busy app to show the text
_logger = logging.getLogger(__name__)


class FieldVerifier:
    def __init__(self, observer: ScreenObserver) -> None:
        self._observer = observer

    def read_field(self, typed: TypedText, after: Observation) -> tuple[FieldReading, Observation]:
        """Return the reading of the field, and the newest observation. `after` is the stable screen after typing."""
        start_time = time.monotonic()
        reading, after = self._find_verdict(typed, self._observer.merge_ui_tree(after))
        _logger.debug("Read-back: status=%s after %.3f s", reading.status, time.monotonic() - start_time)
        return reading, after

    def _find_verdict(self, typed: TypedText, after: Observation) -> tuple[FieldReading, Observation]:
        reading = _compare_field(typed, after)
        if reading.status == "match":
            return reading, after
        if reading.has_no_input and not self._observer.find_changes(typed.before, after.frame):
            after = self._observer.wait_for_stable_screen(after, _LATE_TEXT_TIMEOUT)
        if after.tree and not after.tree.done():
            after = self._observer.merge_ui_tree(after, timeout=None)
            reading = _compare_field(typed, after)
            if reading.status == "match" or not get_raw_tree(after):
                return reading, after
        # An earlier tree may precede the last character, so only a new one justifies a repair.
        after = self._observer.capture_with_fresh_tree()
        return _compare_field(typed, after), after


def confirm_repair(first_reading: FieldReading, reading: FieldReading) -> FieldReading:
    """Return the final result, given the readings before and after a repair."""
    if reading.status == "unknown" and not reading.actual:
        return first_reading
    # Typing faults are nondeterministic, so a repeated spacing difference comes from the input filter or OCR.
    is_repeated = reading.actual == first_reading.actual != ""
    if is_repeated and differs_only_in_grouping(reading.actual, reading.expected):
        return replace(reading, status="match")
    return reading


def _compare_field(typed: TypedText, after: Observation) -> FieldReading:
    reading = read_field_from_tree(typed, after) if get_raw_tree(after) else UNKNOWN_READING
    # The text became a chip, the field submitted it and cleared itself, or the app does not report its text.
    if reading.has_no_input and has_text_response(typed, after.screen):
        reading = UNKNOWN_READING
    if reading.status != "unknown":
        return reading
    if typed.is_secret:  # a field may show it as dots, and an OCR error must not cause a retry
        return UNKNOWN_READING
    reading = read_field_from_pixels(typed, after)
    # If the tree has no such field, a replacement could reach another one.
    return replace(reading, repair_actions=()) if after.screen.tree else reading
