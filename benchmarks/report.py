"""Measure a report's size, write time and load time with real screenshots: python -m benchmarks.report

It requires Playwright and Chromium.
"""

import statistics
import sys
import tempfile
from pathlib import Path

import PIL.Image

from benchmarks.harness.timing import measure_seconds
from mobile_agent.records.run_directory import read_run
from mobile_agent.report.html import write_report
from tests.support.browser import launch_chromium
from tests.support.real_screens import SCREENS_DIRECTORY, list_screenshots
from tests.support.saved_runs import create_saved_run

PROMPT = '[12] "A line of a prompt, with its quotes" <and> 一些中文\n' * 130  # 8 kB
WAIT_FOR_PAINT_SCRIPT = """async () => {
    const images = document.querySelectorAll("[role=tabpanel]:not([hidden]) .screenshot img");
    await Promise.all([...images].map(image => image.decode()));
    await new Promise(resolve => requestAnimationFrame(() => requestAnimationFrame(resolve)));
}"""


def measure_write_seconds(run_directory):
    return measure_seconds(lambda: write_report(read_run(run_directory)))


def measure_load_seconds(browser, report_path):
    """Return the seconds from navigation, in a new browser profile, until the first step's images are painted."""
    with browser.new_page() as page:
        return measure_seconds(lambda: (page.goto(report_path.as_uri()), page.evaluate(WAIT_FOR_PAINT_SCRIPT)))


def main():
    screenshots = list_screenshots()
    if not screenshots:
        sys.exit(f"No screenshots in {SCREENS_DIRECTORY}. Copy the real screens there.")
    print("| Steps | Run directory | Report | Write time | Load time |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as runs_directory, launch_chromium() as browser:
        for step_count in (10, 200):
            run_directory = create_saved_run(
                Path(runs_directory),
                step_count,
                text="A sentence of the usual length for a reason",
                create_image=lambda number: PIL.Image.open(screenshots[number * 37 % len(screenshots)]).convert("RGB"),
                element_count=40,
                prompt=PROMPT,
            )
            run_megabytes = sum(path.stat().st_size for path in run_directory.rglob("*")) / 1e6
            write_seconds = statistics.median(measure_write_seconds(run_directory) for _ in range(3))
            report_path = run_directory / "report.html"
            load_seconds = statistics.median(measure_load_seconds(browser, report_path) for _ in range(5))
            report_megabytes = report_path.stat().st_size / 1e6
            print(
                f"| {step_count} | {run_megabytes:.1f} MB | {report_megabytes:.1f} MB "
                f"| {write_seconds:.2f} s | {load_seconds:.2f} s |"
            )


if __name__ == "__main__":
    main()
