"""Geometric operations on boxes."""

from collections.abc import Iterable

from perception.screen import Box


def get_bounding_box(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return Box(min(lefts), min(tops), max(rights), max(bottoms))


def intersect_boxes(first: Box, second: Box) -> Box:
    """Return the intersection of two boxes. Its area is 0 if they are disjoint."""
    left, top = max(first.left, second.left), max(first.top, second.top)
    return Box(left, top, max(left, min(first.right, second.right)), max(top, min(first.bottom, second.bottom)))


def get_containment_ratio(box: Box, container: Box) -> float:
    """Return the fraction of the area of `box` that is inside `container`."""
    return intersect_boxes(box, container).area / max(box.area, 1)


def get_overlap_ratio(first: Box, second: Box) -> float:
    """Return the area of the intersection of two boxes divided by the area of their union."""
    overlap = intersect_boxes(first, second).area
    return overlap / max(first.area + second.area - overlap, 1)


def get_horizontal_gap(first: Box, second: Box) -> int:
    """Return the horizontal distance between two boxes. It is negative if their x ranges overlap."""
    return max(first.left, second.left) - min(first.right, second.right)


def get_vertical_gap(first: Box, second: Box) -> int:
    """Return the vertical distance between two boxes. It is negative if their y ranges overlap."""
    return max(first.top, second.top) - min(first.bottom, second.bottom)


def is_on_same_line(first: Box, second: Box) -> bool:
    """Return whether the y ranges of two boxes overlap by more than half of the smaller height."""
    return -get_vertical_gap(first, second) > min(first.height, second.height) / 2


def scale_box(box: Box, factor: float) -> Box:
    return Box(*(round(coordinate * factor) for coordinate in box))


def translate_box(box: Box, offset_x: int, offset_y: int) -> Box:
    return Box(box.left + offset_x, box.top + offset_y, box.right + offset_x, box.bottom + offset_y)


def intersects_any(box: Box, regions: Iterable[Box]) -> bool:
    return any(intersect_boxes(box, region).area for region in regions)
