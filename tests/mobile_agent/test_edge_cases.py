"""Edge cases of flows, chains, replies and signals that can cause a wrong action or a false success."""

import os
import signal
import subprocess
import sys

import pytest

from mobile_agent import Agent, read_run
from mobile_agent.virtual.phone import VirtualPhone
from mobile_agent.virtual.ui.handset import Handset
from tests.support.fake_model_server import ErrorResponse, FakeModelServer
from tests.support.runs import FINISH, GIVE_UP, REPOSITORY_ROOT, make_tap_reply


@pytest.fixture
def phone():
    with VirtualPhone(Handset(size=(360, 780))) as phone:
        yield phone


@pytest.fixture
def run_task(phone, tmp_path):
    def run_task(instruction, replies=None, **settings):
        with FakeModelServer(replies) as model:
            settings |= {"model": "stand-in", "base_url": model.openai_url} if replies else {}
            with Agent(phone.connect(), runs_dir=tmp_path / "runs", perception="tree", **settings) as agent:
                return agent.run(instruction)

    return run_task


def make_open_app_reply(name, **fields):
    return {"action": "open_app", "app": name, **fields}


def make_label_tap(label):
    return {"action": "tap", "label": label}


class TestFlows:
    def test_close_app_resolves_a_knowledge_alias(self, phone, run_task, tmp_path):
        (card_path := tmp_path / "card.md").write_text("package: com.example.notes\naliases: Jotter\n")
        assert run_task("Open Notes\nClose app Jotter", knowledge=card_path).ok
        assert not phone.display.page.startswith("notes")

    def test_scroll_to_the_bottom_accepts_a_direction(self, run_task):
        assert run_task("Open Settings\nScroll down to bottom\nAssert About phone").ok

    def test_skipped_step_does_not_hide_typed_text_from_an_assertion(self, run_task):
        assert run_task('Open Chat\nType "Soon"\nTap "Not now" if it appears\nAssert Soon').ok

    def test_save_flow_rejects_a_directory_before_the_first_action(self, phone, run_task, tmp_path):
        result = run_task("Open Notes", save_flow=tmp_path)
        assert (result.status, phone.events("launch")) == ("setup_error", [])

    def test_numeric_variable_inside_a_label_is_saved_as_a_goal(self, phone, run_task, tmp_path):
        phone.display.notes.notes = {"Room 12": "Free"}
        replies, flow_path = [make_open_app_reply("Notes"), make_tap_reply("Room 12"), FINISH], tmp_path / "flow.txt"
        assert run_task("Open the note for room $number", replies, variables={"number": 12}, save_flow=flow_path).ok
        assert 'Goal: "Tap $number.' in flow_path.read_text(encoding="utf-8")

    def test_variable_inside_the_neighboring_label_is_saved_as_a_goal(self, phone, run_task, tmp_path):
        shop = phone.display.shop
        shop.cart += [product for product in shop.products if product.name in ("Ceramic mug", "Desk lamp")]
        replies, flow_path = (
            [make_open_app_reply("Shop"), make_tap_reply("Cart"), make_tap_reply("Remove"), FINISH],
            tmp_path / "flow.txt",
        )
        assert run_task("Drop the $item", replies, variables={"item": "mug"}, save_flow=flow_path, yes=True).ok
        assert "next to $item." in flow_path.read_text(encoding="utf-8")

    def test_repair_retains_a_step_whose_variable_would_be_lost(self, run_task, tmp_path):
        (flow_path := tmp_path / "flow.txt").write_text("Open Weather\nTap $city")
        assert run_task(flow_path, [make_tap_reply("北京", then=[FINISH])], variables={"city": "Beijing"}).ok
        assert (tmp_path / "flow.repaired.txt").read_text(encoding="utf-8").splitlines()[1] == "Tap $city"

    def test_repair_does_not_make_a_switch_step_optional(self, run_task, tmp_path):
        (flow_path := tmp_path / "flow.txt").write_text('Open Notes\nTap Gift ideas\nTap "Sync" to turn it on')
        assert run_task(flow_path, [FINISH]).ok
        assert "if it appears" not in (tmp_path / "flow.repaired.txt").read_text(encoding="utf-8")


class TestChains:
    def test_chain_does_not_tap_inside_a_dialog_that_the_model_has_not_seen(self, phone, run_task):
        phone.display.options.dialog_before = "notes/list"
        run_task("Open Notes", [make_open_app_reply("Notes", then=[make_label_tap("Got it")]), GIVE_UP])
        assert phone.display.answers == []

    def test_chain_stops_at_a_second_dialog_after_closing_the_first(self, phone, run_task):
        phone.display.launch_app("com.example.notes")
        phone.display.notes.show_dialog("Welcome", "", {"OK": None})
        chain = [make_label_tap("Gift ideas") | {"action": "long_press"}, make_label_tap("Cancel")]
        result = run_task("Look at the note", [make_tap_reply("OK", then=chain), GIVE_UP])
        assert [step.action["action"] for step in read_run(result.run_dir).steps] == ["tap", "long_press", "finish"]


class TestModelReplies:
    @pytest.mark.parametrize(
        ("server_message", "expected"),
        [
            ("Content Exists Risk", "moderation"),
            ("Your input was flagged", "moderation"),
            ("The account has an overdue balance", "out of credit"),
            ("stand-in is not a valid model ID", "has no model"),
        ],
    )
    def test_server_error_is_classified_by_its_message(self, run_task, server_message, expected):
        assert expected in run_task("Find Zed", [ErrorResponse(400, "error", server_message)]).message


def test_sighup_stays_ignored_under_nohup(phone, tmp_path):
    def send_sighup(request):
        process.send_signal(signal.SIGHUP)
        return FINISH

    with FakeModelServer([send_sighup]) as model:
        options = ("--instruction", "Say hi", "--model", "m", "--base-url", model.openai_url, "--perception", "tree")
        with subprocess.Popen(
            ["nohup", sys.executable, REPOSITORY_ROOT / "run.py", *options],
            cwd=tmp_path,
            env=os.environ | {"ANDROID_ADB_SERVER_PORT": str(phone.port)},
            stdin=subprocess.DEVNULL,
        ) as process:
            assert process.wait() == 0
