"""The table of emulated programs, and the implementations of the small general-purpose ones."""

import hashlib
import re
import time
import zlib

from mobile_agent.virtual.phone_state import PhoneState
from mobile_agent.virtual.shell.app_commands import run_am, run_monkey, run_pm
from mobile_agent.virtual.shell.dumpsys import run_dumpsys
from mobile_agent.virtual.shell.input_commands import SECURE_SETTINGS_ERROR, run_ime, run_input
from mobile_agent.virtual.shell.logcat import run_logcat, run_ps
from mobile_agent.virtual.shell.program_io import CommandResult, Program, make_error, make_output
from mobile_agent.virtual.shell.screen_commands import run_screencap, run_uiautomator, run_wm

_RELEASE_BY_SDK = {23: 6, 24: 7, 25: 7, 26: 8, 27: 8, 28: 9, 29: 10, 30: 11, 31: 12, 32: 12}


def _get_operands(arguments: list[str]) -> list[str]:
    return [argument for argument in arguments if not argument.startswith("-")]


def _run_cat(state: PhoneState, arguments: list[str], stdin: bytes) -> CommandResult:
    if arguments == ["/proc/sys/kernel/random/boot_id"]:
        return make_output(state.random_boot_id if state.conditions.boot_id is None else state.conditions.boot_id)
    if missing_paths := [path for path in arguments if path not in state.files]:
        return make_error(f"cat: {missing_paths[0]}: No such file or directory")
    return CommandResult(b"".join(state.files[path] for path in arguments) if arguments else stdin)


def _run_rm(state: PhoneState, arguments: list[str], stdin: bytes) -> CommandResult:
    missing_paths = [path for path in _get_operands(arguments) if state.files.pop(path, None) is None]
    if missing_paths and "-f" not in arguments:
        return make_error(f"rm: {missing_paths[0]}: No such file or directory")
    return CommandResult()


def _run_sha256sum(state: PhoneState, arguments: list[str], stdin: bytes) -> CommandResult:
    if (content := state.files.get(path := arguments[0])) is None:
        return make_error(f"sha256sum: {path}: No such file or directory")
    return make_output(f"{hashlib.sha256(content).hexdigest()}  {path}")


def _run_grep(state: PhoneState, arguments: list[str], stdin: bytes) -> CommandResult:
    pattern = _get_operands(arguments)[0]
    if "-E" not in arguments:
        pattern = "|".join(re.sub(r"[|(){}+?]", r"\\\g<0>", branch) for branch in pattern.split(r"\|"))
    regex = re.compile(pattern.encode(), re.IGNORECASE if "-i" in arguments else 0)
    lines = [line for line in stdin.splitlines(keepends=True) if bool(regex.search(line)) != ("-v" in arguments)]
    return CommandResult(b"".join(lines), exit_code=0 if lines else 1)


def _run_sleep(state: PhoneState, arguments: list[str], stdin: bytes) -> CommandResult:
    time.sleep(float(arguments[0]))
    return CommandResult()


def _run_getprop(state: PhoneState, arguments: list[str], stdin: bytes) -> CommandResult:
    sdk = state.conditions.sdk
    properties = {
        "ro.build.version.sdk": str(sdk),
        "ro.build.version.release": str(_RELEASE_BY_SDK.get(sdk, sdk - 20)),
        "ro.product.manufacturer": "Mobile Agent",
        "ro.product.model": "Virtual phone",
        "ro.product.cpu.abi": "arm64-v8a",
        "ro.serialno": state.conditions.hardware_serial,
        "sys.boot_completed": "1",
    }
    if arguments:
        return make_output(properties.get(arguments[0], ""))
    return make_output(*(f"[{name}]: [{value}]" for name, value in properties.items()))


def _run_settings(state: PhoneState, arguments: list[str], stdin: bytes) -> CommandResult:
    if arguments[0] == "get":
        return make_output(state.settings.get(arguments[2], "null"))
    if state.conditions.ime_refused:
        return SECURE_SETTINGS_ERROR
    _, _, name, value = arguments
    state.settings[name] = value
    if name.endswith("_rotation"):
        state.apply_rotation_settings()
    return CommandResult()


def _run_cmd(state: PhoneState, arguments: list[str], stdin: bytes) -> CommandResult:
    program_names = {"package": "pm", "activity": "am", "window": "wm", "input": "input", "settings": "settings"}
    if arguments[0] not in program_names:
        return make_error(f"cmd: Can't find service: {arguments[0]}", exit_code=20)
    return PROGRAMS[program_names[arguments[0]]](state, arguments[1:], stdin)


PROGRAMS: dict[str, Program] = {
    "am": run_am,
    "cat": _run_cat,
    "cmd": _run_cmd,
    "dumpsys": run_dumpsys,
    "echo": lambda state, arguments, stdin: make_output(" ".join(arguments)),
    "false": lambda state, arguments, stdin: CommandResult(exit_code=1),
    "getprop": _run_getprop,
    "grep": _run_grep,
    "gzip": lambda state, arguments, stdin: CommandResult(zlib.compress(stdin, level=1, wbits=31)),
    "ime": run_ime,
    "input": run_input,
    "logcat": run_logcat,
    "monkey": run_monkey,
    "pm": run_pm,
    "ps": run_ps,
    "rm": _run_rm,
    "screencap": run_screencap,
    "settings": _run_settings,
    "sha256sum": _run_sha256sum,
    "sleep": _run_sleep,
    "true": lambda state, arguments, stdin: CommandResult(),
    "uiautomator": run_uiautomator,
    "wm": run_wm,
}
