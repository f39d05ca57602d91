"""Sliders, dragging and scroll areas, on the virtual phone's Player app."""

import pytest

from tests.support.fake_model_server import FakeModelServer
from tests.support.runs import GIVE_UP, read_steps, run_task_on_phone, start_small_phone


def run_in_player(directory, actions, perception="tree"):
    """Execute each of `actions` as one reply, and return the app and the steps."""
    with start_small_phone(player=True) as phone, FakeModelServer([*actions, GIVE_UP]) as model:
        phone.display.launch_app("com.example.player")
        result = run_task_on_phone(phone, "Do the task", directory, model, perception=perception)
    return phone.display.player, read_steps(result)


def test_drag_reorders_a_list_and_slider_moves_to_a_fraction(tmp_path):
    actions = [
        {"action": "drag", "label": "Harbor", "to": {"label": "Meadow"}},
        {"action": "set_slider", "label": "Volume: 30", "fraction": 1},
    ]
    player, steps = run_in_player(tmp_path, actions)
    assert (player.queue[:3], player.levels) == (["Lantern", "Meadow", "Harbor"], {"Volume": 100, "Bass": 0})
    assert steps[0].summary == 'drag "Harbor" to "Meadow"'


@pytest.mark.extra
@pytest.mark.parametrize("perception", ["tree", "vision"])
def test_slider_is_corrected_until_it_shows_the_value(tmp_path, perception):
    actions = [
        {"action": "set_slider", "label": "Volume: 30", "value": 73},
        {"action": "set_slider", "label": "Bass: 0", "value": -6},
        {"action": "set_slider", "label": "Volume: 73", "value": 140},
    ]
    player, steps = run_in_player(tmp_path, actions, perception)
    assert [step.result for step in steps[:2]] == ["It now shows 73.", "It now shows -6."]
    assert steps[2].reason == "The slider did not reach value=140. It now shows 100, the nearest value found."
    assert player.levels == {"Volume": 100, "Bass": -6}


def test_slider_at_its_maximum_returns_there_for_a_value_beyond_the_range(tmp_path):
    actions = [
        {"action": "set_slider", "label": "Volume: 30", "fraction": 1},
        {"action": "set_slider", "label": "Volume: 100", "value": 150},
    ]
    player, steps = run_in_player(tmp_path, actions)
    assert steps[1].reason == "The slider did not reach value=150. It now shows 100, the nearest value found."
    assert player.levels["Volume"] == 100


@pytest.mark.parametrize("perception", ["tree", pytest.param("vision", marks=pytest.mark.extra)])
def test_scroll_to_ignores_text_outside_its_area(tmp_path, perception):
    actions = [
        {"action": "scroll_to", "label": "Meadow", "text": "Tundra"},  # also in "Now playing: Tundra"
        {"action": "tap", "label": "Tundra"},
    ]
    _, steps = run_in_player(tmp_path, actions, perception)
    assert (steps[0].result, steps[1].executed) == ("found", True)


@pytest.mark.extra
@pytest.mark.parametrize("perception", ["tree", "vision"])
def test_scroll_to_reaches_the_end_without_text_that_is_only_outside_its_area(tmp_path, perception):
    _, steps = run_in_player(tmp_path, [{"action": "scroll_to", "label": "Meadow", "text": "Volume"}], perception)
    assert steps[0].reason == 'Scrolled down to the end of the list, and did not see "Volume" in it.'
