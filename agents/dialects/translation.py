"""Translates the actions of GUI-trained models, in the native dialects, to RawDecision."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from agents.dialects.validation import NO_STATUS, RawDecision
from agents.errors import InvalidResponseError

type ActionTranslators = Mapping[str, Callable[[dict[str, Any]], RawDecision]]


def translate_finish(message: Any) -> RawDecision:
    """Return a finish without a status: these models end both a success and a failure with a free-text `message`."""
    return {"action": "finish", "status": NO_STATUS, "answer": message}


def translate_wait(duration: Any) -> RawDecision:
    match = re.search(r"\d+(\.\d+)?", str(duration))
    seconds = min(float(match[0]), 120) if match else 0
    return {"action": "wait", "seconds": seconds or None}


def translate_action(name: Any, arguments: dict[str, Any], translators: ActionTranslators) -> RawDecision:
    translators_by_name = {_normalize_name(key): translator for key, translator in translators.items()}
    if _normalize_name(name) not in translators_by_name:
        raise InvalidResponseError(f"There is no action {name}. Use one of those listed.")
    try:
        return translators_by_name[_normalize_name(name)](arguments)
    except KeyError as error:
        raise InvalidResponseError(f"{name} needs the argument {error}.") from None


def extract_intent(thought: str, max_length: int = 160) -> str:
    """Return the last sentences of `thought`, which state the intent, in about `max_length` characters."""
    sentences = re.split(r"(?<=[。！？\n])|(?<=[.!?] )", thought.strip()[-1000:])
    while len(sentences) > 1 and sum(map(len, sentences)) > max_length:
        del sentences[0]
    return " ".join("".join(sentences).split())


def _normalize_name(name: Any) -> str:
    return re.sub(r"[ _-]", "", str(name).lower())
