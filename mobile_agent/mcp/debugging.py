"""The MCP tools that read an app's log and crashes, and that save a client's actions as a flow."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from mobile_agent.errors import ActionRejectedError
from mobile_agent.execution.crash_detector import CrashDetector, format_headline
from mobile_agent.flows.generation.writer import save_flow
from mobile_agent.mcp.tools import GetLogs
from mobile_agent.records.models import Result
from mobile_agent.records.run_directory import CRASH_FILE_PATTERN, read_run

_LOG_LEVELS = ("verbose", "debug", "info", "warning", "error")
_LEVEL_LETTERS = "VDIWEFA"
_MAX_CRASH_COUNT = 3


def format_logs(crash_detector: CrashDetector, app_id: str, query: GetLogs) -> str:
    letters = _LEVEL_LETTERS[_LOG_LEVELS.index(query.level) :]
    # The text is searched after its redaction, so that a search cannot reveal a secret.
    entries = crash_detector.read_app_log(app_id, includes_past=True)
    lines = [e.text for e in entries if e.level in letters and query.contains.casefold() in e.text.casefold()]
    if not lines:
        return f"The log of {app_id} has no matching lines."
    shown_lines = lines[-query.lines :]
    return "\n".join([f"The last {len(shown_lines)} of {len(lines)} matching lines of {app_id}:", *shown_lines])


def format_crashes(crash_detector: CrashDetector, app_id: str) -> str:
    crash_detector.collect_crashes(fresh=True)  # so that no later action is rejected because of them
    if not (crashes := crash_detector.read_past_crashes(app_id)):
        return f"The phone's log has no crash of {app_id}."
    reports = [f"{format_headline(crash)}\n{crash.stack_trace}" for crash in reversed(crashes[-_MAX_CRASH_COUNT:])]
    return "\n\n".join([f"The last {len(reports)} of {len(crashes)} crashes, newest first:", *reports])


def save_client_flow(run_directory: Path | None, title: str) -> str:
    """Write the client's actions in `run_directory`, whose run may be active, as a flow in that directory."""
    run = read_run(run_directory) if run_directory else None
    if run is None or not (steps := [step for step in run.steps if step.executed and step.after]):
        raise ActionRejectedError("There are no actions to save. Perform the steps of the test first.")
    # A flow that reproduces a crash must not assert the screen that the crash left.
    final_screen = "" if list(run.path.glob(CRASH_FILE_PATTERN)) else steps[-1].after
    result = Result[Any](status="success", final_screen=final_screen)
    header = run.header.model_copy(update={"instruction": title or run.header.instruction})
    path = save_flow(replace(run, header=header, result=result), run.path / "flow.txt")
    return f"Saved the flow as {path}. Copy it into the project to keep it.\n\n{path.read_text(encoding='utf-8')}"
