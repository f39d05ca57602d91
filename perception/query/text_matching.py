"""Compares screen text with a label or phrase, tolerating OCR errors and spelling variants."""

import re
import unicodedata
from collections.abc import Iterable

from perception.query import label_patterns
from perception.screen import Element, Screen, normalize_text

# Characters that screen fonts render identically, and punctuation for which keyboards and OCR produce two variants.
_CONFUSABLE_CHARACTERS = str.maketrans("il|o‘’“”–—‑", "1110''\"\"---")
_DECORATIVE_CHARACTERS = "<>›‹.…:*•·"


def normalize_ocr_text(text: str) -> str:
    """Apply `normalize_text`, strip decorative characters from both ends, and unify confusable characters."""
    return normalize_text(text).strip(_DECORATIVE_CHARACTERS).translate(_CONFUSABLE_CHARACTERS)


def matches_label(text: str, label: str) -> bool:
    """Return whether all of `text` equals `label` after lenient normalization. An empty label matches nothing."""
    return bool(expected := normalize_ocr_text(label)) and normalize_ocr_text(text) == expected


def contains_text(screen: Screen, text: str) -> bool:
    """Return whether `text` occurs on `screen` as whole words."""
    return bool(find_whole_words(text, unicodedata.normalize("NFKC", screen.text).casefold()))


def find_whole_words(text: str, source: str) -> str:
    """Return the first occurrence of `text` in `source`, as `source` spells it, or an empty string if there is none.

    The match must not split a word or a number: "Saved" does not occur in "Unsaved", nor "4" in "40" or "-4".
    """
    if not (expected := normalize_text(text)) or expected not in normalize_text(source):
        return ""
    start_boundary = r"(?<![a-z0-9])(?<!\d[.,])" if expected[0].isascii() and expected[0].isalnum() else ""
    start_boundary += r"(?<!(?<![a-z0-9])[-−])" if expected[0].isdigit() else ""
    end_boundary = r"(?![a-z0-9]|(?<=\d)[.,]\d)" if expected[-1].isascii() and expected[-1].isalnum() else ""
    alternatives = (r"\s*".join(map(re.escape, spelling)) for spelling in (expected, "".join(text.split())))
    match = re.search(f"{start_boundary}(?:{'|'.join(alternatives)}){end_boundary}", source, re.IGNORECASE)
    return match[0] if match else ""


def get_normalized_labels(elements: Iterable[Element]) -> list[str]:
    """Return the non-empty texts and descriptions of `elements`, each passed through `normalize_label`."""
    return [normalize_label(label) for element in elements for label in (element.text, element.description) if label]


def normalize_label(text: str) -> str:
    """Convert `text` to the spelling that `label_patterns` expects, and collapse its whitespace."""
    return " ".join(unicodedata.normalize("NFKC", text).translate(label_patterns.SPELLING_NORMALIZATION).split())
