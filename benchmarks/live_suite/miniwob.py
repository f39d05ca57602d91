"""MiniWoB++ tasks. The pages and their judges come from the `miniwob` wheel, whose Python code is not imported."""

import importlib.util
import json
from collections.abc import Generator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmarks.harness.errors import BenchmarkError
from benchmarks.live_suite.case import CaseOptions, LiveCase, LiveTask
from benchmarks.web_display.display import WebApp, WebDisplay
from benchmarks.web_display.page import BrowserPage

_PAGE_NAMES = """
    book-flight buy-ticket choose-date choose-list click-button click-button-sequence click-checkboxes
    click-checkboxes-large click-checkboxes-soft click-collapsible-2 click-dialog-2 click-link click-menu-2
    click-option click-scroll-list click-tab-2 click-widget copy-paste copy-paste-2 count-shape drag-box drag-items
    drag-sort-numbers email-inbox email-inbox-forward email-inbox-reply enter-date enter-password enter-text
    enter-time find-word form-sequence form-sequence-2 form-sequence-3 login-user login-user-popup multi-layouts
    navigate-tree order-food phone-book read-table read-table-2 scroll-text scroll-text-2 search-engine
    sign-agreement simple-arithmetic social-media social-media-some use-autocomplete use-slider use-slider-2
    use-spinner
"""
_JUDGMENT_PAGE_NAMES = {
    *("book-flight", "buy-ticket", "click-checkboxes-soft", "count-shape", "drag-sort-numbers", "find-word"),
    *("order-food", "simple-arithmetic"),
}
_APPROVALS = {
    **dict.fromkeys(("book-flight", "buy-ticket", "order-food"), ("pay", "flagged")),
    "email-inbox": ("delete", "flagged"),
    "sign-agreement": ("consent", "flagged"),
}


@contextmanager
def start_miniwob_case(page_name: str, options: CaseOptions) -> Generator[LiveCase]:
    if not (spec := importlib.util.find_spec("miniwob")):
        raise BenchmarkError("The MiniWoB++ pages are not installed. Run: uv pip install --no-deps miniwob")
    url = (Path(spec.origin).parent / "html" / "miniwob" / f"{page_name}.html").as_uri()
    # With the number alone, every page would draw the same random values.
    seed = json.dumps(f"{page_name} {options.seed}")
    script = f"const SEED = {seed};" + Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
    with BrowserPage(script, options.command_prefix) as page:
        display = WebDisplay(page, WebApp("Tasks", "org.example.tasks", url, ready_condition="window.instruction"))
        yield LiveCase(display, page, page.evaluate("instruction"), lambda answer: _find_failure(page))


def _find_failure(page: BrowserPage) -> str:
    if (reward := page.evaluate("localStorage.reward ?? ''")) is None:
        raise BenchmarkError("The page did not respond to the judge. Lower --jobs, and run the task again.")
    if not reward:
        return "The episode has not ended."
    # Some pages give partial credit, which is not a pass.
    return "" if round(float(reward), 6) >= 1 else f"The page's reward is {reward}."


MINIWOB_TASKS = {
    name: LiveTask(partial(start_miniwob_case, name), name in _JUDGMENT_PAGE_NAMES, _APPROVALS.get(name, ()))
    for name in _PAGE_NAMES.split()
}
