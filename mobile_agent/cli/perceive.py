"""`mobile-agent perceive`: lists the elements that perception detects in screenshots."""

import json
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mobile_agent.cli.options import (
    ADB_OPTIONS,
    COMMON_OPTIONS,
    DEVICE_OPTIONS,
    ENDPOINT_OPTIONS,
    PERCEPTION_OPTIONS,
    load_settings_from_flags,
)
from mobile_agent.errors import UsageError
from perception.errors import PerceptionError

if TYPE_CHECKING:
    from perception.screen import Screen


@click.command("perceive")
@click.argument("images", nargs=-1, type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each image.")
@click.option(
    "--marked",
    "output_directory",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Write images with element numbers to DIR.",
)
@DEVICE_OPTIONS
@ADB_OPTIONS
@PERCEPTION_OPTIONS
@ENDPOINT_OPTIONS
@COMMON_OPTIONS
def command(images: tuple[Path, ...], as_json: bool, output_directory: Path | None, **flags: Any) -> None:
    """List the text and icons in screenshots, using only their pixels. Without IMAGES, capture the device's screen.

    If an image cannot be read, the command reports it, processes the remaining images, and exits with code 2.
    """
    from mobile_agent.runtime.drivers import open_device
    from mobile_agent.runtime.factory import create_captioner, create_perceiver
    from perception.images import read_image

    settings = load_settings_from_flags(flags)
    if flags["perception"] == "tree":
        raise UsageError("--perception tree requires a UI tree, and a screenshot file has none. Remove the option.")
    if images and flags["device"]:
        raise UsageError(f"--device {flags['device']} and IMAGES are both given. Remove one of them.")
    perceiver = create_perceiver(settings.model_copy(update={"perception": "vision"}), _print_to_stderr)
    perceiver = perceiver.with_caption_model(create_captioner(settings))
    has_failures = False
    for path in images or [Path("screen")]:
        try:
            if images:
                image = read_image(path)
            else:
                with open_device(settings) as device:
                    image = device.capture().image
        except PerceptionError as error:
            _print_to_stderr(f"Error: {error}")
            has_failures = True
            continue
        perceiver.load_models()
        start_time = time.perf_counter()
        screen = perceiver.create_parser().parse_screen(image)
        duration = time.perf_counter() - start_time
        format_screen = _format_json if as_json else _format_listing
        click.echo(format_screen(path, screen, duration))
        if output_directory:
            _print_to_stderr(f"Wrote {_write_annotated_image(screen, output_directory, path.stem)}")
    if has_failures:
        raise click.exceptions.Exit(2)


def _format_json(path: Path, screen: Screen, duration: float) -> str:
    elements = [
        {"number": e.number, "kind": e.kind, "text": e.text, "box": e.box, "point": e.point, "states": sorted(e.states)}
        for e in screen.elements
    ]
    screen_fields = {"size": screen.size, "title": screen.title, "overlay": screen.overlay}
    return json.dumps({"image": str(path), "seconds": round(duration, 4), **screen_fields, "elements": elements})


def _format_listing(path: Path, screen: Screen, duration: float) -> str:
    from mobile_agent.terminal_text import replace_control_characters

    rows = [f"{path}: {len(screen.elements)} elements in {duration:.2f} s"]
    for element in screen.elements:
        point = "{:>5},{:<5}".format(*element.point)
        rows.append(f"{element.number:>4}  {element.kind} {point} {element.text} {' '.join(element.states)}".rstrip())
    return "\n".join(map(replace_control_characters, rows))


def _write_annotated_image(screen: Screen, output_directory: Path, stem: str) -> Path:
    """Write the screenshot with element numbers under an unused file name, and return its path.

    `output_directory` may contain the input screenshots, and two of them may have the same `stem`.
    """
    import itertools

    import cv2

    from perception.annotation import draw_element_numbers

    file_names = itertools.chain([f"{stem}.marked.png"], (f"{stem}.marked-{n}.png" for n in itertools.count(2)))
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
        output_path = next(output_directory / name for name in file_names if not (output_directory / name).exists())
        output_path.write_bytes(cv2.imencode(".png", draw_element_numbers(screen))[1].tobytes())
    except OSError as error:
        raise UsageError(
            f"Cannot write to --marked {output_directory}: {error.strerror}. Choose another directory."
        ) from None
    return output_path


def _print_to_stderr(message: str) -> None:
    click.echo(message, err=True)
