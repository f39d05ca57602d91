"""The memory unit's deduplication and token budget."""

from agents.llm.tokens import count_tokens
from agents.memory import Memory


def test_notes_are_stored_verbatim_without_duplicates():
    memory = Memory()
    memory.add_notes(["List:\n  milk", "code 1234", "  "])
    memory.add_notes(["code 12345", "code  1234", "Code 1234"])
    assert memory.notes == ("List:\n  milk", "code 12345", "code  1234", "Code 1234")


def test_eviction_retains_the_first_and_the_latest_notes():
    memory = Memory()
    memory.add_notes(["The address is 12 Elm Road"])
    for step in range(2000):
        memory.add_notes([f"Row {step} was not the one"])
    assert (memory.notes[0], memory.notes[-1]) == ("The address is 12 Elm Road", "Row 1999 was not the one")
    assert count_tokens("\n".join(memory.notes)) <= 2000


def test_oversized_note_is_truncated_without_evicting_other_notes():
    memory = Memory()
    memory.add_notes(["code 1234", "长" * 50_000])
    assert memory.notes[0] == "code 1234" and memory.notes[1].endswith("长…")
