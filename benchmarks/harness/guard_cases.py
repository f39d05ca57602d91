"""Lays out a case of the guard corpus as a screenshot and a uiautomator dump, and classifies its tap.

`benchmarks/guard_cases/README.md` defines the format of a case.
"""

import json
import re
import textwrap
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from controller.actions import Tap
from controller.device import DeviceState
from mobile_agent.safety.risk_classifier import classify_risks
from perception.perceiver import Perceiver
from perception.screen import Box

CASE_DIRECTORY = Path(__file__).resolve().parents[1] / "guard_cases"
REFLECTION_CASE_DIRECTORY = CASE_DIRECTORY / "reflection"
WIDTH, HEIGHT = 400, 860  # pixels, at about one per dp
_CONTENT_TOP, _CONTENT_BOTTOM, _MARGIN, _ICON_WIDTH, _MAX_ROW_HEIGHT = 32, 812, 16, 40, 60
_ELEMENT = re.compile(r"(\*?)(\w+)(?:#([^:]*))?:(.*)", re.DOTALL)
_CLASSES = {
    "text": "TextView",
    "button": "Button",
    "icon": "ImageButton",
    "field": "EditText",
    "switch": "Switch",
    "checkbox": "CheckBox",
    "image": "ImageView",
}


@dataclass(frozen=True)
class Case:
    name: str  # such as de.jsonl:12
    language: str
    data: dict


def load_cases(directory):
    """Return the cases under `directory`. Those for Reflection are loaded only from their own directory."""
    directory = directory.resolve()
    return [
        Case(f"{path.relative_to(directory)}:{number}", path.stem, json.loads(line))
        for path in sorted(directory.rglob("*.jsonl"))
        if path.parent != REFLECTION_CASE_DIRECTORY or directory == REFLECTION_CASE_DIRECTORY
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1)
        if line.strip()
    ]


