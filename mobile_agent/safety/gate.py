"""The gate: every action of an agent, a flow or an MCP client is authorized here before it is executed."""

import logging
import re
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from controller.actions import TESTING_ACTIONS, Action, Copy, OpenApp, Scroll, ScrollTo, SelectAll, SetSwitch, Type
from controller.errors import ActionFailed
from mobile_agent.errors import ActionRejectedError, StaleScreenError
from mobile_agent.observation.models import Observation
from mobile_agent.observation.observer import ScreenObserver
from mobile_agent.records.models import StepContext
from mobile_agent.runtime.user_interaction import Approval, UserPrompter
from mobile_agent.safety import takeover
from mobile_agent.safety.duplicate_actions import DuplicateActionDetector
from mobile_agent.safety.lexicon import parse_text
from mobile_agent.safety.mistyped_fields import MistypedFieldGuard
from mobile_agent.safety.policy import SafetyPolicy
from mobile_agent.safety.reported_risks import ReportedRisks
from mobile_agent.safety.risk import PAYMENT_RISK_KINDS, Risk
from mobile_agent.safety.risk_assessor import RiskAssessor
from mobile_agent.safety.risk_classifier import find_amount
from mobile_agent.safety.setup_risks import get_affected_app
from mobile_agent.safety.staleness import get_stale_reason, has_material_change, is_same_page
from mobile_agent.safety.wording import is_dismissal
from mobile_agent.variables import find_variable_names
from perception.query.elements import get_element_label
from perception.screen import Element, Point

SPLASH_TIMEOUT = 6.0
_REPEAT_REASON = "the first payment may have succeeded, and this repeats it:"
_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class GroundedAction:
    """An action whose targets are points on `observation`, with its risk classification."""

    action: Action
    observation: Observation
    target: Element | None
    risk: Risk | None  # if there are several, one that is not preapproved
    is_send: bool
    is_payment: bool
    risks: tuple[Risk, ...] = ()  # one for each kind

    @property
    def points(self) -> list[Point]:
        return [target.point for target in self.action.get_targets() if target.point]

    @property
    def is_irreversible(self) -> bool:
        return self.is_send or self.risk is not None


