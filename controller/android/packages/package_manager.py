"""The commands of Android's package manager that change an app."""

import re
import shlex
from pathlib import Path

from controller.android.adb.connection import AdbConnection
from controller.android.permissions import resolve_permission
from controller.errors import ActionFailed, ActionIncompleteError

# Some phones wait for the user to confirm an installation, and all compile the app before they respond.
_INSTALL_TIMEOUT = 180
_INSTALL_REMEDIES = {
    "UPDATE_INCOMPATIBLE": "The installed app has another signature. Uninstall it first, which deletes its data.",
    "VERSION_DOWNGRADE": "A newer version is installed. Raise versionCode, or uninstall the app first.",
    "INSUFFICIENT_STORAGE": "Free some space on the phone.",
    "NO_MATCHING_ABIS": "Build the APK for the phone's processor.",
    "OLDER_SDK": "The app's minSdkVersion is higher than the phone's Android version.",
    "DEPRECATED_SDK_VERSION": "Raise the app's targetSdkVersion.",
    "MISSING_SPLIT": "This is one part of a split app. Build a universal APK.",
    "NO_CERTIFICATES": "Sign the APK.",
    "USER_RESTRICTED": 'Enable "Install via USB" (USB 安装) in Developer options, and confirm the prompt on the phone.',
    "ABORTED": "Confirm the installation prompt on the phone.",
}
VENDOR_REMEDY = (
    'In Developer options, enable "USB debugging (Security settings)" '
    'or "Disable permission monitoring" (禁止权限监控).'
)
_SHELL_DENIED = re.compile(r"_RUNTIME_PERMISSIONS|CLEAR_APP_USER_DATA")


class PackageManager:
    def __init__(self, connection: AdbConnection) -> None:
        self._connection = connection

    def install_apk(self, path: Path) -> None:
        """Stream the file at `path` to the installer, like `adb install`. No copy remains on the phone."""
        try:
            with path.open("rb") as file:
                # Android Studio marks the APKs that it builds for a run as test-only, which requires -t.
                command = f"cmd package install -r -t -S {path.stat().st_size}"
                output = self._connection.run_with_input(command, file, _INSTALL_TIMEOUT)
        except OSError as error:
            raise ActionFailed(f"Cannot read the APK file {path}: {error.strerror or error}.") from None
        if not re.search(r"^Success\b", output, re.MULTILINE):
            remedy = next((text for code, text in _INSTALL_REMEDIES.items() if f"_FAILED_{code}" in output), "")
            raise ActionFailed(f"The phone did not install {path.name}: {_extract_reason(output)} {remedy}".strip())

    def clear_data(self, package: str) -> None:
        output = self._connection.run_once(f"pm clear {shlex.quote(package)}")
        if not re.search(r"^Success\b", output, re.MULTILINE):
            raise ActionFailed(f"The phone did not clear the data of {package}: {_extract_reason(output)}")

    def set_permission(self, package: str, name: str, *, is_granted: bool) -> None:
        """Grant or revoke each permission that `name` stands for and that `package` requests."""
        # Recent versions of `pm grant` ignore a permission that the app does not request, and report no error.
        permissions, requested_permissions = resolve_permission(name), self._list_requested_permissions(package)
        if not (selected_permissions := [p for p in permissions if p in requested_permissions]):
            raise ActionFailed(
                f"{package} does not request {' or '.join(permissions)}. Add it to the app's manifest, "
                "or name another permission."
            )
        verb, changed_count = "grant" if is_granted else "revoke", 0
        for permission in selected_permissions:
            output = self._connection.run_once(f"pm {verb} {shlex.quote(package)} {shlex.quote(permission)}")
            # An app also requests permissions of later Android versions, which this one does not restrict.
            if "Unknown permission" in output and (is_granted or len(selected_permissions) > 1):
                continue
            if output.strip():
                error_type = ActionIncompleteError if changed_count else ActionFailed
                raise error_type(f"The phone did not {verb} {permission}: {_extract_reason(output)}")
            changed_count += 1

    def _list_requested_permissions(self, package: str) -> list[str]:
        output = self._connection.run_query(f"dumpsys package {shlex.quote(package)}")
        section = re.search(r"^( +)requested permissions:\r?\n((?:\1 +\S.*\n?)*)", output, re.MULTILINE)
        return re.findall(r"^ +([\w.]+)", section[2], re.MULTILINE) if section else []


def _extract_reason(output: str) -> str:
    """Return the installer's failure or the message of the exception in `output` as a sentence, with any remedy."""
    match = re.search(r"Failure \[(.*)\]|\w+Exception: (.*)", output)
    reason = (match[1] or match[2] if match else " ".join(output.split()))[:400].strip().rstrip(".")
    return f"{reason or 'it gave no reason'}.{f' {VENDOR_REMEDY}' if _SHELL_DENIED.search(output) else ''}"
