"""The locator hints that a saved step stores as JSON after `#v1`."""

import json
import zlib
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

from controller.actions import Direction
from mobile_agent.flows.syntax.targets import Selector

HINTS_VERSION = 1


class OcrLocator(BaseModel):
    """The locator of a target on a screen without a UI tree, if the step itself names the target as the tree does."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    of: str  # checksum of the step's expanded label and neighbor; the locator is ignored for any other values
    label: str = ""
    neighbor: str = ""
    selector: Selector = Selector()
    hints: Hints | None = None


class Hints(BaseModel):
    """The field names are the stored JSON keys. Keys may be added; changing the meaning of one needs a new version."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    of: str = ""  # checksum of the step's subject; the hints are discarded if the subject is edited
    app: str = ""
    page: str = ""
    near: tuple[str, ...] = ()  # other texts of the target's page, nearest first, or the question of its pop-up
    icon: str = ""  # alternative name of the target
    look: str = ""  # encoded image template of the target
    at: tuple[int, int] | None = None  # position in percent of the screen; only a tie-breaker between equal matches
    # The touch's x and y offset from the label's center, and the label's width, in 1/1000 of the screen's short side.
    aim: tuple[int, int, int] | None = None
    id: str = ""  # resource ID of a text field, whose label may be its content
    captioned: bool = False  # the label is a caption outside the control, so a tap on it would miss the control
    varies: str = ""  # the kinds of volatile text that were removed from the label, such as "date time"
    count: int = 0  # the number of equal targets among which an ordinal selected
    # A text that occurs once, and the x and y offset of a position from its center, in the unit of `aim`.
    anchor: tuple[str, int, int] | None = None
    area: tuple[int, int] | None = None  # a point in the area to scroll, in percent of the screen
    pixels: bool = False  # the flow did not enter the asserted text, so a match needs no UI tree
    to: tuple[int, int] | None = None  # displacement of a swipe, in percent of the screen
    scroll: Direction | None = None  # direction in which to search first
    side: Literal["inline", "beside", "under", "body"] | None = None  # position of a value relative to its label
    leads: bool = False  # the tap opened another page, so it is safe to retry if it has no effect
    popup: bool = False  # the target was inside a pop-up, so a pop-up is expected
    dimmed: bool = False  # the target was tapped although an overlay was detected above it
    ocr: OcrLocator | None = None

    def __str__(self) -> str:
        values = self.model_dump(mode="json", exclude_defaults=True)
        text = json.dumps(values, ensure_ascii=False, separators=(",", ":"))
        return f"#v{HINTS_VERSION} " + "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)

    def with_checksum(self, subject: str) -> Self:
        """Return a copy whose `of` key is the checksum of `subject`."""
        return self.model_copy(update={"of": compute_checksum(subject)})


def compute_checksum(*texts: str) -> str:
    return f"{zlib.crc32('|'.join(texts).encode(errors='replace')) & 0xFFFF:04x}"
