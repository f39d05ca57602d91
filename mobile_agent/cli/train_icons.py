"""`mobile-agent train-icons`: trains an icon detector from screenshots and their UI dumps."""

import shutil
import tempfile
from pathlib import Path

import click

from mobile_agent.cli.options import VERBOSE_OPTION
from perception.errors import PerceptionError


@click.command("train-icons")
@click.argument("directories", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--output",
    default="icons.pt",
    show_default=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The output path of the weights.",
)
@click.option("--epochs", default=30, show_default=True, type=click.IntRange(1), help="The number of training epochs.")
@click.option(
    "--size",
    default=640,
    show_default=True,
    type=click.IntRange(64, 2048),
    help="The longer side of the detector's input image, in pixels.",
)
@VERBOSE_OPTION
def command(directories: tuple[Path, ...], output: Path, epochs: int, size: int) -> None:
    """Train an icon detector for --icon-model.

    DIRECTORIES are searched for screenshots that have a UI dump of the same name (0001.jpg and 0001.xml), as in run
    directories. Requires the [yolo] extra.
    """
    from rich.console import Console
    from rich.progress import Progress

    from perception.icons.yolo_dataset import find_screenshots_with_dumps, write_dataset
    from perception.icons.yolo_detector import import_ultralytics
    from perception.icons.yolo_training import train_detector

    _validate_output_path(output)
    screenshots = find_screenshots_with_dumps(directories)
    if not screenshots:
        raise PerceptionError(
            f"No screenshot under {', '.join(map(str, directories))} has a UI dump beside it, such as 0001.jpg with "
            "0001.xml. Runs with --perception tree save a dump for every screen."
        )
    with tempfile.TemporaryDirectory(prefix="train-icons-") as temporary_directory:
        dataset_directory = Path(temporary_directory)
        icon_counts = write_dataset(screenshots, dataset_directory, size, lambda message: click.echo(message, err=True))
        if not icon_counts:
            raise PerceptionError(
                "None of the screenshots is usable for training. Add screenshots whose UI dumps contain icons."
            )
        import_ultralytics()
        click.echo(
            f"Training on {sum(icon_counts)} icons in {len(icon_counts)} of {len(screenshots)} screenshots.", err=True
        )
        with Progress(console=Console(stderr=True)) as progress:
            task_id = progress.add_task("Training", total=epochs)
            weights_path = train_detector(dataset_directory, epochs, size, lambda: progress.advance(task_id))
        shutil.copyfile(weights_path, output)
    click.echo(f"Wrote {output}. Use it with --icon-model.")


def _validate_output_path(output: Path) -> None:
    """Raise PerceptionError if the weights cannot be written to `output`. Call it first: training may take hours."""
    if output.suffix != ".pt":
        raise PerceptionError(f"ultralytics loads weights only from a .pt file. Pass --output {output.stem}.pt")
    if output.exists():
        raise PerceptionError(f"--output {output} already exists. Remove it, or choose another path.")
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=output.parent).close()
    except OSError as error:
        raise PerceptionError(f"Cannot write --output {output}: {error.strerror}. Choose another path.") from None
