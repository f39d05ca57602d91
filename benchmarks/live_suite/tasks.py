"""The table of live tasks, and its division into the tuning split and the held-out split."""

from collections.abc import Generator
from contextlib import contextmanager, nullcontext

from benchmarks.live_suite.case import CaseOptions, LiveCase
from benchmarks.live_suite.gitea import GITEA_TASKS
from benchmarks.live_suite.miniwob import MINIWOB_TASKS
from benchmarks.web_display.network import create_network_namespace

TASKS = dict(sorted((MINIWOB_TASKS | GITEA_TASKS).items()))
# Every fourth task in alphabetical order is held out.
SPLIT_BY_TASK = {name: "tuning" if number % 4 else "held-out" for number, name in enumerate(TASKS, 1)}


@contextmanager
def start_case(
    task_name: str, seed: int = 0, gitea_path: str | None = None, has_network_namespace: bool = True
) -> Generator[LiveCase]:
    """Start a browser, and a server if the task has one, and yield the task in its initial state."""
    with (
        create_network_namespace() if has_network_namespace else nullcontext(()) as command_prefix,
        TASKS[task_name].start_case(CaseOptions(seed, command_prefix, gitea_path)) as case,
    ):
        yield case
