"""The Decision agent: validation, chains, coordinates and context overflow."""

import io

import pytest
from PIL import Image
from pydantic import Field

from agents.errors import ModelUnavailableError, NoUsableResponseError
from controller.actions import Action, Finish, Press, Swipe, Tap, Target
from tests.support.context_fixtures import TAP, make_context, make_element, make_screen, make_team
from tests.support.fake_model_server import EMPTY_MESSAGE, OVERFLOW, FakeModelServer, RawMessage

FINISH = {"action": "finish", "status": "success"}


def get_image_size(request):
    (image,) = request.images
    return Image.open(io.BytesIO(image)).size


@pytest.mark.parametrize(
    ("invalid_reply", "cause"),
    [
        ("I will tap it.", "no action"),
        (EMPTY_MESSAGE, "empty"),
        (RawMessage(reasoning='{"action": "tap", "element": 1}'), "thoughts, but no answer"),
        ('{"action": "type", "text": "half a sen', "cut off"),
        (RawMessage('{"action": "tap", "element": 1}', finish_reason="length"), "cut off"),
        ('{"action": "tap", "element": 1} or {"action": "tap", "element": 3}', "more than one"),
        ({"action": "tap", "element": 99}, "no element 99"),
        ({"action": "tap", "element": 1, "label": "Wi-Fi"}, "not the one with that label"),
        ({"action": "tap"}, "element, label or point"),
        ({"action": "tap", "point": [100, 2000]}, "outside"),
        ({"action": "tap", "point": [0.5, 900]}, "ambiguous"),
        ({"action": "tap", "point": [1.0, 1.0]}, "ambiguous"),
        ({"action": "tap", "point": [-0.5, 0.5]}, "outside"),
        ({"action": "swipe", "element": 1, "to": {"point": [-5, 5]}}, "outside"),
        ({"action": "hotkey", "keys": ["ctrl", "c"]}, "no action hotkey"),
        ({"action": "type", "text": "tea", "submit": True}, "submit"),
        ({"action": "finish"}, "status"),
        ({**TAP, "then": [{"action": "fly"}]}, "no action fly"),
    ],
)
def test_invalid_response_is_retried_with_the_validation_error(invalid_reply, cause):
    with FakeModelServer([invalid_reply, TAP]) as server:
        assert make_team(server).decision.choose_action(make_context()).action == Tap(element=2)
    assert cause in server.log[1].user.rpartition("Why: ")[2]
    assert len(server.log[1].images) == 1


def test_three_invalid_responses_raise_and_are_all_logged():
    calls = []
    with FakeModelServer(["[{'Type': 'Type'}]"]) as server, pytest.raises(NoUsableResponseError, match="3 attempts"):
        make_team(server, on_call=calls.append).decision.choose_action(make_context())
    assert [call.reply for call in calls] == ["[{'Type': 'Type'}]"] * 3


def test_successful_answer_must_match_the_schema():
    context = make_context(
        {"answer_schema": {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}}
    )
    replies = [{**FINISH, "answer": {"n": "three"}}, {**TAP, "then": [FINISH]}, {**FINISH, "answer": '{"n": 3}'}]
    with FakeModelServer([*replies, {"action": "finish", "status": "failure", "answer": "no such app"}]) as server:
        assert make_team(server).decision.choose_action(context).action.answer == {"n": 3}
        assert make_team(server).decision.choose_action(context).action.status == "failure"
    assert '"required": ["n"]' in server.log[0].user
    assert "$.n" in server.log[1].user


def test_chain_retains_every_target_form():
    chain = [{"action": "tap", "element": 4}, {"action": "tap", "element": 77, "label": "OK"}, {"action": "back"}]
    reply = {**TAP, "then": [*chain, {"action": "tap", "point": [5, 5]}, FINISH], "ends_subgoal": True}
    with FakeModelServer([reply]) as server:
        decision = make_team(server).decision.choose_action(make_context())
    assert decision.chain == (
        *(Tap(element=4), Tap(label="OK"), Press(key="back")),
        *(Tap(point=(8, 8)), Finish(status="success")),
    )
    assert decision.ends_subgoal


def test_disabled_chains_are_omitted_from_the_prompt_and_the_decision():
    with FakeModelServer([{**TAP, "then": [FINISH]}]) as server:
        assert make_team(server, chains=False).decision.choose_action(make_context()).chain == ()
    assert "chain" not in server.log[0].text.lower()


