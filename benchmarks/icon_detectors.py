"""Compare a trained icon detector with the default detector, on real screens of the held-out apps."""

import time

import click

from benchmarks.harness.perception_scoring import list_held_out_apps, load_scorer
from mobile_agent.cli.train_icons import command as train_icons
from perception.images import read_image
from perception.perceiver import Perceiver
from tests.support.ocr import get_ocr_directory
from tests.support.real_screens import SCREENS_DIRECTORY, list_screenshots

METRICS = ("screens", "icon_recall", "icons", "icon_naming", "icon_misnaming")


def iter_predictions(perceiver, paths):
    """Yield the elements and the CPU time of each screenshot in the scorer's format, after one warm-up call."""
    perceiver.create_parser().parse_screen(read_image(paths[0]))
    for path in paths:
        image = read_image(path)
        start_time = time.process_time()
        elements = [vars(element) for element in perceiver.create_parser().parse_screen(image).elements]
        yield {"image": path, "seconds": time.process_time() - start_time, "elements": elements}


@click.command(help=__doc__)
@click.argument("icon_model")
@click.option("--train", "train_first", is_flag=True, help="First train ICON_MODEL on the apps that are not held out.")
def main(icon_model, train_first):
    held_out_apps = list_held_out_apps()
    if train_first:
        directories = [str(path) for path in SCREENS_DIRECTORY.iterdir() if path.name not in held_out_apps]
        train_icons([*directories, "--output", icon_model], standalone_mode=False)
    paths = [path for path in list_screenshots() if path.parent.name in held_out_apps]
    scores_by_detector = {
        name: load_scorer().score(list(iter_predictions(Perceiver("vision", get_ocr_directory(), model), paths)))
        for name, model in {"default": None, "learned": icon_model}.items()
    }
    print("| Detector |", " | ".join(METRICS), "| CPU time of all perception |\n|" + "---|" * (len(METRICS) + 2))
    for name, scores in scores_by_detector.items():
        cpu_ratio = scores["median_seconds"] / scores_by_detector["default"]["median_seconds"]
        print(f"| {name} |", " | ".join(str(scores[metric]) for metric in METRICS), f"| {cpu_ratio:.1f}x |")


if __name__ == "__main__":
    main()
