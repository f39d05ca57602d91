"""The behavior of report.html in headless Chromium."""

import pytest

from controller.concurrency import wait_until
from mobile_agent import read_run
from mobile_agent.report.html import write_report
from tests.support.browser import PHONE_VIEWPORT, browser, browser_page, list_small_controls  # noqa: F401
from tests.support.saved_runs import create_flow_run, create_saved_run

pytestmark = pytest.mark.extra
expect = pytest.importorskip("playwright.sync_api").expect
VISIBLE_PANEL = "[role=tabpanel]:visible"


@pytest.fixture
def open_report(browser_page, tmp_path):  # noqa: F811
    def open_report(step_count, fragment="", **options):
        browser_page.goto(write_report(read_run(create_saved_run(tmp_path, step_count, **options))).as_uri() + fragment)
        return browser_page

    return open_report


@pytest.fixture
def open_flow_report(browser_page, tmp_path):  # noqa: F811
    def open_flow_report(viewport=PHONE_VIEWPORT, **options):
        browser_page.set_viewport_size(viewport)
        browser_page.goto(write_report(read_run(create_flow_run(tmp_path, **options))).as_uri())
        return browser_page

    return open_flow_report


def get_panel_number(page):
    return int(page.get_attribute(VISIBLE_PANEL, "id").removeprefix("panel-"))


def test_keyboard_navigates_every_part_of_long_run(open_report):
    page = open_report(200, wrong_page_steps=(7, 150))
    panel_numbers = []
    for key in ("ArrowLeft", "ArrowRight", "p", "p", "p", "End", "ArrowLeft"):
        page.keyboard.press(key)
        panel_numbers.append(get_panel_number(page))
    assert panel_numbers == [1, 2, 7, 150, 7, 201, 200]
    assert page.url.endswith("#200")
    page.locator("#tab-200 img[src]").wait_for()
    widths_script = "images => Promise.all(images.map(image => image.decode().then(() => image.naturalWidth)))"
    assert page.locator("#panel-200 img").evaluate_all(widths_script) == [54, 54, 27, 18]

    page.focus("#tab-200")
    while page.evaluate("document.activeElement.tagName") != "SUMMARY":
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.keyboard.press("Home")
    assert "decision of step 1:" in page.inner_text(VISIBLE_PANEL)


def test_touch_marker_is_drawn_at_action_coordinates(open_report):
    page = open_report(1)
    screenshot, touch = (
        page.locator(f"{VISIBLE_PANEL} {selector}").first.bounding_box() for selector in (".screenshot", ".touch")
    )
    relative_x = (touch["x"] + touch["width"] / 2 - screenshot["x"]) / screenshot["width"]
    relative_y = (touch["y"] + touch["height"] / 2 - screenshot["y"]) / screenshot["height"]
    assert (54 * relative_x, 117 * relative_y) == pytest.approx((25, 20), abs=0.5)


def test_failed_run_opens_at_final_panel_and_timeline_click_selects_step(open_report):
    page = open_report(3, status="stuck")
    assert (page.inner_text("#status"), get_panel_number(page)) == ("Stuck", 4)
    page.click(".lane .settle[data-step='2']")
    assert get_panel_number(page) == 2


def test_markup_is_displayed_as_text(open_report):
    markup = "</script><img src=x onerror=console.log(1)><!--"
    page = open_report(2, "#2", text=markup)
    page.keyboard.press("e")
    assert page.inner_text("h1") == page.inner_text("#answer") == markup
    assert page.inner_text("#panel-2 h2") == f'Tap "{markup}"'
    assert page.locator(f"{VISIBLE_PANEL} .elements:visible title").first.text_content() == f"1 {markup}"


def test_page_follows_color_scheme_and_fits_narrow_viewport(open_report):
    page = open_report(12, text="unbroken" * 60)
    red_components = []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        css_colors = page.evaluate(
            "(({color, backgroundColor}) => [color, backgroundColor])(getComputedStyle(document.body))"
        )
        red_components += [int(css_color[4:].partition(",")[0]) for css_color in css_colors]
    assert max(red_components[0], red_components[3]) < 60 < 200 < min(red_components[1], red_components[2])
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize("viewport", [PHONE_VIEWPORT, {"width": 768, "height": 1024}, {"width": 1280, "height": 720}])
def test_failed_flow_opens_with_line_reason_and_screenshot_in_viewport(open_flow_report, viewport):
    report = open_flow_report(viewport)
    panel = report.locator(VISIBLE_PANEL)
    expected_texts = {
        "h2": "Line 5: Assert text",
        ".note": "Failed. It is absent.",
        "figcaption": "At the failure Screen 4",
    }
    for selector, expected_text in expected_texts.items():
        expect(panel.locator(selector)).to_have_text(expected_text)
        expect(panel.locator(selector)).to_be_in_viewport(ratio=0.99)
    expect(panel.locator(".screenshot")).to_be_in_viewport(ratio=0.99)


@pytest.mark.parametrize("size", [(54, 117), (117, 54), (90, 120)])
@pytest.mark.parametrize("panel_number", [1, 4])
def test_zoom_enlarges_screenshot_at_390_px_without_page_overflow(open_flow_report, size, panel_number):
    report = open_flow_report(size=size, text="unbroken" * 40)
    report.tap(f"#tab-{panel_number}")
    screenshot = report.locator(f"{VISIBLE_PANEL} .screenshot").first
    initial_width = screenshot.bounding_box()["width"]
    assert report.evaluate("document.documentElement.scrollWidth") == 390
    report.tap("[data-key=z]")
    assert screenshot.bounding_box()["width"] > 1.5 * initial_width
    assert report.evaluate("document.documentElement.scrollWidth") == 390


def test_controls_are_at_least_44_px_at_390_px(open_flow_report):
    assert list_small_controls(open_flow_report()) == []


def test_element_text_is_available_by_touch_and_keyboard(open_flow_report):
    report = open_flow_report()
    panel = report.locator(VISIBLE_PANEL)
    expect(panel.locator(".element-list")).to_be_hidden()
    report.keyboard.press("e")
    assert panel.locator(".element-list").inner_text() == "Screen 4 text"
    panel.locator(".elements rect").tap()
    assert panel.locator(".element-text").inner_text() == "1 Screen 4 text"
    assert report.get_attribute("[data-key=z]", "aria-pressed") == "false"


@pytest.mark.parametrize("selector", [f"{VISIBLE_PANEL} pre", ".listing", ".values"])
def test_home_and_end_scroll_focused_box(open_flow_report, selector):
    report = open_flow_report(text="word " * 200 if selector == ".values" else "text")
    box = report.locator(selector).first
    box.focus()
    for key, condition in (
        ("End", "box.scrollTop + box.clientHeight >= box.scrollHeight - 1"),
        ("Home", "!box.scrollTop"),
    ):
        report.keyboard.press(key)
        wait_for_condition(box, condition)
        assert get_panel_number(report) == 4


def wait_for_condition(box, condition):
    """Poll from Python, because the page's security policy blocks the `eval` in `wait_for_function`."""
    assert wait_until(lambda: box.evaluate(f"box => {condition}"), timeout=10)


def test_links_to_lines_and_repairs_work_by_keyboard(open_flow_report):
    report = open_flow_report()
    for selector, expected_number in ((".repair a", 2), (".listing a >> nth=0", 1), ("#failure a", 4)):
        report.focus(selector)
        report.keyboard.press("Enter")
        assert get_panel_number(report) == expected_number
        expect(report.locator(f"#tab-{expected_number}")).to_be_focused()
        expect(report.locator(f"{VISIBLE_PANEL} h2")).to_be_in_viewport()
