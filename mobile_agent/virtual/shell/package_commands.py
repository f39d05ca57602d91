"""Emulates the `pm` commands that change an app: `install`, `clear`, `grant` and `revoke`."""

import io

from controller.android.packages.apk import read_package_name
from controller.errors import ActionFailed
from mobile_agent.virtual.display import ManagedDisplay
from mobile_agent.virtual.phone_state import PhoneState
from mobile_agent.virtual.shell.program_io import CommandResult, make_error, make_output

_INSTALL_TIME_PERMISSIONS = ("android.permission.INTERNET",)
_NOTIFICATION_PERMISSION, _NOTIFICATION_PERMISSION_SDK = "android.permission.POST_NOTIFICATIONS", 33


def change_package(state: PhoneState, arguments: list[str], stdin: bytes) -> CommandResult:
    subcommand, display = arguments[0], state.display
    if not isinstance(display, ManagedDisplay):
        return make_error(f"Unknown command: {subcommand}", exit_code=255)
    with state.lock:
        if subcommand == "install":
            return _install_apk(state, display, stdin)
        if state.conditions.package_changes_refused:
            name = "CLEAR_APP_USER_DATA" if subcommand == "clear" else f"{subcommand.upper()}_RUNTIME_PERMISSIONS"
            message = f"Neither user 2000 nor current process has android.permission.{name}."
            return _make_exception(subcommand, f"SecurityException: {message}")
        if subcommand != "clear":
            return _set_permission(state, display, *arguments)
        if not display.clear_app_data(arguments[-1]):
            return make_error("Failed")
        state.record_event("clear_data", arguments[-1])
        return make_output("Success")


def _install_apk(state: PhoneState, display: ManagedDisplay, content: bytes) -> CommandResult:
    try:
        package = read_package_name(io.BytesIO(content))
    except ActionFailed:
        return make_output("Failure [INSTALL_PARSE_FAILED_NOT_APK: Failed to parse base.apk]")
    if failure := state.conditions.install_failure:
        return make_output(f"Failure [{failure}]")
    if not display.install_app(package):
        return make_output("Failure [INSTALL_FAILED_INVALID_APK: The virtual phone runs only its demo apps]")
    state.record_event("install", package)
    return make_output("Success")


def _set_permission(
    state: PhoneState, display: ManagedDisplay, subcommand: str, package: str, permission: str
) -> CommandResult:
    if permission == _NOTIFICATION_PERMISSION and state.conditions.sdk < _NOTIFICATION_PERMISSION_SDK:
        return _make_exception(subcommand, f"IllegalArgumentException: Unknown permission: {permission}")
    if permission in _INSTALL_TIME_PERMISSIONS:
        message = f"Permission {permission} requested by {package} is not a changeable permission type"
        return _make_exception(subcommand, f"SecurityException: {message}")
    if permission in display.get_permissions(package):
        display.set_permission(package, permission, is_granted=subcommand == "grant")
    return CommandResult()


def _make_exception(subcommand: str, exception: str) -> CommandResult:
    frame = "\tat com.android.server.pm.PackageManagerShellCommand.onCommand(PackageManagerShellCommand.java:302)"
    heading = f"Exception occurred while executing '{subcommand}':"
    return make_error("", heading, f"java.lang.{exception}", frame, exit_code=255)
