"""The risks of the actions that change an app without touching the screen."""

from controller.actions import TESTING_ACTIONS, Action, AppAction, ClearAppData, InstallApp, PermissionAction
from mobile_agent.observation.models import Observation
from mobile_agent.safety.risk import Risk

_RISKS: dict[type[Action], Risk] = {
    InstallApp: Risk("install", "it installs the app, or replaces the installed version"),
    ClearAppData: Risk("delete", "it deletes all of the app's data"),
    PermissionAction: Risk("consent", "it changes a permission of the app"),
}


def find_setup_risks(action: Action) -> list[Risk]:
    return [risk for action_type, risk in _RISKS.items() if isinstance(action, action_type)]


def get_affected_app(action: Action, observation: Observation) -> str:
    """Return the ID of the app that a `KIND@APP` rule must name to approve `action`."""
    if isinstance(action, AppAction) and isinstance(action, TESTING_ACTIONS):
        return action.app
    return observation.state.app
