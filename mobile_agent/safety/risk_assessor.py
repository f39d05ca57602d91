"""Classifies an action in the context of its run: the UI tree, the preceding action and the user's instruction."""

from collections.abc import Callable
from functools import cached_property

from controller.actions import TESTING_ACTIONS, Action, DoubleTap, SetSwitch, Tap
from mobile_agent.observation.models import Observation
from mobile_agent.observation.observer import ScreenObserver
from mobile_agent.safety.policy import SafetyPolicy
from mobile_agent.safety.risk import Risk
from mobile_agent.safety.risk_classifier import classify_risks, is_call_requested, is_enter_press, list_touch_points
from mobile_agent.safety.setup_risks import find_setup_risks
from perception.query.elements import find_elements_at
from perception.query.switches import has_unambiguous_switch_state
from perception.screen import Point, Screen

# Names from the icon classifier whose meaning no description makes risky.
_SAFE_ICON_NAMES = frozenset(
    {"back", "home", "recent apps", "search", "more", "menu", "settings", "switch", "up", "down", "play", "pause"}
    | {"profile", "backspace"}
)


class RiskAssessor:
    def __init__(
        self,
        observer: ScreenObserver,
        policy: SafetyPolicy,
        get_last_field: Callable[[], Point | None],
        is_launcher: Callable[[str], bool],
        *,
        user_instruction: str,
        tree_timeout: float,
    ) -> None:
        """`user_instruction` is empty if a model wrote the task."""
        self._observer = observer
        self._policy = policy
        self._get_last_field = get_last_field
        self._is_launcher = is_launcher
        self._user_instruction = user_instruction
        self._tree_timeout = tree_timeout
        self._opener_risks: list[Risk] = []

    def assess_action(self, action: Action, observation: Observation, *, is_user_step: bool) -> list[Risk]:
        """Return the risks of `action`, and wait for the UI tree if it can change them.

        `is_user_step` is whether the action is a step of a flow that the user wrote.
        """
        risks = self.find_risks(action, observation, is_user_step=is_user_step)
        # The roles in the tree may show that a question is unnecessary.
        would_ask = any(not self._policy.is_preapproved(risk.kind, observation.state.app) for risk in risks)
        needs_tree = (would_ask and bool(action.get_targets())) or _touches_ambiguous_icon(action, observation)
        merged = self._observer.merge_ui_tree(observation, self._tree_timeout if needs_tree else 0)
        if merged.screen is observation.screen:
            return risks
        return self.find_risks(action, merged, is_user_step=is_user_step)

    def find_risks(self, action: Action, observation: Observation, *, is_user_step: bool) -> list[Risk]:
        """Return the risks of `action` on `observation` as it is, without waiting."""
        if isinstance(action, TESTING_ACTIONS):
            return [] if is_user_step else find_setup_risks(action)
        screen, state = observation.screen, observation.state
        points = list_touch_points(action, screen)
        if (points or is_enter_press(action)) and self._observer.is_unreadable(observation):
            return [Risk("unreadable", "with no OCR and no UI tree, nothing on this screen can be judged")]
        is_launcher = self._is_launcher(state.app)
        risks = classify_risks(
            action, screen, state, self._get_last_field(), self._opener_risks, is_launcher=is_launcher
        )
        if screen.has_illegible_script and not is_launcher and not all(_is_safe_icon(screen, p) for p in points):
            risks.append(Risk("unreadable", "OCR cannot read the script of the target, and no UI tree describes it"))
        return [risk for risk in risks if not self._is_requested(risk, is_user_step=is_user_step)]

    def record_execution(
        self, risks: list[Risk], before: Observation, after: Observation, *, has_changed: bool
    ) -> None:
        """Retain `risks` for the dialog that their action opens, until that dialog is left."""
        if opener_risks := [risk for risk in risks if risk.kind not in ("consent", "command", "unreadable", "flagged")]:
            # Whatever follows a confirmed dialog is no longer its confirmation, unless it is another dialog at once.
            self._opener_risks = opener_risks if after.screen.overlay or not before.screen.overlay else []
        elif has_changed and not (before.screen.overlay and after.screen.overlay):
            self._opener_risks = []

    def _is_requested(self, risk: Risk, *, is_user_step: bool) -> bool:
        """In a flow that the user wrote, "Tap Allow" is their own consent, and "Tap Call" their own request."""
        if risk.kind == "call":
            return not risk.is_emergency and (is_user_step or self._is_call_requested)
        return risk.kind == "consent" and is_user_step

    @cached_property
    def _is_call_requested(self) -> bool:
        return is_call_requested(self._user_instruction)


def _is_safe_icon(screen: Screen, point: Point) -> bool:
    return any(e.kind == "icon" and e.text in _SAFE_ICON_NAMES for e in find_elements_at(screen, point)[:1])


def _touches_ambiguous_icon(action: Action, observation: Observation) -> bool:
    """Return whether `action` touches an icon that pixels do not identify: a cross may close, or delete."""
    if not isinstance(action, Tap | DoubleTap | SetSwitch) or action.point is None:
        return False
    elements = find_elements_at(observation.screen, action.point)
    if isinstance(action, SetSwitch):
        return not (elements and has_unambiguous_switch_state(observation.screen, elements[0]))
    return bool(elements) and not any(
        element.kind == "text" or "closes_ad" in element.states or element.text in _SAFE_ICON_NAMES
        for element in elements
    )
