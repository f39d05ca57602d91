"""The `mobile-agent doctor` command."""

from typing import Any

import click

from mobile_agent.cli.options import (
    ADB_OPTIONS,
    COMMON_OPTIONS,
    DEVICE_OPTIONS,
    MODEL_OPTIONS,
    PERCEPTION_OPTIONS,
    load_settings_from_flags,
)
from mobile_agent.errors import get_exit_code

_STATUS_COLORS = {"ok": "green", "warn": "yellow", "fail": "red"}


@click.command("doctor")
@DEVICE_OPTIONS
@ADB_OPTIONS
@MODEL_OPTIONS
@PERCEPTION_OPTIONS
@COMMON_OPTIONS
@click.option("--restore-keyboard", is_flag=True, help="If ADB Keyboard is selected, select the last used keyboard.")
@click.pass_context
def command(context: click.Context, /, restore_keyboard: bool, **flags: Any) -> None:
    """Check adb, the phone, OCR and the model, and print each fix.

    It restores a keyboard or rotation lock that a killed run left changed, copies scrcpy-server to the phone, and
    sets and restores the clipboard. It changes nothing else on the phone unless you pass --restore-keyboard. It sends
    each model one small request, which contains no screenshot of yours.
    Exit code: 0 if a run can start, 2 if not.
    """
    from mobile_agent.cli.diagnostics import run_diagnostics
    from mobile_agent.terminal_text import replace_control_characters

    has_failure = False
    for name, status, message in run_diagnostics(load_settings_from_flags(flags), restore_keyboard):
        status_label = click.style(status.ljust(4), fg=_STATUS_COLORS[status])
        click.echo(f"{status_label}  {name:<15} {replace_control_characters(message)}")
        has_failure |= status == "fail"
    context.exit(get_exit_code("setup_error" if has_failure else "success"))
