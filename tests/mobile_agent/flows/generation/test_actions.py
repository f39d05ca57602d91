"""The clipboard, keyboard, slider and scroll-area actions are saved as plain steps, and have the same effect again."""

import pytest

from tests.support.fake_model_server import FakeModelServer
from tests.support.flow_files import read_flow_steps
from tests.support.runs import FINISH, make_tap_reply


@pytest.fixture
def save_and_replay(run_task, create_phone, tmp_path):
    def save_and_replay(instruction, replies, **options):
        """Return the saved steps, and the handset on which they were replayed."""
        with FakeModelServer([*replies, FINISH]) as model:
            assert not run_task(create_phone(**options), instruction, model, save_flow=tmp_path / "flow.txt").message
        phone = create_phone(size=(480, 1040), **options)
        assert not run_task(phone, tmp_path / "flow.txt").message
        return read_flow_steps(tmp_path / "flow.txt"), phone.display

    return save_and_replay


def test_clipboard_and_keyboard_steps(save_and_replay):
    replies = [
        {"action": "open_app", "app": "Forms"},
        make_tap_reply("Plain"),
        {"action": "type", "label": "Plain", "text": "Gate 2"},
        {"action": "select_all"},
        {"action": "copy"},
        {"action": "hide_keyboard"},
        {"action": "press", "key": "back"},
        make_tap_reply("Comment"),
        {"action": "paste", "label": "Comment"},
        make_tap_reply("Save"),
    ]
    steps, handset = save_and_replay('Copy "Gate 2" to the comment', replies, forms=True)
    assert steps[3:6] == ["Select all text", "Copy the selection", "Hide keyboard"]
    assert (steps[8].startswith("Paste into"), handset.forms.saved) == (True, [("Comment", "Gate 2")])


@pytest.mark.extra
def test_slider_drag_and_scroll_area_steps_in_chinese(save_and_replay):
    replies = [
        {"action": "open_app", "app": "Player"},
        {"action": "set_slider", "label": "Volume: 30", "value": 65},
        {"action": "drag", "label": "Harbor", "to": {"label": "Meadow"}},
        {"action": "scroll_to", "label": "Lantern", "text": "Summit"},
    ]
    steps, handset = save_and_replay("把音量设为65，并调整队列", replies, player=True)
    assert steps[1:4] == [
        '把 "Volume" 的滑块设为 65',
        '把 "Harbor" 拖动到 "Meadow"',
        '在 "Lantern" 中向下滚动到 "Summit"',
    ]
    assert (handset.player.levels["Volume"], handset.player.queue[2]) == (65, "Harbor")
