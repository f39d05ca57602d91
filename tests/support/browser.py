"""Launches headless Chromium from PATH, in a network namespace that has only a loopback interface."""

import shlex
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.loopback import LOOPBACK_ONLY

PHONE_VIEWPORT = {"width": 390, "height": 844}


@contextmanager
def launch_chromium():
    from playwright.sync_api import sync_playwright

    executable = shutil.which("chromium")
    assert executable, "chromium is not on PATH"
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        # Playwright communicates with Chromium through pipes, which work across network namespaces.
        wrapper_script = Path(directory, "chromium")
        wrapper_script.write_text(f'#!/bin/sh\nexec {shlex.join([*LOOPBACK_ONLY, executable])} "$@"\n')
        wrapper_script.chmod(0o700)
        with playwright.chromium.launch(executable_path=wrapper_script) as browser:
            yield browser


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as browser:
        yield browser


@pytest.fixture
def browser_page(browser):
    """A page with touch input. A page error, a console message or a network request fails the test."""
    errors = []
    with browser.new_page(has_touch=True) as page:
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or errors.append(request.url))
        yield page
    assert errors == []


def list_small_controls(page):
    """Return the text of each visible control whose width or height is below 44 px."""
    controls = page.locator(":is(a, button, summary, label):visible").all()
    assert controls
    sizes = [(control, control.bounding_box()) for control in controls]
    return [control.inner_text() for control, size in sizes if min(size["width"], size["height"]) < 44]
