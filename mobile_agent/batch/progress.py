"""Displays a batch on stderr: a line for each ended task, a progress bar, and the latest step of each running task."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.text import Text

from mobile_agent.batch.batch_run import BatchRun
from mobile_agent.batch.ledger import PENDING_STATES, LedgerEntry, TaskState
from mobile_agent.batch.tasks import BatchTask
from mobile_agent.errors import format_status
from mobile_agent.records.events import RunEvent, StepStarted
from mobile_agent.report.html import get_severity
from mobile_agent.terminal_text import create_styled_text, replace_control_characters

_SEVERITY_STYLES = {"success": "green", "warning": "yellow", "error": "red", "neutral": "dim"}


class ProgressDisplay:
    """The `BatchListener` of the command line."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, highlight=False)
        self._bar = Progress(BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), console=self._console)
        self._bar_id = self._bar.add_task("")
        self._running_tasks: dict[str, tuple[str, str]] = {}  # task key -> (device and task name, latest step)
        self._ended_count = self._task_count = 0

    @contextmanager
    def show_progress(self, batch_run: BatchRun) -> Iterator[None]:
        """Print the state that `batch_run` resumes from, and show the live display until the context exits."""
        ledger = batch_run.ledger
        self._task_count = len(batch_run.tasks)
        self._ended_count = self._task_count - batch_run.count_states()["waiting"]
        self._print_line((f"Results: {batch_run.index_path}", "dim"))
        if self._ended_count:
            self._print_line(
                (f"Resuming: {self._ended_count} of {self._task_count} tasks have ended, and are not run again.", "")
            )
        task_keys = {task.key for task in batch_run.tasks}
        if removed_count := sum(key not in task_keys and ledger.get_state(key) != "waiting" for key in ledger):
            self.show_notice(
                f"{removed_count} of the ended tasks were edited or removed. An edited task is run as a new task."
            )
        for task in batch_run.tasks:
            if ledger.get_state(task.key) not in ("success", *PENDING_STATES):
                self._print_task_result(task, ledger.read_entry(task.key), "earlier")
        with Live(console=self._console, get_renderable=self._render_progress, transient=True, redirect_stdout=False):
            yield

    def handle_task_start(self, task: BatchTask, entry: LedgerEntry) -> None:
        # The name is truncated so that the step fits on the same line.
        self._running_tasks[task.key] = f"{entry.device}: {task.name[:40]}", ""

    def handle_run_event(self, task: BatchTask, event: RunEvent) -> None:
        if isinstance(event, StepStarted):
            label, _ = self._running_tasks[task.key]
            self._running_tasks[task.key] = label, f"step {event.step.number}: {' '.join(event.step.summary.split())}"

    def handle_task_end(self, task: BatchTask, entry: LedgerEntry) -> None:
        del self._running_tasks[task.key]
        if entry.state != "waiting":
            self._ended_count += 1
            self._print_task_result(task, entry, f"{self._ended_count}/{self._task_count}")

    def handle_retry(self, task: BatchTask, failed_entry: LedgerEntry) -> None:
        self._print_task_result(task, failed_entry, "retrying")

    def show_notice(self, message: str) -> None:
        self._print_line((message, "yellow"))

    def show_summary(self, batch_run: BatchRun) -> None:
        state_counts = batch_run.count_states()
        count_texts = (
            Text(f"{count} {format_status(state).lower()}", f"bold {_get_style(state)}")
            for state, count in state_counts.items()
        )
        flaky_tasks = [task for task in batch_run.tasks if batch_run.ledger.is_flaky(task.key)]
        for task in flaky_tasks:
            self._print_line(("Flaky: ", "yellow"), (task.name, ""))
        flaky_text = Text(f" ({len(flaky_tasks)} flaky)" if flaky_tasks else "", "bold yellow")
        self._console.print(Text(", ").join(count_texts) + flaky_text)
        if not batch_run.ledger.is_finished:
            self._print_line(("Run the same command to resume, or add --restart to run every task again.", ""))
        elif state_counts["success"] < len(batch_run.tasks):
            self._print_line(("Add --retry to run only the unsuccessful tasks. Without it, every task runs again.", ""))
        self._print_line((f"Results: {batch_run.index_path}", "dim"))

    def _print_task_result(self, task: BatchTask, entry: LedgerEntry, prefix: str) -> None:
        label, style = (
            ("Flaky", "yellow") if entry.is_flaky else (format_status(entry.status), _get_style(entry.status))
        )
        seconds = entry.get_total("seconds")
        details = [entry.device, *([f"{seconds:.1f} s"] if seconds else [])]
        details += [f"attempt {len(entry.earlier_attempts) + 1}"] if entry.earlier_attempts else []
        # The end of a long name is kept, because it has the file name and the row number.
        name = task.name if len(task.name) <= 80 else f"{task.name[:49]}…{task.name[-30:]}"
        self._print_line(
            (f"{prefix:>9}  ", "cyan"), (f"{label:<12} ", style), (name, "bold"), (f"  {', '.join(details)}", "dim")
        )
        self._print_detail(entry.status_message, "dim")
        for hook in entry.hooks:
            if hook.state != "success" and hook is not entry.failed_hook:
                self._print_detail(f"{hook.label} also failed. {hook.message}", "yellow")
            for repair in hook.repairs:
                self._print_detail(f"{hook.label}: Repaired line {repair.location}: {repair.text}", "yellow")
        for repair in entry.repairs:
            self._print_detail(f"Repaired line {repair.location}: {repair.text}", "yellow")
        self._print_detail(entry.retry_refusal, "yellow")

    def _print_detail(self, text: str, style: str) -> None:
        if text:
            self._print_line((f"{'':11}{' '.join(text.split())[:400]}", style))

    def _print_line(self, *segments: tuple[str, str]) -> None:
        """Print `segments`, each of which is a text and its style."""
        self._console.print(create_styled_text(*segments), soft_wrap=True)

    def _render_progress(self) -> Group:
        self._bar.update(self._bar_id, total=self._task_count, completed=self._ended_count)
        # Rich calls this method from its refresh thread, while other threads modify the dictionary.
        rows = sorted(self._running_tasks.copy().values())
        lines = (replace_control_characters(f"  {label}  {latest_step}") for label, latest_step in rows)
        return Group(self._bar, *(Text(line, "dim", no_wrap=True, overflow="ellipsis") for line in lines))


def _get_style(state: TaskState) -> str:
    return _SEVERITY_STYLES[get_severity(state)]
