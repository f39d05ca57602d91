"""The MCP tools for debugging an app, and tasks that outlive a call, through the real client."""

import asyncio
import json
import re
from pathlib import Path

import pytest
from mcp import types

from mobile_agent.virtual.apk import create_apk
from mobile_agent.virtual.phone import VirtualPhone
from mobile_agent.virtual.ui.handset import Handset
from tests.support.handset import tap_labels
from tests.support.phones import adb_server  # noqa: F401
from tests.support.runs import run_task_on_phone

pytestmark = pytest.mark.anyio
PACKAGE = "com.example.crashlab"


@pytest.fixture
def phone(adb_server):  # noqa: F811
    with VirtualPhone(Handset((540, 1170), crash_lab=True), server=adb_server) as phone:
        phone.display.launch_app(PACKAGE)
        yield phone


@pytest.fixture
def apk_path(tmp_path):
    (path := tmp_path / "forms.apk").write_bytes(create_apk("com.example.forms"))
    return str(path)


async def call_tool(client, name, **arguments):
    """Return the text of the tool's result, with the prefix "ERROR " if it is an error."""
    result = await client.call_tool(name, arguments)
    return "ERROR " * result.is_error + result.content[0].text


async def test_destructive_tools_need_approval(client_factory, phone, apk_path):
    phone.display.crash_lab.count = 5
    async with client_factory() as client:
        assert '["install"]' in await call_tool(client, "install_app", path=apk_path)
        assert '["delete"]' in await call_tool(client, "clear_app_data", app="Crash Lab")
        assert '["consent"]' in await call_tool(client, "grant_permission", app=PACKAGE, permission="camera")
        assert "Count: 5" in await call_tool(client, "restart_app", app=PACKAGE)
        assert "no APK file" in await call_tool(client, "install_app", path=apk_path + "x")
        assert "No installed app" in await call_tool(client, "clear_app_data", app="Crash")
    assert phone.events("install") == phone.events("clear_data") == []
    assert not phone.display.crash_lab.granted_permissions


async def test_rule_names_the_affected_app_and_not_the_foreground_app(client_factory, phone, apk_path):
    async with client_factory(approve=["delete@Crash Lab", "install@com.example.forms"]) as client:
        assert "in com.example.notes (delete" in await call_tool(client, "clear_app_data", app="Notes")
        await call_tool(client, "open_app", app="Notes")
        await call_tool(client, "clear_app_data", app="Crash Lab")
        assert "Installed com.example.forms" in await call_tool(client, "install_app", path=apk_path)
    assert phone.events("clear_data") == [PACKAGE]


async def test_apps_setting_confines_every_tool(client_factory, phone, apk_path):
    calls = {
        "install_app": {"path": apk_path},
        "grant_permission": {"app": "Shop", "permission": "location"},
        **{name: {"app": "Notes"} for name in ("clear_app_data", "restart_app", "get_logs", "get_crashes")},
    }
    async with client_factory(apps=[PACKAGE], yes=True) as client:
        for name, arguments in calls.items():
            assert re.match("ERROR .*may only open and use", await call_tool(client, name, **arguments)), name
    assert phone.events("install") == phone.events("clear_data") == phone.events("stop") == []


async def test_client_reproduces_a_crash_and_reads_its_log(client_factory, phone):
    tap_labels(phone.display, "Add one")  # before the server's run
    async with client_factory() as client:
        assert re.search(r'"Add one".* id="add_one"', await call_tool(client, "look"))
        assert "no crash" in await call_tool(client, "get_crashes")
        assert re.match(r"(?s)ERROR After tap: .*onCrashClick", await call_tool(client, "tap", label="Crash"))
        assert "ActivityThread.main" in await call_tool(client, "get_crashes")
        assert "The count is now 1" in await call_tool(client, "get_logs", contains="COUNT")
        errors = await call_tool(client, "get_logs", app="Crash Lab", level="error")
        assert "FATAL EXCEPTION" in errors and "count" not in errors
        assert "crashed" in await call_tool(client, "release")
        assert 'Tap "Crash"' in await call_tool(client, "save_flow")


