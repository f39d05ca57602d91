"""`mobile-agent check`: validates flows and batch files without a device."""

from pathlib import Path
from typing import Any

import click

from mobile_agent.cli.options import COMMON_OPTIONS, load_settings_from_flags

_LABELS_AND_COLORS = {
    "error": ("error", "bold red"),
    "model": ("needs a model", "yellow"),
    "warning": ("warning", "yellow"),
    "note": ("note", "cyan"),
}


@click.command("check")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--var", "variables", multiple=True, metavar="NAME=VALUE", help="A value for $NAME.")
@click.option("--secret", "secrets", multiple=True, metavar="NAME", help="A secret. It need not be set.")
@click.option("--data", "data_path", type=click.Path(path_type=Path), metavar="FILE.csv", help="The rows of a batch.")
@click.option("--batch", "is_batch", is_flag=True, help="Read a text file as one task per line, and not as one flow.")
@click.option("--no-model", "rejects_model", is_flag=True, help="Count a step that needs a model as an error.")
@COMMON_OPTIONS
@click.pass_context
def command(
    context: click.Context,
    /,
    paths: tuple[Path, ...],
    data_path: Path | None,
    is_batch: bool,
    rejects_model: bool,
    **flags: Any,
) -> None:
    """Report every problem in flows, batch files and directories of tests, and each step that needs a model.

    It uses no device and no model. Exit codes: 0 no errors, 2 errors.
    """
    from rich.console import Console

    from mobile_agent.batch.validation import SuiteChecker
    from mobile_agent.terminal_text import create_styled_text

    settings = load_settings_from_flags(flags)
    checker = SuiteChecker(settings.variables, [rule.partition("@")[0] for rule in settings.secrets], data_path)
    checker.check_paths(paths, is_batch=is_batch)
    findings, console = checker.list_findings(), Console(highlight=False, soft_wrap=True)
    for path, line, severity, message in findings:
        label, color = _LABELS_AND_COLORS[severity]
        location = f"{path}:{line}: " if line else f"{path}: "
        console.print(
            create_styled_text((location, "bold"), (f"{label}: ", color), (" ".join(message.split("\n")), ""))
        )
    error_count, model_count = (sum(finding.severity == name for finding in findings) for name in ("error", "model"))
    has_failed = bool(error_count or (rejects_model and model_count))
    summary = (
        f"Checked {_format_count(checker.flow_count, 'flow')}: {_format_count(error_count, 'error')}, "
        f"{_format_count(model_count, 'step')} for a model."
    )
    console.print(create_styled_text((summary, "bold red" if has_failed else "bold green")))
    context.exit(2 if has_failed else 0)


def _format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
