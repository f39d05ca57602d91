"""Runs whose frames come from the virtual phone's video stream."""

from contextlib import closing

import pytest

from controller.capabilities import get_frame_stream
from mobile_agent.runtime.run_request import RunRequest, SharedResources
from mobile_agent.runtime.runner import run_task
from mobile_agent.settings import load_settings
from mobile_agent.virtual.phone import Conditions
from tests.support.fake_model_server import FakeModelServer
from tests.support.runs import FINISH, GIVE_UP, make_tap_reply, read_steps, start_small_phone

OPEN_NOTES = {"action": "open_app", "app": "Notes"}


def run_with_stream(phone, model, runs_dir):
    """Return the result, and the number of screenshots that were taken after the first model request."""
    settings = load_settings(runs_dir=runs_dir, perception="tree", model="stand-in", base_url=model.openai_url)
    with closing(phone.connect(capture="auto")) as device:
        assert get_frame_stream(device).wait_until_active(20)
        capture_count = len(phone.events("capture"))
        result = run_task(RunRequest("Open a note", settings, SharedResources(settings), device))
    return result, len(phone.events("capture")) - capture_count


@pytest.mark.parametrize("repeat_count", [0, 10])
def test_decision_sees_the_page_after_its_transition_and_no_screenshot_is_polled(tmp_path, repeat_count):
    script = [OPEN_NOTES, make_tap_reply("Gift ideas"), FINISH]
    with (
        start_small_phone(Conditions(stream_repeat_count=repeat_count), slide=0.5) as phone,
        FakeModelServer(script) as model,
    ):
        result, capture_count = run_with_stream(phone, model, tmp_path)
    assert result.ok and [step.changed for step in read_steps(result)[:2]] == [True, True]
    assert len(model.get_requests("decision")) == 3
    assert capture_count <= 1


def test_tap_without_an_effect_is_a_no_op(tmp_path):
    with start_small_phone() as phone, FakeModelServer([{"action": "tap", "point": [5, 700]}, GIVE_UP]) as model:
        result, _ = run_with_stream(phone, model, tmp_path)
    assert read_steps(result)[0].outcome == "no_op"


def test_silence_of_a_hung_stream_is_not_taken_for_an_unchanged_screen(tmp_path):
    def hang_stream_and_tap(request):
        phone.conditions.scrcpy_fault = "hang"
        return make_tap_reply("Gift ideas")(request)

    with start_small_phone() as phone, FakeModelServer([OPEN_NOTES, hang_stream_and_tap, FINISH]) as model:
        result, capture_count = run_with_stream(phone, model, tmp_path)
    assert (result.ok, read_steps(result)[1].changed, len(phone.display.taps)) == (True, True, 1)
    assert capture_count > 1
