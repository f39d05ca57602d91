"""Finds the text field that belongs to a label. A tap on the label itself would not move the focus."""

import cv2

from perception.geometry import get_containment_ratio, get_vertical_gap, is_on_same_line
from perception.scaled_image import is_phone_shaped
from perception.screen import Box, Element, Point, Screen


def find_field_point(screen: Screen, label: Element) -> Point:
    """Return the center of the text field to the right of `label` or directly below it.

    Return `label.point` if the label is itself a control, is inside a field, or has no adjacent field.
    """
    if label.kind == "icon" or label.states & {"editable", "clickable"}:
        return label.point
    box, fields = label.box, [element.box for element in screen.elements if "editable" in element.states]
    if not (screen.tree or is_phone_shaped(screen.image)):
        fields = _detect_field_outlines(screen, box.height)
    if any(field.contains(label.point) for field in fields):
        return label.point
    right_fields = [field for field in fields if field.left >= box.right and is_on_same_line(field, box)]
    lower_fields = [
        field
        for field in fields
        if field.top >= box.bottom
        and get_vertical_gap(box, field) < 2 * box.height
        and abs(field.left - box.left) < 2 * box.height
    ]
    candidates = right_fields or lower_fields
    return min(candidates, key=lambda field: field.left).center if candidates else label.point


def _detect_field_outlines(screen: Screen, line_height: int) -> list[Box]:
    """Return the wide rectangles that are about one text line high and contain no smaller such rectangle."""
    contours, _ = cv2.findContours(cv2.Canny(screen.image, 20, 60), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    outlines = []
    for contour in contours:
        x, y, width, height = cv2.boundingRect(contour)
        is_field_sized = 1.2 * line_height < height < 6 * line_height and width > 4 * height
        if is_field_sized and cv2.contourArea(contour) > 0.8 * width * height:
            outlines.append(Box(x, y, x + width, y + height))
    return [
        outline
        for outline in outlines
        if not any(box.area < 0.7 * outline.area and get_containment_ratio(box, outline) > 0.9 for box in outlines)
    ]
