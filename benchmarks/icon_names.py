"""Measure the icon classifier's accuracy and CPU time on icon sets that were held out from training."""

import random
import statistics
import time
from collections import Counter
from pathlib import Path

import click
import cv2

from perception.icons.classifier import MODEL_PATH, IconClassifier
from training.icon_sets import HELD_OUT_SETS, Icon, read_icon_set
from training.synthesis import compose_patch, draw_letters

ICONS_PER_SCREEN = 25
TEXT_SAMPLE_COUNT = 1000
TIMING_SAMPLE_COUNT = 200


def print_accuracy(classifier: IconClassifier, icons: list[Icon], rng: random.Random) -> None:
    groups = {
        "icons with a meaning": [(icon.render_image(), icon.meaning) for icon in icons if icon.meaning],
        "other icons": [(icon.render_image(), "") for icon in icons if not icon.meaning],
        "letters and Chinese characters": [(draw_letters(rng), "") for _ in range(TEXT_SAMPLE_COUNT)],
    }
    print("| Images | Count | Correct name | No name | Wrong name |\n|---|---|---|---|---|")
    for group_name, samples in groups.items():
        outcome_counts: Counter[str] = Counter()
        for image, expected_name in samples:
            patch, box = compose_patch(image, rng)
            (name,) = classifier.classify_icons(patch, [box])
            outcome_counts["none" if not name else "correct" if name == expected_name else "wrong"] += 1
        rates = (f"{outcome_counts[outcome] / len(samples):.3f}" for outcome in ("correct", "none", "wrong"))
        print(f"| {group_name} | {len(samples)} | {' | '.join(rates)} |")


def print_cpu_time(classifier: IconClassifier, icons: list[Icon], rng: random.Random) -> None:
    durations = []
    for icon in rng.sample(icons, TIMING_SAMPLE_COUNT):
        patch, box = compose_patch(icon.render_image(), rng)
        start_time = time.process_time()
        classifier.classify_icons(patch, [box] * ICONS_PER_SCREEN)
        durations.append(time.process_time() - start_time)
    print(f"\n{ICONS_PER_SCREEN} icons: {statistics.median(durations) * 1000:.1f} ms of CPU (median)")


@click.command(help=f"{__doc__} ICONIFY is the directory of the unpacked @iconify/json package.")
@click.argument("iconify_directory", metavar="ICONIFY", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", "model_path", default=MODEL_PATH, type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(iconify_directory: Path, model_path: Path) -> None:
    cv2.setNumThreads(1)
    classifier, rng = IconClassifier(model_path), random.Random(1)
    icons = [icon for set_name in HELD_OUT_SETS for icon in read_icon_set(iconify_directory, set_name)]
    print_accuracy(classifier, icons, rng)
    print_cpu_time(classifier, icons, rng)


if __name__ == "__main__":
    main()
