"""Executes the actions that prepare a test: install, clear data, restart, permissions and rotation."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path

from controller.actions import Action, AppAction, CloseApp, InstallApp, OpenApp, PermissionAction, RestartApp, Rotate
from controller.android.packages.apk import read_package_name
from controller.android.permissions import resolve_permission
from controller.errors import ActionFailed
from mobile_agent.errors import ActionRejectedError
from mobile_agent.execution.device_input import InputSender
from mobile_agent.execution.effect import HandlerResult
from mobile_agent.observation.models import Observation
from mobile_agent.observation.observer import ScreenObserver
from mobile_agent.observation.stability import CHANGE_TIMEOUT
from mobile_agent.safety.app_names import AppNameResolver
from mobile_agent.variables import expand_variables

_ROTATION_TIMEOUT = 2.0


class IdentifiedInstall(InstallApp, AppAction):
    """An `InstallApp` whose `app` is the package in its file, so that the rules that name an app apply to it."""


class AppSetup:
    def __init__(
        self,
        sender: InputSender,
        observer: ScreenObserver,
        app_names: AppNameResolver,
        variables: Mapping[str, str],
        supported_actions: Collection[type[Action]],
    ) -> None:
        self._sender = sender
        self._observer = observer
        self._app_names = app_names
        self._variables = variables
        self._supported_actions = supported_actions

    def prepare_action(self, action: Action) -> Action:
        """Return `action` with its variables expanded and its app as a package, which is what the user approves."""
        if type(action) not in self._supported_actions:
            raise ActionRejectedError(f"This device does not support {action.name}. It requires an Android phone.")
        try:
            if isinstance(action, InstallApp):
                return self._identify_install(action)
            if isinstance(action, PermissionAction):
                resolve_permission(permission := expand_variables(action.permission, self._variables))
                action = action.model_copy(update={"permission": permission})
        except ActionFailed as error:
            raise ActionRejectedError(str(error)) from None
        if not isinstance(action, AppAction):
            return action
        if package := self._app_names.resolve_id(action.app):
            return action.model_copy(update={"app": package})
        name = expand_variables(action.app, self._variables)
        raise ActionRejectedError(
            f'No installed app is known as "{name}". Use its package name, or install it first. '
            "Without scrcpy-server, as with --capture screencap, the phone does not report the labels of its apps."
        )

    def execute_action(self, action: Action, before: Observation) -> HandlerResult:
        if isinstance(action, Rotate):
            return self._rotate_screen(action, before)
        assert isinstance(action, AppAction)
        if isinstance(action, RestartApp):
            self._sender.send_input(CloseApp(app=action.app), before)
            self._sender.send_input(OpenApp(app=action.app), before)
        else:
            self._sender.send_input(action, before)
        is_visible = isinstance(action, RestartApp) or action.app == before.state.app
        after = self._observer.wait_for_stable_screen(before, CHANGE_TIMEOUT if is_visible else 0)
        return HandlerResult(after=after, note=f"Installed {action.app}." if isinstance(action, InstallApp) else "")

    def _identify_install(self, action: InstallApp) -> IdentifiedInstall:
        expanded_path = expand_variables(action.path, self._variables)
        path = Path(os.path.expanduser(expanded_path)).absolute()  # noqa: PTH111 - Path's raises for an unknown user
        if not os.path.isfile(path):  # noqa: PTH113 - Path's raises for a name that is too long
            raise ActionRejectedError(f"There is no APK file at {path}. Build the app, or correct the path.")
        return IdentifiedInstall.model_construct(path=str(path), app=read_package_name(path))

    def _rotate_screen(self, action: Rotate, before: Observation) -> HandlerResult:
        def has_orientation(observation: Observation) -> bool:
            width, height = observation.screen.size
            return (width > height) == action.orientation.endswith("landscape")

        self._sender.send_input(action, before)
        after = self._observer.wait_for_stable_screen(before, 0 if has_orientation(before) else _ROTATION_TIMEOUT)
        # This is no failure: a launcher is usually fixed in portrait, and the next app opens rotated.
        note = "The rotation is set, but the app in the foreground has a fixed orientation."
        return HandlerResult(after=after, note="" if has_orientation(after) else note)
