"""Token estimates, for prompt budgets and for servers that report no usage."""

from collections.abc import Iterable

_ASCII_CHARACTERS_PER_TOKEN = 4


def count_tokens(text: str) -> int:
    """Estimate the tokens in `text`: one per four ASCII characters, and one per non-ASCII character."""
    ascii_count = len(text.encode("ascii", "ignore"))
    return (ascii_count + _ASCII_CHARACTERS_PER_TOKEN - 1) // _ASCII_CHARACTERS_PER_TOKEN + len(text) - ascii_count


def truncate_to_tokens(text: str, max_tokens: int) -> str:
    """Return `text`, or its longest prefix that is within `max_tokens` after an ellipsis is appended."""
    if count_tokens(text) <= max_tokens:
        return text
    remaining_length = _ASCII_CHARACTERS_PER_TOKEN * max_tokens
    for index, character in enumerate(text):
        remaining_length -= 1 if character.isascii() else _ASCII_CHARACTERS_PER_TOKEN
        if remaining_length < _ASCII_CHARACTERS_PER_TOKEN:
            return text[:index] + "…"
    return text


def take_within_budget(texts: Iterable[str], token_budget: int) -> list[str]:
    """Return the leading `texts` that are within `token_budget`, counting one token for each line break."""
    selected_texts = []
    for text in texts:
        token_budget -= count_tokens(text) + 1
        if token_budget < 0:
            break
        selected_texts.append(text)
    return selected_texts
