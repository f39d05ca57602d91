"""Selects the tips for a step: those of the foreground app's card, and the general tips that match a query."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from agents.knowledge.loader import Card, load_cards
from agents.knowledge.search import SearchIndex
from agents.llm.tokens import count_tokens, take_within_budget, truncate_to_tokens
from perception.screen import normalize_text

CARD_TOKENS = 400
GENERAL_TOKENS = 300


class KnowledgeBase:
    """The cards in `directories` take precedence, in that order, over the built-in cards."""

    def __init__(self, directories: Sequence[Path] = ()) -> None:
        self._user_cards = load_cards(directories)
        self._cards_by_package: dict[str, list[Card]] = {}
        for card in self._user_cards + _load_builtin_cards():
            for package in card.packages:
                self._cards_by_package.setdefault(package.casefold(), []).append(card)
        general_cards = (card for card in self._user_cards if not card.packages)
        self._general_tips = list(dict.fromkeys(tip for card in general_cards for tip in card.tips))
        self._general_index = SearchIndex(self._general_tips) if self._general_tips else None
        self._indexes_by_package: dict[str, SearchIndex] = {}

    def find_tips(self, package: str, query: str) -> tuple[str, ...]:
        """Return the tips for the app `package`, followed by the general tips that match `query`."""
        ranking = self._general_index.find_best_matches(query) if self._general_index else []
        general_tips = _select_tips(self._general_tips, ranking, GENERAL_TOKENS)
        return tuple(dict.fromkeys(self._find_card_tips(package.casefold(), query) + general_tips))

    def find_named_app_tips(self, instruction: str, foreground_package: str) -> tuple[str, ...]:
        """Return the tips of the first app that `instruction` names, unless that app is in the foreground."""
        named_apps = [
            (match.start(), name, package)
            for package, cards in self._cards_by_package.items()
            for card in cards
            for name in card.names + card.aliases
            if (match := re.search(rf"(?<![a-z]){re.escape(name)}(?![a-z])", instruction, re.IGNORECASE))
        ]
        if not named_apps or foreground_package.casefold() in (package for *_, package in named_apps):
            return ()
        _, name, package = min(named_apps)
        return tuple(f"In {name}: {tip}" for tip in self._find_card_tips(package, instruction))

    def find_package(self, name: str) -> str | None:
        """Return the package whose user card has `name` as a name or alias, or None unless there is exactly one."""
        # Built-in cards are excluded: the package of an app such as Clock varies by phone, so the device resolves it.
        normalized_name = normalize_text(name)
        packages = {
            card.packages[0]
            for card in self._user_cards
            if card.packages and normalized_name in map(normalize_text, card.names + card.aliases)
        }
        return packages.pop() if len(packages) == 1 else None

    def _find_card_tips(self, package: str, query: str) -> list[str]:
        """Return the role and the tips of `package`. If they exceed CARD_TOKENS, prefer the tips that match `query`."""
        cards = self._cards_by_package.get(package, [])
        role = next((card.role for card in cards if card.role), "")
        role_lines = [f"Your role here: {truncate_to_tokens(role, CARD_TOKENS // 2)}"] if role else []
        tips = [tip for card in cards for tip in card.tips]
        token_budget = CARD_TOKENS - sum(count_tokens(line) + 1 for line in role_lines)
        if len(take_within_budget(tips, token_budget)) == len(tips):
            return role_lines + tips
        if package not in self._indexes_by_package:
            self._indexes_by_package[package] = SearchIndex(tips)
        ranking = [*self._indexes_by_package[package].find_best_matches(query), *range(min(len(tips), token_budget))]
        return role_lines + _select_tips(tips, ranking, token_budget)


@cache
def _load_builtin_cards() -> list[Card]:
    return load_cards([Path(__file__).with_name("cards")])


def _select_tips(tips: list[str], ranking: list[int], token_budget: int) -> list[str]:
    """Return the top-ranked `tips` within `token_budget`, in source order, because some are steps of a procedure."""
    ranking = list(dict.fromkeys(ranking))
    tip_count = len(take_within_budget((tips[index] for index in ranking), token_budget))
    return [tips[index] for index in sorted(ranking[:tip_count])]
