"""Handles an icon beside a Latin label that OCR read as letters of another script, such as 三 for a menu icon."""

import re

from perception.query.text_matching import matches_label

_FOREIGN_LETTER = r"[^\W\d\u0000-\u024f\u1e00-\u1eff]"
_LATIN_LABEL = r"(?P<label>(?=.*[A-Za-z].*[A-Za-z].*[A-Za-z])[ -\u024f]+?)"
_MISREAD_ICON = rf"(?:{_FOREIGN_LETTER}|(?<!\S)\S{_FOREIGN_LETTER}|{_FOREIGN_LETTER}\S(?!\S))"
_PATTERNS_BY_SIDE = {"left": f"{_MISREAD_ICON} ?{_LATIN_LABEL}", "right": f"{_LATIN_LABEL} ?{_MISREAD_ICON}"}
_ANY_ICON_PATTERNS = {"left": r"^[^\d\s]{1,2} ", "right": r" [^\d\s]{1,2}$"}


def split_misread_icon(text: str) -> tuple[str, str]:
    """Return the label in `text` and the side of its misread icon, "left" or "right". The side is "" if it has none."""
    matches = ((side, re.fullmatch(pattern, text)) for side, pattern in _PATTERNS_BY_SIDE.items())
    return next(((match["label"], side) for side, match in matches if match), (text, ""))


def differs_only_in_icon(first: str, second: str) -> bool:
    """Return whether one text has a misread icon, and the other lacks it or reads it differently."""
    for text, other_text in ((first, second), (second, first)):
        label, side = split_misread_icon(text)
        other_labels = (
            (split_misread_icon(other_text)[0], re.sub(_ANY_ICON_PATTERNS[side], "", other_text)) if side else ()
        )
        if any(matches_label(other_label, label) for other_label in other_labels):
            return True
    return False
