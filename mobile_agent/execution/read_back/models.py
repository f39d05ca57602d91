"""The input and the result of a read-back."""

from dataclasses import dataclass
from typing import Literal

from controller.actions import Action
from mobile_agent.observation.models import Observation
from perception.screen import Box, Point


@dataclass(frozen=True, repr=False)
class TypedText:
    text: str  # expanded, so it may be a secret
    should_replace: bool
    point: Point | None  # in the field, on `before`; None if unknown
    before: Observation
    is_secret: bool = False
    was_tapped: bool = False  # after `before`, so the tap also changed the screen


@dataclass(frozen=True, repr=False)
class FieldReading:
    status: Literal["match", "mismatch", "unknown"]
    actual: str = ""  # the field's text, unmasked
    expected: str = ""  # the field's previous text with the typed text
    box: Box | None = None
    is_password: bool = False
    has_no_input: bool = False  # none of the typed text arrived
    is_scrolled: bool = False  # only the end is visible, so each of `repair_actions` must be read back by itself
    repair_actions: tuple[Action, ...] = ()  # empty if a repair could lose text or reach another field


UNKNOWN_READING = FieldReading("unknown")
