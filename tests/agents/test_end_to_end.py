"""Knowledge and the native dialects in the agent loop, on the virtual phone."""

import re

import pytest

from tests.support.fake_model_server import FakeModelServer
from tests.support.runs import FINISH, GIVE_UP, read_steps, run_task_on_phone, start_small_phone


def follow_tip(request):
    match = re.search(r'means the switch "(.+)" under "(.+)"', request.user)
    if not match:
        return GIVE_UP
    taps = [{"action": "tap", "label": label} for label in (match[2], match[1])]
    return {"action": "open_app", "app": "Settings", "then": [*taps, FINISH]}


@pytest.mark.parametrize("has_tips", [False, True])
def test_task_succeeds_only_with_the_matching_tip(tmp_path, has_tips):
    tip, directory = 'Travel profile means the switch "Airplane mode" under "Network & internet".', tmp_path / "tips"
    directory.mkdir()
    (directory / "ours.md").write_text(f"- Invoices go to the accountant.\n- {tip}\n", encoding="utf-8")
    with start_small_phone() as phone, FakeModelServer(follow_tip) as server:
        result = run_task_on_phone(
            phone, "Enable the travel profile", tmp_path, server, knowledge=[directory] * has_tips
        )
    assert (result.status == "success") == phone.display.settings.switches["Airplane mode"] == has_tips
    assert read_steps(result)[0].tips == (tip,) * has_tips


@pytest.mark.parametrize(
    ("name", "replies"),
    [
        ("autoglm-phone-9b", ['do(action="Launch", app="Settings")', 'finish(message="已打开")']),
        ("UI-TARS-1.5-7B", ["Action: open_app(app_name='Settings')", "Action: finished(content='已打开')"]),
    ],
)
def test_action_only_model_completes_a_run_with_default_settings(tmp_path, name, replies):
    status_reply = replies[-1].replace("已打开", "SUCCESS")
    with start_small_phone() as phone, FakeModelServer([*replies, status_reply]) as server:
        result = run_task_on_phone(
            phone, "打开设置", tmp_path, server, decision_model=name, planning_model=name, reflection_model=name
        )
    assert (result.status, result.answer, len(phone.events("launch"))) == ("success", "已打开", 1)
    assert {request.agent for request in server.log} == {"decision"}
