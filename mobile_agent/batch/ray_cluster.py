"""Workers on a Ray cluster: one actor for each device, on the host that the device is attached to."""

import io
import itertools
import os
import shutil
import signal
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from controller.android.adb.discovery import is_wireless
from controller.android.device import list_devices
from mobile_agent.batch.tasks import BatchTask
from mobile_agent.batch.worker import DeviceWorker, LocalWorker, TaskOutcome, assign_worker_names, is_created_on_demand
from mobile_agent.errors import HANDLED_ERRORS, RunAbortedError, UsageError, classify_error
from mobile_agent.records.events import RunEventHandler
from mobile_agent.records.models import Result
from mobile_agent.runtime.run_request import SharedResources
from mobile_agent.settings import Settings
from mobile_agent.text_files import load_text

# Ray reads these variables at import time. Despite its name, the second also applies on Linux: it stops Ray from
# determining this host's address from the route to a public DNS server. The local node provides the address instead.
os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
try:
    import ray
    from ray.exceptions import RayError
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
except ImportError:
    raise UsageError(
        "--ray requires the extra [ray]. In the project directory, run: uv sync --inexact --extra ray"
    ) from None

_DISCOVERY_TIMEOUT = 120
_CLOSE_TIMEOUT = 30


@dataclass(frozen=True)
class _Host:
    node_id: str
    hostname: str
    address: str
    serials: tuple[str, ...] = ()

    def create_remote(self, function_or_class: Any, **options: Any) -> Any:
        """Return a Ray remote function or actor class that is scheduled only on this host."""
        strategy = NodeAffinitySchedulingStrategy(self.node_id, soft=False)
        # A worker mostly waits for its device, so it reserves no CPU.
        return ray.remote(function_or_class).options(num_cpus=0, scheduling_strategy=strategy, **options)


class _Placement(NamedTuple):
    worker_name: str  # identifies the device in the results
    device: str  # the --device value on `host`
    host: _Host


@contextmanager
def open_remote_workers(
    address: str, devices: Sequence[str], settings: Settings, show_notice: Callable[[str], None]
) -> Iterator[list[DeviceWorker]]:
    """Connect to the cluster at `address`, and yield a worker for each of `devices`, or for every attached device."""
    if address == "local":
        raise UsageError("--ray local is not the address of a running cluster. To use only this host, omit --ray.")
    # Ray prints status messages to stdout, which would corrupt the output of --json.
    with redirect_stdout(sys.stderr):
        _connect_to_cluster(address)
        try:
            hosts = _discover_hosts(settings, show_notice)
            remote_settings = _create_remote_settings(settings)
            yield [
                RemoteWorker(worker_name, host, remote_settings.model_copy(update={"device": device}))
                for worker_name, device, host in _assign_hosts(devices, hosts, show_notice)
            ]
        finally:
            ray.shutdown()


def _connect_to_cluster(address: str) -> None:
    sigterm_handler = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address=address, logging_level="error")
    except (OSError, RuntimeError, ValueError) as error:
        raise UsageError(
            f"Cannot connect to the Ray cluster at {address}: {str(error).rstrip('.')}. "
            "Run this command on one of its hosts, and check that `ray status` works there."
        ) from None
    # Ray's handler would exit without cancelling the tasks. `signal.signal` raises ValueError outside the main thread.
    with suppress(ValueError):
        signal.signal(signal.SIGTERM, sigterm_handler)


def _create_remote_settings(settings: Settings) -> Settings:
    """Return a copy of `settings` that does not depend on the working directory of this process."""
    return settings.model_copy(
        update={
            "add_info": tuple(map(load_text, settings.add_info)),
            "knowledge": tuple(directory.resolve() for directory in settings.knowledge),
            "ocr_models": settings.ocr_models and settings.ocr_models.resolve(),
        }
    )


def _discover_hosts(settings: Settings, show_notice: Callable[[str], None]) -> list[_Host]:
    """Return the hosts that can run a worker, with their attached devices, sorted by address."""
    candidates = [
        _Host(node["NodeID"], node["NodeManagerHostname"], node["NodeManagerAddress"])
        for node in ray.nodes()
        if node["Alive"]
    ]
    futures = [host.create_remote(_list_local_serials).remote(settings.adb_path) for host in candidates]
    hosts = []
    for host, future in zip(candidates, futures, strict=True):
        try:
            hosts.append(replace(host, serials=ray.get(future, timeout=_DISCOVERY_TIMEOUT)))
        except RayError as error:
            show_notice(
                f"Host {host.address} is skipped. Check that Mobile Agent and adb are installed there: "
                f"{_summarize_error(error)}"
            )
    if not hosts:
        raise UsageError("No host of the cluster can run Mobile Agent. Install it on each host, with the extra [ray].")
    return sorted(hosts, key=lambda host: host.address)


def _list_local_serials(adb_path: str | None) -> tuple[str, ...]:
    return tuple(serial for serial, state in list_devices(adb_path) if state == "device")


