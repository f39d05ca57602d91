"""The memory unit: stores facts from one screen for use in a later step."""

import threading
from collections.abc import Iterable

from agents.llm.tokens import count_tokens, truncate_to_tokens

MEMORY_TOKENS = 2000


class Memory:
    """Stores notes verbatim, because a later step may type them."""

    def __init__(self, token_budget: int = MEMORY_TOKENS) -> None:
        self._token_budget = token_budget
        self._notes: tuple[str, ...] = ()
        self._lock = threading.Lock()

    @property
    def notes(self) -> tuple[str, ...]:
        """The stored notes, oldest first."""
        return self._notes

    def add_notes(self, notes: Iterable[str]) -> None:
        """Append `notes`, and evict earlier notes if the total exceeds the token budget."""
        max_note_tokens = self._token_budget * 3 // 4
        with self._lock:
            retained = list(self._notes)
            for note in filter(None, (truncate_to_tokens(note.strip(), max_note_tokens) for note in notes)):
                # Only an exact duplicate is removed: "code 1234" and "code 12345" are different facts. The duplicate
                # moves to the end, because the newer of two conflicting notes takes precedence.
                retained = [existing for existing in retained if existing.split() != note.split()] + [note]
            while len(retained) > 1 and sum(count_tokens(note) + 2 for note in retained) > self._token_budget:
                # A task usually reads its source data first and uses it last, so the middle is evicted first.
                del retained[(len(retained) - 1) // 2]
            self._notes = tuple(retained)
