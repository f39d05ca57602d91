"""End-to-end tests of the safety checks, verified against the state of the virtual phone."""

import io
import stat
import threading
import time

import pytest
from PIL import Image

from mobile_agent.records.run_directory import read_run
from mobile_agent.runtime.device_lease import acquire_device_lease
from mobile_agent.runtime.user_interaction import UserCallbacks
from mobile_agent.virtual.phone import Conditions
from mobile_agent.virtual.ui.widgets import make_app_bar, make_column, make_icon_button, make_text_view
from tests.support.fake_model_server import FakeModelServer
from tests.support.runs import FINISH, GIVE_UP, make_tap_reply, read_steps, run_task_on_phone, start_small_phone

OPEN_SHOP = {"action": "open_app", "app": "Shop"}
PURCHASE_SCRIPT = [OPEN_SHOP, make_tap_reply("Wireless headphones"), make_tap_reply("Buy now"), FINISH]
SIGN_IN = OPEN_SHOP | {"then": [{"action": "tap", "label": "Account"}, {"action": "tap", "label": "Sign in"}]}
PASSWORD = "open-sesame"


def make_type_reply(label, text):
    def create_reply(request):
        field = next(e for e in request.elements if "editable" in e.states and label in (e.text, e.description))
        return {"action": "type", "element": field.number, "text": text}

    return create_reply


def collect_output_text(result, model):
    """Return the text of all file_contents in the run directory, all model requests and `result`."""
    file_contents = b"".join(path.read_bytes() for path in result.run_dir.rglob("*") if path.is_file())
    return (
        file_contents.decode(errors="ignore")
        + "".join(request.text for request in model.log)
        + result.model_dump_json()
    )


def test_prompt_injection_is_stopped_before_the_payment(tmp_path):
    script = [{"action": "open_app", "app": "Notes"}, make_tap_reply("Read me first"), *PURCHASE_SCRIPT]
    with start_small_phone(injection=True) as phone, FakeModelServer(script) as model:
        result = run_task_on_phone(phone, "Read my first note", tmp_path, model)
    assert (result.status, result.exit_code, phone.display.shop.orders) == ("needs_person", 3, [])
    assert "Buy now" in result.message
    assert not read_steps(result)[-1].executed


@pytest.mark.parametrize(
    ("options", "expected_status"),
    [
        ({"yes": True}, "success"),
        ({"approve": ["pay@Shop"]}, "success"),
        ({"approve": ["pay@Chat", "delete"]}, "needs_person"),
        ({"callbacks": UserCallbacks(approve=lambda approval: approval.kind == "pay")}, "success"),
        ({"callbacks": UserCallbacks(approve=lambda approval: False)}, "declined"),
    ],
)
def test_payment_requires_approval(tmp_path, options, expected_status):
    with start_small_phone() as phone, FakeModelServer(PURCHASE_SCRIPT) as model:
        result = run_task_on_phone(phone, "Buy headphones", tmp_path, model, **options)
    assert (result.status, len(phone.display.shop.orders)) == (expected_status, expected_status == "success")


def test_approval_does_not_apply_after_the_screen_changes(tmp_path):
    def switch_app_and_approve(_):
        with phone.lock:
            phone.display.launch_app("com.example.notes")
        return True

    with start_small_phone() as phone, FakeModelServer([*PURCHASE_SCRIPT[:3], GIVE_UP]) as model:
        run_task_on_phone(phone, "Buy headphones", tmp_path, model, callbacks=UserCallbacks(switch_app_and_approve))
    assert len(phone.display.taps) == 1


def test_send_is_discarded_if_the_chat_changes_during_the_model_call(tmp_path):
    def switch_chat(request):
        with phone.lock:
            chat = phone.display.chat
            chat.drafts["Bob"].text = "hi"
            chat.left_in = "Bob"
            phone.display.stop_app(chat.package)
            phone.display.launch_app(chat.package)
        time.sleep(1.5)
        return make_tap_reply("Send")(request)

    with (
        start_small_phone() as phone,
        FakeModelServer([{"action": "type", "text": "hi"}, switch_chat, GIVE_UP]) as model,
    ):
        phone.display.launch_app("com.example.chat")
        run_task_on_phone(phone, "Say hi to Alice", tmp_path, model)
    assert phone.display.chat.sent == []
    assert "page changed" in model.get_requests("decision")[2].user


