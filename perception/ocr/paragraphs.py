"""Merges wrapped lines into paragraphs. A title and its subtitle, and the rows of a list, remain separate."""

from collections.abc import Sequence

from perception.geometry import get_bounding_box, get_horizontal_gap, is_on_same_line
from perception.ocr.text_lines import TextLine, is_cjk, join_texts
from perception.scaled_image import ScaledImage

CLOSING_PUNCTUATION = "，。、：；！？）》】”,.;:!?)"  # never the start of a paragraph


def merge_paragraphs(screenshot: ScaledImage, lines: Sequence[TextLine]) -> list[TextLine]:
    """Return one `TextLine` per paragraph."""
    paragraphs: list[list[TextLine]] = []
    for line in sorted(_merge_line_fragments(lines), key=lambda line: line.box.top):
        candidates = (p for p in reversed(paragraphs) if line.box.top - p[-1].box.bottom < line.font_size)
        paragraph = next((candidate for candidate in candidates if _is_continuation(screenshot, candidate, line)), None)
        if paragraph:
            paragraph.append(line)
        else:
            paragraphs.append([line])
    return [join_lines(paragraph) for paragraph in paragraphs]


def _merge_line_fragments(fragments: Sequence[TextLine]) -> list[TextLine]:
    """Merge horizontally adjacent fragments, because the detector sometimes splits a line at a space."""
    lines: list[TextLine] = []
    for fragment in sorted(fragments, key=lambda fragment: fragment.box.left):
        for index, line in enumerate(lines):
            relative_gap = get_horizontal_gap(line.box, fragment.box) / fragment.font_size
            if -0.1 < relative_gap < 0.5 and is_on_same_line(line.box, fragment.box) and _is_same_style(line, fragment):
                lines[index] = join_lines([line, fragment])
                break
        else:
            lines.append(fragment)
    return lines


def _is_same_style(first: TextLine, second: TextLine) -> bool:
    contrast = max(abs(first.foreground_gray - first.background_gray), 1)
    return (
        abs(first.font_size - second.font_size) <= 0.09 * max(first.font_size, second.font_size) + 1
        and abs(first.foreground_gray - second.foreground_gray) < 0.12 * contrast + 4
        and abs(first.background_gray - second.background_gray) < 20
    )


def _is_continuation(screenshot: ScaledImage, paragraph: list[TextLine], line: TextLine) -> bool:
    last_line, font_size = paragraph[-1], paragraph[-1].font_size
    line_spacing = line.box.center[1] - last_line.box.center[1]
    if not 0.9 * font_size < line_spacing < 1.75 * font_size or not _is_same_style(last_line, line):
        return False
    is_left_aligned = abs(last_line.box.left - line.box.left) < 0.4 * font_size
    if not is_left_aligned and abs(last_line.box.center[0] - line.box.center[0]) > 0.5 * font_size:
        return False
    # Text wraps only if the next word does not fit on the current line.
    first_word_length = 2 if is_cjk(line.text[0]) else len(line.text.split()[0]) + 1
    required_width = last_line.box.width + first_word_length * line.box.width / len(line.text)
    if required_width < max(member.box.width for member in (*paragraph, line)):
        return False
    is_mid_sentence = (
        line.text[0] in CLOSING_PUNCTUATION
        or last_line.text[-1] in ",，、&"
        or _is_sentence_continuation(paragraph, line.text)
    )
    page_width = screenshot.bounds.width
    available_width = page_width - 2 * min(last_line.box.left, page_width // 6) if is_left_aligned else page_width * 0.8
    wrap_width = available_width - font_size if screenshot.is_phone else 45 * font_size
    is_full_line = required_width > wrap_width or (required_width > 0.6 * page_width and len(paragraph) > 1)
    is_truncated = last_line.text.endswith(("..", "…"))
    return not is_truncated and (is_mid_sentence or is_full_line)


def _is_sentence_continuation(paragraph: list[TextLine], text: str) -> bool:
    last_text = paragraph[-1].text
    if is_cjk(last_text[-1]) and is_cjk(text[0]):
        return len(last_text) >= 12 or (len(last_text) >= 8 and text[-1] in "。？！")
    first_word = text.split()[0].rstrip(".,;:!?")
    return (
        first_word.isalpha()
        and first_word.islower()
        and " " in last_text
        and (len(last_text) > 20 or not paragraph[0].text.islower())
    )


def join_lines(lines: list[TextLine]) -> TextLine:
    text = join_texts([line.text for line in lines])
    return lines[0]._replace(text=text, box=get_bounding_box(line.box for line in lines))
