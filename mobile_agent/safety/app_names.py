"""Resolves app names to app IDs during one run, from knowledge cards, launcher labels and the device."""

from collections.abc import Callable, Mapping

from controller.device import Device
from mobile_agent.variables import expand_variables
from perception.query.elements import find_preferred_elements
from perception.screen import Screen, normalize_text


class AppNameResolver:
    def __init__(
        self, device: Device, get_card_package: Callable[[str], str | None], variables: Mapping[str, str]
    ) -> None:
        self._device = device
        self._get_card_package = get_card_package
        self._variables = variables
        self._ids_by_label: dict[str, str] = {}
        self._rejected_ids_by_label: dict[str, str] = {}

    def resolve_id(self, name: str) -> str | None:
        """Return the `App.id` for `name`, or None if it can only be resolved by opening its launcher icon."""
        name = expand_variables(name, self._variables)
        if app_id := self._get_card_package(name) or self._ids_by_label.get(normalize_text(name)):
            return app_id
        app = self._device.find_app(name)
        return app.id if app else None

    def is_same_label(self, first_name: str, second_name: str) -> bool:
        return normalize_text(expand_variables(first_name, self._variables)) == normalize_text(
            expand_variables(second_name, self._variables)
        )

    def accepts_label(self, app_id: str) -> bool:
        """Return whether `app_id` is a launchable app whose display name the device cannot report.

        A shortcut or a widget can have any label and open a browser or a messenger, and a first launch can show a
        permission dialog. None of these may be identified as the app that a rule names.
        """
        app = self._device.find_app(app_id)
        return app is not None and app.id == app_id and (app.has_derived_names or not app.names)

    def record_label(self, label: str, app_id: str, launcher_screen: Screen) -> None:
        """Record that a tap on `label` on `launcher_screen` brought the app `app_id` to the foreground."""
        if self.resolve_id(label):
            return
        app = self._device.find_app(app_id)
        has_other_icon = app is not None and any(find_preferred_elements(launcher_screen, name) for name in app.names)
        is_accepted = self.accepts_label(app_id) and not has_other_icon
        (self._ids_by_label if is_accepted else self._rejected_ids_by_label)[normalize_text(label)] = app_id

    def is_rejected_label(self, label: str, app_id: str) -> bool:
        """Return whether `label` opened the app `app_id`, but was not accepted as its name."""
        return self._rejected_ids_by_label.get(normalize_text(label)) == app_id
