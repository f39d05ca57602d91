"""Emulates the programs that list, launch and stop apps: `am`, `pm` and `monkey`."""

import time

from controller.android.input.ime import ADB_KEYBOARD
from mobile_agent.virtual.phone_state import PhoneState
from mobile_agent.virtual.shell.input_commands import handle_broadcast
from mobile_agent.virtual.shell.package_commands import change_package
from mobile_agent.virtual.shell.program_io import CommandResult, get_option_value, make_error, make_output

_RESOLVE_INFO = "priority=0 preferredOrder=0 match=0x108000 specificIndex=-1 isDefault=true"


def _get_activities_by_package(state: PhoneState) -> dict[str, str]:
    with state.lock:
        return {activity.partition("/")[0]: activity for activity in state.display.activities}


def _launch_app(state: PhoneState, package: str) -> None:
    with state.lock:
        state.record_event("launch", package)
        if state.conditions.launch_fault is None:
            state.display.launch_app(package)


def run_am(state: PhoneState, arguments: list[str], stdin: bytes) -> CommandResult:
    subcommand = arguments[0]
    if subcommand == "broadcast":
        return handle_broadcast(state, arguments)
    time.sleep(state.conditions.input_seconds)
    if subcommand in ("start", "start-activity"):
        return _start_activity(state, arguments)
    if subcommand != "force-stop":
        return make_error(f"Unknown command: {subcommand}", exit_code=255)
    with state.lock:
        state.record_event("stop", arguments[-1])
        state.display.stop_app(arguments[-1])
    return CommandResult()


def _start_activity(state: PhoneState, arguments: list[str]) -> CommandResult:
    component, url = get_option_value(arguments, "-n"), get_option_value(arguments, "-d")
    error_message = "Error: Activity not started, unable to resolve Intent { flg=0x10000000 }"
    if component:
        package, slash, _ = component.partition("/")
        if not slash:
            return make_error(f"java.lang.IllegalArgumentException: Bad component name: {component}", exit_code=255)
        error_message = f"Error type 3\nError: Activity class {{{component}}} does not exist."
        if package in _get_activities_by_package(state) and state.conditions.launch_fault != "error":
            state.record_event("activity", component)
            _launch_app(state, package)
            error_message = ""
    elif url:
        with state.lock:
            state.record_event("link", url)
            error_message = "" if state.display.open_link(url) else error_message
    result = make_output(f"Starting: Intent {{ {f'cmp={component}' if component else f'dat={url}'} }}")
    if not error_message:
        return result
    return CommandResult(result.stdout, make_error(error_message).stderr, int(state.conditions.sdk >= 36))


def run_pm(state: PhoneState, arguments: list[str], stdin: bytes) -> CommandResult:
    if arguments[0] in ("install", "clear", "grant", "revoke"):
        return change_package(state, arguments, stdin)
    activities = _get_activities_by_package(state)
    if arguments[:2] == ["list", "packages"]:
        packages = [*activities, *[ADB_KEYBOARD.partition("/")[0]] * state.conditions.adb_keyboard]
        name_filter = next((argument for argument in arguments[2:] if not argument.startswith("-")), "")
        if "-3" in arguments:
            packages = [package for package in packages if not package.startswith("com.android.")]
        return make_output(*(f"package:{package}" for package in packages if name_filter in package))
    if arguments[0] == "resolve-activity":
        activity = activities.get(arguments[-1])
        return make_output(_RESOLVE_INFO, activity) if activity else make_output("No activity found")
    if arguments[0] == "query-activities" and not state.conditions.terse:
        with state.lock:
            components = list(state.display.activities)
        rows = [f"  Activity #{index}:\n    {_RESOLVE_INFO}\n    {name}" for index, name in enumerate(components)]
        return make_output(f"{len(rows)} activities found:", *rows) if rows else make_output("No activities found")
    return make_error(f"Unknown command: {arguments[0]}", exit_code=255)


def run_monkey(state: PhoneState, arguments: list[str], stdin: bytes) -> CommandResult:
    package = get_option_value(arguments, "-p") or ""
    if package not in _get_activities_by_package(state):
        return make_error("** No activities found to run, monkey aborted.", exit_code=252)
    time.sleep(state.conditions.input_seconds)
    state.settings["accelerometer_rotation"] = "1"
    _launch_app(state, package)
    return make_output("Events injected: 1")
