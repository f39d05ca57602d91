"""Synthetic screenshots and matching UI dumps. They test individual rules, not the accuracy on real screens."""

from functools import cache
from pathlib import Path
from xml.sax.saxutils import quoteattr

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from perception.perceiver import Perceiver
from perception.screen import Box
from tests.support.ocr import get_ocr_directory

FONT_PATH = Path(__file__).resolve().parents[2] / "mobile_agent" / "virtual" / "fonts" / "NotoSansCJKsc-subset.otf"


@cache
def get_perceiver():
    return Perceiver("auto", get_ocr_directory())


def parse_screenshot(builder, tree=None):
    return get_perceiver().create_parser().parse_screen(builder.image, tree)


def get_texts(screen):
    return [element.text for element in screen.elements if element.kind == "text"]


def get_icons(screen):
    return [element for element in screen.elements if element.kind == "icon"]


def find_element(screen, label):
    """Return the only element whose text or description equals `label`."""
    (element,) = (element for element in screen.elements if label in (element.text, element.description))
    return element


class ScreenshotBuilder:
    """Draws a screenshot. Its methods take coordinates in dp and return boxes in pixels."""

    def __init__(self, size=(416, 860), scale=2, background="white", foreground="black"):
        self.scale, self.foreground = scale, foreground
        self.canvas = Image.new("RGB", (size[0] * scale, size[1] * scale), background)
        self._draw = ImageDraw.Draw(self.canvas)

    @property
    def image(self):
        """A BGR copy of the canvas."""
        return np.ascontiguousarray(np.asarray(self.canvas)[:, :, ::-1])

    def to_pixels(self, *bounds):
        return Box(*(round(coordinate * self.scale) for coordinate in bounds))

    def draw_text(self, text, x, y, size=16, color=None, anchor="ls"):
        """Draw `text` and return its box. With the default `anchor`, `y` is the baseline."""
        position, font = (x * self.scale, y * self.scale), ImageFont.truetype(FONT_PATH, size * self.scale)
        self._draw.text(position, text, color or self.foreground, font, anchor)
        return Box(*map(round, self._draw.textbbox(position, text, font, anchor)))

    def draw_rectangle(self, bounds, color=None, radius=0):
        box = self.to_pixels(*bounds)
        inclusive_bounds = *box[:2], box.right - 1, box.bottom - 1
        self._draw.rounded_rectangle(inclusive_bounds, radius * self.scale, color or self.foreground)
        return box

    def draw_line(self, *coordinates, color=None, width=2):
        self._draw.line([value * self.scale for value in coordinates], color or self.foreground, width * self.scale)

    def draw_outline(self, *bounds, width=2, radius=0, color=None):
        color = color or self.foreground
        self._draw.rounded_rectangle(self.to_pixels(*bounds), radius * self.scale, None, color, width * self.scale)
        return self.to_pixels(*bounds)

    def draw_cross(self, x, y, radius=7, color=None):
        self.draw_line(x - radius, y - radius, x + radius, y + radius, color=color)
        self.draw_line(x - radius, y + radius, x + radius, y - radius, color=color)
        return self.to_pixels(x - radius, y - radius, x + radius, y + radius)

    def draw_magnifier(self, x, y):
        self._draw.ellipse(self.to_pixels(x - 9, y - 9, x + 4, y + 4), outline=self.foreground, width=2 * self.scale)
        self.draw_line(x + 2, y + 2, x + 9, y + 9)
        return self.to_pixels(x - 9, y - 9, x + 9, y + 9)

    def dim_screen(self):
        self.canvas.paste(self.canvas.point(lambda value: int(value * 0.4)))


def format_node(box, *children, **attributes):
    """Return the XML of a uiautomator node. `class_` becomes `class`, and `content_desc` becomes `content-desc`."""
    attribute_xml = "".join(
        f" {name.strip('_').replace('_', '-')}={quoteattr('true' if value is True else value)}"
        for name, value in attributes.items()
    )
    return f'<node bounds="[{box[0]},{box[1]}][{box[2]},{box[3]}]"{attribute_xml}>{"".join(children)}</node>'


def format_dump(*nodes):
    return f'<?xml version="1.0"?><hierarchy rotation="0">{format_node((0, 0, 9999, 9999), *nodes)}</hierarchy>'
