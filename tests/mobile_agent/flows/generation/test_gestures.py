"""Saved swipes and drags start and end at the recorded points."""

import pytest

from tests.support.fake_model_server import FakeModelServer
from tests.support.flow_files import read_flow_steps
from tests.support.runs import FINISH, read_steps

# Points on the checkout page, in thousandths of the screen.
THUMB_POINT, TRACK_END_POINT = (111, 903), (926, 903)


@pytest.fixture
def open_checkout(create_phone, run_task):
    def open_checkout(**options):
        phone = create_phone(**options)
        phone.display.shop.cart.append(phone.display.shop.products[0])
        assert run_task(phone, "Open Shop\nTap Cart\nTap Checkout", yes=True).ok
        return phone

    return open_checkout


@pytest.fixture
def record_gesture(run_task, tmp_path):
    def record_gesture(phone, action_name, start_point, end_point, perception):
        reply = {"action": action_name, "point": start_point, "to": {"point": end_point}}
        options = {"save_flow": tmp_path / "flow.txt", "perception": perception, "coordinates": "1000", "yes": True}
        with FakeModelServer([reply, FINISH]) as model:
            result = run_task(phone, "Slide it", model, **options)
        assert result.ok, result.message
        return tmp_path / "flow.txt"

    return record_gesture


@pytest.mark.parametrize(
    ("action_name", "recording_perception", "replay_perception"),
    [
        ("swipe", "tree", "tree"),
        ("swipe", "tree", "vision"),
        ("swipe", "tree", "auto"),
        ("drag", "tree", "tree"),
        ("drag", "auto", "auto"),
    ],
)
def test_gesture_from_a_slider_thumb_replays_at_another_resolution(
    open_checkout, record_gesture, run_task, action_name, recording_perception, replay_perception
):
    flow_path = record_gesture(open_checkout(), action_name, THUMB_POINT, TRACK_END_POINT, recording_perception)
    phone = open_checkout(size=(720, 1560))
    result = run_task(phone, flow_path, perception=replay_perception, yes=True)
    assert result.ok, result.message
    assert [order.paid_by for order in phone.display.shop.orders] == ["slide"]
    start_point, end_point = read_steps(result)[0].points
    assert (start_point[0], end_point[0]) == pytest.approx((80, 667), abs=10)


def test_horizontal_swipe_from_the_blank_part_of_a_row_replays_on_that_row(create_phone, record_gesture, run_task):
    def open_shop():
        phone = create_phone()
        assert run_task(phone, "Open Shop").ok
        # A swipe needs an effect to be saved, and no list of the virtual phone reacts to a horizontal one.
        phone.display.swipe = lambda *_: phone.display.launch_app("com.example.notes")
        return phone

    flow_path = record_gesture(open_shop(), "swipe", (550, 388), (100, 388), "vision")
    assert read_flow_steps(flow_path)[0] == 'Swipe "Desk lamp" left'
    result = run_task(open_shop(), flow_path, perception="vision")
    assert read_steps(result)[0].points[0] == pytest.approx((297, 454), abs=3)
