import re
from xml.etree.ElementTree import fromstring

import pytest

pytest.importorskip("playwright")

from benchmarks.live_screens import wait_until_stable
from benchmarks.web_display.display import LAUNCHER_ACTIVITY, WebApp, WebDisplay
from benchmarks.web_display.network import create_network_namespace
from benchmarks.web_display.page import BrowserPage
from mobile_agent.virtual.ui import keycodes

pytestmark = pytest.mark.extra

PAGE_HTML = """<!doctype html><meta name="viewport" content="width=device-width"><style>p { margin: 24px }</style>
<p><input id="source" placeholder="Name"><p><input id="target">
<p><label><input id="terms" type="checkbox">Terms</label>
<p><select id="size"><option>Small<option>Large</select> <input id="day" type="date" value="2020-02-10">
<p><button onclick="this.textContent = confirm('Continue?')">Ask</button> <a href="?second">Next page</a>
<p style="margin-top: 600px">Footer<p style="height: 300px">
<script>if (location.search) document.body.textContent = "Second page"</script>"""


@pytest.fixture(scope="module")
def page():
    with create_network_namespace() as command_prefix, BrowserPage(command_prefix=command_prefix) as page:
        yield page


@pytest.fixture
def display(page, tmp_path):
    (tmp_path / "page.html").write_text(PAGE_HTML)
    return WebDisplay(page, WebApp("Form", "org.example.form", (tmp_path / "page.html").as_uri()))


def find_node(display, label):
    nodes = fromstring(display.dump_ui_tree()).iter("node")
    return next((node for node in nodes if label in map(node.get, ("text", "content-desc", "resource-id"))), None)


def tap_labels(display, *labels):
    for label in labels:
        left, top, right, bottom = map(int, re.findall(r"\d+", find_node(display, label).get("bounds")))
        display.tap((left + right) // 2, (top + bottom) // 2)


def test_text_is_typed_copied_and_pasted(display):
    assert find_node(display, "source").get("hint") == "Name" and not display.is_keyboard_shown
    tap_labels(display, "source")
    assert display.is_keyboard_shown
    display.type_text("Tea 茶")
    display.press_key_combination(keycodes.SELECT_ALL_KEYS)
    display.press_key(keycodes.KEYCODE_COPY)
    display.clear_text()
    tap_labels(display, "target")
    display.press_key(keycodes.KEYCODE_PASTE)
    assert [find_node(display, name).get("text") for name in ("source", "target")] == ["", "Tea 茶"]
    display.press_key(keycodes.KEYCODE_BACK)
    assert not display.is_keyboard_shown
    tap_labels(display, "target")
    assert display.is_keyboard_shown


def test_native_popups_are_operable(display, page):
    tap_labels(display, "terms", "size", "Large", "day", "Next month", "15 March 2020", "Set", "Ask")
    assert find_node(display, "Continue?") is not None and display.render_screen().size == display.size
    tap_labels(display, "OK")
    assert find_node(display, "true") is not None and find_node(display, "terms").get("checked") == "true"
    assert page.evaluate("[size.value, day.value]") == ["Large", "2020-03-15"]


def test_swipe_scrolls_and_back_follows_the_history(display):
    tap_labels(display, "Next page")
    wait_until_stable(display)
    assert find_node(display, "Second page") is not None
    display.press_key(keycodes.KEYCODE_BACK)
    wait_until_stable(display)
    assert find_node(display, "Footer") is None
    display.swipe((540, 2000), (540, 600), 0.5)
    wait_until_stable(display)
    assert find_node(display, "Footer") is not None and find_node(display, "source") is None
    display.press_key(keycodes.KEYCODE_BACK)
    assert display.foreground_activity == LAUNCHER_ACTIVITY


def test_screenshot_is_taken_only_after_a_change(display, page):
    tap_labels(display, "source")
    wait_until_stable(display)
    wait_until_stable(display)
    screen, change_count = display.render_screen(), page.change_count
    wait_until_stable(display)
    assert display.render_screen() is screen and page.change_count == change_count
    page.evaluate("document.body.style.background = 'red'")
    wait_until_stable(display)
    assert display.render_screen().getpixel((1000, 1400)) == (255, 0, 0)