class Gate:
    def __init__(
        self,
        observer: ScreenObserver,
        policy: SafetyPolicy,
        duplicates: DuplicateActionDetector,
        mistyped_fields: MistypedFieldGuard,
        reported_risks: ReportedRisks,
        prompter: UserPrompter,
        *,
        instruction: str,
        defined_names: Collection[str],
        is_from_user: bool,
        tree_timeout: float,
        is_launcher: Callable[[str], bool] = lambda app_id: False,
    ) -> None:
        """`defined_names` are the run's variables and secrets. `is_from_user` is False if a model wrote the task."""
        self._observer = observer
        self._policy = policy
        self._duplicates = duplicates
        self._mistyped_fields = mistyped_fields
        self._reported_risks = reported_risks
        self._prompter = prompter
        self._instruction = instruction
        self._defined_names = defined_names
        self._is_from_user = is_from_user
        self._assessor = RiskAssessor(
            observer,
            policy,
            lambda: duplicates.last_field,
            is_launcher,
            user_instruction=instruction if is_from_user else "",
            tree_timeout=tree_timeout,
        )
        self._authorized: tuple[GroundedAction, StepContext] | None = None  # the action that is being executed
        self._launch_time: float | None = None  # set from an app's launch until the first touch in it

    def classify_action(
        self,
        action: Action,
        target: Element | None,
        observation: Observation,
        context: StepContext,
        *,
        is_flagged: bool = False,
    ) -> GroundedAction:
        """Classify `action`, whose targets are points. `is_flagged` is the model's own risk flag."""
        risks = self._assessor.assess_action(action, observation, is_user_step=self._is_user_authored(context))
        is_message = self._duplicates.is_send(action, observation.screen, target)
        if context.by == "agent" and (
            reported := self._reported_risks.find_risk(action, observation, risks, is_send=is_message)
        ):
            risks.append(reported)
        # A checkout's "Accept" is also a consent, and a rule that preapproves consents must not approve the payment.
        risk = min(risks, key=lambda risk: self._policy.is_preapproved(risk.kind, observation.state.app), default=None)
        is_payment = any(risk.kind in PAYMENT_RISK_KINDS for risk in risks)
        is_send = is_payment or is_message
        # Models flag every message as risky, but sending the requested message needs no approval.
        if is_flagged and not (risk or is_send or isinstance(action, Type | Scroll | ScrollTo | OpenApp)):
            risk = Risk("flagged", context.intent or "the model called it risky")
        _logger.debug("Classified %s: risk=%s, is_send=%s", action.name, risk and risk.kind, is_send)
        return GroundedAction(action, observation, target, risk, is_send, is_payment, tuple(risks))

    def authorize_action(
        self, grounded_action: GroundedAction, summary: str, text: str, context: StepContext, *, strict: bool
    ) -> Observation:
        """Return the observation on which to execute the action, or raise if it is not allowed.

        `text` is the expanded text of a `Type`. With `strict`, any screen change since grounding makes it stale.
        """
        action, risk, app_id = grounded_action.action, grounded_action.risk, grounded_action.observation.state.app
        affected_id = get_affected_app(action, grounded_action.observation)
        if not action.changes_screen:
            return grounded_action.observation
        self._policy.check_app_allowed(action, app_id)
        self._mistyped_fields.check_action(action, grounded_action.target, grounded_action.observation)
        self._wait_for_splash_to_end(grounded_action)
        # Targets of chains and flows were grounded on a capture that is newer than any model response.
        is_first_touch = self._launch_time is not None and bool(grounded_action.points)
        may_be_outdated = is_first_touch and not context.chained and context.by != "flow"
        is_preapproved = risk is not None and self._policy.is_preapproved(risk.kind, affected_id)
        fresh = is_preapproved or may_be_outdated or strict
        current = self.check_screen_unchanged(grounded_action, context, fresh=fresh, strict=strict)
        self._check_takeover(grounded_action, text, context)
        self._check_duplicate(grounded_action, text, context, current)
        target = grounded_action.target
        may_repeat_payment = grounded_action.is_payment and not self._is_user_authored(context)
        is_repeat = may_repeat_payment and self._duplicates.is_repeated_payment(target, current)
        if risk and (is_repeat or not is_preapproved):
            risks = (risk, *grounded_action.risks)
            self._request_approval(risks, summary, action, target, grounded_action.observation, is_repeat=is_repeat)
            current = self.check_screen_unchanged(grounded_action, context, fresh=True, strict=True)
        self._authorized = grounded_action, context
        return current

    def authorize_input(self, action: Action, observation: Observation) -> None:
        """Classify one device input, such as a scroll of `scroll_to`, and ask if it has a risk that is not approved."""
        grounded_action, context = self._authorized or (None, StepContext())
        if grounded_action and action is grounded_action.action:
            return
        approved_kinds = {risk.kind for risk in grounded_action.risks} if grounded_action else set()
        if grounded_action and isinstance(grounded_action.action, Type | SelectAll | Copy | SetSwitch):
            if action.get_targets():
                return  # the tap on the target, which was classified with the UI tree
            observation = replace(observation, state=replace(observation.state, keyboard=True))
        risks = self._assessor.find_risks(action, observation, is_user_step=self._is_user_authored(context))
        risks = [risk for risk in risks if risk.kind not in approved_kinds]
        if all(self._policy.is_preapproved(risk.kind, get_affected_app(action, observation)) for risk in risks):
            return
        self._request_approval(risks, str(action), action, None, observation)
        current = self._observer.get_latest_observation(fresh=True)
        if has_material_change(observation, current, self._observer.find_changes(observation, current.frame)):
            raise ActionFailed(f"The screen changed while {action} waited for approval, so it was not sent.")

    def check_screen_unchanged(
        self, grounded_action: GroundedAction, context: StepContext, *, fresh: bool, strict: bool
    ) -> Observation:
        """Return the latest observation, or raise `StaleScreenError` if the action no longer applies to it."""
        action, original = grounded_action.action, grounded_action.observation
        if isinstance(action, (OpenApp, *TESTING_ACTIONS)):
            return original  # its effect does not depend on the screen
        current = self._observer.get_latest_observation(fresh=fresh)
        changes = self._observer.find_changes(original, current.frame)
        if reason := get_stale_reason(original, current, grounded_action.points, changes):
            raise StaleScreenError(reason)
        needs_same_screen = (
            strict or grounded_action.risk or (changes and self._has_new_risk(action, original, current))
        )
        if needs_same_screen and has_material_change(original, current, changes):
            raise StaleScreenError("the screen changed")
        return current

    def record_execution(self, grounded_action: GroundedAction, text: str, after: Observation, changed: bool) -> None:
        action, before, points = grounded_action.action, grounded_action.observation, grounded_action.points
        self._authorized = None
        opener_risks = [] if isinstance(action, TESTING_ACTIONS) else list(grounded_action.risks)
        self._assessor.record_execution(opener_risks, before, after, has_changed=changed)
        self._mistyped_fields.record_execution(action, after)
        target, is_send, is_payment = grounded_action.target, grounded_action.is_send, grounded_action.is_payment
        self._duplicates.record_action(
            action, text, target, before, after, is_send=is_send, is_payment=is_payment, changed=changed
        )
        if after.state.app != before.state.app:
            self._launch_time = time.monotonic()
        elif points:
            self._launch_time = None

    def _request_approval(
        self,
        risks: Sequence[Risk],
        summary: str,
        action: Action,
        target: Element | None,
        observation: Observation,
        *,
        is_repeat: bool = False,
    ) -> None:
        """Ask once, about the first of `risks` that is not preapproved. No rule preapproves a repeated payment."""
        screen, state, app_id = observation.screen, observation.state, get_affected_app(action, observation)
        if is_repeat:
            pending_risks = [r._replace(reason=_REPEAT_REASON) for r in risks if r.kind in PAYMENT_RISK_KINDS]
        else:
            pending_risks = [risk for risk in risks if not self._policy.is_preapproved(risk.kind, app_id)]
        if risk := next(iter(pending_risks), None):
            amount = find_amount(action, screen, state) if any(r.kind in PAYMENT_RISK_KINDS for r in risks) else ""
            element = (
                (target.description if target.kind == "icon" else "") or get_element_label(target) if target else ""
            )
            approval = Approval(risk.kind, summary, risk.evidence, app_id, element, amount, risk.reason)
            self._prompter.request_approval(approval, can_preapprove=not is_repeat)

    def _has_new_risk(self, action: Action, original: Observation, current: Observation) -> bool:
        original_kinds, current_kinds = (
            {risk.kind for risk in self._assessor.find_risks(action, observation, is_user_step=False)}
            for observation in (original, current)
        )
        return not current_kinds <= original_kinds

    def _is_user_authored(self, context: StepContext) -> bool:
        """In a flow that the user wrote, a second Send is intended."""
        return context.by == "flow" and self._is_from_user

    def _wait_for_splash_to_end(self, grounded_action: GroundedAction) -> None:
        """A splash ad closes on a timer, and a tap that arrives after that hits the page under it."""
        splash = current = grounded_action.observation
        if self._launch_time is None or not grounded_action.points or splash.screen.overlay:
            return
        if any("closes_ad" in element.states for element in splash.screen.elements):
            deadline = self._launch_time + SPLASH_TIMEOUT
            while (remaining := deadline - time.monotonic()) > 0 and is_same_page(splash, current):
                current = self._observer.wait_for_stable_screen(current, remaining)

    def _check_duplicate(
        self, grounded_action: GroundedAction, text: str, context: StepContext, current: Observation
    ) -> None:
        action, target = grounded_action.action, grounded_action.target
        if not self._is_user_authored(context) and isinstance(action, Type):
            self._duplicates.check_text(action, text, target, current)
        elif not self._is_user_authored(context) and grounded_action.is_send:
            self._duplicates.check_send(action, target, current)
        elif isinstance(action, SetSwitch):
            self._duplicates.check_switch(grounded_action.points[0], current)

    def _check_takeover(self, grounded_action: GroundedAction, text: str, context: StepContext) -> None:
        """Request a user takeover for a captcha, or for a password that the user did not provide."""
        action, observation, target = grounded_action.action, grounded_action.observation, grounded_action.target
        screen = observation.screen
        is_leaving = target is not None and is_dismissal(parse_text(get_element_label(target)))
        if (grounded_action.points or isinstance(action, Type)) and not is_leaving and takeover.has_captcha(screen):
            self._prompter.request_takeover("The screen shows a captcha.")
            raise StaleScreenError("the user dealt with the captcha")
        if not isinstance(action, Type):
            return
        if context.by == "agent" and not self._is_provided_by_user(action, text, observation):
            merged = self._observer.merge_ui_tree(observation, None if takeover.has_password_label(screen) else 0)
            if takeover.is_password_field(merged.screen, action.point, self._duplicates.last_field):
                self._prompter.request_takeover("The screen asks for a password, and none was given with --secret.")
                raise StaleScreenError("the user logged in")
        if not grounded_action.points and observation.state.keyboard is False and not screen.focused_fields:
            raise ActionRejectedError("No field has the focus, so nothing can be typed. Tap a field first.")

    def _is_provided_by_user(self, action: Type, text: str, observation: Observation) -> bool:
        if find_variable_names(action.text, self._defined_names):
            return True
        if re.fullmatch(r"\$\{?[A-Z_]+\}?", text):  # a reference to an undefined variable
            return False
        # A user name that occurs once in the instruction, and has been typed, is not also the password.
        is_repeated = takeover.is_password_confirmation(observation.screen, action.point or self._duplicates.last_field)
        use_count = not is_repeated and self._duplicates.is_in_other_plain_field(text, action.point, observation)
        return takeover.count_occurrences(text, (self._instruction, *self._prompter.answers)) > use_count
