"""The action count of a stored result that has no `actions_executed`."""

import json

from mobile_agent import read_run
from tests.support.fake_model_server import FakeModelServer
from tests.support.runs import FINISH, run_task_on_phone, start_small_phone


def test_inferred_action_count_equals_the_recorded_one(tmp_path):
    replies = [
        {"action": "open_app", "app": "Settings"},
        {"action": "scroll_to", "text": "Connected devices"},  # already visible, so it sends no input
        {"action": "tap", "label": "Connected devices"},
        *[{"action": "set_switch", "label": "NFC", "on": True}] * 2,  # the second one sends no input
        {"action": "list_apps"},
        {"action": "tap", "label": "No such button"},
        {"action": "scroll_to", "text": "No such text"},  # fails after it has scrolled
        FINISH,
    ]
    with start_small_phone() as phone, FakeModelServer(replies) as model:
        phone.display.settings.switches["NFC"] = False
        result = run_task_on_phone(phone, "Enable the radio for my headset", tmp_path, model, reflection_switch=False)
    assert (result.steps, result.actions_executed) == (9, 4)
    result_path = result.run_dir / "result.json"
    stored_values = json.loads(result_path.read_bytes())
    del stored_values["actions_executed"]
    result_path.write_text(json.dumps(stored_values) + "\n", encoding="utf-8")
    assert read_run(result.run_dir).result.actions_executed == 4
