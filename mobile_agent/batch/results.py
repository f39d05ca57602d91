"""Writes the HTML index and the JUnit XML of a batch run. Both are streamed, so their size does not affect memory."""

import re
import time
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import ChoiceLoader, Environment, PackageLoader

from mobile_agent.batch.batch_run import BatchRun
from mobile_agent.batch.ledger import PENDING_STATES, RunEntry, TaskState
from mobile_agent.records.run_directory import TRACEBACK_FILE_NAME
from mobile_agent.report.html import TEMPLATE_LOADER, create_template_environment

# In these states the task itself has not failed, so JUnit reports an error. Any other unsuccessful state is a failure.
_ERROR_STATES: tuple[TaskState, ...] = (
    "cut_off",
    "device_lost",
    "setup_error",
    "interrupted",
    "setup_failed",
    "teardown_failed",
)
# A write can be late or fail, so the index expires only after this many update intervals.
_EXPIRY_INTERVAL_COUNT = 3
# XML 1.0 cannot represent these characters, even as character references.
_INVALID_XML_CHARACTERS = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def write_index(batch_run: BatchRun, update_interval: float | None = None) -> Path:
    """Write index.html and return its path.

    `update_interval` is the number of seconds until the next write, or None for the last write. A killed process
    cannot update the page, so the page says "Running" only until its next writes are overdue.
    """
    write_time = time.time()

    def get_relative_url(path: Path) -> str:
        return quote(path.relative_to(batch_run.directory).as_posix())

    return _write_template(
        "index.html",
        batch_run.index_path,
        batch_run,
        write_time=write_time,
        expiry_time=update_interval and write_time + _EXPIRY_INTERVAL_COUNT * update_interval,
        get_relative_url=get_relative_url,
    )


def write_junit(batch_run: BatchRun, output_path: Path) -> Path:
    used_names: set[str] = set()

    def make_unique_name(name: str, task_number: int) -> str:
        # CI servers merge test cases that have the same name.
        name = f"{name} ({task_number})" if name in used_names else name
        used_names.add(name)
        return name

    return _write_template(
        "junit.xml", output_path, batch_run, error_states=_ERROR_STATES, make_unique_name=make_unique_name
    )


def _write_template(template_name: str, output_path: Path, batch_run: BatchRun, **variables: Any) -> Path:
    """Render `template_name` to `output_path` atomically, and return that path."""

    def find_run_files(entry: RunEntry) -> list[Path | None]:
        """Return the paths of the report and the traceback of `entry`, with None for a file that does not exist."""
        directory = batch_run.find_run_directory(entry)
        names = ("report.html", TRACEBACK_FILE_NAME)
        return [directory / name if directory and (directory / name).exists() else None for name in names]

    totals, repaired_count = {"seconds": 0.0, "model_calls": 0, "tokens": 0}, 0
    for _, entry in batch_run.read_entries():
        repaired_count += entry.is_repaired
        totals = {name: total + entry.get_total(name) for name, total in totals.items()}
    template = _get_template_environment().get_template(template_name)
    chunks = template.generate(
        batch_run=batch_run,
        state_counts=batch_run.count_states(),
        totals=totals,
        pending_states=PENDING_STATES,
        repaired_count=repaired_count,
        flaky_count=batch_run.count_flaky_tasks(),
        find_run_files=find_run_files,
        **variables,
    )
    output_path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = output_path.with_name(f"{output_path.name}.part")
    with temporary_path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(_INVALID_XML_CHARACTERS.sub("\ufffd", chunk) for chunk in chunks)
    return temporary_path.replace(output_path)


@cache
def _get_template_environment() -> Environment:
    return create_template_environment(ChoiceLoader([PackageLoader(__package__), TEMPLATE_LOADER]))
