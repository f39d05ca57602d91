"""Opens and closes apps by name."""

from collections.abc import Callable, Mapping

from controller.actions import CloseApp, OpenApp, Press, Scroll, Tap
from controller.errors import ActionFailed, UnknownAppError
from mobile_agent.execution.device_input import InputSender
from mobile_agent.observation.models import Observation
from mobile_agent.observation.observer import ScreenObserver
from mobile_agent.safety.app_names import AppNameResolver
from mobile_agent.variables import expand_variables
from perception.query.elements import find_preferred_elements
from perception.screen import Screen

_MAX_LAUNCHER_PAGES = 8


class AppLauncher:
    def __init__(
        self,
        sender: InputSender,
        observer: ScreenObserver,
        app_names: AppNameResolver,
        variables: Mapping[str, str],
        find_card_package: Callable[[str], str | None],
        is_launcher: Callable[[str], bool],
    ) -> None:
        self._sender = sender
        self._observer = observer
        self._app_names = app_names
        self._variables = variables
        self._find_card_package = find_card_package
        self._is_launcher = is_launcher

    def open_app(self, name: str, observation: Observation) -> Observation | None:
        """Open the app `name`. Return its stable screen if it was opened through the launcher, and otherwise None."""
        try:
            self._sender.send_input(OpenApp(app=self._resolve_card_name(name)), observation)
        except UnknownAppError:
            return self._open_from_launcher(expand_variables(name, self._variables))
        return None

    def close_app(self, name: str, observation: Observation) -> None:
        app = self._app_names.resolve_id(name) or self._resolve_card_name(name)
        self._sender.send_input(CloseApp(app=app), observation)

    def _resolve_card_name(self, name: str) -> str:
        name = expand_variables(name, self._variables)
        return self._find_card_package(name) or name

    def _open_from_launcher(self, label: str) -> Observation:
        """Tap the icon with `label`. No stock adb command reports app labels, but the launcher displays them."""

        def has_one_icon(screen: Screen) -> bool:
            return len(find_preferred_elements(screen, label)) == 1

        observation = self._observer.get_latest_observation()
        if not (self._is_launcher(observation.state.app) and find_preferred_elements(observation.screen, label)):
            observation = self._sender.send_input_and_observe(Press(key="home"), observation)
        launcher_id = observation.state.app
        # Search the home pages first, and then the app drawer.
        for scroll in (Scroll(direction="right"), Scroll(direction="down")):
            search, observation = self._sender.scroll_until(has_one_icon, scroll, observation, _MAX_LAUNCHER_PAGES)
            if search.is_found:
                icon = find_preferred_elements(observation.screen, label)[0]
                after = self._sender.send_input_and_observe(Tap(point=icon.point), observation)
                if after.state.app == launcher_id:
                    raise ActionFailed(f'Tapped "{label}" on the home screen, but no app came to the front.')
                self._app_names.record_label(label, after.state.app, observation.screen)
                return after
        raise ActionFailed(
            f'No app is called "{label}", by its package or on the home screen. List the apps to see them.'
        )
