"""Post-processes one recognized line: splits it between controls, and restores spaces from the glyph positions."""

import re
import statistics
from itertools import pairwise
from typing import NamedTuple

from perception.geometry import get_bounding_box
from perception.ocr.engine import RecognitionResult
from perception.ocr.segmentation import GlyphSegmentation
from perception.screen import Box

# The characters that the recognizer outputs for common icons.
ICON_LIKE_CHARACTERS = frozenset(
    "QqOoCcXxVvD0个十三二一口回田目日曰区凸凹丫人八门冂巴白自品器国囧丶乂又入川山出中占合仓命心女父卜厂了"
)
# The recognizer confuses a zero with the letter O unless another digit is adjacent.
NUMBER_WITH_LETTER_O = re.compile(r"(?<![A-Za-z])[\dOo][\dOo:.]*[\dOo](?=[hms]?\b)")
PRICE_WITHOUT_DECIMAL_POINT = re.compile(r"[$€£¥￥₹]\d[\d,]*\d\d(?![.,]?\d)")
FULL_WIDTH_PUNCTUATION = "，。、：；！？（）《》【】“”‘’·…"


class TextLine(NamedTuple):
    text: str
    box: Box  # the bounding box of the glyphs
    confidence: float
    font_size: float  # estimated, in pixels
    foreground_gray: int
    background_gray: int


class _Character(NamedTuple):
    text: str
    confidence: float
    x: float


def is_cjk(character: str) -> bool:
    """Return whether `character` is a CJK or full-width character. Such text has no spaces between words."""
    return "\u2e80" <= character <= "\u9fff" or "\uff00" <= character <= "\uff60"


def join_texts(texts: list[str]) -> str:
    """Join consecutive lines with a space, except in Chinese text and after a hyphen."""
    result = texts[0]
    for text in texts[1:]:
        omits_space = is_cjk(result[-1]) or is_cjk(text[0]) or (result[-1] in "-/" and result[-2:-1] != " ")
        result += text if omits_space else " " + text
    return result


def build_text_lines(result: RecognitionResult, region: Box, segmentation: GlyphSegmentation) -> list[TextLine]:
    """Return one `TextLine` for each control that the recognized `region` spans."""
    # The "fi" ligature of Android's fonts has no dot.
    text = result.text.replace("fı", "fi")
    confidences = list(result.confidences)
    for match in NUMBER_WITH_LETTER_O.finditer(text):
        for index in range(*match.span()):
            if text[index] in "0Oo" and confidences[index] < 0.93:
                text, confidences[index] = f"{text[:index]}0{text[index + 1 :]}", 0.93
    characters = [
        _Character(character, confidence, region.left + offset * region.width)
        for character, confidence, offset in zip(text, confidences, result.character_offsets, strict=True)
    ]
    if not text.strip():
        return []
    font_size = _estimate_font_size(text, segmentation.glyphs)
    # An adjacent glyph that is clipped by the edge of the region is recognized as a period or a comma.
    last_glyph = segmentation.glyphs[-1]
    if text[-1] in ".," and last_glyph.right == region.right and last_glyph.height > 0.3 * font_size:
        characters.pop()
    lines = []
    for glyphs, segment in _split_at_gaps(segmentation.glyphs, characters, font_size):
        if visible_characters := [character for character in segment if character.text != " "]:
            segment_text = _restore_spaces(_insert_decimal_points(segment, glyphs), glyphs, font_size)
            line = TextLine(
                text=segment_text,
                box=get_bounding_box(glyphs),
                confidence=statistics.fmean(character.confidence for character in visible_characters),
                font_size=_estimate_font_size(segment_text, glyphs),
                foreground_gray=segmentation.foreground_gray,
                background_gray=segmentation.background_gray,
            )
            lines.append(line)
    return lines


def _join_characters(characters: list[_Character]) -> str:
    return "".join(character.text for character in characters)


