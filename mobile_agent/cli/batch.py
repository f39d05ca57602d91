"""The `mobile-agent batch` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mobile_agent.cli.options import DEVICE_INDEPENDENT_OPTIONS, load_settings_from_flags

if TYPE_CHECKING:
    from mobile_agent.batch.ledger import LedgerEntry, RunEntry
    from mobile_agent.batch.runner import BatchResult

MAX_RETRIES = 10


@click.command("batch")
@click.argument("batch_file", metavar="FILE_OR_DIRECTORY", type=click.Path(path_type=Path))
@click.option(
    "--device",
    "devices",
    multiple=True,
    metavar="DEVICE",
    help="Repeat for each device. Default: the only attached phone.",
)
@click.option(
    "--ray",
    "ray_address",
    metavar="ADDRESS",
    help="Use the devices of a Ray cluster: all of them, or each --device NAME[@HOST].",
)
@click.option("--tag", "tags", multiple=True, metavar="TAG", help="Run only the tasks that have one of these tags.")
@click.option("--exclude-tag", "excluded_tags", multiple=True, metavar="TAG", help="Skip the tasks that have this tag.")
@click.option("--name", "names", multiple=True, metavar="TEXT", help="Run only the tasks whose name contains TEXT.")
@click.option("--setup", multiple=True, metavar="TEXT_OR_FILE", help="A flow to run before each task.")
@click.option("--teardown", multiple=True, metavar="TEXT_OR_FILE", help="A flow that always runs after each task.")
@click.option(
    "--data",
    "data_paths",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="FILE.csv",
    help="Run a task once for each row, with the columns as variables.",
)
@click.option(
    "--retries",
    "max_retries",
    type=click.IntRange(0, MAX_RETRIES),
    default=0,
    metavar="N",
    help="Retry a failed task up to N times, unless it has sent, paid or deleted.",
)
@click.option("--retry", is_flag=True, help="Run only the tasks that did not succeed in the last batch run.")
@click.option("--restart", is_flag=True, help="Run every task again, even if the last batch run is unfinished.")
@click.option(
    "--junit",
    "junit_path",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Write the JUnit XML to this file. Default: junit.xml next to index.html.",
)
@DEVICE_INDEPENDENT_OPTIONS
@click.option("--json", "as_json", is_flag=True, help="Print the results as one JSON object.")
@click.pass_context
def command(
    context: click.Context,
    /,
    batch_file: Path,
    devices: tuple[str, ...],
    ray_address: str | None,
    tags: tuple[str, ...],
    excluded_tags: tuple[str, ...],
    names: tuple[str, ...],
    setup: tuple[str, ...],
    teardown: tuple[str, ...],
    data_paths: tuple[Path, ...],
    max_retries: int,
    retry: bool,
    restart: bool,
    junit_path: Path | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Run a file of tasks, or a directory of flows, on several devices.

    A file contains one task per line, or TOML. In a directory, each .txt or .flow file is a test, unless its name
    starts with an underscore. Results are written to runs/ in the directory. The same command resumes a batch that was
    stopped or killed.
    """
    from mobile_agent.batch.runner import run_batch
    from mobile_agent.batch.selection import Selection
    from mobile_agent.batch.tasks import SuiteOptions

    if retry and restart:
        raise click.UsageError("Give --retry or --restart, not both.")
    if len(data_paths) > 1:
        raise click.UsageError("--data is given more than once. Combine the rows in one file.")
    result = run_batch(
        batch_file,
        load_settings_from_flags(flags),
        devices,
        mode="retry" if retry else "restart" if restart else "resume",
        junit_path=junit_path,
        ray_address=ray_address,
        options=SuiteOptions(Selection.parse_options(tags, excluded_tags, names), setup, teardown, *data_paths),
        max_retries=max_retries,
    )
    if as_json:
        _print_json(result)
    context.exit(result.exit_code)


def _print_json(result: BatchResult) -> None:
    import json

    batch_run = result.batch_run

    def format_run(run: RunEntry) -> dict[str, Any]:
        return run.model_dump(exclude={"key", "state", "folder", "hooks", "earlier_attempts"}) | {
            "status": run.state,
            "run_dir": batch_run.find_run_directory(run),
            "screenshot": batch_run.directory / run.screenshot if run.screenshot else None,
        }

    def format_attempt(entry: LedgerEntry) -> dict[str, Any]:
        hooks = list(map(format_run, entry.hooks))
        return format_run(entry) | {"status": entry.status, "message": entry.status_message, "hooks": hooks}

    tasks = [
        {"name": task.name, "tags": sorted(task.tags), "flaky": entry.is_flaky}
        | format_attempt(entry)
        | {"earlier_attempts": list(map(format_attempt, entry.earlier_attempts))}
        for task, entry in batch_run.read_entries()
    ]
    output = {
        "finished": batch_run.ledger.is_finished,
        "counts": batch_run.count_states(),
        "flaky": batch_run.count_flaky_tasks(),
        "index": batch_run.index_path,
        "junit": result.junit_path,
        "tasks": tasks,
    }
    click.echo(json.dumps(output, default=str))
