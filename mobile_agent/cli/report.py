"""`mobile-agent report`: writes the HTML report of a run directory."""

from pathlib import Path

import click

from mobile_agent.cli.options import VERBOSE_OPTION


@click.command("report")
@click.argument("run_directory", metavar="RUN", type=click.Path(path_type=Path))
@VERBOSE_OPTION
def command(run_directory: Path) -> None:
    """Write report.html in the run directory RUN, even if the run is in progress or has crashed."""
    from mobile_agent.records.run_directory import read_run
    from mobile_agent.report.html import write_report

    click.echo(write_report(read_run(run_directory)))
