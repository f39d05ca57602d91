"""Measure the resident memory of one screen parser over many screens.

python -m benchmarks.perception_memory [--screens 1000]
"""

import resource

import click
import cv2
import psutil

from perception.images import read_image
from perception.perceiver import Perceiver
from tests.support.ocr import get_ocr_directory
from tests.support.real_screens import list_screenshots

# A prime stride visits every screenshot once per pass, and makes consecutive screenshots come from different apps.
STRIDE = 101


@click.command(help=__doc__)
@click.option("--screens", "screen_count", default=1000)
def main(screen_count):
    parser, paths = Perceiver("auto", get_ocr_directory()).create_parser(), list_screenshots()
    for index in range(screen_count):
        path = paths[index * STRIDE % len(paths)]
        # Each pass uses a slightly smaller scale, so that the caches keep receiving new text lines.
        scale = 1 - index // len(paths) * 0.03
        image = cv2.resize(read_image(path), None, fx=scale, fy=scale)
        parser.parse_screen(image, path.with_suffix(".xml").read_text(encoding="utf-8"))
        if (index + 1) % 100 == 0:
            print(f"{index + 1:>5} screens: {psutil.Process().memory_info().rss / 1e6:.0f} MB")
    print(f"peak: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
