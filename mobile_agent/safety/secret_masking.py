"""Masks the secrets in the elements, the image and the UI tree of a screen."""

import html
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

from mobile_agent.safety.secret_matching import HIDDEN_TEXT, SecretSpan, is_whole_token, replace_spans
from perception.geometry import get_bounding_box, get_horizontal_gap, get_vertical_gap, is_on_same_line
from perception.screen import Box, Element, MaskedScreen, Screen

_MASK_COLOR = 128
_MASK_MARGIN = 4
_MAX_INTERLEAVED_TEXTS = 6  # in reading order, the texts of other columns lie between two lines of a paragraph
_MIN_EXACT_TEXT_EDIT_LENGTH = 9  # a shorter near match in a text that OCR did not read is another word or number
_MIN_KEY_COUNT = 7
_TREE_NODE = re.compile(r"""<node\b(?:"[^"]*"|'[^']*'|[^'">])*>""")
_TREE_TEXT_ATTRIBUTE = re.compile(r"""(?<=\s)(text|content-desc|hint|tooltip-text)=(["'])(.*?)\2""", re.DOTALL)
_TREE_BOUNDS = re.compile(r"""bounds=["']\[(-?\d+),(-?\d+)\]\[(-?\d+),(-?\d+)\]""")


class _Text(NamedTuple):
    text: str
    box: Box
    is_exact: bool


class ScreenMask:
    """The secrets of one screen. `find_spans` finds them in a text, and `field_boxes` are fields that received one."""

    def __init__(
        self, screen: Screen, find_spans: Callable[[str], list[SecretSpan]], field_boxes: Sequence[Box]
    ) -> None:
        self.matched_texts: dict[str, str] = {}  # each copy that lies within one text, and the name of its secret
        self._screen = screen
        self._find_spans = find_spans
        # A narrow field is one of a row of boxes, which all receive a character.
        self._hidden_boxes = [self._widen_box(box) if box.width < screen.size[0] / 4 else box for box in field_boxes]
        self._hidden_texts: set[str] = set()
        self._image_boxes: list[Box] = []

    def create_masked_screen(self) -> MaskedScreen:
        screen = self._screen
        texts = self._mask_texts(
            [_Text("" if e.is_keyboard_key else e.text, e.box, e.is_text_exact) for e in screen.elements]
        )
        descriptions = self._mask_texts([_Text(e.description, e.box, True) for e in screen.elements])
        elements = tuple(map(self._mask_element, screen.elements, texts, descriptions, strict=True))
        masked_by_text = {old.text: new.text for old, new in zip(screen.elements, elements, strict=True)}
        title = masked_by_text.get(screen.title) or self._mask_text(screen.title)
        elements = tuple(
            replace(e, control_label=masked_by_text.get(e.control_label) or self._mask_text(e.control_label))
            if e.control_label
            else e
            for e in elements
        )
        tree = screen.tree and self._mask_tree(screen.tree)
        boxes = [*self._hidden_boxes, *self._image_boxes]
        image = screen.image.copy() if boxes else screen.image
        for box in boxes:
            box.crop(image)[:] = _MASK_COLOR
        return MaskedScreen(replace(screen, image=image, elements=elements, title=title, tree=tree))

    def _mask_element(self, element: Element, text: str, description: str) -> Element:
        text = text or element.text
        if (text, description) != (element.text, element.description):
            self._image_boxes.append(element.box.expand(_MASK_MARGIN))
        elif any(box.contains(element.box.center) for box in self._hidden_boxes) and element.kind == "text":
            # A secret that lost characters on its way into the field may match no pattern.
            self._hidden_texts.add(text)
            text = HIDDEN_TEXT if text else ""
        return replace(element, text=text, description=description)

    def _mask_text(self, text: str) -> str:
        return replace_spans(text, self._find_spans(text))

    def _mask_texts(self, texts: Sequence[_Text]) -> list[str]:
        """Return each of `texts` masked, also where a secret continues in an adjacent one."""
        spans_by_index: dict[int, list[SecretSpan]] = defaultdict(list)
        for index, text in enumerate(texts):
            for span in self._find_spans(text.text) if text.text else ():
                if _is_plausible(span, [text]):
                    spans_by_index[index].append(span)
                    self.matched_texts[text.text[span.start : span.end]] = span.name
        for chain in _list_chains(texts):
            for fragments in self._find_split_secrets([texts[index] for index in chain]):
                for position, span in fragments:
                    spans_by_index[chain[position]].append(span)
        return [replace_spans(text.text, spans_by_index.get(index, ())) for index, text in enumerate(texts)]

    def _find_split_secrets(self, chain: list[_Text]) -> Iterator[list[tuple[int, SecretSpan]]]:
        """Yield the fragments of each secret that covers several texts, with their indexes in `chain`."""
        joined_text = "\n".join(text.text for text in chain)
        offsets = list(accumulate((len(text.text) + 1 for text in chain), initial=0))
        for span in self._find_spans(joined_text):
            fragments = [
                (index, span._replace(start=max(span.start - start, 0), end=min(span.end, end - 1) - start))
                for index, (start, end) in enumerate(pairwise(offsets))
                if start < span.end and span.start < end - 1
            ]
            first, last = fragments[0][0], fragments[-1][0]
            parts = chain[first : last + 1]
            if first == last or not _is_plausible(span, parts) or _is_number_sequence(chain, first, last):
                continue
            if span.is_inexact and not is_whole_token(joined_text, span.start, span.end):
                continue
            if span.is_inexact and all(len(part.text) == 1 for part in parts):
                # OCR may have missed a box, whose character is still in the image.
                self._hidden_boxes.append(self._widen_box(get_bounding_box(part.box for part in parts)))
            yield [fragments[0], *((index, fragment._replace(name="")) for index, fragment in fragments[1:])]

    def _mask_tree(self, tree: str) -> str:
        """Mask the attributes that hold text. Others, such as the bounds, may contain a short secret by chance."""
        attributes_by_name: dict[str, dict[int, _Text]] = defaultdict(dict)  # the values, by their offset in `tree`
        for node in _TREE_NODE.finditer(tree):
            bounds = _TREE_BOUNDS.search(node[0])
            box = Box(*map(int, bounds.groups())) if bounds else Box(0, 0, 0, 0)
            for match in _TREE_TEXT_ATTRIBUTE.finditer(tree, *node.span()):
                if match[3]:
                    attributes_by_name[match[1]][match.start()] = _Text(html.unescape(match[3]), box, True)
        masked_values = {}
        for name, attributes in attributes_by_name.items():
            texts = list(attributes.values())
            for offset, (text, box, _), masked_text in zip(attributes, texts, self._mask_texts(texts), strict=True):
                is_in_field = name == "text" and any(field.contains(box.center) for field in self._hidden_boxes)
                if masked_text != text:
                    masked_values[offset] = masked_text
                elif is_in_field or text.strip() in self._hidden_texts:
                    masked_values[offset] = HIDDEN_TEXT

        def mask_attribute(match: re.Match[str]) -> str:
            value = masked_values.get(match.start())
            return match[0] if value is None else f'{match[1]}="{html.escape(value)}"'

        return _TREE_TEXT_ATTRIBUTE.sub(mask_attribute, tree)

    def _widen_box(self, box: Box) -> Box:
        return box.expand(_MASK_MARGIN)._replace(left=0, right=self._screen.size[0])