@pytest.mark.parametrize("dialect", ["json", "tools"])
def test_custom_action_is_listed_in_the_prompt_and_parsed(dialect):
    class Pinch(Action, Target):
        """Zoom with two fingers."""

        name = "pinch"
        scale: float = Field(description="over 1 zooms in")

    calls, fields = [], {"element": 2, "scale": 2}
    with FakeModelServer(
        [{"action": "pinch", **fields} if dialect == "json" else RawMessage(tool_calls=[("pinch", fields)])]
    ) as server:
        team = make_team(server, dialect=dialect, on_call=calls.append)
        decision = team.decision.choose_action(make_context({"actions": (Pinch, Finish), "device": "a Linux desktop"}))
    assert decision.action == Pinch(**fields)
    assert all(text in calls[0].prompt for text in ("Zoom with two fingers.", "over 1 zooms in", "a Linux desktop"))
    assert not any(word in calls[0].prompt for word in ("phone", "open_app", "take_over"))


@pytest.mark.parametrize("size", [(1080, 2400), (1440, 3040), (2560, 1600), (480, 800)])
@pytest.mark.parametrize(
    ("name", "patch_size", "uses_pixels"),
    [
        ("Qwen/Qwen2.5-VL-72B-Instruct", 28, True),
        ("qwen2.5vl:7b", 28, True),
        ("claude-sonnet-4-5", 28, True),
        ("gpt-5.5", 32, True),
        ("qwen3-vl-plus", 32, False),
        ("qwen3.7-plus", 32, False),
        ("Qwen2-VL-7B", 28, False),
        ("gemini-3-flash", 32, False),
    ],
)
def test_points_are_converted_from_the_coordinate_space_of_the_profile(name, patch_size, uses_pixels, size):
    def swipe_to_corner(request):
        width, height = get_image_size(request) if uses_pixels else (1000, 1000)
        return {"action": "swipe", "point": [width / 4, height / 4], "to": {"point": [width, height]}}

    screen = make_screen(size=size)
    with FakeModelServer(swipe_to_corner) as server:
        context = make_context(screen=screen, annotated_screen=screen)
        action = make_team(server, name).decision.choose_action(context).action
    assert action == Swipe(point=(size[0] // 4, size[1] // 4), to=Target(point=(size[0] - 1, size[1] - 1)))
    width, height = get_image_size(server.log[0])
    assert width % patch_size == height % patch_size == 0, "otherwise the server would resize the image"
    assert width * height / patch_size**2 <= 1280 and max(width, height) <= 1568


@pytest.mark.parametrize("name", ["kimi-k3", "qwen3-vl-plus"])
@pytest.mark.parametrize(
    ("point", "expected"), [([0.5, 0.9], (540, 2160)), ([1.0, 0.25], (1079, 600)), ([0.4, 0.8, 0.6, 1], (540, 2160))]
)
def test_fractional_point_is_scaled_to_the_screen(name, point, expected):
    with FakeModelServer([{"action": "tap", "point": point}]) as server:
        assert make_team(server, name).decision.choose_action(make_context()).action == Tap(point=expected)


@pytest.mark.parametrize(("name", "dialect"), [("Tongyi-MAI/MAI-UI-8B", None), ("my-finetune", "mai-ui")])
def test_mai_ui_point_is_scaled_from_thousandths(name, dialect):
    call = '{"name": "mobile_use", "arguments": {"action": "click", "coordinate": [500, 900]}}'
    with FakeModelServer([f"<thinking>Tap it.</thinking><tool_call>{call}</tool_call>"]) as server:
        decision = make_team(server, name, dialect=dialect).decision.choose_action(make_context())
    assert decision.action == Tap(point=(540, 2160))


def test_coordinates_setting_overrides_the_profile():
    with FakeModelServer([{"action": "tap", "point": [500, 500]}]) as server:
        decision = make_team(server, "qwen-vl-max", coordinates="1000").decision.choose_action(make_context())
    assert decision.action.point == (540, 1200)


def test_context_overflow_reduces_the_prompt_and_rescales_points():
    def tap_center(request):
        return {"action": "tap", "point": [side / 2 for side in get_image_size(request)]}

    crowded_screen = make_screen(*(make_element(n, f"Row number {n} of a long list") for n in range(1, 200)))
    with FakeModelServer([OVERFLOW, tap_center]) as server:
        team = make_team(server)
        points = [team.decision.choose_action(make_context(screen=crowded_screen)).action.point for _ in range(2)]
    full_request, reduced_request, next_request = server.log
    assert points == [(540, 1200)] * 2
    assert len(reduced_request.user) < 0.6 * len(full_request.user) and get_image_size(
        reduced_request
    ) < get_image_size(full_request)
    assert next_request.size == reduced_request.size


def test_repeated_context_overflow_raises():
    with FakeModelServer([OVERFLOW]) as server, pytest.raises(ModelUnavailableError, match="context"):
        make_team(server).decision.choose_action(make_context())
    assert len(server.log) == 3
