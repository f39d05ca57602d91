"""Measure a batch's throughput on eight phones and its memory over 1,000 tasks: python -m benchmarks.batch"""

import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Generator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import click
import psutil

from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.processes import PRODUCT_COMMAND, create_environment, create_model_settings
from benchmarks.harness.scripted_decisions import DecisionScript, split_chains
from benchmarks.harness.tables import print_table
from benchmarks.harness.timing import MODEL_SECONDS, SLIDE_SECONDS
from mobile_agent.virtual.conditions import TIMING_MODEL, Conditions
from mobile_agent.virtual.display import Display
from mobile_agent.virtual.phone import AdbServer, VirtualPhone
from mobile_agent.virtual.ui.handset import Handset
from tests.support.batches import LinkRecorder
from tests.support.fake_model_server import FakeModelServer
from tests.support.ocr import get_ocr_directory
from tests.support.runs import FINISH

READ_NOTE_ACTIONS = [
    {"action": "open_app", "app": "com.example.notes"},
    {"action": "tap", "label": "Travel plans"},
    {"action": "press", "key": "back"},
    {"action": "press", "key": "home"},
    FINISH,
]
TASKS_PER_PHONE = 3
TASK_DONE_PATTERN = re.compile(r"\s*\d+/\d+ +Done")


class ResourceSample(NamedTuple):
    """Resource usage at the end of one task. CPU times are cumulative."""

    timestamp: float
    resident_megabytes: float
    thread_count: int
    open_file_count: int
    batch_cpu_seconds: float
    harness_cpu_seconds: float  # of this process, which runs the virtual phones and the model server
    idle_cpu_seconds: float


class BatchMeasurement(NamedTuple):
    samples: list[ResourceSample]
    tasks: list[dict[str, Any]]

    @property
    def tasks_per_minute(self) -> float:
        """Measured from the first task's start to the last task's end, which excludes model loading."""
        return 60 * len(self.tasks) / (self.samples[-1].timestamp - min(task["started"] for task in self.tasks))


@contextmanager
def start_phones(displays: Sequence[Display], conditions: Conditions | None) -> Generator[list[VirtualPhone]]:
    """Yield one virtual phone for each display, all on the same adb server."""
    with AdbServer() as server, ExitStack() as stack:
        yield [stack.enter_context(VirtualPhone(display, conditions, server)) for display in displays]


def measure_batch(
    instructions: Sequence[str], phones: Sequence[VirtualPhone], settings: dict[str, Any]
) -> BatchMeasurement:
    """Run `python run.py batch`, and sample its resource usage whenever a task ends."""
    with tempfile.TemporaryDirectory() as directory, tempfile.TemporaryFile("w+") as stdout:
        Path(directory, "tasks.toml").write_text(
            "".join(f"[[task]]\ninstruction = {json.dumps(instruction)}\n" for instruction in instructions)
        )
        Path(directory, "settings.json").write_text(json.dumps(settings))
        device_flags = [f"--device={phone.serial}" for phone in phones]
        process = psutil.Popen(
            [*PRODUCT_COMMAND, "batch", "tasks.toml", "--config", "settings.json", "--json", *device_flags],
            cwd=directory,
            env=create_environment(phones[0]),
            stdout=stdout,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )
        samples, stderr_lines = [], []
        for line in process.stderr:
            if TASK_DONE_PATTERN.match(line):
                samples.append(sample_resources(process))
            else:
                stderr_lines.append(line)
        if exit_code := process.wait():
            raise BenchmarkError(f"The batch exited with code {exit_code}. Output:\n{''.join(stderr_lines)[-3000:]}")
        stdout.seek(0)
        return BatchMeasurement(samples, json.load(stdout)["tasks"])


def sample_resources(process: psutil.Process) -> ResourceSample:
    cpu_times = process.cpu_times()
    return ResourceSample(
        timestamp=time.time(),
        resident_megabytes=process.memory_info().rss / 1e6,
        thread_count=process.num_threads(),
        open_file_count=process.num_fds(),
        batch_cpu_seconds=cpu_times.user + cpu_times.system,
        harness_cpu_seconds=time.process_time(),
        idle_cpu_seconds=psutil.cpu_times().idle,
    )