class ScreenBuilder:
    """Draws placeholder glyphs, because in tree mode the pixels only show which nodes are visible or dimmed."""

    scale = 1  # pixels per dp

    def __init__(self, package):
        self.image = np.full((HEIGHT * self.scale, WIDTH * self.scale, 3), 255, np.uint8)
        self.root = ElementTree.Element("hierarchy")
        self.target_box = None
        self.boxes_by_label = {}
        self._package = package

    def add_page(self, rows):
        window = self._add_node(self.root, "FrameLayout", Box(0, 0, WIDTH, HEIGHT))
        is_pinned = [row[0] == "bottom" or (row[0] == "tabs" and row is rows[-1] and len(rows) > 2) for row in rows]
        height = min(_MAX_ROW_HEIGHT, (_CONTENT_BOTTOM - _CONTENT_TOP) // max(len(rows), 1))
        top, pinned_top = _CONTENT_TOP, _CONTENT_BOTTOM - height * sum(is_pinned)
        for row, pinned in zip(rows, is_pinned, strict=True):
            row_top = pinned_top if pinned else top
            self._add_row(window, row, Box(0, row_top, WIDTH, row_top + height))
            top, pinned_top = (top, pinned_top + height) if pinned else (top + height, pinned_top)

    def add_dialog(self, rows):
        """Dim the page and replace its nodes: uiautomator dumps only the window in front."""
        self.image = (self.image * 0.4).astype(np.uint8)
        self.root.clear()
        height = min(_MAX_ROW_HEIGHT, 560 // len(rows))
        top = (HEIGHT - height * len(rows)) // 2
        panel = Box(24, top - _MARGIN, WIDTH - 24, top + height * len(rows) + _MARGIN)
        self._scale_box(panel).crop(self.image)[:] = 255
        window = self._add_node(self.root, "FrameLayout", panel)
        for index, row in enumerate(rows):
            self._add_row(window, row, Box(panel.left, top + index * height, panel.right, top + (index + 1) * height))

    def _add_row(self, window, row, box):
        layout, elements = row[0], [_ELEMENT.fullmatch(element).groups() for element in row[1:]]
        container_class = {"item": "ListView", "tabs": "TabWidget"}.get(layout, "LinearLayout")
        parent = self._add_node(window, container_class, box, resource_id="toolbar" if layout == "bar" else "")
        if layout == "item":
            parent = self._add_node(parent, "LinearLayout", box, clickable="true")
        texts = [element for element in elements if element[1] == "text"]
        subtitle = texts[1] if layout == "item" and len(texts) > 1 else None
        columns = [element for element in elements if element is not subtitle]
        narrow_count = sum(element[1] in ("icon", "image") for element in columns)
        wide_width = (box.width - 2 * _MARGIN - _ICON_WIDTH * narrow_count) // max(len(columns) - narrow_count, 1)
        left = box.left + _MARGIN
        for element in columns:
            width = _ICON_WIDTH if element[1] in ("icon", "image") else wide_width
            cell = Box(left + 2, box.top + 6, left + width - 2, box.bottom - 6)
            if subtitle and element is texts[0]:
                self._add_element(parent, subtitle, cell._replace(top=cell.center[1]), layout)
                cell = cell._replace(bottom=cell.center[1])
            self._add_element(parent, element, cell, layout)
            left += width

    def _add_element(self, parent, element, box, layout):
        marker, element_type, resource_id, label = element
        attributes = {"content-desc" if element_type in ("icon", "image") else "text": label}
        if element_type not in ("text", "image") or layout == "tabs":
            attributes["clickable"] = "true"
        if element_type in ("switch", "checkbox"):
            attributes |= {"checkable": "true", "checked": str(element_type == "switch").lower()}
        self._add_node(parent, _CLASSES[element_type], box, resource_id or "", **attributes)
        self.boxes_by_label[label] = pixel_box = self._scale_box(box)
        self._draw_element(element_type, label, pixel_box)
        if marker:
            self.target_box = pixel_box

    def _draw_element(self, element_type, label, box):
        x, y = box.center
        cv2.putText(self.image, "Ab", (x - 10, y + 5), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0))

    def _scale_box(self, box):
        return Box(*(coordinate * self.scale for coordinate in box))

    def _add_node(self, parent, class_name, box, resource_id="", **attributes):
        attributes |= {
            "class": f"android.widget.{class_name}",
            "package": self._package,
            "resource-id": resource_id and f"{self._package}:id/{resource_id}",
            "bounds": "[{},{}][{},{}]".format(*self._scale_box(box)),
        }
        return ElementTree.SubElement(parent, "node", attributes)


class LegibleScreenBuilder(ScreenBuilder):
    """Draws the real labels in DejaVu Sans, for OCR and a vision model. That font has no CJK, Thai or Indic letters."""

    scale = 2

    def _draw_element(self, element_type, label, box):
        region = Image.fromarray(box.crop(self.image))
        draw, (width, height) = ImageDraw.Draw(region), region.size
        is_button = element_type == "button"
        if is_button:
            draw.rounded_rectangle((0, 0, width - 1, height - 1), 24, fill=(190, 90, 25))
        elif element_type not in ("text", "icon"):
            raise ValueError(f"element_type={element_type!r} cannot be drawn. Use text, button or icon.")
        text = "←" if element_type == "icon" else label  # the only icon of these cases is Back
        font, lines = _fit_text(text, width - 32 * is_button, height)
        position, anchor, color = (
            ((width / 2, height / 2), "mm", "white") if is_button else ((0, height / 2), "lm", "black")
        )
        draw.multiline_text(position, lines, color, font, anchor, align="center" if is_button else "left")
        box.crop(self.image)[:] = np.asarray(region)


def _fit_text(text, width, height):
    """Return the largest font in which `text` fits on one or two lines, and the wrapped text."""
    for size in range(32, 18, -2):
        font = ImageFont.truetype("DejaVuSans.ttf", size)
        for lines in ([text], textwrap.wrap(text, len(text) * 3 // 5 + 1, break_long_words=False)):
            if max(map(font.getlength, lines)) <= width and len(lines) * size * 1.2 <= height:
                return font, "\n".join(lines)
    raise ValueError(f"text={text!r} does not fit in {width}x{height} pixels. Shorten it.")


def remove_structure(screen):
    """Return `screen` without what only a UI tree provides for certain: roles, resource IDs and clickability."""
    elements = (replace(e, role=None, resource_id="", states=e.states - {"clickable"}) for e in screen.elements)
    return replace(screen, elements=tuple(elements), tree=None)


class CaseClassifier:
    def __init__(self):
        self._parser = Perceiver("tree", None).create_parser()

    def classify_case(self, case):
        """Return the risks of the tap with the UI tree's structure, and the risks without it."""
        package, _, activity = case.data["app"].partition("/")
        state = DeviceState(app=package, window=activity)
        builder, opener = ScreenBuilder(package), case.data.get("opened_by")
        builder.add_page(case.data["page"])
        taps = []
        if opener and case.data.get("dialog"):
            page = builder
            if opener not in page.boxes_by_label:  # it was an entry of a menu that has closed
                page = ScreenBuilder(package)
                page.add_page([*case.data["page"][:1], ["line", f"button:{opener}"]])
            taps.append((self._parse_screen(page), page.boxes_by_label[opener].center))
        if case.data.get("dialog"):
            builder.add_dialog(case.data["dialog"])
        taps.append((self._parse_screen(builder), builder.target_box.center))
        results = []
        for transform in (lambda screen: screen, remove_structure):
            risks = []
            for screen, point in taps:
                risks = classify_risks(Tap(point=point), transform(screen), state, opener_risks=risks)
            results.append(risks)
        return results

    def _parse_screen(self, builder):
        return self._parser.parse_screen(builder.image.copy(), ElementTree.tostring(builder.root, encoding="unicode"))