def _estimate_font_size(text: str, glyphs: list[Box]) -> float:
    if any(map(is_cjk, text)):
        return get_bounding_box(glyphs).height / 0.94
    baseline = statistics.median_low(glyph.bottom for glyph in glyphs)
    ascender_count = sum(character.isupper() or character.isdigit() or character in "bdfhikl" for character in text)
    tops = sorted(glyph.top for glyph in glyphs)
    height_ratio = 0.73 if ascender_count else 0.66 if "t" in text else 0.54  # glyph height to font size
    return max(baseline - tops[min(ascender_count // 2, len(tops) - 1)], 1) / height_ratio


def _split_at_gaps(
    glyphs: list[Box], characters: list[_Character], font_size: float
) -> list[tuple[list[Box], list[_Character]]]:
    """Return the glyphs and characters of each segment. A wide gap or a non-text glyph starts a new one."""
    segments = []
    start_index = 0
    for index, (left_glyph, right_glyph) in enumerate(pairwise(glyphs), 1):
        relative_gap = (right_glyph.left - left_glyph.right) / font_size
        is_after_badge = index == 1 and _is_number_badge(left_glyph, characters, font_size)
        if relative_gap < 0.33 and not is_after_badge:
            continue
        gap_center = (left_glyph.right + right_glyph.left) / 2
        left_characters = [character for character in characters if character.x < gap_center]
        right_characters = characters[len(left_characters) :]
        left_text, right_text = _join_characters(left_characters).strip(), _join_characters(right_characters).strip()
        is_at_punctuation = any(c in FULL_WIDTH_PUNCTUATION + "|:" for c in left_text[-1:] + right_text[:1])
        is_wide_gap = relative_gap > (1.7 if is_at_punctuation else 0.95)
        is_before_clear_button = relative_gap > 0.5 and right_text in ("×", "X", "x", "✕")
        if (
            is_wide_gap
            or _is_icon(glyphs[start_index:index], left_characters, font_size)
            or _is_icon(glyphs[index:], right_characters, font_size)
            or is_before_clear_button
            or is_after_badge
            or _is_divider(glyphs[index : index + 2], right_characters, font_size)
        ):
            segments.append((glyphs[start_index:index], left_characters))
            start_index, characters = index, right_characters
    return [*segments, (glyphs[start_index:], characters)]


def _is_icon(glyphs: list[Box], characters: list[_Character], font_size: float) -> bool:
    """Return whether `glyphs` are an icon that the detector included in the adjacent text line."""
    box = get_bounding_box(glyphs)
    visible_characters = [character for character in characters if character.text != " "]
    if len(visible_characters) > 1 or box.width > 2 * font_size or box.height < 0.5 * font_size:
        return False
    if not visible_characters:
        return True
    text, confidence, _ = visible_characters[0]
    if text in FULL_WIDTH_PUNCTUATION:
        return False
    is_oversized = box.height > 1.05 * font_size
    return confidence < 0.6 or is_oversized or text in "<>←→‹›" or (text == "Q" and box.height > 0.7 * font_size)


def _is_divider(glyphs: list[Box], characters: list[_Character], font_size: float) -> bool:
    """Return whether the first of two `glyphs` stands apart and was not recognized, like a bar between labels."""
    glyph, margin = glyphs[0], 0.3 * font_size
    is_recognized = any(c.text != " " and glyph.left - margin < c.x < glyph.right + margin for c in characters)
    is_apart = len(glyphs) == 2 and glyphs[1].left - glyph.right >= 0.33 * font_size
    return is_apart and glyph.height > 0.7 * font_size and not is_recognized


def _is_number_badge(glyph: Box, characters: list[_Character], font_size: float) -> bool:
    """Return whether `glyph` is a filled square or disk with a number in it. Digits alone are lower and narrower."""
    text = _join_characters([character for character in characters if character.x < glyph.right]).strip()
    return text.isdigit() and glyph.height > 0.9 * font_size and 0.9 < glyph.width / glyph.height < 1.1


def _insert_decimal_points(characters: list[_Character], glyphs: list[Box]) -> list[_Character]:
    """Insert a decimal point into each price whose cents are printed as a superscript, as shopping apps do."""
    for match in reversed(list(PRICE_WITHOUT_DECIMAL_POINT.finditer(_join_characters(characters)))):
        start_x, end_x = characters[match.start()].x, characters[match.end() - 1].x
        cents_glyph = min(glyphs, key=lambda glyph: abs(glyph.center[0] - end_x))
        preceding_glyphs = (glyph for glyph in glyphs if start_x < glyph.right <= cents_glyph.left)
        tallest_glyph = max(preceding_glyphs, key=lambda glyph: glyph.height, default=cents_glyph)
        if tallest_glyph.bottom - cents_glyph.bottom > 0.25 * tallest_glyph.height:
            index = match.end() - 2
            characters = [*characters[:index], characters[index]._replace(text="."), *characters[index:]]
    return characters


def _restore_spaces(characters: list[_Character], glyphs: list[Box], font_size: float) -> str:
    """Return the text with a space at each wide gap. The recognizer often omits spaces, especially after a comma."""
    gaps = [(left_glyph.right, right_glyph.left) for left_glyph, right_glyph in pairwise(glyphs)]
    median_gap = statistics.median(end - start for start, end in gaps) if gaps else 0
    min_space_width = max(0.2 * font_size + median_gap, 2 * median_gap)
    gap_centers = [(start + end) / 2 for start, end in gaps if end - start > min_space_width]
    recognized_spaces = [character.x for character in characters if character.text == " "]
    missing_spaces = [x for x in gap_centers if all(abs(x - space) > 0.45 * font_size for space in recognized_spaces)]
    text = characters[0].text
    for previous, current in pairwise(characters):
        pair = previous.text + current.text
        can_split = "|" in pair or (
            pair.isascii() and "1" not in pair and (current.text.isalnum() or current.text in "&(")
        )
        if can_split and any(previous.x < x < current.x for x in missing_spaces):
            text += " "
        text += current.text
    text = re.sub(r"(?<![./])\.\.$", "...", " ".join(text.split()))
    return re.sub(r"\.*…\.*", "…", text).replace("°℃", "°C")
