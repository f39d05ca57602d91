"""Runs a complete task, in this process or through the CLI, on a virtual phone over real adb."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from mobile_agent.records.run_directory import read_run
from mobile_agent.runtime.run_request import RunRequest, SharedResources
from mobile_agent.runtime.runner import run_task
from mobile_agent.settings import load_settings
from mobile_agent.virtual.phone import VirtualPhone
from mobile_agent.virtual.ui.handset import Handset
from tests.support.ocr import get_ocr_directory

REPOSITORY_ROOT = Path(__file__).resolve().parents[2]
FINISH = {"action": "finish", "status": "success"}
GIVE_UP = {"action": "finish", "status": "failure", "answer": "It cannot be done."}
_REQUEST_FIELDS = ("callbacks", "subscribers", "cancel", "custom_actions", "answer_schema", "is_from_user")


@contextmanager
def start_small_phone(conditions=None, **options):
    """Yield a virtual phone with a quarter of the default pixel count. `options` are passed to `Handset`."""
    with VirtualPhone(Handset(**{"size": (540, 1170), **options}), conditions) as phone:
        yield phone


def run_task_on_phone(phone, instruction, runs_dir, model=None, *, resources=None, **options):
    """Run `instruction` in this process and return its `Result`.

    `model` is a `FakeModelServer`. `options` are settings and `RunRequest` fields. `perception` defaults to "tree",
    which does not load OCR.
    """
    request_fields = {name: options.pop(name) for name in _REQUEST_FIELDS if name in options}
    options.setdefault("perception", "tree")
    if options["perception"] != "tree":
        options.setdefault("ocr_models", get_ocr_directory())
    if model:
        url = model.dashscope_url if options.get("provider") == "dashscope" else model.openai_url
        options = {"model": "stand-in", "base_url": url, **options}
    settings = load_settings(runs_dir=runs_dir, **options)
    resources = resources or SharedResources(settings)
    return run_task(
        RunRequest(instruction, settings, resources, phone.connect(capture=settings.capture), **request_fields)
    )


def read_steps(result):
    """Return the steps stored in the run directory of `result`."""
    return read_run(result.run_dir).steps


def make_tap_reply(label, **fields):
    """Return a scripted Decision reply that taps the element with `label` by its number in the prompt."""
    return lambda request: {"action": "tap", "element": request.get_element_number(label), **fields}


def run_cli(*arguments, cwd, phone=None, environment=None):
    """Run `python run.py` with `arguments` and an empty stdin, and return the completed process."""
    adb_variables = {"ANDROID_ADB_SERVER_PORT": str(phone.port)} if phone else {}
    return subprocess.run(
        [sys.executable, REPOSITORY_ROOT / "run.py", *map(str, arguments)],
        cwd=cwd,
        env=os.environ | adb_variables | (environment or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=200,
    )


def parse_json_output(process):
    return json.loads(process.stdout)
