"""Evaluates whether a text is on a screen, or is gone from it. Assertions, waits and `--expect` all use this module.

Each check returns an empty string if it holds. Otherwise it returns a clause that names the expected text, the closest
text and the reason. A screen can fail both checks, because a doubtful match is evidence for neither.
"""

import re
from collections.abc import Callable, Collection, Sequence
from itertools import pairwise

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from perception.geometry import get_horizontal_gap, get_vertical_gap, intersects_any
from perception.query.elements import find_elements_by_label
from perception.query.negation import is_directly_negated, is_negated
from perception.query.occurrences import find_occurrences, normalize_spelling
from perception.query.page_type import find_draft_elements
from perception.query.role_words import find_elements_by_role_word, split_role_word
from perception.query.text_matching import normalize_ocr_text
from perception.screen import SYSTEM_REGIONS, Box, Element, Screen, normalize_text
from perception.ui_tree.parser import parse_tree

type ElementFilter = Callable[[list[Element]], list[Element]]

_MAX_QUOTED_LENGTH = 80
_MIN_CLOSEST_SIMILARITY = 50  # percent
_CHARACTERS_PER_OCR_ERROR = 4
_MIN_FRAGMENT_LENGTH = 6  # of an OCR text that may be the visible part of a longer text
# The recognizer has characters for Latin scripts, Chinese and kana only.
_UNSUPPORTED_LETTER = re.compile(r"[^\W\d_\u0000-\u024f\u1e00-\u1eff\u3040-\u30ff\u4e00-\u9fff]")
_TRAILING_DECORATION = ".:>›*"


def check_text_present(
    screen: Screen,
    text: str,
    *,
    allows_role_word: bool = False,
    accepts_field: Callable[[Element], bool] = lambda _field: False,
    typed_elements: Collection[Element] = (),
    select_elements: ElementFilter = list,
) -> str:
    """Check that one element of the app shows `text`.

    The content of a text field counts only if `accepts_field` returns True for it. `typed_elements` are known to be in
    a field although no UI tree says so. `select_elements` narrows the matches, for example to one row.
    """
    if not _is_readable(screen):
        return _format_unreadable_failure(text)
    unsent_elements = {*typed_elements, *find_draft_elements(screen)}
    reasons: dict[Element, str] = {}
    for element, *context in find_occurrences(screen, text):
        reason = _get_exclusion_reason(element)
        if not reason and is_negated(*context):
            reason = "negates it"
        if not reason and _splits_grouped_number(*context):
            reason = "has it only as a part of a longer number"
        if not reason and _joins_tree_texts(screen, element, text):
            reason = "spans separate elements of the UI tree"
        if not reason and (_holds_input(element) or element in unsent_elements) and not accepts_field(element):
            reason = "is in a text field, so it may not have been sent or saved"
        reasons[element] = reasons.get(element, reason) and reason
    for element in screen.elements:
        # Without a UI tree, faint input may be mistaken for the hint of its field.
        if _is_named(element, text) and not _get_exclusion_reason(element) and element not in unsent_elements:
            reasons[element] = ""
    for element in find_elements_by_role_word(screen, text) if allows_role_word else ():
        is_input = element in unsent_elements
        reasons[element] = _get_exclusion_reason(element, accepts_key=True) or (
            "is in a text field" if is_input else ""
        )
    matches = [element for element, reason in reasons.items() if not reason]
    if select_elements(matches):
        return ""
    if matches:
        return f"{_quote(text)} is on the screen, but not next to the text that the step names"
    failure = f"{_quote(text)} is not on the screen"
    if reasons:
        element, reason = min(reasons.items(), key=lambda item: item[0].region in SYSTEM_REGIONS)
        return f"{failure}: the closest text, {_quote(element.text or element.description)}, {reason}"
    return failure + _describe_closest_text(screen, text)


