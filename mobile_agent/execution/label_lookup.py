"""Resolves the launcher labels by which `apps`, `approve` and `secrets` rules name an app."""

import contextlib
from collections.abc import Callable, Mapping, Sequence

from controller.actions import AppAction, OpenApp, OpenLink, Tap, Type
from controller.errors import ActionFailed
from mobile_agent.execution.app_launcher import AppLauncher
from mobile_agent.observation.models import Observation
from mobile_agent.observation.observer import ScreenObserver
from mobile_agent.safety.app_names import AppNameResolver
from mobile_agent.safety.gate import GroundedAction
from mobile_agent.safety.policy import SafetyPolicy
from mobile_agent.safety.takeover import is_password_field
from mobile_agent.variables import find_variable_names
from perception.query.elements import get_element_label

_MAX_LABEL_LENGTH = 200  # of `OpenApp.app`


class LabelLookup:
    """The only way to learn a label's package is to tap the label, so each is tried once, and only when needed."""

    def __init__(
        self,
        app_names: AppNameResolver,
        policy: SafetyPolicy,
        app_launcher: AppLauncher,
        observer: ScreenObserver,
        *,
        allowed_apps: Sequence[str],
        apps_by_secret: Mapping[str, list[str]],
        is_launcher: Callable[[str], bool],
        notify: Callable[[str], None],
    ) -> None:
        self._app_names = app_names
        self._policy = policy
        self._app_launcher = app_launcher
        self._observer = observer
        self._allowed_apps = allowed_apps
        self._apps_by_secret = apps_by_secret
        self._is_launcher = is_launcher
        self._notify = notify
        self._tried_labels: set[str] = set()
        # Apps that were in the foreground at the start, or were opened by ID. An app that another app started may
        # not survive a visit to the launcher, and one that was opened by label is already identified.
        self._unidentified_ids: set[str] = set()

    def record_icon_tap(self, grounded_action: GroundedAction, after: Observation) -> None:
        """If the action tapped a launcher icon, record which app its label opened."""
        before = grounded_action.observation
        if (label := self._get_icon_label(grounded_action)) and after.state.app != before.state.app:
            self._app_names.record_label(label, after.state.app, before.screen)

    def convert_icon_tap(self, grounded_action: GroundedAction) -> OpenApp | None:
        """Return an `OpenApp` for a tap on an allowed app's icon, because `apps` forbids taps in the launcher."""
        foreground_id, label = grounded_action.observation.state.app, self._get_icon_label(grounded_action)
        if not label or self._policy.is_allowed(grounded_action.action, foreground_id):
            return None
        action = OpenApp(app=label[:_MAX_LABEL_LENGTH])
        return action if self._policy.is_allowed(action, foreground_id) else None

    def resolve_labels(self, grounded_action: GroundedAction) -> bool:
        """Open the unresolved labels on which authorization depends, and return whether there were any."""
        action, foreground_id = grounded_action.action, grounded_action.observation.state.app
        if not self._unidentified_ids:
            self._unidentified_ids.add(foreground_id)
        labels = [name for name in self._list_unmatched_names(grounded_action) if name not in self._tried_labels]
        app_id = action.app if isinstance(action, AppAction) else foreground_id
        if isinstance(action, AppAction):
            self._unidentified_ids.add(app_id)
        if not labels or app_id not in self._unidentified_ids or self._is_launcher(app_id):
            return False
        labels = [label for label in labels if self._app_names.resolve_id(label) is None]
        if not labels or not self._app_names.accepts_label(app_id):
            return False
        for label in labels:
            self._tried_labels.add(label)
            self._try_opening_app(label)
            if self._app_names.resolve_id(label) == app_id:
                return True
        if app_id == foreground_id and self._policy.is_allowed(OpenApp(app=app_id), foreground_id):
            self._try_opening_app(app_id)
        return True

    def _try_opening_app(self, name: str) -> None:
        self._notify(f'Opening "{name}" to find out which app a rule in the settings names.')
        before = self._observer.get_latest_observation()
        with contextlib.suppress(ActionFailed):
            if self._app_launcher.open_app(name, before) is None:
                self._observer.wait_for_stable_screen(before)

    def _list_unmatched_names(self, grounded_action: GroundedAction) -> list[str]:
        """Return the app names in the rules that would permit the action, if one of them referred to its app."""
        action, observation, risk = grounded_action.action, grounded_action.observation, grounded_action.risk
        foreground_id = observation.state.app
        if not self._policy.is_allowed(action, foreground_id):
            return [] if isinstance(action, OpenLink) else list(self._allowed_apps)
        names = []
        if risk and not self._policy.is_preapproved(risk.kind, foreground_id):
            names += self._policy.list_approved_apps(risk.kind)
        if isinstance(action, Type) and not is_password_field(observation.screen, action.point, None):
            for secret_name in find_variable_names(action.text, self._apps_by_secret):
                if not self._policy.matches_app(self._apps_by_secret[secret_name], foreground_id):
                    names += self._apps_by_secret[secret_name]
        return names

    def _get_icon_label(self, grounded_action: GroundedAction) -> str:
        """Return the label under a tap in the launcher, or "" for any other action."""
        foreground_id, target = grounded_action.observation.state.app, grounded_action.target
        is_icon_tap = isinstance(grounded_action.action, Tap) and self._is_launcher(foreground_id)
        return get_element_label(target) if is_icon_tap and target else ""
