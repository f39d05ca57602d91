"""Exclusive access to a device during a run, and a connection that several runs share."""

import hashlib
import logging
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from controller import capabilities
from controller.errors import DeviceError
from mobile_agent.errors import UsageError
from mobile_agent.runtime.drivers import open_device
from mobile_agent.settings import Settings

if TYPE_CHECKING:
    from controller.device import Device

_logger = logging.getLogger(__name__)


class LazyDevice:
    """Opens the device on first use and keeps it open, so that the demo phone keeps its state between runs."""

    def __init__(self, settings: Settings, custom_device: Device | None = None) -> None:
        self._settings = settings
        self._custom_device = custom_device
        self._device: Device | None = None
        self._lock = threading.Lock()
        self._stack = ExitStack()
        weakref.finalize(self, self._stack.close)

    @property
    def device(self) -> Device:
        with self._lock:
            if self._device is None:
                self._device = self._custom_device or self._stack.enter_context(open_device(self._settings))
            return self._device

    def close(self) -> None:
        with self._lock:
            self._device = None
            self._stack.close()


@contextmanager
def acquire_device_lease(device: Device, notify: Callable[[str], object] = lambda _: None) -> Iterator[None]:
    """Lock `device` against other runs. On exit, restore its settings and unlock it."""
    from filelock import FileLock, Timeout

    # The hardware ID covers the phone's other connections. The name still covers it after a reboot changes that ID.
    keys = filter(None, (capabilities.get_hardware_id(device), device.name))
    with ExitStack() as locks:
        for key in keys:
            path = _create_lock_directory() / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.lock"
            try:
                locks.enter_context(FileLock(path, blocking=False, thread_local=False))
            except Timeout:
                raise UsageError(
                    f"Another run is using {device.name}, possibly over another connection. "
                    "Wait for it to end, or choose another device."
                ) from None
        _logger.debug("Acquired the lease on %s", device.name)
        try:
            yield
        finally:
            try:
                device.close()
            except DeviceError as error:
                # This does not change the result of the task.
                notify(f"The device's settings could not be restored: {error}")


def _create_lock_directory() -> Path:
    """Return this user's lock directory. No environment variable affects it, so that all processes agree on it."""
    if sys.platform == "win32":
        from platformdirs import user_cache_path

        return user_cache_path("mobile-agent", appauthor=False, ensure_exists=True)
    # A home directory may be read-only, or shared between hosts whose emulators have equal names.
    directory = Path(f"/tmp/mobile-agent-locks-{os.getuid()}")
    directory.mkdir(mode=0o700, exist_ok=True)
    if directory.lstat().st_uid != os.getuid():
        raise UsageError(f"The lock directory {directory} belongs to another user. Have it deleted, and run again.")
    return directory
