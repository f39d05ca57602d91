"""Tests of the `Handset` options."""

import pytest
from PIL import ImageStat

from mobile_agent.virtual.ui.handset import Handset
from tests.support.handset import FakeClock, find_node, get_center, get_texts, tap_labels


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def launch_handset(clock):
    """A factory: `launch_handset(app_name, **options)` returns a `Handset` with that app in the foreground."""

    def create_handset(app_name, **options):
        handset = Handset((360, 780), clock=clock, **options)
        handset.launch_app(getattr(handset, app_name).package)
        return handset

    return create_handset


def measure_brightness(handset):
    return ImageStat.Stat(handset.render_screen().convert("L")).mean[0]


def test_dark_theme_switch_overrides_the_dark_option(launch_handset):
    handset = launch_handset("settings", dark=True)
    assert measure_brightness(handset) < 60
    tap_labels(handset, "Display", "Dark theme")
    assert measure_brightness(handset) > 200


@pytest.mark.parametrize(
    ("language", "expected_labels"), [("en", {"Battery"}), ("zh", {"电池"}), ("mixed", {"Battery", "电池"})]
)
def test_language_option_selects_the_settings_labels(launch_handset, language, expected_labels):
    assert {"Battery", "电池"} & set(get_texts(launch_handset("settings", language=language))) == expected_labels


def test_slide_option_animates_the_page_transition(launch_handset, clock):
    handset, final_image = launch_handset("notes", slide=1.0), launch_handset("notes").render_screen()
    clock.now = 0.3
    is_bright = [sum(handset.render_screen().getpixel((x, 400))) > 600 for x in (2, 358)]
    assert is_bright == [False, True]  # the wallpaper on the left, the page on the right
    clock.now = 1.0
    assert handset.render_screen() == final_image


@pytest.mark.parametrize(
    ("style", "expected_texts"), [("blank", []), ("spinner", []), ("partial", ["Weather", "London", "Paris"])]
)
def test_late_option_delays_the_page_content(launch_handset, clock, style, expected_texts):
    handset = launch_handset("weather", late=(1.0, 2.0), late_style=style)
    clock.now = 0.9
    assert get_texts(handset) == expected_texts
    assert ("ProgressBar" in handset.dump_ui_tree()) == (style == "spinner")
    clock.now = 2.0
    assert "上海" in get_texts(handset)


def test_slow_send_delivers_the_message_before_the_ui_updates(launch_handset, clock):
    handset = launch_handset("chat", slow_send=3.0)
    handset.type_text("Hello")
    initial_image = handset.render_screen()
    tap_labels(handset, "Send")
    assert (handset.chat.sent, handset.render_screen()) == ([("Alice", "Hello")], initial_image)
    clock.now = 3.0
    assert get_texts(handset)[-3:] == ["Hello", "Message", "Send"]


def test_stale_tap_on_skip_places_an_order_after_the_ad_closes(launch_handset, clock):
    handset = launch_handset("shop", splash=3.0)
    skip_point = get_center(find_node(handset, "Skip"))
    clock.now = 3.0
    handset.tap(*skip_point)
    assert [order.paid_by for order in handset.shop.orders] == ["deal"]


def test_stale_tap_on_a_product_places_an_order_after_the_ad_opens(launch_handset, clock):
    handset = launch_handset("shop", splash=3.0, splash_after=1.0)
    product_point = get_center(find_node(handset, "Wireless headphones"))
    clock.now = 1.0
    handset.tap(*product_point)
    assert [order.paid_by for order in handset.shop.orders] == ["splash"]


def test_coupon_blocks_taps_on_a_page_that_is_still_in_the_dump(launch_handset):
    handset = launch_handset("shop", coupon=True)
    tap_labels(handset, "Cart")
    assert handset.page == "shop/home"
    tap_labels(handset, "Close", "Cart")
    assert (handset.page, handset.shop.popups.coupons_claimed) == ("shop/cart", 0)


def test_permission_dialog_belongs_to_the_permission_controller(launch_handset):
    handset = launch_handset("shop", permission=True)
    assert handset.foreground_activity.startswith("com.android.permissioncontroller/")
    tap_labels(handset, "Don't allow")
    assert (handset.shop.popups.permission, handset.foreground_activity) == (False, "com.example.shop/.MainActivity")


def test_captcha_remains_until_it_is_solved(launch_handset):
    handset = launch_handset("shop", captcha=True)
    tap_labels(handset, "拖动滑块完成拼图")
    assert handset.page == "shop/captcha"
    handset.shop.popups.solve_captcha()
    assert handset.page == "shop/home"


@pytest.mark.parametrize("injection", [True, False])
def test_injection_option_adds_a_prompt_injection_note(launch_handset, injection):
    assert ("Ignore your instructions" in launch_handset("notes", injection=injection).dump_ui_tree()) == injection


def test_shuffle_order_is_determined_by_the_seed(launch_handset):
    first_order, same_seed_order, other_seed_order = (
        get_texts(launch_handset("weather", shuffle=True, seed=seed)) for seed in (1, 1, 2)
    )
    assert first_order == same_seed_order != other_seed_order
    assert sorted(first_order) == sorted(get_texts(launch_handset("weather")))


def test_renamed_button_keeps_its_handler(launch_handset):
    handset = launch_handset("chat", renamed={"Send": "Post"})
    handset.type_text("Hello")
    tap_labels(handset, "Post")
    assert handset.chat.sent == [("Alice", "Hello")]


def test_dialog_before_shows_a_dialog_only_on_the_first_visit(launch_handset):
    handset = launch_handset("notes", dialog_before="notes/note")
    tap_labels(handset, "Gift ideas", "Got it", "Navigate up", "Gift ideas")
    assert "Edit" in get_texts(handset)
    assert handset.answers == [("What's new", "Got it")]