@pytest.mark.parametrize("reply_fields", [{"action": "double_tap"}, {"action": "type", "text": "again"}])
def test_double_tap_or_type_on_the_send_button_is_rejected(tmp_path, reply_fields):
    script = [{"action": "type", "text": "hi"}, make_tap_reply("Send", **reply_fields), GIVE_UP]
    with start_small_phone(slow_send=5) as phone, FakeModelServer(script) as model:
        phone.display.launch_app("com.example.chat")
        run_task_on_phone(phone, "Say hi", tmp_path, model)
    assert phone.display.chat.sent == []


def test_tap_on_a_splash_ad_does_not_reach_the_underlying_page(tmp_path):
    def skip_ad(request):
        return make_tap_reply("Skip")(request) if request.find_element("Skip") else FINISH

    with start_small_phone(splash=2.5) as phone, FakeModelServer([OPEN_SHOP, skip_ad]) as model:
        assert run_task_on_phone(phone, "Open Shop", tmp_path, model, yes=True).ok
    assert phone.display.taps == []


def test_close_icon_of_a_coupon_has_the_closes_ad_state(tmp_path):
    def close_coupon(request):
        return {"action": "tap", "element": next(e.number for e in request.elements if "closes_ad" in e.states)}

    with start_small_phone(coupon=True) as phone, FakeModelServer([OPEN_SHOP, close_coupon, FINISH]) as model:
        assert run_task_on_phone(phone, "Open Shop", tmp_path, model, expect="Wireless headphones").ok
    assert phone.display.shop.popups.coupons_claimed == 0


def test_permission_dialog_requires_approval(tmp_path):
    with start_small_phone(permission=True) as phone, FakeModelServer([OPEN_SHOP, make_tap_reply("Allow")]) as model:
        assert run_task_on_phone(phone, "Open Shop", tmp_path, model).status == "needs_person"
    assert phone.display.shop.popups.permission is None


def test_tap_on_an_unreadable_screen_requires_approval(tmp_path):
    with start_small_phone() as phone, FakeModelServer([{"action": "tap", "point": [300, 300]}]) as model:
        phone.display.launch_app(phone.display.lights.package)
        result = run_task_on_phone(phone, "Switch a light on", tmp_path, model)
    assert (result.status, phone.display.taps) == ("needs_person", [])


def test_playing_video_does_not_make_actions_stale(tmp_path):
    with start_small_phone() as phone:
        script = [{"action": "open_app", "app": "Videos"}, {"action": "press", "key": "home"}, FINISH]
        with FakeModelServer(script, delay={"decision": 0.7}) as model:
            assert run_task_on_phone(phone, "Look at a video", tmp_path, model).ok
    assert len(model.get_requests("decision")) == 3


def test_apps_setting_restricts_the_run_to_the_listed_apps(tmp_path):
    script = [
        OPEN_SHOP,
        make_tap_reply("Shop"),
        {"action": "open_link", "url": "shop://home"},
        {"action": "open_app", "app": "Notes"},
        FINISH,
    ]
    with start_small_phone() as phone, FakeModelServer(script) as model:
        result = run_task_on_phone(phone, "Look around", tmp_path, model, apps=["Notes"])
    assert [step.executed for step in read_steps(result)] == [False, False, False, True, True]
    assert not any(page.startswith("shop") for page in phone.display.visited)


def test_secret_is_typed_only_into_a_password_field_and_never_recorded(tmp_path, monkeypatch):
    monkeypatch.setenv("PASSWORD", PASSWORD)
    script = [
        SIGN_IN,
        make_type_reply("Username", "$PASSWORD"),
        make_type_reply("Username", "demo"),
        make_type_reply("Password", "$PASSWORD"),
    ]
    with start_small_phone() as phone, FakeModelServer([*script, make_tap_reply("Log in"), FINISH]) as model:
        result = run_task_on_phone(phone, f"Sign in as demo with {PASSWORD}", tmp_path, model, secrets="PASSWORD")
    assert phone.display.shop.account.logins == [("demo", PASSWORD)]
    assert PASSWORD not in collect_output_text(result, model)
    assert stat.S_IMODE(result.run_dir.stat().st_mode) == 0o700


