"""The Decision responses of one task that became steps, for dialects that send them back to the model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from agents.dialects.conversation import MAX_TURNS
from agents.types import Exchange, HistoryEntry
from controller.actions import Action
from mobile_agent.records.models import Step
from perception.query.elements import get_element_label


@dataclass(frozen=True)
class ConversationEntry:
    exchange: Exchange
    step_number: int  # the step that the response's first action became
    chain: tuple[tuple[dict[str, Any], str], ...]  # each further action, as JSON and as display text


@dataclass
class Conversation:
    """Keeps the latest MAX_TURNS responses, and the screenshots of the latest `max_images`."""

    max_images: int
    entries: list[ConversationEntry] = field(default_factory=list)

    def add_exchange(self, exchange: Exchange, step_number: int, chain: Sequence[Action]) -> None:
        entry = ConversationEntry(exchange, step_number, tuple((action.to_dict(), str(action)) for action in chain))
        self.entries = [*self.entries, entry][-MAX_TURNS:]
        if len(self.entries) > self.max_images:
            expired_entry = self.entries[-self.max_images - 1]
            exchange_without_image = replace(expired_entry.exchange, image="")
            self.entries[-self.max_images - 1] = replace(expired_entry, exchange=exchange_without_image)

    def get_exchanges(self, steps: Sequence[Step]) -> tuple[Exchange, ...]:
        """Join each response with its `steps`. They are read on every call, because verdicts arrive later."""
        exchanges = []
        for index, entry in enumerate(self.entries, 1):
            end = self.entries[index].step_number - 1 if index < len(self.entries) else None
            entry_steps = steps[entry.step_number - 1 : end]
            attempted_actions = [step.action for step in entry_steps[1:]]
            skipped_actions = tuple(text for action, text in entry.chain if action not in attempted_actions)
            history = tuple(map(create_history_entry, entry_steps))
            exchanges.append(replace(entry.exchange, history_entries=history, skipped_actions=skipped_actions))
        return tuple(exchanges)


def create_history_entry(step: Step) -> HistoryEntry:
    result = step.result if step.executed else f"{'partly' if step.partial else 'not'} done: {step.reason}"
    is_named = step.target is not None and bool(get_element_label(step.target))
    has_point = "point" in step.action or len(step.points) > 1
    points = step.points if has_point or not is_named else ()
    intent = "" if step.chained else step.intent
    return HistoryEntry(step.number, step.summary, intent, step.outcome, result, points, step.chained)
