"""The elements that Reflection reported as risky, which is the risk classifier's third input."""

from collections.abc import Iterable, Mapping

from agents.types import ReportedRiskKind
from controller.actions import Action, Scroll, ScrollTo, Type
from mobile_agent.observation.models import Observation
from mobile_agent.safety.risk import Risk
from mobile_agent.safety.staleness import is_same_page
from perception.query.elements import find_elements_at, get_touch_bounds
from perception.screen import Element, Point

_COVERING_KINDS = {"pay": {"pay", "transfer"}, "delete": {"delete", "uninstall", "reset", "security"}}
_EFFECTS = {"pay": "spends or moves money", "delete": "deletes something", "other": "cannot be undone"}


class ReportedRisks:
    """Holds the report on one screen. It also applies to later screens of the same page, as in a chain."""

    def __init__(self) -> None:
        self.observation: Observation | None = None
        self._kinds: dict[Element, ReportedRiskKind] = {}

    def replace_report(self, observation: Observation, kinds_by_number: Mapping[int, ReportedRiskKind]) -> None:
        self.observation = observation
        self._kinds = {
            element: kinds_by_number[element.number]
            for element in observation.screen.elements
            if element.number in kinds_by_number
        }

    def find_risk(
        self, action: Action, observation: Observation, known_risks: Iterable[Risk], *, is_send: bool
    ) -> Risk | None:
        """Return the reported risk of touching the target of `action`, unless `known_risks` already describe it."""
        targets = [] if isinstance(action, Type | Scroll | ScrollTo) else action.get_targets()
        kind = self._find_kind(observation, targets[0].point) if targets and targets[0].point else None
        known_kinds = {risk.kind for risk in known_risks}
        # Reflection's kinds are coarser than those of approval rules: with the rule "transfer", "pay" adds nothing.
        if kind is None or (known_kinds or is_send if kind == "other" else known_kinds & _COVERING_KINDS[kind]):
            return None
        return Risk("flagged" if kind == "other" else kind, f"Reflection reported that it {_EFFECTS[kind]}")

    def _find_kind(self, observation: Observation, point: Point) -> ReportedRiskKind | None:
        if not (self._kinds and self.observation and is_same_page(self.observation, observation)):
            return None
        # Element numbers change when the UI tree is merged, and positions when the keyboard opens.
        touched_texts = {element.text for element in find_elements_at(observation.screen, point)[:1] if element.text}
        is_same_frame = observation.frame is self.observation.frame
        for element, kind in self._kinds.items():
            is_at_point = get_touch_bounds(element).contains(point) or element.point == point
            has_same_text = element.text in touched_texts
            if (is_at_point and (is_same_frame or not element.text)) or has_same_text:
                return kind
        return None
