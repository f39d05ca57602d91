"""The classes of the control detector, and the matching of proposals to labeled boxes."""

from collections.abc import Sequence
from typing import NamedTuple

from perception.controls.proposals import Proposal
from perception.geometry import get_containment_ratio, get_overlap_ratio
from perception.screen import Box

# Each name is ROLE or ROLE:STATE:SHAPE. `ControlDetector` reads the names from the model's metadata.
CLASS_NAMES = (
    "background",
    "button",
    "text_field",
    *(f"toggle:{state}:{shape}" for shape in ("switch", "checkbox", "radio") for state in ("checked", "unchecked")),
    "slider",
    "tab",
    "key",
)
WIDTH, HEIGHT = 416, 896  # of a synthetic screen, in dp

type Rectangle = tuple[float, float, float, float]  # left, top, right, bottom


class Label(NamedTuple):
    box: Rectangle
    class_mask: int  # several bits are set if the exact class is unknown
    is_box_exact: bool = True  # the bounds in a dump include padding, or exclude the icons of a field


def get_class_mask(*prefixes: str) -> int:
    """Return the bit mask of the classes whose names start with one of `prefixes`."""
    return sum(1 << index for index, name in enumerate(CLASS_NAMES) if name.startswith(prefixes))


BACKGROUND_MASK, FIELD_MASK, ANY_CLASS_MASK = map(get_class_mask, ("background", "text_field", ""))


def find_allowed_classes(proposal: Proposal, labels: Sequence[Label], background_mask: int) -> int:
    """Return the bit mask of the classes that are correct for `proposal`."""
    class_mask, box = background_mask, proposal.box
    for label in labels:
        left, top, right, bottom = label.box
        if left > box.right or right < box.left or top > box.bottom or bottom < box.top:
            continue
        label_box = Box(*map(round, label.box))
        if label.class_mask & BACKGROUND_MASK:
            if max(get_containment_ratio(box, label_box), get_overlap_ratio(box, label_box) * 2) > 0.6:
                class_mask |= label.class_mask
        elif _is_match(proposal, label_box, label):
            return label.class_mask
        elif get_overlap_ratio(box, label_box) > (0.4 if label.is_box_exact else 0.08):
            class_mask |= label.class_mask
    return class_mask


def _is_match(proposal: Proposal, label_box: Box, label: Label) -> bool:
    kind, box = proposal
    is_field = label.class_mask == FIELD_MASK
    if kind == "app_bar":
        return is_field and abs(label_box.center[1] - box.center[1]) < 16 and label_box.width > 0.45 * box.width
    if kind == "underline":
        is_at_bottom = -9 < box.bottom - label_box.bottom < 12
        return is_field and is_at_bottom and label_box.width > 0.6 * box.width and label_box.height < 70
    if label.is_box_exact:
        return get_overlap_ratio(box, label_box) > 0.55
    if is_field:
        return get_overlap_ratio(box, label_box) > 0.4
    is_centered = max(abs(a - b) for a, b in zip(box.center, label_box.center, strict=True)) < 6
    return is_centered and box.height >= 15