def _assign_hosts(devices: Sequence[str], hosts: list[_Host], show_notice: Callable[[str], None]) -> list[_Placement]:
    """Return a placement for each of `devices` that a host has, or for every attached device if `devices` is empty."""
    placements = []
    if not devices:
        placements = [_Placement(f"{serial}@{host.address}", serial, host) for host in hosts for serial in host.serials]
    round_robin_hosts = itertools.cycle(hosts)
    for worker_name, requested_device in assign_worker_names(devices):
        device, _, requested_host = requested_device.partition("@")
        if requested_host:
            candidates = [host for host in hosts if requested_host in (host.hostname, host.address)]
        elif is_created_on_demand(device):
            candidates = [next(round_robin_hosts)]
        else:
            candidates = [host for host in hosts if device in host.serials]
        if len(candidates) > 1:
            choices = " or ".join(f"{device}@{host.address}" for host in candidates)
            raise UsageError(f"--device {requested_device} matches several hosts. Specify one: {choices}.")
        if candidates:
            host = candidates[0]
            qualified_name = worker_name if requested_host else f"{worker_name}@{host.address}"
            placements.append(_Placement(qualified_name, device, host))
        else:
            addresses = ", ".join(host.address for host in hosts)
            show_notice(f"Device {worker_name} is skipped: it matches no host. The hosts are {addresses}.")
    if not placements:
        raise UsageError("The cluster has no device. Check `adb devices` on its hosts, or give --device DEVICE@HOST.")
    # Two hosts that connect to the same device over TCP would run two tasks on it concurrently.
    tcp_serials = [placement.device for placement in placements if is_wireless(placement.device)]
    if duplicates := [serial for serial in tcp_serials if tcp_serials.count(serial) > 1]:
        raise UsageError(
            f"Several hosts are connected to {duplicates[0]}. Specify each device once, as --device DEVICE@HOST."
        )
    return placements


class _WorkerActor:
    """Wraps a `LocalWorker` on a cluster host. It stores a run directory only until the next task starts."""

    def __init__(self, settings: Settings) -> None:
        resources = SharedResources(settings, lambda message: print(message, file=sys.stderr))
        self._worker = LocalWorker("", settings, resources)
        self._runs_directory = Path(tempfile.mkdtemp(prefix="mobile-agent-"))

    def open(self) -> str:
        return self._worker.open()

    def clear_runs_directory(self) -> str:
        """Delete the previous run, and return the directory in which the next run will be stored."""
        for run_directory in self._runs_directory.iterdir():
            shutil.rmtree(run_directory)
        return str(self._runs_directory)

    def run_task(self, task: BatchTask) -> tuple[dict[str, Any], str, bytes]:
        """Return the serialized result, the device error, and a ZIP archive of the run directory."""
        outcome = self._worker.run_task(task, self._runs_directory)
        assert outcome.result is not None
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for path in self._runs_directory.rglob("*"):
                archive.write(path, path.relative_to(self._runs_directory))
        return outcome.result.model_dump(mode="json", exclude={"run_dir"}), outcome.device_error, buffer.getvalue()

    def cancel(self) -> None:
        self._worker.cancel()

    def close(self) -> None:
        shutil.rmtree(self._runs_directory)
        self._worker.close()


class RemoteWorker:
    """A `DeviceWorker` that forwards each call to a `_WorkerActor`."""

    def __init__(self, name: str, host: _Host, settings: Settings) -> None:
        self.name = name
        self._host = host
        # Ray must never run a task a second time. The second thread receives `cancel` while a task is running.
        actor_class = host.create_remote(_WorkerActor, max_restarts=0, max_task_retries=0, max_concurrency=2)
        self._actor = actor_class.remote(settings)

    def open(self) -> str:
        try:
            return str(ray.get(self._actor.open.remote()))
        except RayError as error:
            cause = getattr(error, "cause", None)
            status, message = (
                classify_error(cause) if isinstance(cause, HANDLED_ERRORS) else ("setup_error", _summarize_error(error))
            )
            raise RunAbortedError(status, f"On {self._host.address}: {message}") from None

    def run_task(self, task: BatchTask, output_directory: Path, *_subscribers: RunEventHandler) -> TaskOutcome:
        exit_message = f"The worker process on {self._host.address} exited unexpectedly."
        try:
            # A separate call distinguishes an actor that exited while idle from one that exits during the task.
            remote_directory = ray.get(self._actor.clear_runs_directory.remote())
        except RayError:
            return TaskOutcome(Result[Any](status="device_lost", message=exit_message), exit_message)
        try:
            result_values, device_error, archive_bytes = ray.get(self._actor.run_task.remote(task))
        except RayError:
            return TaskOutcome(None, f"{exit_message} The partial run directory is in {remote_directory} on that host.")
        with zipfile.ZipFile(io.BytesIO(archive_bytes)) as archive:
            archive.extractall(output_directory)
        return TaskOutcome(Result[Any](**result_values), device_error)

    def cancel(self) -> None:
        self._actor.cancel.remote()

    def close(self) -> None:
        with suppress(RayError):
            ray.get(self._actor.close.remote(), timeout=_CLOSE_TIMEOUT)


def _summarize_error(error: Exception) -> str:
    """Return the last line of `error`, whose message may contain a remote traceback."""
    return str(error).strip().rpartition("\n")[2] or type(error).__name__
