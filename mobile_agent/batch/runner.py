"""The entry point of a batch: reads the suite, creates the workers, runs the tasks and writes the results."""

import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from controller.concurrency import start_daemon_thread
from mobile_agent.batch.batch_run import BatchRun, StartMode, open_batch_run
from mobile_agent.batch.dispatcher import Dispatcher
from mobile_agent.batch.progress import ProgressDisplay
from mobile_agent.batch.results import write_index, write_junit
from mobile_agent.batch.tasks import SuiteOptions, read_tasks
from mobile_agent.batch.worker import create_local_workers
from mobile_agent.errors import UsageError, get_exit_code
from mobile_agent.runtime import factory
from mobile_agent.runtime.run_request import SharedResources
from mobile_agent.safety.secrets import Secrets
from mobile_agent.settings import Settings

_MIN_WRITE_INTERVAL = 5.0
# The interval is at least this multiple of the JUnit XML's write time, which bounds the overhead in a large batch.
_WRITE_INTERVAL_FACTOR = 100


@dataclass(frozen=True)
class BatchResult:
    batch_run: BatchRun
    junit_path: Path
    is_interrupted: bool

    @property
    def exit_code(self) -> int:
        unsuccessful_states = set(self.batch_run.count_states()) - {"success"}
        if self.is_interrupted:
            return get_exit_code("interrupted")
        for status in ("setup_error", "needs_person"):
            if unsuccessful_states == {status}:
                return get_exit_code(status)
        return 1 if unsuccessful_states else 0


def run_batch(
    batch_file: Path,
    settings: Settings,
    devices: Sequence[str] = (),
    *,
    mode: StartMode = "resume",
    junit_path: Path | None = None,
    ray_address: str | None = None,
    options: SuiteOptions | None = None,
    max_retries: int = 0,
) -> BatchResult:
    """Run the tasks of `batch_file`, a file or a directory, on `devices`. With `ray_address`, they are on a cluster."""
    options, display = options or SuiteOptions(), ProgressDisplay()
    devices = list(devices) or ([settings.device] if settings.device else [])
    # On a cluster each host reads the secrets from its own environment, so they may be unset in this process.
    local_secrets = [
        rule for rule in settings.secrets if not ray_address or os.environ.get(rule.partition("@")[0]) or "=" in rule
    ]
    secrets = Secrets(local_secrets, factory.list_key_variables(settings))
    tasks = read_tasks(batch_file, settings, secrets, options, display.show_notice)
    input_paths = filter(None, {batch_file, options.data_path, *(task.path for task in tasks)})
    if junit_path and junit_path.resolve() in map(Path.resolve, input_paths):
        raise UsageError(f"--junit {junit_path} would overwrite an input file. Give another path, such as junit.xml.")
    with ExitStack() as stack:
        if ray_address:
            from mobile_agent.batch.ray_cluster import open_remote_workers

            workers = stack.enter_context(open_remote_workers(ray_address, devices, settings, display.show_notice))
        else:
            workers = create_local_workers(devices, settings, SharedResources(settings, display.show_notice))
        batch_run = stack.enter_context(open_batch_run(batch_file, tasks, settings, mode, options, display.show_notice))
        junit_path = junit_path or batch_run.directory / "junit.xml"

        def write_results(is_running: bool = True) -> float:
            """Write the JUnit XML and the index, and return the seconds until the next write."""
            start_time = time.monotonic()
            write_junit(batch_run, junit_path)
            interval = max(_MIN_WRITE_INTERVAL, _WRITE_INTERVAL_FACTOR * (time.monotonic() - start_time))
            write_index(batch_run, interval if is_running else None)
            return interval

        # This detects an unwritable output path before the first task instead of after the last.
        write_results()
        dispatcher = Dispatcher(batch_run, workers, display, max_retries)
        try:
            with display.show_progress(batch_run):
                is_finished = _run_dispatcher(dispatcher, display.show_notice, write_results)
        finally:
            write_results(is_running=False)
        if is_finished:
            batch_run.ledger.mark_finished()
        display.show_summary(batch_run)
        return BatchResult(batch_run, junit_path, dispatcher.is_cancelled)


def _run_dispatcher(
    dispatcher: Dispatcher, show_notice: Callable[[str], None], write_results: Callable[[], float]
) -> bool:
    """Return the result of `dispatcher.run_tasks`, and call `write_results` periodically while it runs.

    The dispatcher runs on a separate thread, so that KeyboardInterrupt cannot interrupt an update of the ledger.
    """
    future = start_daemon_thread(dispatcher.run_tasks)
    interval = _MIN_WRITE_INTERVAL
    try:
        while not wait([future], interval).done:
            # Windows cannot replace a file while a browser is reading it.
            with suppress(OSError):
                interval = write_results()
    except KeyboardInterrupt:
        show_notice("Stopping the running tasks. Press Ctrl-C again to exit immediately.")
        dispatcher.cancel()
    return future.result()