async def test_rotation_lasts_until_release(client_factory, phone):
    async with client_factory() as client:
        assert "Orientation: landscape" in await call_tool(client, "rotate", orientation="landscape")
        assert "Count: 1" in await call_tool(client, "tap", label="Add one")
        await call_tool(client, "release")
        assert (phone.display.size, phone.files) == ((540, 1170), {})


async def test_saved_flow_replays_the_actions(client_factory, phone, tmp_path):
    async with client_factory() as client:
        assert "no actions" in await call_tool(client, "save_flow")
        await call_tool(client, "open_app", app="Notes")
        await call_tool(client, "tap", label="No such note")
        await call_tool(client, "tap", label="Gift ideas")
        text = await call_tool(client, "save_flow", title="A note opens")
    assert "# A note opens" in text and "Assert" in text and "No such" not in text
    phone.display.stop_app("com.example.notes")
    assert run_task_on_phone(phone, Path(re.search(r"as (.*flow\.txt)", text)[1]), tmp_path).ok
    assert phone.display.page == "notes/note"


async def test_background_task_outlives_calls_and_the_idle_timer_until_it_is_cancelled(client_factory, phone):
    async with client_factory(idle_seconds=0.01, mode="legacy") as client:
        assert "No task" in await call_tool(client, "get_task")
        await call_tool(client, "start_task", instruction='Tap "Add one"\nWait 100 seconds\nTap "Add one"')
        async with asyncio.timeout(100):
            while "2. wait" not in (progress := await call_tool(client, "get_task", wait_seconds=0.1)):
                assert progress.startswith("The task is running")
        abandoned_call = asyncio.create_task(call_tool(client, "get_task"))
        await asyncio.sleep(0.1)
        abandoned_call.cancel()
        await asyncio.sleep(0.2)
        assert (await call_tool(client, "tap", label="Add one")).startswith("ERROR Not done: tap. The task is running")
        assert json.loads(await call_tool(client, "cancel_task"))["status"] == "interrupted"
        assert "Count: 1" in await call_tool(client, "look")
        assert '"interrupted"' in await call_tool(client, "get_task")


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_background_task_requests_approval_during_get_task(client_factory, phone, mode):
    async def approve(*_):
        return types.ElicitResult(action="accept", content={"answer": True})

    phone.display.launch_app("com.example.notes")
    tap_labels(phone.display, "Gift ideas", "Delete")
    async with client_factory(mode=mode, on_elicit=approve) as client:
        await call_tool(client, "start_task", instruction="Tap Delete")
        assert json.loads(await call_tool(client, "get_task", wait_seconds=50))["status"] == "success"
    assert phone.display.notes.deleted == ["Gift ideas"]


async def test_flow_from_a_client_is_not_its_own_approval(client_factory, phone):
    async with client_factory() as client:
        assert '"needs_person"' in await call_tool(client, "run_task", instruction="Clear data of Notes")
    assert phone.events("clear_data") == []


async def test_saved_flow_keeps_the_setup_actions(client_factory, phone, tmp_path, apk_path):
    async with client_factory(yes=True) as client:
        await call_tool(client, "install_app", path=apk_path)
        await call_tool(client, "clear_app_data", app="Crash Lab")
        await call_tool(client, "grant_permission", app="Crash Lab", permission="camera")
        await call_tool(client, "restart_app", app="Crash Lab")
        await call_tool(client, "rotate", orientation="landscape")
        await call_tool(client, "tap", label="Add one")
        text = await call_tool(client, "save_flow")
    result = run_task_on_phone(phone, text.partition("\n\n")[2], tmp_path)
    assert result.ok, f"{text}\n{result.message}"
    assert (len(phone.events("install")), len(phone.events("clear_data"))) == (2, 2), text
    assert (phone.display.crash_lab.count, len(phone.display.crash_lab.granted_permissions)) == (1, 1)