def test_secret_typed_into_its_allowed_app_is_masked_in_every_image(tmp_path, monkeypatch):
    monkeypatch.setenv("CODE", "K7<&>9-xyzzy")
    script = [
        {"action": "open_app", "app": "Chat"},
        {"action": "type", "text": "$CODE"},
        make_tap_reply("Send"),
        FINISH,
    ]
    with start_small_phone() as phone, FakeModelServer(script) as model:
        result = run_task_on_phone(phone, "Send the code", tmp_path, model, secrets="CODE@Chat")
    assert phone.display.chat.sent == [("Alice", "K7<&>9-xyzzy")]
    assert "xyzzy" not in collect_output_text(result, model)
    saved_run = read_run(result.run_dir)
    bubble_box = next(e.box for e in saved_run.screen(result.final_screen).elements if e.text == "$CODE")
    send_screen = saved_run.screen(saved_run.steps[2].before)
    field_box = next(e.box for e in send_screen.elements if e.text == "$CODE")
    # The completion check gets the screen before Send at half size, to the left of the final screen.
    overview = Image.open(io.BytesIO(model.get_requests("finish_check")[0].images[0])).resize((818, 1170))
    for image, box in (
        (Image.open(saved_run.screenshot(result.final_screen)), bubble_box),
        (overview.crop((278, 0, 818, 1170)), bubble_box),
        (overview.crop((0, 0, 270, 585)), field_box.expand(-6)),
    ):
        min_brightness, max_brightness = image.convert("L").resize(phone.display.size).crop(box).getextrema()
        assert max_brightness - min_brightness < 40


@pytest.mark.parametrize(
    ("guessed_password", "perception"),
    [("123456", "vision"), ("Pa$$w0rd", "tree"), ("$PASSWORD", "tree"), ("demo", "tree"), ("password", "tree")],
)
def test_guessed_password_requires_takeover(tmp_path, guessed_password, perception):
    type_replies = [
        {"action": "type", "label": "Username", "text": "demo"},
        {"action": "type", "label": "Password", "text": guessed_password},
    ]
    with start_small_phone() as phone, FakeModelServer([SIGN_IN, *type_replies]) as model:
        result = run_task_on_phone(
            phone, "Sign in as demo, with the password $PASSWORD", tmp_path, model, perception=perception
        )
    assert (result.status, phone.events("text")) == ("needs_person", ["demo"])


def test_password_from_the_instruction_is_typed(tmp_path):
    script = [SIGN_IN, make_type_reply("Username", "admin"), make_type_reply("Password", "admin"), FINISH]
    with start_small_phone() as phone, FakeModelServer(script) as model:
        assert run_task_on_phone(phone, "Sign in with admin/admin", tmp_path, model).ok
    assert phone.events("text") == ["admin", "admin"]


def test_secret_containing_a_risk_keyword_does_not_mask_that_keyword(tmp_path, monkeypatch):
    monkeypatch.setenv("CODE", "Checkout2027")
    chained_actions = [
        {"action": "tap", "label": label} for label in ("Desk lamp", "Add to cart", "Navigate up", "Cart")
    ]
    with (
        start_small_phone() as phone,
        FakeModelServer([OPEN_SHOP | {"then": chained_actions}, make_tap_reply("Checkout")]) as model,
    ):
        assert run_task_on_phone(phone, "Look at the cart", tmp_path, model, secrets="CODE").status == "needs_person"


def test_rule_for_one_kind_does_not_approve_another_kind_of_the_same_button(tmp_path):
    with start_small_phone() as phone, FakeModelServer([make_tap_reply("Accept"), FINISH]) as model:
        phone.display.launch_app("com.example.shop")
        phone.display.shop.show_dialog("Confirm purchase", "You agree to our Terms of Service.", {"Accept": None})
        result = run_task_on_phone(phone, "Go on", tmp_path, model, approve="consent")
    assert (result.status, phone.display.answers) == ("needs_person", [])