def check_text_absent(
    screen: Screen,
    text: str,
    *,
    allows_role_word: bool = False,
    is_whole_label: bool = False,
    tap_targets: Sequence[Element] = (),
    select_elements: ElementFilter = list,
) -> str:
    """Check that no element of the app shows `text`. `tap_targets` are the elements that a tap would find.

    With `is_whole_label`, `text` is the label of a control, and its occurrence in a longer text does not count.
    """
    if not _is_readable(screen):
        return _format_unreadable_failure(text)
    role_target = split_role_word(text) if allows_role_word else None
    labels = [text, role_target.label] if role_target else [text]
    matches = [*tap_targets, *(element for label in labels for element in find_elements_by_label(screen, label))]
    # The label before "button" is a whole label: "Save button" is gone from a page that says "Save 20% today".
    for label in [] if is_whole_label else labels[:1] if role_target and role_target.role else labels:
        occurrences = find_occurrences(screen, label.rstrip(_TRAILING_DECORATION + "…") or label)
        matches += [
            occurrence.element for occurrence in occurrences if not is_directly_negated(occurrence.prefix, label)
        ]
    if matches := select_elements([element for element in matches if element.region not in SYSTEM_REGIONS]):
        label = matches[0].text or matches[0].description
        return f"{_quote(text)} is still on the screen" + (f", as {_quote(label)}" if label not in ("", text) else "")
    failure = f"it cannot be confirmed that {_quote(text)} is gone"
    if near_misses := select_elements([element for label in labels for element in _find_near_misses(screen, label)]):
        return f"{failure}: OCR read {_quote(near_misses[0].text)}, which may be that text or a part of it"
    if select_elements([element for label in labels for element in _find_web_nodes(screen, label)]):
        return f"{failure}: a web view still lists it on the screen"
    if not screen.tree and text and (limitation := _get_ocr_limitation(labels[-1])):
        return f"{failure}: there is no UI tree, and OCR {limitation}"
    return ""


def _splits_grouped_number(prefix: str, text: str, suffix: str) -> bool:
    """Return whether `text` starts or ends inside a number that spaces group, as 482 does in "482 913"."""
    numbers = re.finditer(r"(?<![\d.,:/-])\d{1,3}(?: \d{3})+(?!\d)", prefix + text + suffix)
    boundaries = len(prefix), len(prefix) + len(text)
    return any(number.start() < index < number.end() for number in numbers for index in boundaries)


def _is_readable(screen: Screen) -> bool:
    return bool(screen.tree) or any(e.kind == "text" and e.region not in SYSTEM_REGIONS for e in screen.elements)


def _format_unreadable_failure(text: str) -> str:
    return f"{_quote(text)} cannot be checked, because this screen cannot be read: it has no UI tree and no OCR text"


def _get_exclusion_reason(element: Element, *, accepts_key: bool = False) -> str:
    """Return why `element` is not content of the app, or an empty string if it is."""
    if element.region in SYSTEM_REGIONS:
        return "is on the keyboard" if element.region == "keyboard" else f"is in the {element.region.replace('_', ' ')}"
    if element.role == "key" and not accepts_key:
        return "is a key of a keypad"
    return "" if element.region else "may belong to the keyboard or a system bar, or be covered by it"


def _joins_tree_texts(screen: Screen, element: Element, text: str) -> bool:
    """Return whether OCR produced `element` by joining a node that holds only a part of `text` to its neighbor."""
    expected = normalize_text(text)
    return not element.is_text_exact and any(
        other.is_text_exact and part and part != expected and part in expected
        for other in screen.elements
        if intersects_any(element.box, [other.box])
        for part in [normalize_text(other.text)]
    )


def _holds_input(element: Element) -> bool:
    """Return whether `element` is a text field whose text is not its hint."""
    return element.role == "text_field" and element.text != element.control_label


def _is_named(element: Element, text: str) -> bool:
    """Return whether `text` is the whole description of `element`, or its whole label apart from decoration.

    The name that the classifier predicts for an icon is no evidence of a text.
    """
    names = [element.description, element.control_label if element.role == "text_field" else ""]
    if element.is_text_exact and element.role != "text_field":
        names.append(element.text)
    expected = normalize_spelling(text).casefold().rstrip(_TRAILING_DECORATION)
    return bool(expected) and any(
        normalize_spelling(name).casefold().rstrip(_TRAILING_DECORATION) == expected for name in names
    )


def _find_near_misses(screen: Screen, text: str) -> list[Element]:
    """Return the OCR elements that may show `text`: misread, partly hidden, or split into two elements."""
    expected = _get_skeleton(text)
    elements = [e for e in screen.elements if e.kind == "text" and not e.is_text_exact]
    elements = [element for element in elements if element.region not in SYSTEM_REGIONS]
    if not expected:
        return []
    negated_elements = {occurrence.element for occurrence in find_occurrences(screen, text)}
    near_misses = [
        element
        for element in elements
        if element not in negated_elements
        and any(_is_near_miss(expected, _get_skeleton(part)) for part in _list_parts(element.text))
    ]
    return near_misses or [
        first
        for first in elements
        for second in elements
        if first.number < second.number
        and not {first, second} & negated_elements
        and _are_adjacent(first, second)
        and expected in _get_skeleton(first.text + second.text)
    ]