def _is_plausible(span: SecretSpan, texts: Sequence[_Text]) -> bool:
    is_short = span.end - span.start - (len(texts) - 1) < _MIN_EXACT_TEXT_EDIT_LENGTH
    return not (span.is_inexact and is_short and all(text.is_exact for text in texts))


def _list_chains(texts: Sequence[_Text]) -> list[list[int]]:
    """Return the index sequences in which a secret may continue: the reading order, and the lines of each column."""
    keys = _find_keypad_keys(texts)
    indexes = [index for index, text in enumerate(texts) if text.text.strip() and text not in keys]
    reading_chains: list[list[int]] = []
    for index in indexes:
        if reading_chains and _are_adjacent(texts[reading_chains[-1][-1]].box, texts[index].box):
            reading_chains[-1].append(index)
        else:
            reading_chains.append([index])
    columns: list[list[int]] = []
    column_by_last_index: dict[int, list[int]] = {}
    for position, index in enumerate(indexes):
        box = texts[index].box
        candidates = reversed(indexes[max(position - _MAX_INTERLEAVED_TEXTS, 0) : position])
        above = next((other for other in candidates if _is_previous_line(texts[other].box, box)), -1)
        if (column := column_by_last_index.pop(above, None)) is None:
            columns.append(column := [])
        column.append(index)
        column_by_last_index[index] = column
    # A column of single characters is part of a keypad or a table.
    paragraphs = [column for column in columns if any(len(texts[index].text) > 1 for index in column)]
    return [chain for chain in (*reading_chains, *paragraphs) if len(chain) > 1]


def _find_keypad_keys(texts: Sequence[_Text]) -> set[_Text]:
    """Return the digits of a keypad, on which 1234 and 2580 are adjacent. It lies below the boxes that it fills."""
    digits = sorted((text for text in texts if len(text.text) == 1 and text.text.isdecimal()), key=lambda t: t.box.top)
    lowest = {int(text.text): text for text in digits}
    pairs = [(lowest[digit], lowest[digit + 1]) for digit in lowest if digit + 1 in lowest]
    keys = {key for left, right in pairs if is_on_same_line(left.box, right.box) for key in (left, right)}
    has_several_rows = any(not is_on_same_line(left.box, right.box) for left, right in pairs)
    return keys if has_several_rows and len(keys) >= _MIN_KEY_COUNT else set()


def _are_adjacent(first: Box, second: Box) -> bool:
    return get_vertical_gap(first, second) < 2 * max(first.height, second.height)


def _is_previous_line(upper: Box, lower: Box) -> bool:
    return not is_on_same_line(upper, lower) and get_horizontal_gap(upper, lower) < 0 and _are_adjacent(upper, lower)


def _is_number_sequence(chain: Sequence[_Text], first: int, last: int) -> bool:
    """Return whether the texts from `first` to `last` count upward together with a neighbor, as in a number row.

    Masking those keys, or those days of a calendar, would make them unusable and reveal the secret.
    """

    def is_counting(texts: Sequence[_Text]) -> bool:
        if not all(text.text.isdecimal() and len(text.text) <= 2 for text in texts):
            return False
        return all((int(right.text) - int(left.text)) % 10 == 1 for left, right in pairwise(texts))

    has_previous = first > 0 and is_counting(chain[first - 1 : last + 1])
    return has_previous or (last + 1 < len(chain) and is_counting(chain[first : last + 2]))
