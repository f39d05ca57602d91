"""The selection of a phone from adb's device list, with a fix for each state that is not ready."""

import contextlib
import os
import re
import time

from controller.android.adb.client import AdbClient
from controller.errors import DeviceError

READY_STATE = "device"
_TRANSIENT_STATES = ("authorizing", "connecting")
_ADVICE_BY_STATE = {
    "unauthorized": 'Unlock it and accept "Allow USB debugging" (允许 USB 调试). If no prompt appears, revoke the USB '
    "debugging authorizations in Developer options and reconnect it.",
    "offline": "Reconnect its cable, or disable and enable its debugging; then run `adb reconnect offline`.",
    "no permissions": "Add your user to the plugdev group and install Android's udev rules, then reconnect it.",
}
_DEFAULT_ADVICE = "Boot Android normally, and wait until `adb devices` reports the state `device`."


def is_tcp_address(serial: str) -> bool:
    return re.fullmatch(r"\S+:\d{1,5}", serial) is not None


def is_wireless(serial: str) -> bool:
    """Return whether `serial` is an mDNS name, or a TCP address other than loopback."""
    return "._adb" in serial or (is_tcp_address(serial) and not serial.startswith(("127.", "localhost:", "[::1]")))


def connect_tcp(client: AdbClient, address: str, timeout: float) -> str:
    """Connect the adb server to `address`, and return the server's response or the error message."""
    # Without the disconnect, adb reports a broken connection as "already connected".
    with contextlib.suppress(OSError):
        client.send_request(f"host:disconnect:{address}", timeout)
    try:
        return client.send_request(f"host:connect:{address}", timeout)
    except OSError as error:
        return str(error)


def select_serial(client: AdbClient, serial: str | None, timeout: float) -> str:
    """Return `serial`, or else ANDROID_SERIAL, or else the serial of the only phone, once that phone is ready.

    Raise DeviceError if the phone is missing, ambiguous, or not ready within `timeout` seconds.
    """
    serial = (serial or os.environ.get("ANDROID_SERIAL", "")).strip().replace("：", ":")
    deadline = time.monotonic() + timeout
    states = dict(client.list_devices())
    if re.fullmatch(r"\d+(\.\d+){3}", serial):
        raise DeviceError(f"The device address {serial} has no port. Add one, as in --device {serial}:5555.")
    if is_tcp_address(serial) and states.get(serial, "offline") == "offline":
        response = connect_tcp(client, serial, timeout)
        states = dict(client.list_devices())
        if serial not in states:
            raise DeviceError(
                f"Cannot connect to {serial} (adb: {response}). Connect the phone to this network, and check the "
                "address under Developer options > Wireless debugging, because its port changes. "
                "Android 11 and later need `adb pair` once."
            )
    while time.monotonic() < deadline and _is_connecting(states, serial):
        time.sleep(0.1)
        states = dict(client.list_devices())

    listing = ", ".join(f"{name} ({state})" for name, state in states.items()) or "none"
    if serial and serial not in states:
        raise DeviceError(f"No phone has the serial {serial}. Attached: {listing}. Select one with --device.")
    if not states:
        raise DeviceError(
            "No phone is attached. Connect one and enable USB debugging (USB 调试) in Developer options, "
            "or use the virtual phone with --device demo."
        )
    ready_serials = [name for name, state in states.items() if state == READY_STATE]
    if not serial and len(ready_serials) > 1:
        raise DeviceError(f"Several phones are attached: {listing}. Select one with --device SERIAL.")
    serial = serial or (ready_serials[0] if ready_serials else min(states, key=lambda name: states[name] == "offline"))
    if (state := states[serial].partition(" (")[0].partition(";")[0]) != READY_STATE:
        raise DeviceError(f"The phone {serial} is not ready: {state}. {_ADVICE_BY_STATE.get(state, _DEFAULT_ADVICE)}")
    return serial


def _is_connecting(states: dict[str, str], serial: str) -> bool:
    """Return whether no candidate is ready and one is in a transient state. An empty `serial` matches every phone."""
    candidate_states = [state for name, state in states.items() if serial in ("", name)]
    return READY_STATE not in candidate_states and any(state in _TRANSIENT_STATES for state in candidate_states)
