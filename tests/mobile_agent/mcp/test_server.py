"""Tests of the MCP server with the real client: over stdio, and in-process where a test inspects the phone."""

import asyncio
import base64
import io
import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import PIL.Image
import pytest
from mcp import Client, StdioServerParameters, types

from mobile_agent import read_run
from mobile_agent.virtual.phone import AdbServer, VirtualPhone
from mobile_agent.virtual.ui.handset import Handset
from tests.support.fake_model_server import NO_RESPONSE, FakeModelServer
from tests.support.handset import find_node, get_center, tap_labels
from tests.support.runs import FINISH, REPOSITORY_ROOT, make_tap_reply, run_task_on_phone, start_small_phone

pytestmark = pytest.mark.anyio


@pytest.fixture
def phone():
    with start_small_phone() as phone:
        phone.display.launch_app("com.example.notes")
        yield phone


def get_text(result):
    return result.content[0].text


def get_element_number(label, result):
    return int(re.search(rf'\[(\d+)\] "{label}"', get_text(result))[1])


async def wait_until_async(condition):
    async with asyncio.timeout(100):
        while not condition():
            await asyncio.sleep(0.02)


async def test_stdio_server_starts_without_phone_or_key_and_connects_later(tmp_path):
    arguments = [str(REPOSITORY_ROOT / "run.py"), "mcp", "--perception", "tree", "--model", "gpt-4o"]
    with AdbServer() as adb_server:
        environment = os.environ | {"ANDROID_ADB_SERVER_PORT": str(adb_server.port)}
        server_parameters = StdioServerParameters(command=sys.executable, args=arguments, env=environment, cwd=tmp_path)
        with ExitStack() as stack:
            async with Client(server_parameters) as client:
                tools = {tool.name: tool for tool in (await client.list_tools()).tools}
                no_phone_result = await client.call_tool("look")
                phone = stack.enter_context(VirtualPhone(Handset(), server=adb_server))
                devices_result = await client.call_tool("list_devices")
                apps_result = await client.call_tool("list_apps")
                open_app_result = await client.call_tool("open_app", {"app": "Notes"})
                image_size = PIL.Image.open(io.BytesIO(base64.b64decode(open_app_result.content[1].data))).size
                x, y = get_center(find_node(phone.display, "Gift ideas"))
                await client.call_tool("tap", {"point": [x * image_size[0] // 1080, y * image_size[1] // 2340]})
            device_action_names = {action.name for action in phone.connect().actions}

    assert device_action_names | {"look", "list_apps", "list_devices", "run_task"} <= tools.keys()
    assert tools["type"].input_schema["required"] == ["text"]
    assert no_phone_result.is_error
    assert "No phone is attached" in get_text(no_phone_result)
    assert f"{phone.serial}: device" in get_text(devices_result)
    assert "com.example.notes" in get_text(apps_result)
    assert image_size[0] < 800
    assert f"Image: {image_size[0]}x{image_size[1]}" in get_text(open_app_result)
    assert phone.display.taps == [pytest.approx((x, y), abs=2)]
    run = read_run(next((tmp_path / "runs").iterdir()))
    assert [(step.by, step.action["action"]) for step in run.steps][1:] == [("client", "open_app"), ("client", "tap")]
    assert (run.path / "report.html").exists()


@pytest.mark.parametrize(("device", "expected_tool"), [("demo", "close_app"), ("desktop", "hotkey")])
async def test_named_driver_provides_the_tools_and_the_device_list(client_factory, device, expected_tool):
    async with client_factory(device=device) as client:
        tool_names = [tool.name for tool in (await client.list_tools()).tools]
        result = await client.call_tool("list_devices")
    assert expected_tool in tool_names
    assert get_text(result) == f"{device}: in use by this server"


def test_sigterm_exits_while_stdin_is_open(tmp_path):
    command = [sys.executable, REPOSITORY_ROOT / "run.py", "mcp"]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"}), file=server.stdin, flush=True)
        assert json.loads(server.stdout.readline())["id"] == 1
        server.terminate()
        assert server.wait(100) == 130


async def test_action_on_stale_screen_is_rejected(client_factory, phone):
    async with client_factory() as client:
        no_screen_result = await client.call_tool("tap", {"element": 1})
        out_of_bounds_result = await client.call_tool("tap", {"point": [5000, 10]})
        targets = [{"element": get_element_number(note, no_screen_result)} for note in ("Gift ideas", "Travel plans")]
        results = await asyncio.gather(*(client.call_tool("tap", target) for target in targets))
    error_flags = [result.is_error for result in (no_screen_result, out_of_bounds_result, *results)]
    assert error_flags == [True, True, False, True]
    assert "outside" in get_text(out_of_bounds_result)
    assert len(phone.display.taps) == 1


async def test_tool_arguments_cannot_approve_a_guarded_action(client_factory, phone):
    tap_labels(phone.display, "Gift ideas", "Delete")
    async with client_factory() as client:
        tap_result = await client.call_tool("tap", {"label": "Delete"})
        tap_with_yes_result = await client.call_tool("tap", {"label": "Delete", "yes": True})
        run_task_result = await client.call_tool("run_task", {"instruction": "Tap Delete"})
    assert all(result.is_error for result in (tap_result, tap_with_yes_result, run_task_result))
    assert 'approve = ["delete"]' in get_text(tap_result)
    assert json.loads(get_text(run_task_result))["status"] == "needs_person"
    assert phone.display.notes.deleted == []


async def test_client_flow_does_not_count_as_user_consent(client_factory, phone):
    phone.display = Handset((540, 1170), permission=True)
    async with client_factory() as client:
        result = await client.call_tool("run_task", {"instruction": "open Shop\nTap Allow"})
    assert json.loads(get_text(result))["status"] == "needs_person"


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_user_approves_through_elicitation_form(client_factory, phone, mode):
    async def answer_form(_, form):
        form_messages.append(form.message)
        return replies.pop(0)

    form_messages = []
    replies = [
        types.ElicitResult(action="decline"),
        *(types.ElicitResult(action="accept", content={"answer": answer}) for answer in (False, True)),
    ]
    tap_labels(phone.display, "Gift ideas", "Delete")
    async with client_factory(mode=mode, on_elicit=answer_form) as client:
        for expected_deleted in ([], [], ["Gift ideas"]):
            result = await client.call_tool("tap", {"label": "Delete"})
            assert (phone.display.notes.deleted, result.is_error) == (expected_deleted, not expected_deleted)
    assert len(form_messages) == 3
    assert 'tap "Delete"' in form_messages[0]


async def test_task_resumes_after_question_and_takeover(client_factory):
    async def answer_form(_, form):
        return types.ElicitResult(action="accept", content={"answer": "the blue one" if "?" in form.message else True})

    script = [{"action": "ask_user", "question": "Which?"}, {"action": "take_over", "reason": "Log in."}, FINISH]
    with FakeModelServer(script) as model:
        async with client_factory(on_elicit=answer_form, model="fake-model", base_url=model.openai_url) as client:
            result = json.loads(get_text(await client.call_tool("run_task", {"instruction": "Choose a mug for me"})))
    assert (result["status"], result["steps"]) == ("success", 3)
    assert "the blue one" in model.get_requests("decision")[1].text


async def test_secret_is_typed_by_name_and_redacted_in_the_result(client_factory, phone, monkeypatch):
    monkeypatch.setenv("CODE", "swordfish-8731")
    tap_labels(phone.display, "New note")
    async with client_factory(secrets=["CODE@com.example.notes"]) as client:
        type_result = await client.call_tool("type", {"text": "$CODE"})
        assert "$CODE" in client.instructions
    assert "swordfish-8731" in phone.display.dump_ui_tree()
    assert "swordfish" not in get_text(type_result)


async def test_idle_server_releases_and_reacquires_the_device(client_factory, phone, tmp_path):
    async with client_factory(idle_seconds=0.1) as client:
        look_result = await client.call_tool("look")
        await wait_until_async(lambda: list(tmp_path.glob("*/report.html")))
        assert run_task_on_phone(phone, 'Assert "Gift ideas"', tmp_path).ok
        await client.call_tool("tap", {"element": get_element_number("Gift ideas", look_result)})
    assert phone.display.page == "notes/note"


async def test_idle_time_is_excluded_from_max_seconds(client_factory, phone, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: current_time)
    monkeypatch.setattr("mobile_agent.runtime.limits.time", clock)
    current_time = 0
    async with client_factory(max_seconds=60) as client:
        await client.call_tool("look")
        current_time = 61
        assert not (await client.call_tool("look")).is_error


async def test_run_task_treats_instruction_as_text_and_reports_progress(client_factory, phone, tmp_path):
    async def record_progress(_, __, message):
        progress_messages.append(message)

    progress_messages = []
    (flow_path := tmp_path / "flow.txt").write_text("Tap Travel plans")
    async with client_factory() as client:
        await client.call_tool("look")
        path_result = await client.call_tool("run_task", {"instruction": str(flow_path)})
        text_result = await client.call_tool(
            "run_task", {"instruction": "Tap Gift ideas"}, progress_callback=record_progress
        )
    assert path_result.is_error
    assert json.loads(get_text(text_result))["status"] == "success"
    assert progress_messages == ['tap "Gift ideas"']
    assert len(phone.display.taps) == 1


async def test_cancelling_tool_call_interrupts_the_task(client_factory, tmp_path):
    with FakeModelServer([NO_RESPONSE]) as model:
        async with client_factory(mode="legacy", model="fake-model", base_url=model.openai_url) as client:
            call = asyncio.create_task(client.call_tool("run_task", {"instruction": "Wait indefinitely"}))
            await wait_until_async(lambda: model.get_requests("decision"))
            call.cancel()
            await wait_until_async(lambda: list(tmp_path.glob("*/result.json")))
            assert read_run(next(tmp_path.iterdir())).result.status == "interrupted"
            assert not (await client.call_tool("look")).is_error


@pytest.mark.parametrize(
    ("tool", "arguments"), [("open_app", {"app": "Chat"}), ("run_task", {"instruction": "open Chat"})]
)
async def test_unexpected_exception_ends_the_run_with_a_result(client_factory, tmp_path, monkeypatch, tool, arguments):
    async with client_factory() as client:
        with monkeypatch.context() as patch:
            patch.setattr("controller.android.device.AndroidDevice.perform", lambda *_: 1 / 0)
            response = await client.call_tool(tool, arguments)
        (run_directory,) = tmp_path.iterdir()
        assert not (await client.call_tool(tool, arguments)).is_error
    assert response.is_error
    assert "ZeroDivisionError: division by zero. 1 action reached the device." in get_text(response)
    assert {"traceback.txt", "report.html", "result.json"} <= {path.name for path in run_directory.iterdir()}


async def test_run_task_returns_repairs(client_factory):
    with FakeModelServer([make_tap_reply("Gift ideas", then=[FINISH])]) as model:
        async with client_factory(model="stand-in", base_url=model.openai_url) as client:
            response = await client.call_tool("run_task", {"instruction": 'open Notes\nTap "Presents"'})
    result = json.loads(get_text(response))
    assert (result["status"], [repair["line"] for repair in result["repairs"]]) == ("success", [2])


async def test_client_cannot_save_mistyped_field_until_it_is_corrected(phone, client_factory):
    tap_labels(phone.display, "New note")
    phone.conditions.dropped_character_rate, phone.conditions.max_typing_faults = 0.3, 2
    async with client_factory() as client:
        type_result = await client.call_tool("type", {"text": "Room 13800138000"})
        save_result = await client.call_tool("tap", {"label": "Save"})
        assert type_result.is_error and get_text(type_result).startswith("Partly done: The field contains")
        assert save_result.is_error and phone.display.page == "notes/editor"
        await client.call_tool("type", {"text": "Room 13800138000", "replace": True})
        await client.call_tool("tap", {"label": "Save"})
    assert "Room 13800138000" in phone.display.notes.notes
