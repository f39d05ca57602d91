"""Flows that are saved from constructed run directories: assertions, reads, keypad digits and scrolls."""

import PIL.Image
import pytest

from mobile_agent.flows.generation.writer import save_flow
from mobile_agent.records.models import Result, RunMetadata, ScreenRecord
from mobile_agent.records.run_directory import FORMAT_VERSION, RunDirectory, read_run
from perception.query.elements import find_elements_by_label
from tests.support.flow_files import read_flow_steps
from tests.support.saved_runs import create_step, encode_jpeg
from tests.support.structured_screens import make_keypad_labels, parse_labels

TITLE, BUTTON = ("Planner", 20, 60), ("Start", 180, 700)


@pytest.fixture
def save_run(tmp_path):
    def save_run(instruction, screens, actions, answer=""):
        """Return the saved steps and the notices. Each action is a dict, or the label of the last element to tap."""
        directory, screens = RunDirectory(tmp_path), [parse_labels(*labels) for labels in screens]
        directory.write_file(
            "run.json", RunMetadata(format=FORMAT_VERSION, instruction=instruction, started=0, device="")
        )
        for number, screen in enumerate(screens, 1):
            record = ScreenRecord(size=screen.size, app="app", title=screen.title, elements=screen.elements)
            directory.write_file(f"screens/{number:04}.json", record)
            directory.write_file(f"screens/{number:04}.jpg", encode_jpeg(PIL.Image.fromarray(screen.image)))
        for number, action in enumerate(actions, 1):
            fields = {"after": f"{number + 1:04}", "changed": True}
            if isinstance(action, str):
                target = find_elements_by_label(screens[number - 1], action)[-1]
                action, fields = None, fields | {"target": target, "points": (target.point,)}
            directory.append_record("steps.jsonl", create_step(number, action, **fields))
        directory.append_record("steps.jsonl", create_step(len(screens), {"action": "finish", "status": "success"}))
        directory.write_file("result.json", Result(status="success", answer=answer, final_screen=f"{len(screens):04}"))
        notices = []
        return read_flow_steps(save_flow(read_run(directory.path), tmp_path / "flow.txt", notices.append)), notices

    return save_run


@pytest.mark.parametrize("weak_text", ["Thu, Oct 5", "Label", "4", "10:42 PM", "3 seconds ago", "#20417", "10月5日"])
def test_weak_text_is_not_asserted_and_the_missing_assertion_is_reported(save_run, tmp_path, weak_text):
    steps, notices = save_run("Start it", [[TITLE, BUTTON], [TITLE, (weak_text, 20, 300), BUTTON]], ["Start"])
    assert (steps, notices[0].partition(":")[0]) == (['Tap "Start"'], "No final assertion")
    assert "# No final assertion" in (tmp_path / "flow.txt").read_text("utf-8")


@pytest.mark.parametrize(
    ("final_labels", "expected_assertion"),
    [
        ([TITLE, ("Label", 20, 200), ("Saved on Oct 5", 20, 300), BUTTON], 'Assert "Saved on"'),
        ([TITLE, ("Pause", 180, 700)], 'Assert "Pause"'),
        ([TITLE, ("12:00", 20, 300)], 'Assert "Start" is gone on page "Planner"'),
        ([("Results", 20, 60), ("Planner", 20, 300), BUTTON], 'Assert "Results"'),
    ],
)
def test_assertion_is_false_before_the_last_action(save_run, final_labels, expected_assertion):
    assert save_run("Begin", [[TITLE, BUTTON], final_labels], ["Start"]) == (['Tap "Start"', expected_assertion], [])


def test_typed_text_that_is_still_in_its_field_is_not_asserted(save_run):
    form = [TITLE, ("Team lunch", 20, 200), BUTTON]
    screens = [[TITLE, BUTTON], form, [*form, ("Choose a room", 20, 400)]]
    steps, _ = save_run("Plan Team lunch", screens, [{"action": "type", "text": "Team lunch"}, "Start"])
    assert steps[-1] == 'Assert "Choose a room"'


@pytest.mark.parametrize(
    ("screen_text", "answer"),
    [
        ("http://example.com/docs", "I opened http://example.com/docs"),
        ("Status: Ready for pickup", "Done. It says Ready for pickup now."),
        ("Version: 15.2", "Opened the page of 15.2"),
    ],
)
def test_closing_remark_is_no_read(save_run, screen_text, answer):
    steps, _ = save_run("Begin", [[TITLE, BUTTON], [TITLE, (screen_text, 20, 300)]], ["Start"], answer)
    assert not any(step.startswith("Get") for step in steps)


@pytest.mark.parametrize(
    ("typed_text", "is_read"),
    [
        ("Weekly report for the board", True),
        ("Weekly repert for the board", True),
        ("Weekly report for the bar", False),
    ],
)
def test_only_isolated_ocr_errors_make_a_similar_text_a_read(save_run, typed_text, is_read):
    source = [TITLE, ("Topic: Weekly report for the board", 20, 300)]
    steps, _ = save_run("Enter it", [source, [*source, BUTTON]], [{"action": "type", "text": typed_text}])
    assert steps[0].startswith('Get content of "Topic"') is is_read


@pytest.mark.parametrize(
    ("instruction", "digits", "is_constant"),
    [
        ("Set a 10 minute timer", "1000", True),
        ("Dial four seven", "47", True),
        ("Wait twenty-five minutes", "2500", True),
        ("设置一小时十五分钟", "11500", True),
        ("Wake me at 14:30", "230", True),
        ("Enter the sum of 12 and 30", "42", False),
    ],
)
def test_keypad_digits_are_a_goal_only_if_they_were_computed(save_run, instruction, digits, is_constant):
    screens = [[TITLE, *make_keypad_labels()]] * (len(digits) + 1)
    steps, _ = save_run(instruction, screens, list(digits))
    assert ([step.partition(" ")[2] for step in steps] == [f'"{digit}"' for digit in digits]) is is_constant


@pytest.mark.parametrize(
    ("row_label", "expected_steps"),
    [([("Rice", 20, 500)], ['Tap "Buy" next to "Rice"']), ([], ["Scroll down", 'Tap "Buy"'])],
)
def test_search_does_not_stop_at_an_equal_target_above_the_saved_one(save_run, row_label, expected_steps):
    screens = [[TITLE, ("Tea", 20, 300), ("Buy", 340, 300)], [TITLE, *row_label, ("Buy", 340, 500)], [TITLE]]
    assert save_run("Shop", screens, [{"action": "scroll"}, "Buy"])[0][:-1] == expected_steps


@pytest.mark.parametrize(
    ("instruction", "expected_step"),
    [("Type hello", 'Type "hello"'), ("Type hello in Nickname", 'Type "hello" on page "Nickname"')],
)
def test_text_that_a_scroll_moved_to_the_top_is_a_page_only_if_requested(save_run, instruction, expected_step):
    scrolled_screen = [("Nickname", 20, 60), BUTTON]
    screens = [[TITLE, BUTTON], scrolled_screen, [*scrolled_screen, ("hello", 20, 300)]]
    actions = [{"action": "scroll", "direction": "down"}, {"action": "type", "text": "hello"}]
    assert expected_step in save_run(instruction, screens, actions)[0]
