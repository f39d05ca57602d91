"""The data types that perception produces: `Screen`, `Element` and `Box`."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, NewType

import numpy as np
from numpy.typing import NDArray

type Image = NDArray[np.uint8]  # BGR
# Not `type` aliases, because pydantic reads these when it serializes an `Element`.
Point = tuple[int, int]
State = Literal[
    "clickable", "editable", "focused", "password", "checked", "unchecked", "selected", "disabled", "closes_ad"
]
Region = Literal["status_bar", "app_bar", "content", "overlay", "keyboard", "navigation_bar"]
Role = Literal["button", "text_field", "toggle", "slider", "list_row", "tab", "key", "image", "text"]
SYSTEM_REGIONS: frozenset[Region] = frozenset({"status_bar", "keyboard", "navigation_bar"})
TOGGLE_STATES: frozenset[State] = frozenset({"checked", "unchecked"})


def normalize_text(text: str) -> str:
    """Return `text` in Unicode form NFKC, case-folded and without whitespace."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


class Box(NamedTuple):
    """An axis-aligned rectangle. `right` and `bottom` are exclusive."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def area(self) -> int:
        return self.width * self.height

    @property
    def center(self) -> Point:
        return (self.left + self.right) // 2, (self.top + self.bottom) // 2

    def contains(self, point: Point) -> bool:
        return self.left <= point[0] < self.right and self.top <= point[1] < self.bottom

    def expand(self, margin: int) -> Box:
        """Return the box with `margin` added on every side. `left` and `top` are clamped to 0."""
        return Box(max(self.left - margin, 0), max(self.top - margin, 0), self.right + margin, self.bottom + margin)

    def crop(self, image: Image) -> Image:
        """Return the region of `image` inside the box, as a view that shares its memory."""
        return image[self.top : self.bottom, self.left : self.right]


@dataclass(frozen=True)
class Element:
    number: int  # 1-based, in reading order
    kind: Literal["text", "icon"]
    text: str  # for an icon, its name, or empty if it is unclassified
    box: Box
    point: Point  # the tap point: unoccluded, and on the icon if the element is a label with an icon above it
    states: frozenset[State] = frozenset()
    description: str = ""  # the content description from the UI tree, or the hint of a text field
    region: Region | None = None  # None if it is unknown
    role: Role | None = None  # None if it is unknown
    resource_id: str = ""  # from the UI tree, without the package prefix
    control_label: str = ""  # of a text field, a toggle or a slider: its hint, its description, or its caption
    is_text_exact: bool = False  # `text` is from the UI tree, and not from OCR or the icon classifier

    @property
    def is_keyboard_key(self) -> bool:
        return self.region == "keyboard" and self.role == "key"


@dataclass(frozen=True, eq=False)
class Screen:
    image: Image
    elements: tuple[Element, ...]
    title: str = ""  # empty if the page has no heading
    overlay: Box | None = None  # the bounds of a dialog, sheet or ad in front of the page
    tree: str | None = None  # the XML of the UI tree, if it was merged into `elements`
    has_illegible_script: bool = False  # OCR cannot read much of the text, and no UI tree supplies it

    @property
    def size(self) -> tuple[int, int]:
        return self.image.shape[1], self.image.shape[0]

    @property
    def focused_fields(self) -> list[Element]:
        return [element for element in self.elements if {"focused", "editable"} <= element.states]

    @property
    def foreground_elements(self) -> list[Element]:
        """The elements inside the overlay, or all elements if there is none."""
        return find_foreground_elements(self.elements, self.overlay)

    def is_in_overlay(self, point: Point) -> bool:
        return self.overlay is not None and self.overlay.contains(point)

    def is_obscured(self, element: Element) -> bool:
        """Return whether the overlay would intercept a tap on `element`."""
        is_outside_overlay = self.overlay is not None and not self.overlay.contains(element.point)
        # The close button of an ad is often outside the ad's panel.
        return is_outside_overlay and "closes_ad" not in element.states

    @property
    def text(self) -> str:
        return "\n".join(element.text for element in self.elements if element.kind == "text")


# A screen whose secrets are masked. Whatever sends or saves a screen takes this type, so mypy reports an unmasked one.
MaskedScreen = NewType("MaskedScreen", Screen)


def find_foreground_elements(elements: Iterable[Element], overlay: Box | None) -> list[Element]:
    return [element for element in elements if overlay is None or overlay.contains(element.box.center)]
