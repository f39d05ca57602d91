"""Evaluates the `yes`, `approve` and `apps` settings: which risks are preapproved, and which apps are allowed."""

from collections.abc import Iterable

from controller.actions import Action, AppAction, OpenLink, Press, Rotate
from mobile_agent.errors import ActionRejectedError, UsageError
from mobile_agent.safety.app_names import AppNameResolver
from mobile_agent.safety.risk import RISK_KINDS
from mobile_agent.settings import Settings


class SafetyPolicy:
    def __init__(self, settings: Settings, app_names: AppNameResolver) -> None:
        self._settings = settings
        self._app_names = app_names
        self._approval_rules = [rule.partition("@")[::2] for rule in settings.approve]  # (kind, app name or "")
        for kind, _ in self._approval_rules:
            if kind not in RISK_KINDS:
                raise UsageError(f"approve has the unknown kind {kind!r}. Use one of: {', '.join(RISK_KINDS)}.")

    def is_preapproved(self, kind: str, app_id: str) -> bool:
        """Return whether `yes` or an `approve` rule covers the risk `kind` in the app `app_id`."""
        return self._settings.yes or any(
            kind == rule_kind and (not app_name or self.matches_app([app_name], app_id))
            for rule_kind, app_name in self._approval_rules
        )

    def matches_app(self, names: Iterable[str], app_id: str) -> bool:
        """Return whether one of `names` is `app_id` or resolves to it."""
        return bool(app_id) and any(app_id in (name, self._resolve_app_id(name)) for name in names)

    def list_approved_apps(self, kind: str) -> list[str]:
        """Return the APP of each `KIND@APP` rule for `kind`."""
        return [app_name for rule_kind, app_name in self._approval_rules if rule_kind == kind and app_name]

    def is_allowed(self, action: Action, foreground_id: str) -> bool:
        """Return whether the `apps` setting allows `action` while the app `foreground_id` is in the foreground.

        In an unlisted app, the only allowed inputs are Back, Home, Rotate, and the actions that name a listed app.
        """
        allowed_names = self._settings.apps
        if (
            not allowed_names
            or not action.changes_screen
            or isinstance(action, Rotate)
            or (isinstance(action, Press) and action.key.lower() in ("back", "home"))
        ):
            return True
        if isinstance(action, AppAction):
            is_listed = any(self._app_names.is_same_label(name, action.app) for name in allowed_names)
            return is_listed or self.matches_app(allowed_names, self._resolve_app_id(action.app))
        return not isinstance(action, OpenLink) and self.matches_app(allowed_names, foreground_id)

    def check_app_allowed(self, action: Action, foreground_id: str) -> None:
        """Raise `ActionRejectedError` if the `apps` setting does not allow `action`."""
        if self.is_allowed(action, foreground_id):
            return
        message = f"This run may only open and use: {', '.join(self._settings.apps)}. It may not open links."
        if isinstance(action, AppAction) and self._app_names.resolve_id(action.app) is None:
            message += (
                f' The package of "{action.app}" is not known. Use a name from that list, or add this one to apps.'
            )
        for name in self._settings.apps:
            if self._app_names.is_rejected_label(name, foreground_id):
                message += (
                    f' "{name}" opened {foreground_id}, which has another name. To allow it, add its package to apps.'
                )
        raise ActionRejectedError(message)

    def _resolve_app_id(self, name: str) -> str:
        """Return the app ID for `name`, or `name` itself if it cannot be resolved."""
        return self._app_names.resolve_id(name) or name
