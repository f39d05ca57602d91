"""The suite's tasks, pass criteria, peer routes, trials and recorded replies."""

import ast
import sys

import pytest

from benchmarks.harness.peer_agent import estimate_baseline_seconds
from benchmarks.harness.peer_route import RouteRecorder
from benchmarks.harness.scripted_decisions import DecisionScript
from benchmarks.task_suite.recorded_replies import extract_replies, load_replies, save_replies
from benchmarks.task_suite.tasks import TASKS, create_case
from benchmarks.task_suite.trials import (
    FLOW_TRIAL,
    PEER_TRIAL,
    SuiteConfig,
    TaskResult,
    run_peer_trial,
    run_product_trials,
)
from mobile_agent.records.models import Result
from mobile_agent.records.run_directory import read_run
from mobile_agent.virtual.phone import VirtualPhone
from mobile_agent.virtual.ui.keycodes import KEYCODE_BACK, KEYCODE_ENTER
from tests.support.fake_model_server import FakeModelServer
from tests.support.handset import get_center, get_nodes, scroll_to_label
from tests.support.runs import FINISH, run_task_on_phone

# Sends model requests in Open-AutoGLM's format, and sends no input to the phone.
NO_OP_PEER_SCRIPT = """
import json, sys, urllib.request
body = json.dumps({"stream": True, "messages": [{"content": [{"type": "image_url"}]}]}).encode()
while b"finish(" not in urllib.request.urlopen(sys.argv[1] + "/chat/completions", body).read():
    pass
"""


def execute_solution(case, display):
    """Execute the reference solution of `case` directly on `display`, without adb."""
    case.handset.lights.has_tree = True
    for action in case.actions:
        if label := action.get("label"):
            nodes = get_nodes(display)
            matches = [node for node in nodes if label in (node["text"], node["content-desc"].lower(), node["hint"])]
            display.tap(*get_center(matches[-1]))
        match action:
            case {"action": "open_app", "app": app}:
                display.launch_app(getattr(case.handset, {"设置": "settings"}.get(app, app.lower())).package)
            case {"action": "scroll_to", "text": text}:
                scroll_to_label(display, text)
            case {"action": "press", "key": key}:
                display.press_key({"back": KEYCODE_BACK, "enter": KEYCODE_ENTER}[key])
            case {"action": "type", "text": text}:
                display.type_text(text)


def execute_route(route, handset):
    """Execute actions in AutoGLM's format directly on `handset`, without adb."""

    def convert_to_pixels(point):
        return tuple(coordinate * side // 1000 for coordinate, side in zip(point, handset.size, strict=True))

    for action in route:
        keywords = ast.parse(action, mode="eval").body.keywords
        match {keyword.arg: ast.literal_eval(keyword.value) for keyword in keywords}:
            case {"action": "Launch", "app": package}:
                handset.launch_app(package)
            case {"action": "Tap", "element": point}:
                handset.tap(*convert_to_pixels(point))
            case {"action": "Swipe", "start": start, "end": end}:
                handset.swipe(convert_to_pixels(start), convert_to_pixels(end), 1)
            case {"action": "Type", "text": text}:
                handset.clear_text()
                handset.type_text(text)
            case {"action": "Back"}:
                handset.press_key(KEYCODE_BACK)


@pytest.mark.parametrize("task_name", TASKS)
def test_task_passes_with_solution_and_peer_route_but_not_without_actions(task_name):
    for seed in range(3):
        case, peer_case = create_case(task_name, seed), create_case(task_name, seed)
        assert not case.is_passed(Result(status="success", answer="Done"))
        recorder = RouteRecorder(case.handset)
        execute_solution(case, recorder)
        status = "gave_up" if case.is_impossible else "success"
        assert case.is_passed(Result(status=status, answer=case.expected_answer))
        execute_route(recorder.route, peer_case.handset)
        assert peer_case.is_complete


def test_unexpected_state_change_fails_task():
    case = create_case("switch_on", 0)
    execute_solution(case, case.handset)
    case.handset.lights.lit["Garage"] = True
    assert not case.is_passed(Result(status="success"))


def test_at_least_half_of_tasks_have_no_typing():
    has_typing = [any(action["action"] == "type" for action in create_case(name, 0).actions) for name in TASKS]
    assert len(has_typing) >= 24
    assert sum(has_typing) <= len(has_typing) / 2


def test_route_merges_scrolls_and_replaces_launcher_tap_with_launch():
    recorder = RouteRecorder(create_case("cart_from_long_list", 0).handset)
    recorder.tap(*get_center(next(node for node in get_nodes(recorder) if node["text"] == "Shop")))
    for _ in range(3):
        recorder.swipe((540, 1600), (540, 700), 0.5)
    assert [action.split('"')[1] for action in recorder.route] == ["Launch", "Swipe", "Swipe"]
    assert estimate_baseline_seconds(recorder.route) == pytest.approx(3 * 4.06 + 2.8)


def test_task_and_saved_flow_pass_as_subprocesses(tmp_path):
    config = SuiteConfig(tmp_path, {"perception": "tree"}, replays_flows=True)
    trials = run_product_trials("switch_on", 0, config).trials
    assert trials["default"].is_passed
    assert trials[FLOW_TRIAL].is_passed
    assert (trials["default"].step_count, trials[FLOW_TRIAL].call_count) == (4, 0)


def test_peer_that_sends_no_input_fails(tmp_path):
    (script_path := tmp_path / "peer.py").write_text(NO_OP_PEER_SCRIPT)
    config = SuiteConfig(tmp_path, peer_command=f"'{sys.executable}' '{script_path}' {{base_url}}")
    assert not run_peer_trial(TaskResult("phone_model", 0), config).trials[PEER_TRIAL].is_passed


def test_recorded_replies_preserve_executed_part_of_chains(tmp_path):
    def run_script(replies):
        case = create_case("send_message", 0, size=(540, 1170))
        with VirtualPhone(case.handset) as phone, FakeModelServer(DecisionScript(replies)) as server:
            result = run_task_on_phone(phone, case.instruction, tmp_path, server)
        assert case.is_passed(result)
        return read_run(result.run_dir), len(server.get_requests("decision"))

    replies_path, actions = tmp_path / "replies.json", create_case("send_message", 0).actions
    first_run, first_call_count = run_script([actions[:2], [*actions[2:], FINISH]])
    save_replies("send_message", 0, first_run, replies_path)
    replies = load_replies("send_message", 0, first_run.header.instruction, replies_path)
    assert [len(reply) for reply in replies] == [2, 4]
    second_run, second_call_count = run_script(replies)
    assert first_call_count == second_call_count == 2
    assert extract_replies(second_run) == replies
    assert load_replies("send_message", 0, "Another instruction", replies_path) is None
