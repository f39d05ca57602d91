"""Workers, each of which runs the tasks of a batch sequentially on one device."""

import ctypes
import gc
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from controller import capabilities
from controller.device import Device
from mobile_agent.batch.tasks import BatchTask
from mobile_agent.errors import HANDLED_ERRORS, UsageError, classify_error
from mobile_agent.records.events import RunEventHandler
from mobile_agent.records.models import Result
from mobile_agent.runtime import factory
from mobile_agent.runtime.device_lease import acquire_device_lease
from mobile_agent.runtime.drivers import get_driver, open_device
from mobile_agent.runtime.run_request import RunRequest, SharedResources
from mobile_agent.runtime.runner import run_task
from mobile_agent.safety.secrets import Secrets
from mobile_agent.settings import Settings


@dataclass(frozen=True)
class TaskOutcome:
    result: Result[Any] | None  # None if the worker process was terminated, so the task's progress is unknown
    device_error: str = ""  # if not empty, the reason why the worker cannot run further tasks

    @property
    def is_interrupted(self) -> bool:
        return self.result is not None and self.result.status == "interrupted"


class DeviceWorker(Protocol):
    name: str

    def open(self) -> str:
        """Connect to the device, and return its hardware ID or "". Raise any error that would fail every task."""

    def run_task(self, task: BatchTask, output_directory: Path, *subscribers: RunEventHandler) -> TaskOutcome:
        """Run `task`, creating its run directory in `output_directory`. Only a local worker notifies `subscribers`."""

    def cancel(self) -> None:
        """Cancel the running task. This method is thread-safe."""

    def close(self) -> None: ...


class LocalWorker:
    """A `DeviceWorker` that runs its tasks in this process."""

    def __init__(self, name: str, settings: Settings, resources: SharedResources) -> None:
        self.name = name
        self._settings = settings
        self._resources = resources
        self._cancel_event = threading.Event()
        self._exit_stack = ExitStack()
        self._device: Device

    def open(self) -> str:
        secrets = Secrets(self._settings.secrets, factory.list_key_variables(self._settings))
        # These two calls only validate the model settings. Each run creates its own clients.
        factory.create_team(self._settings, lambda _: None, secrets.redact, self._cancel_event)
        factory.create_captioner(self._settings)
        self._device = self._exit_stack.enter_context(open_device(self._settings))
        self.name = self.name or self._device.name
        self._resources.perceiver.load_models()
        return capabilities.get_hardware_id(self._device)

    def run_task(self, task: BatchTask, output_directory: Path, *subscribers: RunEventHandler) -> TaskOutcome:
        settings = task.apply_overrides(self._settings).model_copy(update={"runs_dir": output_directory})
        request = RunRequest(
            "\n" * (task.first_line - 1) + task.instruction,
            settings,
            self._resources,
            self._device,
            subscribers=subscribers,
            cancel=self._cancel_event if task.is_cancellable else threading.Event(),
            flow_path=task.path,
            task_name=task.name,
        )
        result = run_task(request)
        _release_freed_memory()
        if result.status == "device_lost":
            return TaskOutcome(result, result.message)
        return TaskOutcome(result, self._probe_device() if result.status in ("setup_error", "needs_person") else "")

    def cancel(self) -> None:
        self._cancel_event.set()

    def close(self) -> None:
        self._exit_stack.close()

    def _probe_device(self) -> str:
        """Return an error message if the device is locked, unresponsive or leased by another run, and otherwise "".

        Such a device fails every task immediately, so it would drain the queue.
        """
        try:
            with acquire_device_lease(self._device):
                self._device.capture()
        except HANDLED_ERRORS as error:
            return classify_error(error)[1]
        return ""


def _release_freed_memory() -> None:
    # The components of a run form reference cycles, so the screenshots of hundreds of runs would accumulate.
    gc.collect()
    # glibc retains the memory that each short-lived thread has freed.
    if sys.platform == "linux" and (malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        malloc_trim(0)


def is_created_on_demand(device: str) -> bool:
    """Return whether each connection to `device`, a NAME or NAME@HOST, creates a separate device."""
    return get_driver(device.partition("@")[0]).creates_new_device


def assign_worker_names(devices: Sequence[str]) -> list[tuple[str, str]]:
    """Return a (unique worker name, device) pair for each of `devices`. A repeated device is numbered."""
    if duplicates := [device for device in devices if devices.count(device) > 1 and not is_created_on_demand(device)]:
        raise UsageError(f"--device {duplicates[0]} is given twice. Specify each device once.")
    return [
        (f"{device} {devices[: index + 1].count(device)}" if devices.count(device) > 1 else device, device)
        for index, device in enumerate(devices)
    ]


def create_local_workers(devices: Sequence[str], settings: Settings, resources: SharedResources) -> list[DeviceWorker]:
    """Return one worker for each of `devices`, or one for the default device if `devices` is empty."""
    # `cached_property` has no lock, so worker threads that raced to initialize these would each create an instance.
    _ = resources.perceiver, resources.knowledge
    return [
        LocalWorker(name, settings.model_copy(update={"device": device or None}), resources)
        for name, device in assign_worker_names(devices or [""])
    ]
