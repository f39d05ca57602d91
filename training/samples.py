"""Generates the training samples of the icon classifier: `python -m training.samples ICONIFY samples.npz`."""

import random
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import click
import cv2
import numpy as np

from perception.icons.preprocessing import INPUT_SIZE, preprocess_icon
from perception.screen import Image
from training import synthesis
from training.icon_sets import NAMES_BY_MEANING, PREFERRED_SETS, TRAINING_SETS, Icon, read_icon_set

CLASS_NAMES = ["", *NAMES_BY_MEANING]
# These icons occur on most screens, so errors on them have the highest cost.
COMMON_MEANINGS = {
    "back",
    "close",
    "search",
    "more",
    "menu",
    "add",
    "share",
    "settings",
    "delete",
    "microphone",
    "next",
}
# These icons are never mirrored: the result would have a different meaning, or would not occur in any app.
DIRECTIONAL_MEANINGS = {"back", "next", "play", "skip", "previous", "share", "reply", "undo", "send", "backspace"}
DIRECTIONAL_MEANINGS |= {"refresh", "history", "check", "help", "logout", "open", "list", "music", "translate"}
DIRECTIONAL_MEANINGS |= {"shuffle", "directions", "redo", "enter"}
UNNAMED_ICON_COUNT = 20_000


def generate_images(iconify_directory: Path, count: int, rng: random.Random) -> Iterator[tuple[Image, str]]:
    """Yield `count` BGRA images, each with its class name."""
    icons = [icon for collection in TRAINING_SETS for icon in read_icon_set(iconify_directory, collection)]
    unnamed_icons = rng.sample([icon for icon in icons if not icon.meaning], UNNAMED_ICON_COUNT)
    named_icons = [icon for icon in icons if icon.meaning]
    render_icon = cache(Icon.render_image)
    for icon in rng.choices(named_icons, _compute_sampling_weights(named_icons), k=count):
        image, random_value = render_icon(icon), rng.random()
        if random_value < 0.15:
            yield render_icon(rng.choice(unnamed_icons)), ""
        elif random_value < 0.21:
            yield synthesis.draw_letters(rng), ""
        elif random_value < 0.24:
            yield synthesis.draw_photo(rng), ""
        elif random_value < 0.26:
            yield synthesis.draw_plain_shape(rng), ""
        elif random_value < 0.275:
            source_image = rng.choice([render_icon(rng.choice(unnamed_icons)), synthesis.draw_plain_shape(rng)])
            yield synthesis.crop_fragment(source_image, rng), ""
        elif icon.meaning == "switch" and random_value < 0.7:
            yield np.ascontiguousarray(synthesis.draw_switch(rng)[:, :: rng.choice([1, -1])]), "switch"
        elif icon.meaning == "play" and random_value < 0.5:
            # No set has the Back triangle of Android's navigation bar, which points down while the keyboard is visible.
            quarter_turns, meaning = rng.choice([(2, "back"), (3, "down")])
            yield np.ascontiguousarray(np.rot90(image, quarter_turns)), meaning
        elif icon.meaning not in DIRECTIONAL_MEANINGS and random_value < 0.45:
            yield np.asarray(cv2.flip(image, 1)), icon.meaning
        else:
            yield image, icon.meaning


def _compute_sampling_weights(icons: list[Icon]) -> list[float]:
    """Return weights that balance the classes, and that keep a set with many variants from dominating its class."""
    variant_counts = Counter((icon.meaning, icon.collection) for icon in icons)
    weights = [
        (8 if icon.collection == "ic" else 3 if icon.collection in PREFERRED_SETS else 1)
        / variant_counts[icon.meaning, icon.collection] ** 0.7
        for icon in icons
    ]
    class_totals: dict[str, float] = dict.fromkeys(NAMES_BY_MEANING, 0)
    for icon, weight in zip(icons, weights, strict=True):
        class_totals[icon.meaning] += weight
    return [
        weight / class_totals[icon.meaning] * (4 if icon.meaning in COMMON_MEANINGS else 1)
        for icon, weight in zip(icons, weights, strict=True)
    ]


@click.command(help="Generate training samples from ICONIFY, the unpacked @iconify/json package, and write OUTPUT.")
@click.argument("iconify", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("output", type=click.Path(path_type=Path))
@click.option("--count", default=700_000, show_default=True)
def main(iconify: Path, output: Path, count: int) -> None:
    cv2.setNumThreads(1)
    rng = random.Random(0)
    inputs, labels = np.zeros((count, 2, INPUT_SIZE, INPUT_SIZE), np.uint8), np.zeros(count, np.int64)
    for index, (image, meaning) in enumerate(generate_images(iconify, count, rng)):
        inputs[index], labels[index] = preprocess_icon(*synthesis.compose_patch(image, rng)), CLASS_NAMES.index(meaning)
    np.savez(output, inputs=inputs, labels=labels, classes=CLASS_NAMES)


if __name__ == "__main__":
    main()
