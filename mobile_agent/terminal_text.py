"""Converts untrusted text, such as that of a screen or a model, to text that is safe to print in a terminal."""

import re

from rich.text import Text

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def replace_control_characters(text: str) -> str:
    """Replace the control and bidirectional formatting characters in `text`, which a terminal would interpret."""
    return _CONTROL_CHARACTERS.sub("\ufffd", text)


def create_styled_text(*parts: tuple[str, str]) -> Text:
    """Join the (text, style) pairs in `parts` without interpreting markup or control characters."""
    return Text.assemble(*((replace_control_characters(text), style) for text, style in parts))
