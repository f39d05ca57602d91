"""Measure accuracy and speed on real screens, compared with stock PaddleOCR and stock RapidOCR on the same weights.

python -m benchmarks.perception [--sample N] [--engine NAME]...

Each engine runs in a separate process, one at a time, with its default thread count. Image decoding is not timed.
"""

import multiprocessing
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import click
import numpy as np

from benchmarks.harness.perception_scoring import list_held_out_apps, load_scorer
from perception.images import read_image
from tests.support.ocr import get_ocr_directory
from tests.support.real_screens import list_episode_screenshots, list_screenshots

METRICS = ("text_recall", "icon_recall", "icons", "texts", "icon_naming", "icon_misnaming")

# Returns (kind, text, box) for each element of an image. It may cache results between calls.
type ImageParser = Callable[[np.ndarray], list[tuple]]
# Returns a parser with an empty cache, as at the start of a run.
type ParserFactory = Callable[[], ImageParser]


class Predictions(NamedTuple):
    """Rows in the scorer's format, one for each screenshot."""

    uncached: list[dict]  # each parsed by a new parser
    sequential: list[dict]  # each parsed after the previous screenshot of its episode


def load_perceiver() -> ParserFactory:
    from perception.perceiver import Perceiver

    perceiver = Perceiver("vision", get_ocr_directory())

    def create_parser():
        parser = perceiver.create_parser()
        return lambda image: [
            (element.kind, element.text, element.box) for element in parser.parse_screen(image).elements
        ]

    return create_parser


def load_paddleocr() -> ParserFactory:
    os.environ["PADDLE_PDX_DISABLE_MODEL_SOURCE_CHECK"] = "True"
    from paddleocr import PaddleOCR

    engine = PaddleOCR(
        text_detection_model_name="PP-OCRv6_small_det",
        text_detection_model_dir=str(get_ocr_directory() / "det"),
        text_recognition_model_name="PP-OCRv6_small_rec",
        text_recognition_model_dir=str(get_ocr_directory() / "rec"),
        use_doc_orientation_classify=False,
        use_doc_unwarping=False,
        use_textline_orientation=False,
        engine="onnxruntime",
    )

    def parse_image(image):
        (output,) = engine.predict(image)
        lines = zip(output["rec_texts"], output["rec_boxes"], strict=True)
        return [("text", text, box.tolist()) for text, box in lines]

    return lambda: parse_image


def load_rapidocr() -> ParserFactory:
    from rapidocr import RapidOCR

    engine = RapidOCR(params={"Global.log_level": "error"})

    def parse_image(image):
        output = engine(image)
        lines = zip(output.txts, output.boxes, strict=True) if getattr(output, "txts", None) else ()
        return [("text", text, np.r_[corners.min(0), corners.max(0)].tolist()) for text, corners in lines]

    return lambda: parse_image


ENGINE_LOADERS = {"paddleocr": load_paddleocr, "rapidocr": load_rapidocr, "ours": load_perceiver}


def predict_elements(parse_image: ImageParser, path) -> dict:
    image = read_image(path)
    start_time = time.perf_counter()
    detections = parse_image(image)
    seconds = time.perf_counter() - start_time
    elements = [{"kind": kind, "text": text, "box": list(box)} for kind, text, box in detections]
    return {"image": str(path), "app": path.parent.name, "seconds": seconds, "elements": elements}


def run_engine(engine_name, screenshots, episodes) -> Predictions:
    """Parse `episodes` and `screenshots` with one engine, after one warm-up call."""
    create_parser = ENGINE_LOADERS[engine_name]()
    create_parser()(read_image(screenshots[0]))
    sequential_rows = []
    for episode in episodes:
        parse_image = create_parser()
        sequential_rows += [predict_elements(parse_image, path) for path in episode][1:]
    return Predictions([predict_elements(create_parser(), path) for path in screenshots], sequential_rows)


def print_accuracy(results: dict[str, Predictions]) -> None:
    held_out_apps, scorer = list_held_out_apps(), load_scorer()
    app_filters = {
        "all": lambda app: True,
        "tuning": lambda app: app not in held_out_apps,
        "held out": lambda app: app in held_out_apps,
    }
    print("| Apps | Engine | screens |", " | ".join(METRICS), "|\n|" + "---|" * (len(METRICS) + 3))
    for group_name, is_in_group in app_filters.items():
        for engine_name, predictions in results.items():
            if rows := [row for row in predictions.uncached if is_in_group(row["app"])]:
                scores = scorer.score(rows)
                cells = (str(scores.get(metric, "")) for metric in ("screens", *METRICS))
                print(f"| {group_name} | {engine_name} |", " | ".join(cells), "|")


def print_speed(results: dict[str, Predictions]) -> None:
    groups = {
        "new": {name: predictions.uncached for name, predictions in results.items()},
        "next of a recording": {name: predictions.sequential for name, predictions in results.items()},
    }
    print("\n| Screens | Engine | count | median s | mean s | median / ours | mean / ours |\n|" + "---|" * 7)
    for group_name, rows_by_engine in groups.items():
        durations = {name: [row["seconds"] for row in rows] for name, rows in rows_by_engine.items() if rows}
        for engine_name, seconds in durations.items():
            averages = (statistics.median, statistics.fmean)
            cells = [f"{average(seconds):.3f}" for average in averages]
            cells += [
                f"{average(seconds) / average(durations['ours']):.1f}x" if "ours" in durations else ""
                for average in averages
            ]
            print(f"| {group_name} | {engine_name} | {len(seconds)} |", " | ".join(cells), "|")


@click.command(help=__doc__)
@click.option(
    "--sample",
    "sample_size",
    type=click.IntRange(1),
    metavar="N",
    help="Use about N single screenshots and N screenshots from episodes.",
)
@click.option("--engine", "engine_names", multiple=True, type=click.Choice(list(ENGINE_LOADERS)), help="Default: all.")
def main(sample_size, engine_names):
    screenshots, episodes = list_screenshots(), list_episode_screenshots()
    if sample_size:
        indices = np.unique(np.linspace(0, len(screenshots) - 1, sample_size, dtype=int))
        screenshots = [screenshots[index] for index in indices]
        length = sample_size // len(episodes) + 1
        episodes = [episode[max(len(episode) - length, 0) // 2 :][:length] for episode in episodes]
    results = {}
    for engine_name in engine_names or ENGINE_LOADERS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            results[engine_name] = pool.submit(run_engine, engine_name, screenshots, episodes).result()
    print_accuracy(results)
    print_speed(results)


if __name__ == "__main__":
    main()