def _find_web_nodes(screen: Screen, label: str) -> list[Element]:
    """Return the web view nodes with `label`. One with inaccurate bounds has no element, although it is visible."""
    if not screen.tree or "WebView" not in screen.tree:
        return []
    nodes, expected = parse_tree(screen.tree, Box(0, 0, *screen.size)), normalize_text(label)
    web_views = [node for node in nodes if node.class_name.endswith("WebView")]
    return [
        Element(0, "text", node.text, node.box, node.box.center)
        for node in nodes
        if node.text
        and normalize_text(node.text) == expected
        and any(web_view.index < node.index <= web_view.last_descendant_index for web_view in web_views)
    ]


def _list_parts(text: str) -> list[str]:
    """Return `text` and each number in it. A number is too short to be found in a line by similarity."""
    return [text, *re.findall(r"\d[\d.,:]+", text)]


def _is_near_miss(expected: str, recognized: str) -> bool:
    max_error_count = max(len(expected) // _CHARACTERS_PER_OCR_ERROR, len(expected) > 2 or not expected.isascii())
    if not recognized or Levenshtein.distance(expected, recognized) <= max_error_count:
        return bool(recognized)
    shorter, longer = sorted((expected, recognized), key=len)
    if len(recognized) < len(expected):
        # A chip at the edge of the screen, or a label under a floating button, shows only one of its ends.
        is_end = expected.startswith(recognized) or expected.endswith(recognized)
        if is_end and len(recognized) >= max(len(expected) / 2, 2):
            return True
        if len(recognized) < max(_MIN_FRAGMENT_LENGTH, min(len(expected) / 3, 20)):
            return False
    elif len(expected) <= _CHARACTERS_PER_OCR_ERROR:
        # OCR may join a short label to the characters that it makes of an icon, or to the adjacent label.
        return recognized.startswith(expected) or recognized.endswith(expected)
    return fuzz.partial_ratio(shorter, longer) >= 80


def _get_skeleton(text: str) -> str:
    """Return the letters and digits of `text`, with those that OCR confuses unified."""
    return "".join(filter(str.isalnum, normalize_ocr_text(text)))


def _are_adjacent(first: Element, second: Element) -> bool:
    gap = max(get_horizontal_gap(first.box, second.box), get_vertical_gap(first.box, second.box))
    return gap < 1.5 * min(first.box.height, second.box.height)


def _get_ocr_limitation(text: str) -> str:
    if _UNSUPPORTED_LETTER.search(normalize_spelling(text)):
        return "cannot read its script"
    return "often misses a single character or a symbol" if len(_get_skeleton(text)) < 2 else ""


def _describe_closest_text(screen: Screen, text: str) -> str:
    """Return the end of a failure message for a `text` that occurs in no element."""
    expected = normalize_text(text)
    if any(element.kind == "icon" and normalize_text(element.text) == expected for element in screen.elements):
        return f": only an icon has that name; to accept it, write {text} icon"
    elements = [element for element in screen.elements if element.kind == "text" and element.text]
    for first, second in pairwise(elements):
        texts = normalize_text(first.text), normalize_text(second.text)
        if expected in "".join(texts) and not any(expected in part for part in texts):
            return f": it spans two separate elements, {_quote(first.text)} and {_quote(second.text)}"
    scores = {element: fuzz.WRatio(expected, normalize_text(element.text)) for element in elements}
    closest = max(scores, key=lambda element: (element.region not in SYSTEM_REGIONS) + scores[element], default=None)
    if closest is None or scores[closest] < _MIN_CLOSEST_SIMILARITY:
        return ", and no text resembles it"
    is_substring = expected in normalize_text(closest.text)
    reason = _get_exclusion_reason(closest) or (
        "contains it only inside a longer word or number" if is_substring else "differs from it"
    )
    return f": the closest text, {_quote(closest.text)}, {reason}"


def _quote(text: str) -> str:
    text = " ".join(text.split())
    return f'"{text[:_MAX_QUOTED_LENGTH]}…"' if len(text) > _MAX_QUOTED_LENGTH else f'"{text}"'
