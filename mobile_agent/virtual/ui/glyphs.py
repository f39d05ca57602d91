"""Measures, wraps and rasterizes text and icons with the bundled fonts, and caches the results."""

import json
import math
import re
from functools import cache, lru_cache
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

FONTS_DIRECTORY = Path(__file__).parent.parent / "fonts"
LINE_HEIGHT = 1.4  # a multiple of the font size
# A line may break after a space or a CJK character, but not before closing punctuation.
_UNBREAKABLE_SEGMENT = re.compile(r"[!-~\xa1-\u2e7f]+ *|.[，。、！？；：）]* *")


@cache
def _load_font(file_name: str, font_size: int) -> ImageFont.FreeTypeFont:
    # Every Pillow build has the basic layout engine, so line breaks are identical on all machines.
    return ImageFont.truetype(FONTS_DIRECTORY / file_name, font_size, layout_engine=ImageFont.Layout.BASIC)


def _load_text_font(font_size: int) -> ImageFont.FreeTypeFont:
    return _load_font("NotoSansCJKsc-subset.otf", font_size)


@lru_cache(8192)
def measure_text(text: str, font_size: int) -> float:
    """Return the advance width of `text` in pixels."""
    return _load_text_font(font_size).getlength(text)


@lru_cache(2048)
def wrap_text(text: str, font_size: int, max_width: int) -> tuple[str, ...]:
    """Split `text` into lines of at most `max_width` pixels. A wider word is split between its characters."""
    lines = []
    for paragraph in text.split("\n"):
        line, line_width = "", 0.0
        for word in _UNBREAKABLE_SEGMENT.findall(paragraph):
            for segment in [word] if measure_text(word.rstrip(), font_size) <= max_width else word:
                if line and line_width + measure_text(segment.rstrip(), font_size) > max_width:
                    lines.append(line)
                    line, line_width = "", 0.0
                line += segment
                line_width += measure_text(segment, font_size)
        lines.append(line)
    return tuple(lines)


@lru_cache(1024)
def render_text_mask(line: str, font_size: int, is_bold: bool) -> Image.Image:
    mask = Image.new("L", (math.ceil(measure_text(line, font_size)) + font_size // 4, round(font_size * LINE_HEIGHT)))
    baseline, stroke_width = round(font_size * 1.08), font_size / 70 if is_bold else 0
    ImageDraw.Draw(mask).text((0, baseline), line, 255, _load_text_font(font_size), "ls", stroke_width=stroke_width)
    return mask


@cache
def _load_icon_characters() -> dict[str, str]:
    return dict(json.loads((FONTS_DIRECTORY / "icons.json").read_bytes()))


@lru_cache(256)
def render_icon_mask(name: str, size: int) -> Image.Image:
    mask, font = Image.new("L", (size, size)), _load_font("MaterialIcons-subset.ttf", size)
    ImageDraw.Draw(mask).text((0, size), _load_icon_characters()[name], 255, font, "ls")
    return mask
