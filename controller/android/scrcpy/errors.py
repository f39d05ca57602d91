"""The error of the scrcpy client."""

from controller.errors import DeviceError


class ScrcpyError(DeviceError):
    """scrcpy-server is unavailable, or has stopped. The message is a sentence that states the cause."""
