import json
import re

import pytest
from click.testing import CliRunner

pytest.importorskip("playwright")

from benchmarks.harness.processes import create_model_settings
from benchmarks.harness.scripted_decisions import DecisionScript, split_chains
from benchmarks.live import main
from benchmarks.live_suite.gitea import GITEA_TASKS, GiteaGoal
from benchmarks.live_suite.tasks import SPLIT_BY_TASK, TASKS
from tests.support.fake_model_server import FakeModelServer

FINISH = {"action": "finish", "status": "success"}


def run_benchmark(directory, task_name, actions, *options):
    """Run the command with scripted replies, and return its output and the stored trials of `task_name`."""
    assert SPLIT_BY_TASK[task_name] == "tuning"
    with FakeModelServer(DecisionScript(split_chains([[*actions, FINISH]]))) as server:
        config_path = directory / "config.json"
        config_path.write_text(json.dumps(create_model_settings(server)))
        arguments = [task_name, "--keep", str(directory / "kept"), "--config", str(config_path), *options]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    stored_results = json.loads((directory / "kept" / "results.json").read_text())
    return result.output, next(entry["trials"] for entry in stored_results if entry["task_name"] == task_name)


def test_every_fourth_task_is_held_out():
    assert len(GITEA_TASKS) >= 10 and len(TASKS) - len(GITEA_TASKS) >= 40
    output = CliRunner().invoke(main, ["--list", "--split", "held-out"]).output
    assert re.findall(r"^(\S+):", output, re.MULTILINE) == sorted(TASKS)[3::4]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["click-button"], "Add --model"),
        (["click-button", "--split", "held-out"], "No task matches"),
        (["gitea-add-file", "--gitea", "missing-program"], "missing-program is not an executable"),
        (["--replay-kept", "missing-directory"], "has no results.json"),
    ],
)
def test_invalid_options_are_reported(arguments, message):
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code and message in result.output


@pytest.mark.parametrize(
    ("state", "answer", "expected_failure"),
    [
        ({"title": "New", "star": True}, "It is 2.4.", ""),
        ({"title": "Old", "star": True}, "2.4", "title is 'Old', expected 'New'."),
        ({"title": "New"}, "2.4", "star is None, expected True."),
        ({"title": "New", "star": True, "label": "red"}, "2.4", "label is 'red', expected None."),
        ({"title": "New", "star": True}, "1.9", "The answer '1.9' does not contain '2.4'."),
    ],
)
def test_gitea_judge_requires_exactly_the_expected_changes(state, answer, expected_failure):
    goal = GiteaGoal("", {"title": "New", "label": None}, expected_answer="2.4")
    assert goal.find_failure({"title": "Old", "star": True, "label": "red"}, state, answer) == expected_failure


@pytest.mark.extra
def test_login_task_passes_through_adb(tmp_path):
    actions = [
        {"action": "type", "relative_point": [0.4, 0.297], "text": "keli"},
        {"action": "type", "relative_point": [0.4, 0.45], "text": "2Wg"},
        {"action": "tap", "label": "Login"},
    ]
    output, trials = run_benchmark(tmp_path, "login-user", actions)
    assert trials["default"]["is_passed"], output
    assert "login-user (seed 0): 4 steps, 4 Decision calls (wasted: none)" in output


@pytest.mark.extra
def test_passed_task_is_replayed_as_a_flow(tmp_path):
    output, trials = run_benchmark(tmp_path, "click-button", [{"action": "tap", "label": "okay"}], "--flows")
    assert trials["default"]["is_passed"] and trials["flow"]["is_passed"], output
    assert trials["flow"]["call_count"] == 0

    result = CliRunner().invoke(main, ["--replay-kept", str(tmp_path / "kept")])
    assert re.search(r"click-button \(seed 0\), flow: .* passed", result.output)


@pytest.mark.extra
def test_wrong_action_is_a_false_success(tmp_path):
    output, trials = run_benchmark(tmp_path, "login-user", [{"action": "tap", "label": "Login"}], "--flows")
    assert not trials["default"]["is_passed"] and "flow" not in trials
    assert "FALSE SUCCESS: Judge: The page's reward is -1." in output
