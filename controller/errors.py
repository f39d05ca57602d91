"""The errors that a device raises."""


class DeviceError(Exception):
    """The device cannot be used. The message states the cause and the fix."""


class DeviceLost(DeviceError):
    """The device disconnected, and did not reconnect within the timeout."""


class ScreenHidden(DeviceError):
    """The screen is locked or secure, so the user has to take over."""


class UserAbortError(DeviceError):
    """The user aborted the run from the device itself."""


class RequestCancelledError(DeviceError):
    """The call was interrupted by `cancel_pending_reads`."""


class ActionFailed(DeviceError):
    """The action failed, but the device is still usable. The message is returned to the model."""


class ActionIncompleteError(ActionFailed):
    """The action failed after some of its input had reached the device."""


class UnknownAppError(ActionFailed):
    """No installed app matches the name, but the launcher that the Home key opens may show it as a label."""


class ActionUncertainError(DeviceError):
    """The connection was lost during an action and is restored. Only the screen shows whether the action ran."""
