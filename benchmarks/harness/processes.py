"""Runs and times agents as subprocesses, so that none shares an interpreter with the phone or the model server."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.timing import measure_seconds
from mobile_agent.records.run_directory import SavedRun, read_run
from mobile_agent.virtual.phone import VirtualPhone
from mobile_agent.virtual.scrcpy import PLACEHOLDER_SERVER_FILE
from tests.support.fake_model_server import FakeModelServer
from tests.support.ocr import get_ocr_directory

PRODUCT_COMMAND = (sys.executable, str(Path(__file__).resolve().parents[2] / "run.py"))
_API_KEY_VARIABLE = "BENCHMARK_API_KEY"
# Each of these would select another adb server than the virtual phone's, despite ANDROID_ADB_SERVER_PORT.
_ADB_SERVER_VARIABLES = ("ADB_SERVER_SOCKET", "ANDROID_ADB_SERVER_ADDRESS", "ANDROID_ADB_SERVER_HOST")


@dataclass(frozen=True)
class TimedProcess:
    start_time: float  # time.time()
    seconds: float  # from process start to exit
    startup_seconds: float  # from process start to its first capture or UI dump
    stdout: str
    stderr: str


def create_environment(phone: VirtualPhone | None = None) -> dict[str, str]:
    """Return a subprocess environment without the user's settings and adb server address.

    Bytecode is cached, as it is for users. If `phone` is given, the environment selects its adb server.
    """
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("MOBILE_AGENT_") and name not in (*_ADB_SERVER_VARIABLES, "PYTHONDONTWRITEBYTECODE")
    }
    environment |= {"NO_PROXY": "127.0.0.1", _API_KEY_VARIABLE: "fake-key"}
    if phone:
        environment["ANDROID_ADB_SERVER_PORT"] = str(phone.port)
    return environment


def create_model_settings(server: FakeModelServer, provider: str = "openai") -> dict[str, Any]:
    """Return the settings that send the requests of all three agents to `server`."""
    url = server.dashscope_url if provider == "dashscope" else server.openai_url
    return {"model": "stand-in", "provider": provider, "base_url": url, "key_variable": _API_KEY_VARIABLE}


def time_command(command: Sequence[str | Path]) -> float:
    """Run a command that uses no device, and return its duration in seconds. It must exit with status 0."""
    environment = create_environment()
    return measure_seconds(lambda: subprocess.run(command, env=environment, capture_output=True, check=True))


def run_agent_process(
    command: Sequence[str], phone: VirtualPhone, extra_variables: Mapping[str, str] | None = None
) -> TimedProcess:
    """Run `command` against `phone`, with `extra_variables` added to its environment."""
    environment = {**create_environment(phone), "ANDROID_SERIAL": phone.serial, **(extra_variables or {})}
    start_time, monotonic_start = time.time(), time.monotonic()
    process = subprocess.run(
        command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", errors="replace"
    )
    monotonic_end = time.monotonic()
    read_times = (
        event.time for event in phone.log if event.kind in ("capture", "dump") and event.time > monotonic_start
    )
    startup_seconds = next(read_times, monotonic_end) - monotonic_start
    return TimedProcess(start_time, monotonic_end - monotonic_start, startup_seconds, process.stdout, process.stderr)


def run_product(
    phone: VirtualPhone, instruction: str | Path, output_directory: Path, settings: Mapping[str, Any]
) -> tuple[TimedProcess, SavedRun]:
    """Run `python run.py` with only `settings`, and create its run directory in `output_directory`."""
    output_directory.mkdir(parents=True, exist_ok=True)
    config = {**settings, "device": phone.serial, "runs_dir": output_directory}
    if config.get("perception") != "tree" and not config.get("ocr_models"):
        config["ocr_models"] = get_ocr_directory()
    config.setdefault("scrcpy_server", PLACEHOLDER_SERVER_FILE)
    config_path = output_directory / "settings.json"
    config_path.write_text(json.dumps(config, default=lambda path: str(path.resolve())), encoding="utf-8")
    command = [*PRODUCT_COMMAND, "--json", "--config", str(config_path), "--instruction", str(instruction)]
    process = run_agent_process(command, phone)
    result = json.loads(process.stdout or "{}")
    if not result.get("run_dir") or result["status"] == "setup_error":
        raise BenchmarkError(f"run.py failed to start the run: {result.get('message') or process.stderr[-2000:]}")
    return process, read_run(Path(result["run_dir"]))
