"""Files that commit e061969 stored remain fully readable. Fix the reader, never the fixture."""

import base64
import json
import re
import shutil
from pathlib import Path

import pytest
from PIL import Image
from pydantic_core import to_jsonable_python

from mobile_agent import Agent, read_run
from mobile_agent.flows.syntax.parser import parse_flow
from mobile_agent.virtual.phone import VirtualPhone
from mobile_agent.virtual.ui.handset import Handset
from tests.support.fake_model_server import FakeModelServer
from tests.support.ocr import get_ocr_directory
from tests.support.runs import FINISH, run_cli

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "e061969"


@pytest.fixture
def phone():
    with VirtualPhone(Handset(size=(540, 1170))) as phone:
        yield phone


@pytest.fixture
def run_task(phone, tmp_path):
    def run_task(instruction, perception="tree", **settings):
        with Agent(phone.connect(), runs_dir=tmp_path / "runs", perception=perception, **settings) as agent:
            return agent.run(instruction)

    return run_task


def load_json_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def assert_attributes_match(record, stored_values):
    """Each stored JSON key is an attribute of `record`, with the stored value."""
    for key, expected in stored_values.items():
        actual = getattr(record, key)
        if key == "target" and expected:
            assert_attributes_match(actual, expected)
        elif key == "elements":
            for element, stored_element in zip(actual, expected, strict=True):
                assert_attributes_match(element, stored_element)
        elif key == "states":
            assert set(actual) == set(expected)
        else:
            assert to_jsonable_python(actual) == expected, key


class TestRunDirectory:
    DIRECTORY = FIXTURE_DIRECTORY / "run"

    def test_every_stored_field_is_returned(self):
        run = read_run(self.DIRECTORY)
        assert_attributes_match(run.header, *load_json_lines(self.DIRECTORY / "run.json"))
        assert_attributes_match(run.result, *load_json_lines(self.DIRECTORY / "result.json"))
        stored_steps = {step["number"]: step for step in load_json_lines(self.DIRECTORY / "steps.jsonl")}
        stored_calls = sorted(load_json_lines(self.DIRECTORY / "calls.jsonl"), key=lambda call: call["started"])
        assert (len(run.steps), len(run.calls)) == (8, 16)
        for record, stored in zip([*run.steps, *run.calls], [*stored_steps.values(), *stored_calls], strict=True):
            assert_attributes_match(record, stored)

    @pytest.mark.parametrize("name", [f"{number:04}" for number in range(1, 7)])
    def test_every_screen_is_returned(self, name):
        run = read_run(self.DIRECTORY)
        assert_attributes_match(run.screen(name), *load_json_lines(self.DIRECTORY / "screens" / f"{name}.json"))
        with Image.open(run.screenshot(name)) as image:
            assert image.size == (162, 351)

    def test_plan_memory_verdicts_and_approval_are_returned(self):
        run = read_run(self.DIRECTORY)
        assert [(step.action["action"], step.outcome, step.approved, step.failed) for step in run.steps] == [
            ("open_app", "correct", "", False),
            ("tap", "wrong_page", "", True),
            ("press", None, "", False),
            ("tap", None, "", True),
            ("long_press", "correct", "", False),
            ("tap", "correct", "delete", False),
            ("list_apps", None, "", False),
            ("finish", None, "", False),
        ]
        last_step = run.steps[-1]
        assert (last_step.plan, last_step.progress) == (("Delete it",), "The gift note is selected.")
        assert (last_step.memory, last_step.tips) == (("Mum gets a scarf, 围巾",), ("A note needs a unique title.",))
        assert (run.header.variables, run.header.secrets) == ({"person": "Mum"}, ("SHOP_PASSWORD",))
        assert (run.result.ok, run.result.exit_code, run.result.answer) == (True, 0, {"gift": "围巾", "count": 2})

    def test_report_contains_all_texts_and_images(self, tmp_path):
        directory = shutil.copytree(self.DIRECTORY, tmp_path / "run")
        process = run_cli("report", directory, cwd=tmp_path)
        assert process.returncode == 0, process.stderr
        report = (directory / "report.html").read_text(encoding="utf-8")
        expected_texts = [
            "then delete that note",
            "Select the gift note",
            "The gift note is selected.",
            "Mum gets a scarf, 围巾",
            "A note needs a unique title.",
            "This is the travel note.",
            "it must name exactly one element.",
            "InternalError: Something went wrong.",
            "Let me see.",
        ]
        assert [text for text in expected_texts if text not in report] == []
        images = {base64.b64decode(data) for data in re.findall(r"data:image/jpeg;base64,([\w+/=]+)", report)}
        assert images == {path.read_bytes() for path in directory.rglob("*.jpg")}


