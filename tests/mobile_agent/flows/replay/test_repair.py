"""Repair by the agents of steps that no longer match the screen."""

from tests.support.fake_model_server import FakeModelServer
from tests.support.flow_files import read_flow_steps
from tests.support.runs import FINISH, make_tap_reply


def test_renamed_button_and_added_dialog_are_repaired_in_a_separate_file(run_task, create_phone, tmp_path):
    flow_path, handset_options = tmp_path / "flow.txt", {"renamed": {"Send": "Go"}, "dialog_before": "notes/list"}
    original_text = '# Mine\n1. open Notes\n2. Tap "Gift ideas"\n3. open Chat\n4. Type "hi"\n5. Tap "Send"\n'
    flow_path.write_text(original_text)
    replies = [make_tap_reply("Got it", then=[FINISH]), make_tap_reply("Go", then=[FINISH])]
    with FakeModelServer(replies) as model:
        assert run_task(create_phone(**handset_options), flow_path, model).ok
    repaired_path = tmp_path / "flow.repaired.txt"
    assert (flow_path.read_text(), len(model.get_requests("decision"))) == (original_text, 2)
    assert read_flow_steps(repaired_path)[1:3] == ['Tap "Got it" if it appears', 'Tap "Gift ideas"']
    for phone in (create_phone(**handset_options), create_phone(renamed=handset_options["renamed"])):
        assert run_task(phone, repaired_path).ok
        assert phone.display.chat.sent == [("Alice", "hi")]


def test_repaired_flow_is_not_written_if_the_run_fails_its_check(run_task, phone, tmp_path):
    (flow_path := tmp_path / "flow.txt").write_text('open Notes\nTap "Presents"')
    with FakeModelServer([make_tap_reply("Gift ideas", then=[FINISH])]) as model:
        assert run_task(phone, flow_path, model, expect="Tax return").status == "failed_check"
    assert not list(tmp_path.glob("*repaired*"))
