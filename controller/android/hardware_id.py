"""Identifies a phone independently of its adb serial, which differs between USB, `adb connect` and mDNS."""

import re

from controller.android.adb.connection import AdbConnection

# Emulators that start from one snapshot, and containers on one kernel, have the same boot ID too.
_VIRTUAL_SERIAL = re.compile(r"EMULATOR.*|unknown|", re.IGNORECASE)
_PLACEHOLDER_SERIAL = re.compile(r"0?123456789\w*|(.)\1*")
_BOOT_ID = re.compile(r"[0-9a-f-]{36}")


def read_hardware_id(connection: AdbConnection) -> str:
    """Return an ID that is unique to the phone until it reboots, or "" if the phone has none.

    Many cheap phones share one hardware serial, so the ID includes the kernel's random boot ID.
    """
    outputs = connection.run_queries("getprop ro.serialno", "cat /proc/sys/kernel/random/boot_id")
    serial, boot_id = map(str.strip, outputs)
    if _VIRTUAL_SERIAL.fullmatch(serial):
        return ""
    if _BOOT_ID.fullmatch(boot_id):
        return f"{serial}/{boot_id}"
    return "" if _PLACEHOLDER_SERIAL.fullmatch(serial) else serial