class TestFlows:
    DIRECTORY = FIXTURE_DIRECTORY / "flows"

    def load_steps(self, file_name, *step_numbers):
        lines = (self.DIRECTORY / file_name).read_text(encoding="utf-8").splitlines()
        return "\n".join(line for line in lines if line.startswith(tuple(f"{number}. " for number in step_numbers)))

    @pytest.mark.parametrize("file_name", ["five-apps.txt", "icons.txt"])
    def test_parser_retains_every_hint(self, file_name):
        text = (self.DIRECTORY / file_name).read_text(encoding="utf-8")
        parsed_hints = [line.command.hints for line in parse_flow(text, split_clauses=False).lines]
        stored_hints = map(json.loads, re.findall(r"#v1 (.*)", text))
        for hints, stored in zip(filter(None, parsed_hints), stored_hints, strict=True):
            assert_attributes_match(hints, stored)

    def test_flow_replays_without_a_model(self, phone, run_task):
        handset = phone.display
        handset.settings.facts["Model"] = "VP-900"
        result = run_task(self.DIRECTORY / "five-apps.txt", variables={"friend": "Carol"}, approve="delete")
        assert (result.status, result.model_calls, result.checked_by) == ("success", 0, ("assertion",)), result.message
        assert handset.chat.sent == [("Carol", "VP-900")]
        assert handset.notes.deleted == ["Gift ideas"]
        # Step 21 has two identical Remove buttons, and only its `at` hint selects one.
        assert [product.name for product in handset.shop.cart] == ["Desk lamp"]

    def test_look_hint_finds_unnamed_icons_and_aim_hint_offsets_the_tap(self, phone, run_task):
        result = run_task(
            self.DIRECTORY / "icons.txt", perception="auto", ocr_models=get_ocr_directory(), approve="pay"
        )
        assert (result.status, result.model_calls) == ("success", 0), result.message
        assert phone.display.shop.orders == [(("Desk lamp", "Ceramic mug"), 168, "slide")]
        price_tap = next(step for step in read_run(result.run_dir).steps if "¥39" in step.summary)
        assert price_tap.points[0][0] - price_tap.target.point[0] == pytest.approx(540 * 30 / 1000, abs=2)

    def test_icon_hint_is_an_alternative_name(self, phone, run_task):
        # With no OCR, no icon is named "back". Without `look`, only the `icon` hint can match.
        back_step = re.sub(r'"look":"[^"]*",', "", self.load_steps("icons.txt", 4))
        assert run_task(f"{self.load_steps('five-apps.txt', 15, 16)}\n{back_step}").ok
        assert phone.display.page == "shop/home"

    def test_app_hint_opens_the_package_without_the_launcher(self, phone, run_task):
        assert run_task(self.load_steps("five-apps.txt", 9)).ok
        assert (phone.display.page.partition("/")[0], phone.display.taps) == ("weather", [])

    def test_page_hint_navigates_back_to_the_saved_page(self, phone, run_task):
        assert run_task("Open Notes\nTap Travel plans\nGo home").ok
        assert run_task(self.load_steps("five-apps.txt", 11, 12) + '\n13. Assert "A scarf for Mum"').ok

    def test_near_hint_rejects_the_same_label_outside_its_dialog(self, phone, run_task):
        result = run_task(self.load_steps("five-apps.txt", 11, 12, 14), yes=True)
        assert (result.status, len(phone.display.taps)) == ("failed", 1)

    def test_checksum_discards_the_hints_of_an_edited_label(self, phone, run_task):
        # The step's `app` hint names Shop, so it would reject this tap in Notes.
        edited_step = self.load_steps("five-apps.txt", 16).replace('Tap "Desk lamp"', 'Tap "Travel plans"')
        assert run_task(f"{self.load_steps('five-apps.txt', 11)}\n{edited_step}").ok
        assert phone.display.page == "notes/note"


