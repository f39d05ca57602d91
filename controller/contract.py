"""The tests that every device must pass. Subclass `DeviceContract` in a pytest file, as docs/devices.md shows."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import numpy as np

from controller.actions import RUNTIME_ACTIONS, Action, OpenApp, Tap, Type
from controller.concurrency import wait_until
from controller.device import Device, DeviceState
from controller.errors import ActionFailed

_TEXT_WITH_SPECIAL_CHARACTERS = """你好 café 🙂 "a" 'b' $HOME `id`; 100%s \\n <&>"""
_EFFECT_TIMEOUT = 20


class _UnsupportedAction(Action):
    """An action that no device declares."""

    name = "unsupported"


class DeviceContract:
    """A subclass supplies three fixtures.

    - `device` is the device under test.
    - `app_name` is the name of an installed app that is not in the foreground, or None without `OpenApp`.
    - `field_text` focuses an empty text field, and returns a function that reads the field without using `device`.
      It may be None if the device does not declare `Type`.
    """

    def test_device_implements_protocol(self, device: Device) -> None:
        assert isinstance(device, Device)
        assert device.name and device.kind
        assert isinstance(device.state(), DeviceState)

    def test_actions_have_unique_names_docstrings_and_schemas(self, device: Device) -> None:
        names = [action.name for action in (*device.actions, *RUNTIME_ACTIONS)]
        assert len(set(names)) == len(names)
        assert all(action.__doc__ and action.model_json_schema() for action in device.actions)
        # The run taps a field before it types into it.
        assert Tap in device.actions or Type not in device.actions

    def test_capture_returns_bgr_image_that_maps_to_input_space(self, device: Device) -> None:
        frame = device.capture()
        height, width, channel_count = frame.image.shape
        assert frame.image.dtype == np.uint8 and channel_count == 3
        assert frame.to_device((0, 0)) == (frame.space.left, frame.space.top)
        assert abs(frame.space.width / frame.space.height - width / height) < 0.02

    def test_capture_and_state_are_thread_safe(self, device: Device) -> None:
        with ThreadPoolExecutor(5) as executor:
            capture_futures = [executor.submit(device.capture) for _ in range(6)]
            state_futures = [executor.submit(device.state) for _ in range(6)]
        assert len({future.result().image.shape for future in capture_futures}) == 1
        assert len({future.result().app for future in state_futures}) == 1

    def test_captures_share_no_memory(self, device: Device) -> None:
        assert not np.shares_memory(device.capture().image, device.capture().image)

    def test_tree_is_none_or_uiautomator_xml(self, device: Device) -> None:
        tree = device.tree()
        assert tree is None or ElementTree.fromstring(tree).tag == "hierarchy"

    def test_find_app_returns_only_listed_apps(self, device: Device) -> None:
        for app in device.apps():
            matching_app = device.find_app(app.id)
            assert matching_app and matching_app.id == app.id
        assert device.find_app("no app has this name") is None

    def test_undeclared_action_raises_action_failed(self, device: Device) -> None:
        assert _is_action_rejected(device, _UnsupportedAction())

    def test_opened_app_is_in_foreground(self, device: Device, app_name: str) -> None:
        if OpenApp in device.actions:
            app = device.find_app(app_name)
            assert app and device.state().app != app.id
            device.perform(OpenApp(app=app_name), device.capture())
            assert _wait_for_value(lambda: device.state().app, app.id) == app.id

    def test_open_app_rejects_shell_command(self, device: Device, app_name: str) -> None:
        assert _is_action_rejected(device, OpenApp(app=f"{app_name}; echo hello"))

    def test_text_is_typed_exactly_and_replace_clears_field(
        self, device: Device, field_text: Callable[[], str]
    ) -> None:
        if Type in device.actions:
            for action, expected in (
                (Type(text="first "), "first "),
                (Type(text=_TEXT_WITH_SPECIAL_CHARACTERS), f"first {_TEXT_WITH_SPECIAL_CHARACTERS}"),
                (Type(text="second", replace=True), "second"),
            ):
                device.perform(action, device.capture())
                assert _wait_for_value(field_text, expected) == expected

    def test_close_is_idempotent_and_device_remains_usable(self, device: Device) -> None:
        shape = device.capture().image.shape
        device.close()
        device.close()
        assert device.capture().image.shape == shape


def _is_action_rejected(device: Device, action: Action) -> bool:
    try:
        device.perform(action, device.capture())
    except ActionFailed:
        return True
    return False


def _wait_for_value(read_value: Callable[[], str], expected: str) -> str:
    """Poll `read_value` until it returns `expected`. After the timeout, return its actual value."""
    return expected if wait_until(lambda: read_value() == expected, _EFFECT_TIMEOUT) else read_value()
