"""The application's driver registry, and the conversion of `Settings` to a driver's options."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from controller.registry import DeviceListing, DeviceOptions, Driver, DriverRegistry

if TYPE_CHECKING:
    from controller.device import Device
    from mobile_agent.settings import Settings


def _load_demo_driver() -> Driver:
    from mobile_agent.virtual.driver import DemoDriver

    return DemoDriver()


_REGISTRY = DriverRegistry({"demo": _load_demo_driver})


def get_driver(device: str | None) -> Driver:
    """Return the driver for the `--device` value `device`. The default is Android's."""
    return _REGISTRY.get_driver(device)


def create_device_options(settings: Settings) -> DeviceOptions:
    return DeviceOptions(
        settings.device,
        settings.adb_path,
        settings.adb_timeout,
        settings.display,
        settings.capture,
        settings.scrcpy_server,
    )


def open_device(settings: Settings) -> AbstractContextManager[Device]:
    """Return a context manager for the device that `settings` selects. A demo phone exists only within it."""
    return get_driver(settings.device).connect(create_device_options(settings))


def list_devices(settings: Settings) -> list[DeviceListing] | None:
    """Return the attached devices of the driver that `settings` selects, or None if that driver has no discovery."""
    return get_driver(settings.device).list_devices(create_device_options(settings))
