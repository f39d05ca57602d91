"""Writes report.html for a saved run, and configures Jinja for every HTML page of the project."""

import base64
import hashlib
import json
import time
from functools import cache, partial
from pathlib import Path
from typing import Any

from jinja2 import BaseLoader, Environment, PackageLoader, StrictUndefined
from pydantic import ValidationError

from mobile_agent.errors import format_status
from mobile_agent.records.models import ScreenRecord
from mobile_agent.records.run_directory import SavedRun, infer_action_count
from mobile_agent.report.headings import Severity, format_heading, get_verdict
from mobile_agent.report.images import embed_images
from mobile_agent.report.model_calls import AssignedCall, assign_calls, find_automatic_steps
from mobile_agent.report.outcome import (
    find_failure,
    index_repairs_by_step,
    list_instruction_lines,
    read_app_logs,
    read_traceback,
)
from mobile_agent.report.timeline import PHASE_LABELS, build_timeline
from perception.query.elements import get_element_label

TEMPLATE_LOADER = PackageLoader(__package__)
_STATUS_SEVERITIES: dict[str, Severity] = {
    "success": "success",
    "waiting": "neutral",
    "running": "neutral",
    "needs_person": "warning",
    "interrupted": "warning",
    "declined": "warning",
    "cut_off": "warning",
}


def write_report(run: SavedRun) -> Path:
    """Write report.html in the directory of `run`, which may be unfinished, and return its path."""
    last_screen_name = (run.steps[-1].after or run.steps[-1].before) if run.steps else ""
    final_screen_name = run.result.final_screen if run.result is not None else last_screen_name
    step_screen_names = (name for step in run.steps for name in (step.before, step.after))
    screenshot_paths = {name: f"screens/{name}.jpg" for name in (*step_screen_names, final_screen_name) if name}
    images = embed_images(run.path, screenshot_paths.values(), [path for call in run.calls for path in call.images])
    screens = {
        name: screen
        for name, path in screenshot_paths.items()
        if path in images.indexes and (screen := _load_screen(run, name))
    }
    calls = assign_calls(run)
    calls_by_panel: dict[int, list[AssignedCall]] = {}
    for assigned in calls:
        calls_by_panel.setdefault(assigned.panel_number, []).append(assigned)
    html = (
        _get_template_environment()
        .get_template("report.html")
        .render(
            run=run,
            final_screen_name=final_screen_name,
            screens=screens,
            calls=calls,
            calls_by_panel=calls_by_panel,
            automatic_steps=find_automatic_steps(run),
            images=images,
            elements_by_screen={
                name: [(element.number, *element.box, get_element_label(element)) for element in screen.elements]
                for name, screen in screens.items()
            },
            timeline=build_timeline(run, calls),
            phase_labels=PHASE_LABELS,
            get_verdict=get_verdict,
            format_heading=format_heading,
            instruction_lines=list_instruction_lines(run),
            failure=find_failure(run),
            repairs_by_step=index_repairs_by_step(run),
            action_count=infer_action_count(run.steps) if run.result is None else run.result.actions_executed,
            app_logs=read_app_logs(run),
            traceback=read_traceback(run),
        )
    )
    report_path = run.path / "report.html"
    report_path.write_text(html, encoding="utf-8", errors="replace", newline="\n")
    return report_path


def create_template_environment(loader: BaseLoader) -> Environment:
    """Return an environment that escapes every value. To extend page.html, `loader` must include TEMPLATE_LOADER."""
    environment = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {
        "format_duration": _format_duration,
        "format_value": _format_value,
        "format_timestamp": _format_timestamp,
    }
    environment.globals |= {
        "format_status": format_status,
        "get_severity": get_severity,
        "load_script": partial(_load_script, environment),
    }
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment


def get_severity(status: str) -> Severity:
    """Return the severity of `status`, which is the status of a run or the state of a batch task."""
    return _STATUS_SEVERITIES.get(status, "error")


@cache
def _get_template_environment() -> Environment:
    return create_template_environment(TEMPLATE_LOADER)


def _load_screen(run: SavedRun, name: str) -> ScreenRecord | None:
    """Return the screen record `name`, or None if it is missing or corrupt."""
    try:
        return run.screen(name)
    except OSError, ValidationError:
        return None


def _load_script(environment: Environment, name: str) -> dict[str, str]:
    """Return the `source` of the script `name`, and the `hash` with which a page's security policy allows it."""
    assert environment.loader
    source = environment.loader.get_source(environment, name)[0]
    return {"source": source, "hash": base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}


def _format_duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 120 else "{} min {} s".format(*divmod(round(seconds), 60))


def _format_value(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)


def _format_timestamp(timestamp: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S %z", time.localtime(timestamp))
