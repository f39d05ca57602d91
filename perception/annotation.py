"""Draws the outline and number of each element on a screenshot, for a model or a user."""

import cv2
import numpy as np

from perception.geometry import get_bounding_box, intersect_boxes
from perception.scaled_image import is_phone_shaped
from perception.screen import Box, Element, Image, Screen

COLOR_BY_KIND = {"text": (40, 30, 205), "icon": (190, 80, 0)}
WHITE = (255, 255, 255)
FONT = cv2.FONT_HERSHEY_SIMPLEX
# A tag is the filled rectangle that shows a number. It is placed where it has the lowest cost on a grid.
CELL_SIZE = 4  # pixels
# Costs per cell. Covering content costs 1. A tag near a different element could be attributed to that element.
NEIGHBOR_COST = 0.4
TAG_OVERLAP_COST = 10
ELEMENT_CONTENT_COST = 25  # of a cell that shows a part of any element
MAX_BLANK_CONTRAST = 24  # gray levels


def draw_element_numbers(screen: Screen) -> Image:
    """Return an annotated copy of `screen.image`."""
    image = screen.image.copy()
    width, height = screen.size
    # Digits are 11 pixels tall after a phone screenshot is scaled to a width of 600. Wide screens are scaled less.
    digit_height = max(10, round(width / 54 if is_phone_shaped(image) else max(width, height) / 150))
    thickness = max(1, round(digit_height / 9))
    font_scale = cv2.getFontScaleFromHeight(FONT, digit_height, thickness)
    boxes = [_get_outline_box(element, digit_height).expand(thickness * 2) for element in screen.elements]
    samples = np.ascontiguousarray(image[::CELL_SIZE, ::CELL_SIZE, 1])
    costs = (cv2.morphologyEx(samples, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)) > MAX_BLANK_CONTRAST).astype(
        np.float32
    )
    small_boxes = {element.box for element in screen.elements if element.box.height < 3 * digit_height}
    for element in screen.elements:
        element_costs = costs[_get_cells(element.box)]
        # The samples miss thin strokes, so the whole box of a small element counts as content.
        element_costs[(element_costs > 0) | (element.box in small_boxes)] = ELEMENT_CONTENT_COST
    for element, box in zip(screen.elements, boxes, strict=True):
        costs[_get_cells(box.expand(digit_height))] += NEIGHBOR_COST
        # The white border keeps the outline visible on a background of the same color.
        cv2.rectangle(image, box[:2], box[2:], WHITE, thickness + 1)
        cv2.rectangle(image, box[:2], box[2:], COLOR_BY_KIND[element.kind], max(1, thickness - 1))
    for box in small_boxes:  # an outline may cross a neighbor, or its own element at the edge of the screen
        box.crop(image)[:] = box.crop(screen.image)
    for element, box in zip(screen.elements, boxes, strict=True):
        label = str(element.number)
        (label_width, _), _ = cv2.getTextSize(label, FONT, font_scale, thickness)
        tag_size = label_width + 2 * thickness, digit_height + 4 * thickness
        candidates = _list_tag_candidates(box, *tag_size, Box(0, 0, width, height))
        costs[_get_cells(box.expand(digit_height))] -= NEIGHBOR_COST
        candidates.sort(
            key={c: float(costs[_get_cells(c)].sum()) + 3 * i for i, c in enumerate(candidates)}.__getitem__
        )
        tag = next((c for c in candidates if not _covers_content(screen.image, c, element.box)), candidates[0])
        costs[_get_cells(box.expand(digit_height))] += NEIGHBOR_COST
        costs[_get_cells(tag)] += TAG_OVERLAP_COST
        last_pixel = tag.right - 1, tag.bottom - 1
        cv2.rectangle(image, tag[:2], last_pixel, COLOR_BY_KIND[element.kind], cv2.FILLED)
        cv2.rectangle(image, tag[:2], last_pixel, WHITE, 1)
        origin = tag.left + thickness, tag.bottom - 2 * thickness
        cv2.putText(image, label, origin, FONT, font_scale, WHITE, thickness, cv2.LINE_AA)
    return image


def _get_outline_box(element: Element, margin: int) -> Box:
    """Return the box of `element`, extended over the icon above it if its tap point is on that icon."""
    box, (x, y) = element.box, element.point
    if y >= box.top:
        return box
    return get_bounding_box((box, Box(x, y, x, y).expand(max(box.top - y - margin // 2, 0))))


def _list_tag_candidates(box: Box, tag_width: int, tag_height: int, bounds: Box) -> list[Box]:
    """Return the tag positions that are adjacent to `box` and inside `bounds`, in order of preference."""
    left, above, right, inner_right = box.left - tag_width, box.top - tag_height, box.right, box.right - tag_width
    origins = [
        (left, box.top),
        (box.left, box.top),
        (right, box.top),
        (box.left, above),
        (inner_right, above),
        (box.left, box.bottom),
        (inner_right, box.bottom),
        (inner_right, box.top),
        (left, above + tag_height // 2),
        (left, above),
        (right, above),
        (right + tag_width // 2, box.top),
    ]
    max_x, max_y = bounds.width - tag_width, bounds.height - tag_height
    clamped_origins = ((max(0, min(x, max_x)), max(0, min(y, max_y))) for x, y in origins)
    return [intersect_boxes(Box(x, y, x + tag_width, y + tag_height), bounds) for x, y in clamped_origins]


def _covers_content(image: Image, tag: Box, element_box: Box) -> bool:
    """Return whether `tag` hides a part of `element_box` that is not blank, as most of a text field is."""
    overlap = intersect_boxes(tag, element_box)
    return bool(overlap.area) and int(np.ptp(overlap.crop(image)[..., 1])) > MAX_BLANK_CONTRAST


def _get_cells(box: Box) -> tuple[slice, slice]:
    rows = slice(box.top // CELL_SIZE, box.bottom // CELL_SIZE + 1)
    columns = slice(box.left // CELL_SIZE, box.right // CELL_SIZE + 1)
    return rows, columns
