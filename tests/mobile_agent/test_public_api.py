"""The import paths, names, fields and arguments that the user docs of commit e061969 show.

Programs depend on each of them. Add to these lists; never rename or remove an entry.
"""

import asyncio
import inspect
import json
import pkgutil
from operator import attrgetter
from typing import get_args

import numpy as np
import pytest
from PIL import Image

import mobile_agent
from controller.actions import Action, Tap, Type
from controller.contract import DeviceContract
from controller.device import App, Device, DeviceState, Frame
from controller.errors import ActionFailed, DeviceError, DeviceLost, ScreenHidden
from controller.space import Space
from mobile_agent import Agent, Approval, Result, SavedRun, Status, Step, Stream, UsageError, read_run
from mobile_agent.virtual.phone import TIMING_MODEL, AdbServer, Conditions, VirtualPhone
from mobile_agent.virtual.replay import Replay
from mobile_agent.virtual.ui.handset import Handset

REEXPORTED_NAMES = {
    "actions": "controller.actions",
    "Action": "controller.actions:Action",
    "App": "controller.device:App",
    "Device": "controller.device:Device",
    "DeviceState": "controller.device:DeviceState",
    "Frame": "controller.device:Frame",
    "Space": "controller.space:Space",
    "ActionFailed": "controller.errors:ActionFailed",
    "DeviceError": "controller.errors:DeviceError",
    "DeviceLost": "controller.errors:DeviceLost",
    "ScreenHidden": "controller.errors:ScreenHidden",
}
TARGET = {"point": (1, 2)}
ACTIONS = {
    "Tap": ("tap", {"element": 1, "label": "OK", "point": (1, 2)}),
    "DoubleTap": ("double_tap", TARGET),
    "LongPress": ("long_press", TARGET | {"seconds": 2}),
    "Swipe": ("swipe", TARGET | {"to": mobile_agent.actions.Target(point=(3, 4))}),
    "Drag": ("drag", TARGET | {"to": mobile_agent.actions.Target(point=(3, 4))}),
    "Scroll": ("scroll", TARGET | {"direction": "up"}),
    "Type": ("type", TARGET | {"text": "hi", "replace": True}),
    "Press": ("press", {"key": "back"}),
    "OpenApp": ("open_app", {"app": "Notes"}),
    "CloseApp": ("close_app", {"app": "Notes"}),
    "OpenLink": ("open_link", {"url": "shop://home"}),
    "ScrollTo": ("scroll_to", {"text": "About", "direction": "up"}),
    "SetSwitch": ("set_switch", TARGET | {"on": True}),
    "Wait": ("wait", {"seconds": 2}),
    "ListApps": ("list_apps", {}),
    "AskUser": ("ask_user", {"question": "Which?"}),
    "TakeOver": ("take_over", {"reason": "Login"}),
    "Finish": ("finish", {"status": "success", "answer": "42"}),
}
EXIT_CODES = {
    "success": 0,
    **dict.fromkeys(["gave_up", "stuck", "limit", "failed_check", "declined", "failed", "device_lost"], 1),
    "setup_error": 2,
    "needs_person": 3,
    "interrupted": 130,
}
SETTINGS = {
    "adb_path": "adb",
    "display": "0",
    "adb_timeout": 20,
    "model": "fake-model",
    "provider": "openai",
    "base_url": "http://127.0.0.1/v1",
    "key_variable": "MODEL_KEY",
    "model_timeout": 120,
    "planning_model": {"model": "other", "provider": "openai", "base_url": "http://127.0.0.1/v1", "key_variable": "K"},
    "decision_model": "other",
    "reflection_model": "other",
    "dialect": "json",
    "coordinates": "1000",
    "images": False,
    "planning_switch": False,
    "reflection_switch": False,
    "memory_switch": False,
    "chains": False,
    "add_info": ["My city is Hangzhou."],
    "knowledge": [],
    "perception": "tree",
    "ocr_models": "ocr",
    "icon_model": "icons.pt",
    "caption_model": "other",
    "variables": {"contact": "Alice"},
    "secrets": ["PASSWORD"],
    "expect": ["Saved"],
    "yes": True,
    "approve": ["delete@Notes"],
    "apps": ["Notes"],
    "max_steps": 30,
    "max_tokens": 1000,
    "max_seconds": 60,
    "save_flow": "flow.txt",
    "runs_dir": "runs",
}
HANDSET_OPTIONS = {
    "size": (540, 1170),
    "dark": True,
    "language": "zh",
    "slide": (0.1, 0.2),
    "late": (0.1, 0.2),
    "late_style": "partial",
    "slow_send": 1,
    "splash": 1,
    "splash_after": 1,
    "coupon": True,
    "permission": True,
    "captcha": True,
    "injection": True,
    "shuffle": True,
    "seed": 1,
    "renamed": {"Send": "Post"},
    "dialog_before": "notes/note",
}
HANDSET_STATE = """page visited taps answers settings.switches settings.facts settings.confirmed notes.notes
    notes.deleted chat.sent chat.threads chat.left_in calculator.display calculator.history shop.orders shop.cart
    shop.account shop.popups weather.forecasts lights.lit videos.playing videos.liked"""
