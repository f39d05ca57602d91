"""Download progress: a bar if stderr is a terminal, and periodic notices otherwise."""

import atexit
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn, TransferSpeedColumn

NOTICE_INTERVAL = 15.0  # seconds


@contextmanager
def show_progress(label: str, total_size: int, notify: Callable[[str], None]) -> Generator[Callable[[float], None]]:
    """Yield a callback that takes the number of bytes completed."""
    console = Console(stderr=True)
    columns = "{task.description}", BarColumn(), DownloadColumn(), TransferSpeedColumn(), TimeRemainingColumn()
    # stdout is the MCP transport, so rich must not redirect it.
    progress = Progress(*columns, console=console, transient=True, redirect_stdout=False, redirect_stderr=False)
    task_id = progress.add_task(label, total=total_size)
    last_notice_time = time.monotonic()

    def report_progress(completed_size: float) -> None:
        nonlocal last_notice_time
        if console.is_interactive:
            progress.update(task_id, completed=completed_size)
        elif time.monotonic() - last_notice_time >= NOTICE_INTERVAL:
            last_notice_time = time.monotonic()
            notify(f"{label}: {completed_size / 1e6:.1f} of {total_size / 1e6:.1f} MB downloaded.")

    if not console.is_interactive:
        yield report_progress
        return
    # A run downloads on a daemon thread, which Ctrl-C does not unwind. The cursor would remain hidden.
    atexit.register(progress.stop)
    with progress:
        yield report_progress
    atexit.unregister(progress.stop)