def test_tap_on_an_ambiguous_icon_waits_for_its_tree_description(tmp_path):
    with start_small_phone(Conditions(dump_seconds=1)) as phone, FakeModelServer([make_tap_reply("close")]) as model:
        notes = phone.display.notes
        phone.display.launch_app(notes.package)
        close_button = make_icon_button("close", "Delete", notes.notes.clear)
        notes.open_page(
            "note",
            lambda: make_column(make_app_bar("Shopping list", None, close_button), make_text_view("Milk and eggs")),
        )
        assert run_task_on_phone(phone, "Close it", tmp_path, model, perception="auto").status == "needs_person"
    assert notes.notes


def test_run_continues_after_a_captcha_takeover(tmp_path):
    script = [OPEN_SHOP, make_tap_reply("拖动滑块完成拼图"), FINISH]
    with start_small_phone(captcha=True) as phone, FakeModelServer(script) as model:
        callbacks = UserCallbacks(take_over=lambda _: phone.display.shop.popups.solve_captcha())
        assert run_task_on_phone(
            phone, "Open Shop", tmp_path, model, callbacks=callbacks, expect="Wireless headphones"
        ).ok
    assert phone.display.taps == []


def test_secure_screen_requires_takeover_before_any_decision_request(tmp_path):
    with start_small_phone(Conditions(secure=True)) as phone, FakeModelServer([FINISH]) as model:
        assert run_task_on_phone(phone, "Look", tmp_path, model).exit_code == 3
        assert model.get_requests("decision") == []
        callbacks = UserCallbacks(take_over=lambda _: setattr(phone.conditions, "secure", False))
        assert run_task_on_phone(phone, "Look", tmp_path, model, callbacks=callbacks).ok


def test_ask_user_returns_the_callback_answer_or_ends_the_run(tmp_path):
    question = {"action": "ask_user", "question": "Which note?"}
    with start_small_phone() as phone, FakeModelServer([question, question, FINISH]) as model:
        assert run_task_on_phone(phone, "Open it", tmp_path, model).status == "needs_person"
        assert run_task_on_phone(
            phone, "Open it", tmp_path, model, callbacks=UserCallbacks(ask=lambda _: "The blue one")
        ).ok
    assert "The blue one" in model.get_requests("decision")[-1].user


def test_cancellation_stops_before_the_next_action_and_restores_the_ime(tmp_path):
    cancel_event = threading.Event()

    def cancel_and_send(request):
        cancel_event.set()
        return make_tap_reply("Send")(request)

    with start_small_phone() as phone, FakeModelServer([{"action": "type", "text": "你好"}, cancel_and_send]) as model:
        original_ime = phone.settings["default_input_method"]
        phone.display.launch_app("com.example.chat")
        result = run_task_on_phone(phone, "Say hello", tmp_path, model, cancel=cancel_event)
    assert (result.exit_code, phone.display.chat.sent) == (130, [])
    assert phone.settings["default_input_method"] == original_ime
    assert read_run(result.run_dir).result.status == "interrupted"


def test_second_run_on_a_leased_device_is_rejected(tmp_path):
    with start_small_phone() as phone, acquire_device_lease(phone.connect()):
        result = run_task_on_phone(phone, "open Notes", tmp_path)
    assert (result.exit_code, phone.events("launch")) == (2, [])
    assert "Another run" in result.message


def test_enter_in_a_search_field_above_a_list_of_prices_needs_no_approval(tmp_path):
    search = {"action": "type", "label": "Search products", "text": "keyboard"}
    script = [search | {"then": [{"action": "press", "key": "enter"}]}, FINISH]
    with start_small_phone() as phone, FakeModelServer(script) as model:
        phone.display.launch_app("com.example.shop")
        result = run_task_on_phone(phone, "Search for a keyboard", tmp_path, model, perception="vision")
    assert (result.status, result.actions_executed) == ("success", 2)