def test_resumed_batch_runs_only_the_unfinished_tasks(phone, tmp_path):
    """Pins the task hash and the directory name. A change to either would send the first messages again."""
    directory = shutil.copytree(FIXTURE_DIRECTORY / "batch", tmp_path / "batch")
    batch_run_directory = directory / "runs" / "tasks-f6e9de90" / "001"
    batch_run_directory.mkdir(parents=True)
    (directory / "ledger.jsonl").move_into(batch_run_directory)
    process = run_cli(
        *("batch", directory / "tasks.toml", "--perception", "tree", "--secret", "FIXTURE_CODE", "--json"),
        cwd=tmp_path,
        phone=phone,
        environment={"FIXTURE_CODE": "fixture-secret"},
    )
    summary = json.loads(process.stdout)
    assert (process.returncode, summary["finished"], Path(summary["index"]).parent) == (1, True, batch_run_directory)
    assert [(task["name"], task["status"], task["device"] == phone.serial) for task in summary["tasks"]] == [
        ("File variable", "success", False),
        ("任务变量", "success", False),
        ("Flow file with hints", "success", False),
        ("Secret value", "success", False),
        ("Failed check", "failed_check", False),
        ("Answer", "success", False),
        ("Killed", "cut_off", False),
        ("Duplicate of the first task", "success", True),
        ("Not started", "success", True),
    ]
    assert phone.display.chat.sent == [("Alice", "hello"), ("Alice", "goodbye")]
    failed_task, answered_task = summary["tasks"][4:6]
    assert failed_task["message"] == 'Expected "Welcome" on the final screen, and it is not there.'
    assert answered_task["answer"] == "A scarf for Mum and a chess set for Bob."
    assert (answered_task["steps"], answered_task["seconds"]) == (3, 0.54)


class TestKnowledge:
    @pytest.fixture
    def run_agent(self, run_task):
        def run_agent(instruction, *replies):
            with FakeModelServer([*replies, FINISH]) as model:
                knowledge = FIXTURE_DIRECTORY / "knowledge"
                result = run_task(instruction, model="stand-in", base_url=model.openai_url, knowledge=knowledge)
            assert result.ok, result.message
            return read_run(result.run_dir)

        return run_agent

    @pytest.mark.parametrize(
        ("names", "package", "role", "tips"),
        [
            (
                ["Messenger"],
                "com.example.chat",
                "You answer customers briefly.",
                ["The newest message is at the bottom.", "长按消息可以撤回。"],
            ),
            (["Notes"], "com.example.notes", None, ["A note needs a unique title."]),
            (["Store", "Market"], "com.example.shop", "You compare prices.", ["The cart is the second tab."]),
            (["天气", "气象"], "com.qx7.mobile.a01", "你是气象员。", ["点击城市查看湿度。"]),
            (["Lamps", "Bulbs"], "com.example.lights", "You save energy.", ["Each room has one switch."]),
            (["Arithmetic", "Sums"], "com.example.calculator", "You check each result.", ["AC clears the formula."]),
            (
                ["Preferences", "Options"],
                "com.android.settings",
                "You change one setting at a time.",
                ["The build number is on the last page."],
            ),
        ],
        ids=["lines", "file name", "front matter", "Chinese with BOM", "list items", "table", "headings"],
    )
    def test_card_provides_names_role_and_tips(self, run_agent, names, package, role, tips):
        run = run_agent("Start", *({"action": "open_app", "app": name} for name in names))
        assert [run.screen(step.after).app for step in run.steps[:-1]] == [package] * len(names)
        actual_tips = list(run.steps[-1].tips)
        if role:
            assert actual_tips.pop(0).endswith(role)
        assert actual_tips[: len(tips)] == tips

    @pytest.mark.parametrize(
        ("instruction", "expected"),
        [
            (
                "Refunds",
                (
                    "Refunds: The button is under the receipt. It expires after seven days.",
                    "Refunds: 退款原因选“不想要了”。",
                ),
            ),
            ("申请退款", ("Refunds: 退款原因选“不想要了”。",)),
            ("Falcon", ("Couriers: Courier = Falcon; Delivery = overnight; Tracking = by SMS",)),
            (
                "warehouse",
                (
                    "Invoices: An invoice is issued when the parcel leaves the warehouse, and it is then "
                    "available as a PDF file.",
                ),
            ),
            ("Vouchers", ("Vouchers apply before tax.",)),
        ],
        ids=["nested list", "Chinese", "table row", "paragraph", "single line"],
    )
    def test_general_tips_match_the_instruction(self, run_agent, instruction, expected):
        assert run_agent(instruction).steps[0].tips == expected
