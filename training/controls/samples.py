"""Generates the control detector's samples: `python -m training.controls.samples assets samples.npz`."""

import random
from pathlib import Path

import click
import cv2
import numpy as np

from perception.controls.frames import compute_gradient, find_frames
from perception.controls.proposals import extract_inputs, find_proposals
from perception.scaled_image import ScaledImage
from training.controls.canvas import Assets
from training.controls.screens import generate_screen
from training.controls.targets import ANY_CLASS_MASK, BACKGROUND_MASK, find_allowed_classes, get_class_mask

MAX_KEYS_PER_SCREEN = 6
MAX_SMALL_NEGATIVES_PER_SCREEN = 12


def generate_samples(assets: Assets, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """Return the patches, geometry vectors and class masks of one screen. Its abundant, easy proposals are thinned."""
    image, labels, background_mask = generate_screen(assets, seed)
    gradient = compute_gradient(image)
    proposals = find_proposals(gradient, find_frames(gradient), ScaledImage(image).status_bar_height)
    random.Random(seed).shuffle(proposals)
    quotas = {get_class_mask("key"): MAX_KEYS_PER_SCREEN, BACKGROUND_MASK: MAX_SMALL_NEGATIVES_PER_SCREEN}
    masks_by_proposal = {}
    for proposal in proposals:
        class_mask = find_allowed_classes(proposal, labels, background_mask)
        is_limited = class_mask in quotas and (class_mask != BACKGROUND_MASK or proposal.box.height < 18)
        if is_limited:
            quotas[class_mask] -= 1
        if class_mask != ANY_CLASS_MASK and not (is_limited and quotas[class_mask] < 0):
            masks_by_proposal[proposal] = class_mask
    if not masks_by_proposal:
        return None
    return *extract_inputs(image, list(masks_by_proposal)), np.array(list(masks_by_proposal.values()))


@click.command(help="Write samples to OUTPUT. ASSETS_DIRECTORY is from training.controls.assets.")
@click.argument("assets_directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("output", type=click.Path(path_type=Path))
@click.option("--first-seed", default=0, show_default=True)
@click.option("--screens", "screen_count", default=1000, show_default=True)
def main(assets_directory: Path, output: Path, first_seed: int, screen_count: int) -> None:
    cv2.setNumThreads(0)
    assets = Assets(assets_directory)
    screens = filter(None, (generate_samples(assets, first_seed + index) for index in range(screen_count)))
    patches, geometry, class_masks = map(np.concatenate, zip(*screens, strict=True))
    np.savez(output, patches=patches, geometry=geometry, class_masks=class_masks)


if __name__ == "__main__":
    main()
