"""Renders prompt templates from an AgentContext, with secrets redacted and each section within its token budget."""

import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agents.llm.messages import Prompt
from agents.llm.tokens import count_tokens, take_within_budget, truncate_to_tokens
from agents.prompts.action_schema import format_action_signature, get_action_description
from agents.types import AgentContext, Exchange, HistoryEntry
from controller.space import Space
from perception.screen import SYSTEM_REGIONS, TOGGLE_STATES, Element, Screen, normalize_text

if TYPE_CHECKING:
    import jinja2

ELEMENT_TOKEN_BUDGET = 1600
CHANGE_TOKEN_BUDGET = 160
HISTORY_TOKEN_BUDGET = 420
RESULT_TOKEN_BUDGET = 1500  # sufficient for a phone's app list
OLD_RESULT_TOKENS = 120
STEPS_WITH_INTENT = 6
# The states imply a text field and a toggle, and the other roles do not help to choose an action.
_LISTED_ROLES = ("button", "slider", "tab")


@cache
def _create_template_environment() -> jinja2.Environment:
    import jinja2

    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    environment = jinja2.Environment(
        loader=loader, undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    environment.globals |= {
        "format_action_signature": format_action_signature,
        "get_action_description": get_action_description,
    }
    return environment


@dataclass(frozen=True)
class PromptBuilder:
    """Templates receive this object as `builder`, and call its methods to format all variable text."""

    context: AgentContext
    redact: Callable[[str], str]
    budget_scale: float = 1  # the factor for each token budget; below 1 after a context overflow
    space: Space | None = None  # the space in which the model gives points; None omits the points of earlier steps

    def render_prompt(self, template_name: str, **values: Any) -> Prompt:
        """Render the template's `system` block, which is constant during a run, and its `user` block."""
        template = _create_template_environment().get_template(f"{template_name}.jinja")
        action_names = {action.name for action in self.context.task.actions}
        variables = template.new_context(
            {**vars(self.context), "builder": self, "action_names": action_names, **values}
        )
        system, user = ("".join(template.blocks[name](variables)).strip() for name in ("system", "user"))
        return Prompt(system, user)

    def format_line(self, text: str, max_tokens: int = 200) -> str:
        """Return `text` redacted, on one line, and truncated to `max_tokens`."""
        # Redaction must be first: a secret no longer matches after truncation, whitespace changes or escaping.
        return truncate_to_tokens(" ".join(self.redact(text).split()), max_tokens)

    def quote_text(self, text: str, max_tokens: int = 2000) -> str:
        """Return `text` redacted, as a JSON string, so that screen text cannot imitate the prompt's structure."""
        return json.dumps(truncate_to_tokens(self.redact(text), max_tokens), ensure_ascii=False)

    def format_answer_schema(self) -> str:
        return json.dumps(self.context.task.answer_schema, ensure_ascii=False)

    def format_history(self) -> list[str]:
        """Return a line for each of the latest steps within the budget, oldest first.

        The steps of the last response are always included, and share the budget for results.
        """
        entries = self.context.history
        newest_first = list(enumerate(reversed(entries[-100:])))
        latest_count = next((age + 1 for age, entry in newest_first if not entry.is_chained), len(newest_first))
        long_result_count = sum(
            count_tokens(entry.result) > OLD_RESULT_TOKENS for _, entry in newest_first[:latest_count]
        )
        result_tokens = self._scale_budget(RESULT_TOKEN_BUDGET) // max(long_result_count, 1)
        lines = [self._format_history_entry(entry, age, result_tokens) for age, entry in newest_first[:latest_count]]
        older_lines = (self._format_history_entry(e, age, OLD_RESULT_TOKENS) for age, e in newest_first[latest_count:])
        lines += take_within_budget(older_lines, self._scale_budget(HISTORY_TOKEN_BUDGET))
        if omitted_count := len(entries) - len(lines):
            lines.append(f"({omitted_count} earlier steps are left out)")
        return lines[::-1]

    def format_feedback(self, exchange: Exchange) -> list[str]:
        """Format the steps of `exchange`, or nothing if they all ran and the next screenshot shows their effect."""
        entries = exchange.history_entries
        has_feedback = any(entry.result or entry.outcome in ("no_op", "wrong_page") for entry in entries)
        if not (has_feedback or exchange.skipped_actions):
            return []
        result_tokens = self._scale_budget(RESULT_TOKEN_BUDGET)
        lines = [self._format_history_entry(replace(entry, intent=""), 0, result_tokens) for entry in entries]
        return lines + [f"{self.format_line(action)} -> not done" for action in exchange.skipped_actions]

    def format_elements(self, space: Space | None = None, *, includes_ids: bool = False) -> list[str]:
        """Return a line for each element. For a text-only model, pass `space` to include the positions in it."""
        screen, budget = self.context.screen, self._scale_budget(ELEMENT_TOKEN_BUDGET)
        if screen is None:
            return []
        # Long texts are truncated before any element is omitted.
        for max_tokens in (1200, 600, 300, 120, 50, 24):
            lines = {element: self._format_element(element, max_tokens, screen, space) for element in screen.elements}
            if includes_ids:
                lines |= {e: f"{lines[e]} id={self.quote_text(e.resource_id, 40)}" for e in lines if e.resource_id}
            if sum(count_tokens(line) + 1 for line in lines.values()) <= budget:
                return list(lines.values())
        ranking = sorted(lines, key=lambda element: _compute_priority(element, screen))
        retained_count = len(take_within_budget((lines[element] for element in ranking), budget))
        retained_elements = set(ranking[:retained_count])
        retained_lines = [line for element, line in lines.items() if element in retained_elements]
        return [*retained_lines, f"({len(lines) - retained_count} more)"]

    def format_unique_elements(self, screen: Screen, other_screens: Sequence[Screen], has_image: bool = True) -> str:
        """List the elements that are on `screen` but not on `other_screens`. Without an image, the budget triples."""
        excluded_keys = {_get_content_key(element) for excluded in other_screens for element in excluded.elements}
        elements = (
            e for e in screen.elements if _get_content_key(e) not in excluded_keys and e.region not in SYSTEM_REGIONS
        )
        labels = list(dict.fromkeys(self._format_labels(elements)))
        retained_labels = take_within_budget(labels, self._scale_budget(CHANGE_TOKEN_BUDGET * (1 if has_image else 3)))
        return ", ".join(retained_labels + ["…"] * (len(retained_labels) < len(labels)))

    def _scale_budget(self, token_budget: int) -> int:
        return round(token_budget * self.budget_scale)

    def _format_history_entry(self, entry: HistoryEntry, age: int, result_tokens: int) -> str:
        """Format `entry`, in less detail as `age`, the number of later steps, increases."""
        line = f"{entry.number}. {self.format_line(entry.action, 120 if age < STEPS_WITH_INTENT else 40)}"
        if entry.points and self.space and self.context.screen and age < STEPS_WITH_INTENT:
            screen_space = Space(*self.context.screen.size)
            with suppress(ValueError):  # the screen has rotated since that step
                line += " at " + " to ".join(str([*screen_space.convert_point(p, self.space)]) for p in entry.points)
        if entry.intent and age < STEPS_WITH_INTENT:
            line += f" ({self.format_line(entry.intent, 60)})"
        if entry.result:
            line += f" -> {self.quote_text(entry.result, result_tokens)}"
        return f"{line} -> {entry.outcome}" if entry.outcome else line

    def _format_element(self, element: Element, max_tokens: int, screen: Screen, space: Space | None) -> str:
        line = f"[{element.number}] {self._format_label(element, max_tokens)}"
        if element.role in _LISTED_ROLES or (element.role == "toggle" and not element.states & TOGGLE_STATES):
            line += f" {element.role}"
        if screen.is_in_overlay(element.point):
            line += " pop-up"
        if space:
            x, y = Space(*screen.size).convert_point(element.point, space)
            line += f" at {x},{y}"
        return line

    def _format_labels(self, elements: Iterable[Element]) -> list[str]:
        return [self._format_label(element, 40) for element in elements if element.text or _get_listed_states(element)]

    def _format_label(self, element: Element, max_tokens: int) -> str:
        parts = ["icon"] if element.kind == "icon" else []
        if element.text or not parts:
            parts.append(self.quote_text(element.text, max_tokens))
        if caption := next(
            (text for text in (element.description, element.control_label) if text and text != element.text), ""
        ):
            parts.append(f"({self.quote_text(caption, min(max_tokens, 40))})")
        return " ".join(parts + _get_listed_states(element))


def _get_content_key(element: Element) -> tuple[str, bool, frozenset[str]]:
    """Identify what an element shows, whether or not a UI tree has added its role, description and exact spacing."""
    states = element.states & {*TOGGLE_STATES, "selected", "disabled"}
    return normalize_text(element.text or element.control_label), element.region == "overlay", states


def _get_listed_states(element: Element) -> list[str]:
    # "clickable" would mislead the model: it applies to most elements, and is never detected without a UI tree.
    return sorted(element.states - {"clickable"})


def _compute_priority(element: Element, screen: Screen) -> tuple[bool, bool, bool, int]:
    """Return a sort key. Elements with higher keys are omitted first when the list exceeds its budget."""
    # The top and bottom bars contain the controls, so elements in the middle of the page are omitted first.
    edge_distance = min(element.point[1], screen.size[1] - element.point[1])
    is_unlabeled = not (element.text or element.description)
    return screen.is_obscured(element), not _get_listed_states(element), is_unlabeled, edge_distance
