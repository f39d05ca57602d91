"""Collects the inputs of the control detector's training: `python -m training.controls.assets package assets`."""

import pickle
import random
import re
from collections import defaultdict
from itertools import product
from pathlib import Path

import click
import cv2
import numpy as np

from benchmarks.harness.control_labels import list_labeled_screens
from perception.geometry import intersects_any
from perception.images import read_image
from perception.scaled_image import ScaledImage
from perception.screen import Box
from perception.ui_tree.parser import Node, parse_tree
from training.controls.targets import ANY_CLASS_MASK, Label, get_class_mask
from training.icon_sets import read_icon_set

ICON_SETS = ("ic", "material-symbols", "ph", "ri", "tabler", "octicon")
UNNAMED_ICONS_PER_SET = 500
TILE_SIZE = 120  # dp, of a picture that is cropped from a real screen
# These icons are drawn exactly like a control, so they must not be examples of the background.
_CONTROL_LIKE_ICON = re.compile(
    r"toggle|switch|radio|check-?box|check-(circle|square)|(circle|square)-check|crop|rectangle|panorama|lens|record"
    r"|^(\w+-)?(circle|square|stop|dot|brightness-1|trip-origin|adjust|task-alt)(-(outline|rounded|sharp|fill|bold).*)?$"
)
_SEARCH_BAR = re.compile(r"search|搜索|url_bar|location_bar|omnibox|qsb", re.I)


def render_icons(iconify_directory: Path) -> dict[str, list]:
    """Return the 48x48 alpha channels of the icons, by meaning."""
    rng, icons_by_meaning = random.Random(0), defaultdict(list)
    for collection in ICON_SETS:
        icons = [i for i in read_icon_set(iconify_directory, collection) if not _CONTROL_LIKE_ICON.search(i.name)]
        unnamed_icons = [icon for icon in icons if not icon.meaning]
        named_icons = [icon for icon in icons if icon.meaning]
        for icon in named_icons + rng.sample(unnamed_icons, min(UNNAMED_ICONS_PER_SET, len(unnamed_icons))):
            alpha = cv2.resize(icon.render_image()[..., 3], (48, 48), interpolation=cv2.INTER_AREA)
            icons_by_meaning[icon.meaning].append(cv2.imencode(".png", alpha)[1])
    return dict(icons_by_meaning)


def label_node(screenshot: ScaledImage, node: Node) -> Label | None:
    """Return what a dump proves about `node`. Its bounds include padding, so they are never an exact box."""
    box = screenshot.to_dp(node.box)
    if node.class_name.endswith("WebView") and node.is_leaf:
        return Label(box, ANY_CLASS_MASK)
    if node.role == "text_field":
        is_single_line = 16 <= box.height <= 72
        return Label(box, get_class_mask("text_field") if is_single_line else ANY_CLASS_MASK, False)
    if node.role == "toggle":
        state = "checked" if "checked" in node.states else "unchecked"
        is_centered = box.width <= 72 and not node.text and re.search("Switch|CheckBox|Radio", node.class_name)
        return Label(box, get_class_mask(f"toggle:{state}") if is_centered else ANY_CLASS_MASK, False)
    if node.role == "slider":
        return Label(box, get_class_mask("slider", "background"))
    # Many search bars are buttons that look like a text field.
    if box.height <= 72 and _SEARCH_BAR.search(f"{node.resource_id} {node.description} {node.text}"):
        return Label(box.expand(8), get_class_mask("text_field", "background"))
    return None


def read_real_screens(splits: tuple[str, ...]) -> tuple[list, list]:
    """Return the (encoded image, labels) of each screen of `splits`, and the encoded pictures cropped from them."""
    screens, pictures = [], []
    for path in (path for split in splits for path in list_labeled_screens(split)):
        screenshot = ScaledImage(read_image(path))
        nodes = parse_tree(path.with_suffix(".xml").read_text("utf-8"), screenshot.bounds)
        labels = [label for node in nodes if (label := label_node(screenshot, node))]
        plain_labels = [(tuple(box), class_mask, is_box_exact) for box, class_mask, is_box_exact in labels]
        screens.append((_encode_image(screenshot.dp_image), plain_labels))
        height, width = screenshot.dp_image.shape[:2]
        for top, left in product(range(48, height - TILE_SIZE, TILE_SIZE), range(16, width - TILE_SIZE, TILE_SIZE)):
            tile = Box(left, top, left + TILE_SIZE, top + TILE_SIZE)
            if _is_photograph(tile.crop(screenshot.dp_image)) and not intersects_any(tile, (x.box for x in labels)):
                pictures.append(_encode_image(tile.crop(screenshot.dp_image)))
    return screens, pictures


def _is_photograph(image) -> bool:
    """Return whether no color dominates `image`, as the background does in a user interface."""
    _, counts = np.unique((image // 16).astype(int) @ [1, 16, 256], return_counts=True)
    return len(counts) > 40 and counts.max() < 0.35 * counts.sum()


def _encode_image(image):
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 95])[1]


@click.command(help="Write OUTPUT_DIRECTORY/assets.pickle from the Iconify collection and the real screens.")
@click.argument("iconify_directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("output_directory", type=click.Path(file_okay=False, path_type=Path))
@click.option("--split", "splits", multiple=True, default=["training"], type=click.Choice(["training", "validation"]))
def main(iconify_directory: Path, output_directory: Path, splits: tuple[str, ...]) -> None:
    screens, pictures = read_real_screens(splits)
    assets = {"icons": render_icons(iconify_directory), "screens": screens, "pictures": pictures}
    output_directory.mkdir(parents=True, exist_ok=True)
    (output_directory / "assets.pickle").write_bytes(pickle.dumps(assets, protocol=5))
    click.echo(f"{len(screens)} screens, {len(pictures)} pictures, {sum(map(len, assets['icons'].values()))} icons")


if __name__ == "__main__":
    main()