# docs/virtual-phone.md refers to the source of `Conditions` as the list of options, so every field is public.
CONDITIONS = """png_seconds raw_seconds dump_seconds input_seconds gestures_block queue_captures bytes_per_second sdk
    terse invalid_utf8 unauthorized unreachable hang_on drop_on drop_rate lost_tap_rate seed asleep locked pin secure
    secure_capture black_frames cut_captures pixel_format physical_size captures_physical_size foldable folded
    dump_fault null_roots input_refused ime_refused pinyin cursor adb_keyboard keyboard_unregistered
    keyboard_bind_seconds keyboard_needs_tap keyboard_deaf launch_fault"""


def assert_has_attributes(instance, names):
    """`names` is a whitespace-separated list of attribute paths. A missing one raises AttributeError."""
    attrgetter(*names.split())(instance)


def get_parameter_names(function):
    return list(inspect.signature(function).parameters)


class MinimalDevice:
    """Has only the members that docs/devices.md requires, so a new required member fails these tests."""

    name = "kiosk-1"
    kind = "a ticket kiosk"
    actions = (Tap, Type)
    text = ""

    def capture(self):
        return Frame(np.zeros((1200, 800, 3), np.uint8), Space(400, 600))

    def state(self):
        return DeviceState(keyboard=True)

    def tree(self):
        return None

    def apps(self):
        return []

    def find_app(self, name):
        return None

    def perform(self, action, frame):
        if not isinstance(action, self.actions):
            raise ActionFailed(f"Unsupported action: {action.name}.")
        if isinstance(action, Type):
            self.text = ("" if action.replace else self.text) + action.text

    def close(self):
        pass


class TestDeviceContractFixtures(DeviceContract):
    @pytest.fixture
    def device(self):
        return MinimalDevice()

    @pytest.fixture
    def app_name(self):
        return None

    @pytest.fixture
    def field_text(self, device):
        return lambda: device.text


def test_package_exports():
    defined_names = {"Agent", "Approval", "Result", "SavedRun", "Status", "Step", "Stream", "UsageError", "read_run"}
    assert defined_names | REEXPORTED_NAMES.keys() <= set(mobile_agent.__all__)
    for name, path in REEXPORTED_NAMES.items():
        assert getattr(mobile_agent, name) is pkgutil.resolve_name(path)


@pytest.mark.parametrize("class_name", ACTIONS)
def test_action_class_has_its_name_and_fields(class_name):
    name, fields = ACTIONS[class_name]
    action = getattr(mobile_agent.actions, class_name)(**fields)
    assert isinstance(action, Action)
    assert (action.name, {key: getattr(action, key) for key in fields}) == (name, fields)


def test_action_subclass_needs_only_a_name_and_a_docstring():
    class Ring(Action):
        """Ring the bell."""

        name = "ring"

    assert Ring().name == "ring"


def test_device_types():
    assert isinstance(MinimalDevice(), Device)
    assert get_parameter_names(Device.perform) == ["self", "action", "frame"]
    assert get_parameter_names(Device.find_app) == ["self", "name"]
    assert get_parameter_names(Frame)[:2] == ["image", "space"]
    assert get_parameter_names(Space)[:4] == ["width", "height", "left", "top"]
    assert get_parameter_names(App)[:2] == ["id", "names"]
    assert get_parameter_names(DeviceState)[:4] == ["app", "window", "keyboard", "runs_commands"]
    assert (DeviceState().keyboard, App("com.example.app").names) == (None, ())
    assert MinimalDevice().capture().to_device((200, 400)) == (100, 200)
    assert all(issubclass(error, DeviceError) for error in (ActionFailed, DeviceLost, ScreenHidden))


