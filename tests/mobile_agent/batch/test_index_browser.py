"""The behavior of a batch's index.html in headless Chromium."""

import time

import pytest

from mobile_agent.batch.results import write_index
from tests.support.batches import create_flow_batch_run
from tests.support.browser import PHONE_VIEWPORT, browser, browser_page, list_small_controls  # noqa: F401

pytestmark = pytest.mark.extra


@pytest.fixture
def open_index(browser_page, tmp_path):  # noqa: F811
    """A function that opens the index of a running batch, in a page whose clock the test controls."""

    def open_index(text="text", update_interval=60):
        browser_page.clock.install()
        browser_page.set_viewport_size(PHONE_VIEWPORT)
        browser_page.goto(write_index(create_flow_batch_run(tmp_path, text), update_interval).as_uri())
        return browser_page

    return open_index


def wait_for_reload(index):
    with index.expect_event("load"):
        index.clock.fast_forward(5000)


def test_index_stops_saying_running_when_updates_are_overdue(open_index):
    index = open_index()
    assert (index.inner_text("#status"), index.title()) == ("Running", "Running: tasks.txt")
    assert "resume" not in index.inner_text("header")
    index.clock.set_system_time(time.time() + 181)
    wait_for_reload(index)
    assert index.inner_text("#status") == "Unfinished"
    assert "running" not in (index.inner_text("body") + index.title()).lower()
    assert "resume" in index.inner_text("header")
    index.check("#problems-only")
    assert index.locator("tbody tr:visible .badge").all_inner_texts() == ["Failed check", "Repaired", "No result"]


def test_index_of_stopped_batch_does_not_say_running(open_index):
    assert "running" not in open_index(update_interval=None).inner_text("body").lower()


def test_reload_keeps_filter_and_keyboard_focus(open_index):
    index = open_index()
    index.keyboard.press("Tab")
    for expected_row_count in (1, 4):
        index.keyboard.press("Space")
        wait_for_reload(index)
        assert index.locator("tbody tr:visible").count() == expected_row_count


@pytest.mark.parametrize("text", ["text", "unbroken" * 40, "很长的任务名称" * 30])
def test_index_fits_390_px_with_44_px_controls(open_index, text):
    index = open_index(text, update_interval=None)
    assert index.evaluate("document.documentElement.scrollWidth") == 390
    assert index.evaluate("(main => main.scrollWidth - main.clientWidth)(document.querySelector('main'))") == 0
    assert list_small_controls(index) == []


def test_task_report_has_task_name_and_links_back_to_index(open_index):
    index = open_index(update_interval=None)
    index_url = index.url
    index.tap("#task-1")
    assert index.inner_text(".page-header:has(#failure) h1") == "Task text"
    index.tap("#index-link")
    index.wait_for_url(index_url)


def test_screenshot_of_failure_is_displayed(open_index):
    index = open_index(update_interval=None)
    assert index.locator("#screenshot-1 img").evaluate("image => image.decode().then(() => image.naturalWidth)") == 54
