"""The CLI entry point and the run command. Each subcommand is the `command` of a module that is imported on demand."""

import atexit
import gc
import importlib
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from mobile_agent.cli.options import RUN_OPTIONS, TASK_OPTIONS, load_settings_from_flags
from mobile_agent.errors import HANDLED_ERRORS, classify_error, get_exit_code

SUBCOMMANDS = ("doctor", "check", "perceive", "report", "batch", "mcp", "train-icons")


@contextmanager
def _add_unknown_option_hint() -> Iterator[None]:
    try:
        yield
    except click.NoSuchOption as error:
        from mobile_agent.cli.option_hints import add_option_hint

        raise add_option_hint(error) from None


class _RootGroup(click.Group):
    """Imports subcommands lazily, and converts HANDLED_ERRORS to a message and an exit code."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(SUBCOMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in SUBCOMMANDS:
            hint = 'Pass a task in quotes, as --instruction "...". The commands are: '
            raise click.UsageError(f"Unknown command {cmd_name!r}. {hint}{', '.join(SUBCOMMANDS)}.")
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name.replace('-', '_')}").command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _add_unknown_option_hint():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _add_unknown_option_hint():  # a subcommand's arguments are parsed here
                return super().invoke(ctx)
        except HANDLED_ERRORS as error:
            status, message = classify_error(error)
            click.echo(f"Error: {message}", err=True)
            ctx.exit(get_exit_code(status))


@click.group(
    cls=_RootGroup, invoke_without_command=True, no_args_is_help=True, context_settings={"max_content_width": 110}
)
@click.option("--instruction", metavar="TEXT_OR_FILE", help="The task: a sentence, or a flow (one command per line).")
@RUN_OPTIONS
@TASK_OPTIONS
@click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
@click.pass_context
def root_command(ctx: click.Context, /, instruction: str | None, as_json: bool, **flags: Any) -> None:
    """Operate a phone from a sentence.

    Exit codes: 0 success, 1 task failed, 2 usage or setup error, 3 user input required, 130 interrupted.
    """
    if ctx.invoked_subcommand:
        if instruction is not None or as_json or any(value not in (None, ()) for value in flags.values()):
            raise click.UsageError(f"Put the options after {ctx.invoked_subcommand!r}.")
        return
    if instruction is None:
        raise click.UsageError('Missing option --instruction. Pass a task as --instruction "...".')
    ctx.exit(_run_instruction(instruction, as_json, flags))


def _run_instruction(instruction: str, as_json: bool, flags: dict[str, Any]) -> int:
    """Run the task, print its progress and result, and return the exit code."""
    import json

    from mobile_agent.cli.terminal import Terminal
    from mobile_agent.records.models import Result
    from mobile_agent.runtime.run_request import RunRequest, SharedResources
    from mobile_agent.runtime.runner import run_task
    from mobile_agent.terminal_text import replace_control_characters
    from mobile_agent.text_files import parse_text_or_path

    terminal = Terminal()
    try:
        settings = load_settings_from_flags(flags)
        resources = SharedResources(settings, terminal.print_notice)
        request = RunRequest(
            parse_text_or_path(instruction),
            settings,
            resources,
            callbacks=terminal.create_user_callbacks(),
            subscribers=(terminal.handle_event,),
        )
        result = run_task(request)
    except HANDLED_ERRORS as error:
        status, message = classify_error(error)
        result = Result[Any](status=status, message=message)
    terminal.print_result(result)
    if as_json:
        click.echo(json.dumps(result.model_dump(mode="json")))
    elif result.answer:
        answer_text = result.answer if isinstance(result.answer, str) else json.dumps(result.answer)
        click.echo(replace_control_characters(answer_text))
    return result.exit_code


def main() -> None:
    # Handle SIGTERM and SIGHUP like Ctrl-C, so that the run restores the keyboard and writes its result.
    for signal_number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(signal_number) != signal.SIG_IGN:  # nohup ignores SIGHUP
            signal.signal(signal_number, signal.default_int_handler)
    # A Windows console's code page cannot encode every character that a phone displays.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Garbage collection of the libraries' objects at interpreter shutdown would noticeably delay every exit.
    atexit.register(gc.freeze)
    # Start-up allocates many long-lived objects, which the default threshold would have scanned again and again.
    gc.set_threshold(50_000)
    # The threads that wait for the device and the model must not queue behind one that imports or parses.
    sys.setswitchinterval(0.001)
    root_command()
