"""Detects a dialog, sheet or ad in front of a dimmed page, and the buttons that only dismiss an ad.

The scrim is the translucent dark layer that dims the page.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from perception.geometry import get_bounding_box, is_on_same_line
from perception.image_processing import Plane, create_kernel, find_component_boxes, get_channel_maximum
from perception.scaled_image import MIN_STATUS_BAR_HEIGHT, NAVIGATION_BAR_HEIGHT, ScaledImage
from perception.screen import Box, Element, find_foreground_elements

MAX_DIMMED_BRIGHTNESS = 185  # the lightest scrim in use, 32% black, reduces white to 173
MIN_PANEL_WIDTH, MIN_PANEL_HEIGHT = 150, 70  # dp
CLOSE_ICON_LABEL = re.compile(r"((btn|iv|img|ad) )?(close|dismiss|关闭|關閉)( (button|icon|btn))?", re.I)
SKIP_LABEL = re.compile(
    r"\W*(\d+\s*[s秒]?\W*)?(skip(\s+ads?)?|close\s+ad|[跳略]过(广告)?|跳過(廣告)?|关闭广告)\W*(\d+\s*[s秒]?\W*)?", re.I
)
CONSENT_KEYWORD = re.compile(
    r"\b(allow|permissions?|consent|agree|accept|cookies?|privacy|terms|deny|grant)\b"
    r"|允许|允許|权限|權限|同意|隐私|隱私|协议|協議|授权|授權|条款",
    re.I,
)


def find_overlay(screenshot: ScaledImage) -> Box | None:
    """Return the bounds of a panel outside which the page has no bright pixels, or None if there is no such panel.

    A dark theme is not mistaken for a scrim, because its text is bright.
    """
    brightness = get_channel_maximum(screenshot.dp_image)
    height, width = brightness.shape
    page_box = Box(0, MIN_STATUS_BAR_HEIGHT * 2, width, height - NAVIGATION_BAR_HEIGHT)
    if page_box.height < MIN_PANEL_HEIGHT:
        return None
    bright_mask: Plane = brightness > MAX_DIMMED_BRIGHTNESS
    scrim_brightness = int(np.median(page_box.crop(brightness)[::4, [width // 50, -1 - width // 50]].min(1)))
    for is_dark_theme, surface_mask in ((False, bright_mask), (True, brightness > scrim_brightness + 12)):
        panels = find_component_boxes(cv2.morphologyEx(surface_mask.view(np.uint8), cv2.MORPH_OPEN, create_kernel(5)))
        panels = [box for box in panels if box.width >= MIN_PANEL_WIDTH and box.height >= MIN_PANEL_HEIGHT]
        panels = [box for box in panels if box.crop(bright_mask).any()]
        if not panels:
            continue
        outside_mask: Plane = np.zeros_like(bright_mask)
        page_box.crop(outside_mask)[:] = True
        # A keyboard below a dialog is not dimmed, and the close button or banner of an ad may be outside its panel.
        floating_panels = [box for box in panels if box.bottom < page_box.bottom - 8]
        overlay = get_bounding_box(floating_panels or panels)
        for box in (*panels, overlay):
            box.expand(4).crop(outside_mask)[:] = False
        if overlay.top < page_box.top or outside_mask.sum() < 0.08 * page_box.area:
            continue
        if is_dark_theme:
            is_dimmed = _has_content(brightness, outside_mask) and bright_mask[outside_mask].mean() <= 0.0002
        else:
            is_dimmed = bright_mask[outside_mask].mean() <= 0.004 and not _has_bright_title(bright_mask, overlay)
        if is_dimmed:
            return screenshot.to_pixels(overlay)
    return None


def _has_bright_title(bright_mask: Plane, panel: Box) -> bool:
    """Return whether the app bar has bright text, as on a dark page with one bright image. A scrim would dim it."""
    top, bottom = MIN_STATUS_BAR_HEIGHT * 2, min(MIN_STATUS_BAR_HEIGHT * 4, panel.top - 4)
    app_bar = bright_mask[top:bottom, : bright_mask.shape[1] * 3 // 4]
    return len(find_component_boxes(np.ascontiguousarray(app_bar))) >= 4 if app_bar.size else False


def _has_content(brightness: Plane, mask: Plane) -> bool:
    return bool((cv2.morphologyEx(brightness, cv2.MORPH_GRADIENT, create_kernel(2))[mask] > 16).sum() > 150)


def mark_ad_close_buttons(screenshot: ScaledImage, elements: Sequence[Element], overlay: Box | None) -> list[Element]:
    """Return `elements` with the state `closes_ad` added to each button that dismisses an ad.

    No element of a consent or permission dialog is marked: closing the dialog answers it, which only the user may do.
    """
    foreground_elements = find_foreground_elements(elements, overlay)
    if any(CONSENT_KEYWORD.search(element.text) for element in foreground_elements if element.kind == "text"):
        return list(elements)

    def is_close_button(element: Element) -> bool:
        labels = element.text, element.description
        if overlay is None:
            return any(map(SKIP_LABEL.fullmatch, labels))
        is_outside_overlay = not overlay.contains(element.box.center)
        if is_outside_overlay and element.box.crop(screenshot.gray).max() <= MAX_DIMMED_BRIGHTNESS:
            return False  # it belongs to the dimmed page
        # A cross in the row of a text field clears that field.
        is_in_field_row = any(
            "editable" in field.states and is_on_same_line(field.box, element.box) for field in foreground_elements
        )
        if element.kind == "icon":
            is_cross = any(map(CLOSE_ICON_LABEL.fullmatch, labels))
        else:
            is_cross = element.text in ("×", "✕", "✖")
        return any(map(SKIP_LABEL.fullmatch, labels)) or (is_cross and not is_in_field_row)

    return [replace(e, states=e.states | {"closes_ad"}) if is_close_button(e) else e for e in elements]
