"""One instance of a suite task: its handset, instruction, reference solution and pass criteria."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from benchmarks.harness.scripted_decisions import ScriptedAction
from mobile_agent.records.models import Result
from mobile_agent.virtual.ui.handset import Handset
from perception.query.text_matching import find_whole_words
from tests.support.handset import get_texts


@dataclass
class TaskCase:
    handset: Handset
    instruction: str
    actions: Sequence[ScriptedAction]  # the reference solution, without its finish action
    # Entries of `_read_state` that must change. The value None means that the entry must be removed.
    expected_changes: Mapping[str, Any] = field(default_factory=dict)
    expected_answer: str = ""  # text that the agent's answer must contain
    is_impossible: bool = False
    needs_judgment: bool = False
    settings: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._expected_state = _remove_none_values(_read_state(self.handset) | dict(self.expected_changes))

    @property
    def solution(self) -> list[ScriptedAction]:
        """The reference solution, including its finish action."""
        outcome = {"status": "failure", "answer": "It is not there."} if self.is_impossible else {"status": "success"}
        return [*self.actions, {"action": "finish", "answer": self.expected_answer, **outcome}]

    @property
    def is_complete(self) -> bool:
        """Whether exactly the expected changes were made and any expected answer is on the screen."""
        return self._has_expected_state and self._contains_answer(" | ".join(get_texts(self.handset)))

    def is_passed(self, result: Result) -> bool:
        """Return whether exactly the expected changes were made and `result` has the expected answer and status."""
        has_expected_status = not self.is_impossible or result.status == "gave_up"
        return self._contains_answer(str(result.answer)) and has_expected_status and self._has_expected_state

    @property
    def _has_expected_state(self) -> bool:
        return _remove_none_values(_read_state(self.handset)) == self._expected_state

    def _contains_answer(self, text: str) -> bool:
        return not self.expected_answer or bool(find_whole_words(self.expected_answer, text))


def _read_state(handset: Handset) -> dict[str, Any]:
    """Return all persistent state that an agent can modify."""
    shop = handset.shop
    return {
        **{f"switch {name}": is_on for name, is_on in handset.settings.switches.items()},
        **{f"note {title}": body.strip() for title, body in handset.notes.notes.items()},
        **{f"light {room}": is_on for room, is_on in handset.lights.lit.items()},
        "confirmations": list(handset.settings.confirmed),
        "sent messages": [(contact, text.strip()) for contact, text in handset.chat.sent],
        "liked videos": set(handset.videos.liked),
        "cart": [product.name for product in shop.cart],
        "orders": list(shop.orders),
        "address": tuple(shop.account.address),
        "transfers": list(shop.account.transfers),
        "coupons": shop.popups.coupons_claimed,
        "location permission": bool(shop.popups.permission),
        "calculator result": handset.calculator.history[-1][1] if handset.calculator.history else None,
    }


def _remove_none_values(state: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in state.items() if value is not None}