def test_agent_signatures():
    parameter_names = get_parameter_names(Agent)
    assert parameter_names[0] == "device"
    assert {"actions", "on_approval", "on_question", "on_take_over", "config"} <= set(parameter_names)
    for method in (Agent.run, Agent.arun, Agent.stream):
        assert get_parameter_names(method)[1] == "instruction"
        assert "answer" in get_parameter_names(method)
    assert inspect.iscoroutinefunction(Agent.arun)
    assert get_parameter_names(read_run)[0] == "path"
    assert_has_attributes(Agent, "cancel close __enter__ __exit__")
    assert_has_attributes(Stream, "cancel close __iter__ __aiter__ __enter__ __exit__ __aenter__ __aexit__")


def test_agent_accepts_every_setting_and_rejects_an_unknown_one():
    Agent(MinimalDevice(), **SETTINGS).close()
    with pytest.raises(UsageError, match="max_step"):
        Agent(MinimalDevice(), max_step=1)


def test_status_values_and_exit_codes():
    assert set(get_args(getattr(Status, "__value__", Status))) >= EXIT_CODES.keys()
    assert {status: Result[str](status=status).exit_code for status in EXIT_CODES} == EXIT_CODES


def test_run_returns_the_documented_records(tmp_path):
    approvals = []

    def record_approval(approval):
        approvals.append(approval)
        return True

    with (
        VirtualPhone(Handset(size=(360, 780))) as phone,
        Agent(device=phone.connect(), on_approval=record_approval, perception="tree", runs_dir=tmp_path) as agent,
    ):
        stream = agent.stream("Open Notes\nTap $note\nTap Delete", variables={"note": "Gift ideas"}, expect="Cancel")
        step, result = list(stream)[-1], stream.result
        assert asyncio.run(agent.arun("Assert Cancel")).ok
    (approval,), run = approvals, read_run(result.run_dir)

    for instance, expected_type in zip(
        (stream, step, result, approval, run), (Stream, Step, Result, Approval, SavedRun), strict=True
    ):
        assert isinstance(instance, expected_type)
    assert (result.ok, result.checked_by) == (True, ("expect",))
    assert attrgetter("kind", "action", "evidence", "app")(approval) == (
        "delete",
        'tap "Delete"',
        "Delete",
        "com.example.notes",
    )
    assert_has_attributes(
        result,
        """ok status message answer checked_by steps model_calls input_tokens output_tokens seconds final_screen
        run_dir exit_code""",
    )
    assert_has_attributes(
        step,
        """number by action summary intent judgement chained plan progress memory tips target points approved executed
        before after changed outcome reason result started timings failed""",
    )
    assert_has_attributes(step.target, "number kind text description box point states")
    assert {"think", "gate", "act", "settle"} <= step.timings.keys()
    assert_has_attributes(run, "header steps calls result")
    assert_has_attributes(run.header, "format instruction started device model variables expect secrets")


def test_handset_options_and_state():
    assert get_parameter_names(Handset)[0] == "size"
    assert_has_attributes(Handset(**HANDSET_OPTIONS), HANDSET_STATE)


def test_conditions_fields():
    values = {name: getattr(TIMING_MODEL, name) for name in CONDITIONS.split()}
    assert Conditions(**values).raw_seconds == TIMING_MODEL.raw_seconds > 0


def test_virtual_phone_with_a_replay_on_a_shared_server(tmp_path):
    Image.new("RGB", (360, 780), "white").save(tmp_path / "home.png")
    graph = {"start": "home", "screens": {"home": {"image": "home.png"}}, "edges": []}
    (tmp_path / "graph.json").write_text(json.dumps(graph))
    replay = Replay(str(tmp_path), start="home", slide=0.3)
    assert get_parameter_names(VirtualPhone)[:3] == ["display", "conditions", "server"]
    with AdbServer() as server, VirtualPhone(replay, Conditions(sdk=28), server) as phone:
        device = phone.connect()
        device.perform(Tap(point=(10, 20)), device.capture())
        with phone.lock:
            assert (replay.screen, replay.taps) == ("home", [(10, 20)])
        assert phone.events("tap") == ["10 20"]
        assert (phone.serial.startswith("127.0.0.1:"), phone.port, phone.conditions.sdk) == (True, server.port, 28)
        assert phone.log