def compute_core_usage(start: ResourceSample, end: ResourceSample) -> list[float]:
    """Return the mean numbers of cores that ran the batch, ran this process, and were idle between two samples."""
    cpu_seconds = (
        end.batch_cpu_seconds - start.batch_cpu_seconds,
        end.harness_cpu_seconds - start.harness_cpu_seconds,
        end.idle_cpu_seconds - start.idle_cpu_seconds,
    )
    return [seconds / (end.timestamp - start.timestamp) for seconds in cpu_seconds]


def print_throughput(max_phone_count: int, perception: str) -> None:
    rows, rates, replies = [], [], split_chains([READ_NOTE_ACTIONS])
    for phone_count in (1, max_phone_count):
        handsets = [Handset(slide=SLIDE_SECONDS) for _ in range(phone_count)]
        with (
            start_phones(handsets, TIMING_MODEL) as phones,
            # A DecisionScript serves one run and this server serves many, so each request gets a new script.
            FakeModelServer(lambda request: DecisionScript(replies)(request), delay=MODEL_SECONDS) as server,
        ):
            settings = {"perception": perception, "ocr_models": str(get_ocr_directory())}
            instructions = ["Read my travel plans"] * phone_count * TASKS_PER_PHONE
            measurement = measure_batch(instructions, phones, create_model_settings(server) | settings)
        rates.append(measurement.tasks_per_minute)
        # All phones are busy from the end of the first task until the queue is empty.
        start, end = measurement.samples[0], measurement.samples[-phone_count]
        core_cells = [f"{core_count:.2f}" for core_count in compute_core_usage(start, end)]
        rate_cells = [f"{rates[-1]:.1f}", f"{rates[-1] / rates[0]:.2f}x"]
        rows.append([phone_count, *rate_cells, *core_cells, f"{end.resident_megabytes:.0f}"])
    headers = ["Phones", "Tasks per minute", "Ratio", "Cores: batch", "Cores: phones, model", "Cores: idle", "MB"]
    print_table(f"Throughput under the timing model, on {os.cpu_count()} cores", headers, rows)


def print_memory_usage(task_count: int) -> None:
    # Three of every four tasks are flows. The fourth runs the agent loop.
    instructions = [
        f"Open link https://{index}\nWait 0 s" if index % 4 else f"Look at the page {index}"
        for index in range(task_count)
    ]
    with start_phones([LinkRecorder() for _ in range(4)], None) as phones, FakeModelServer([FINISH]) as server:
        samples = measure_batch(instructions, phones, create_model_settings(server) | {"perception": "tree"}).samples
    rows, window_size = [], task_count // 10
    for end_index in (window_size, 2 * window_size, 5 * window_size, task_count):
        window = samples[end_index - window_size : end_index]
        metrics = [(sample.resident_megabytes, sample.thread_count, sample.open_file_count) for sample in window]
        peaks = [f"{max(column):.0f}" for column in zip(*metrics, strict=True)]
        rows.append([f"{end_index - window_size + 1} to {end_index}", *peaks])
    print_table("Peak resource usage of the batch process", ["Tasks", "Resident MB", "Threads", "Open files"], rows)


@click.command(help=__doc__)
@click.option("--only", "section", type=click.Choice(["throughput", "memory"]), help="Default: both.")
@click.option("--phones", "phone_count", type=click.IntRange(2), default=8, show_default=True)
@click.option("--perception", type=click.Choice(["auto", "vision", "tree"]), default="auto", show_default=True)
@click.option("--tasks", "task_count", type=click.IntRange(10), default=1000, show_default=True)
def main(section: str | None, phone_count: int, perception: str, task_count: int) -> None:
    if section != "memory":
        print_throughput(phone_count, perception)
    if section != "throughput":
        print_memory_usage(task_count)


if __name__ == "__main__":
    main()
