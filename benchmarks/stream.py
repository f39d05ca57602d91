"""Measure what the video stream costs: OCR accuracy and pixel noise on real screens, and the client's CPU and memory.

python -m benchmarks.stream quality [--sample N] [--bit-rate MBPS]... [--alignment PIXELS]
python -m benchmarks.stream load

The encoder is the virtual phone's (x264, preset ultrafast), not a phone's hardware encoder.
"""

import multiprocessing
import statistics
import time
from collections.abc import Iterator
from contextlib import closing
from multiprocessing.connection import Connection

import av
import click
import numpy as np
import psutil
from PIL import Image

from benchmarks.harness.perception_scoring import load_scorer
from benchmarks.perception import load_perceiver
from controller.android.device import connect_device
from controller.android.scrcpy.server import VIDEO_BIT_RATE
from controller.android.scrcpy.video import convert_picture, create_decoder
from mobile_agent.virtual.phone import VirtualPhone
from mobile_agent.virtual.scrcpy import PLACEHOLDER_SERVER_FILE
from mobile_agent.virtual.scrcpy.encoder import VideoEncoder
from mobile_agent.virtual.ui.animation import SlideTransition
from perception.diff import find_changed_regions
from perception.images import read_image
from tests.support.real_screens import list_screenshots

SLIDE_FRAME_COUNT = 18  # 0.3 s at 60 frames per second
REPEAT_COUNT = 10


def iter_slide_frames(previous_page: Image.Image, page: Image.Image) -> Iterator[Image.Image]:
    """Yield `previous_page`, the frames of a slide transition, and `page`."""
    yield previous_page
    transition = SlideTransition(lambda: previous_page, 0, SLIDE_FRAME_COUNT)
    yield from (transition.render_frame(page, index + 1) for index in range(SLIDE_FRAME_COUNT))


def stream_page(previous_page: Image.Image, page: Image.Image, bit_rate: int, alignment: int) -> dict[str, np.ndarray]:
    """Return the decoded `page` at the end of a slide, after the repeats, and after a restart of the encoder."""
    size = (page.width // alignment * alignment, page.height // alignment * alignment)

    def transmit_images(*groups):
        encoder, decoder = VideoEncoder(size, bit_rate), create_decoder()
        config = encoder.config
        for images in groups:
            for image in images:
                (picture,), config = decoder.decode(av.Packet(config + encoder.encode_image(image)[0])), b""
            yield convert_picture(picture, page.size)

    first, refined = transmit_images(iter_slide_frames(previous_page.resize(page.size), page), [page] * REPEAT_COUNT)
    (key_frame,) = transmit_images([page])
    return {"first": first, "refined": refined, "key frame": key_frame}


@click.group(help=__doc__)
def main():
    pass


@main.command("quality")
@click.option("--sample", "sample_size", type=click.IntRange(1), metavar="N", help="Use about N screenshots.")
@click.option("--bit-rate", "megabit_rates", type=float, multiple=True, metavar="MBPS", help="Default: the product's.")
@click.option("--alignment", type=int, default=2, help="Round the video size to this multiple. scrcpy 3.3 uses 8.")
def measure_quality(sample_size, megabit_rates, alignment):
    paths = list_screenshots()
    if sample_size:
        paths = [paths[index] for index in np.unique(np.linspace(0, len(paths) - 1, sample_size, dtype=int))]
    create_parser = load_perceiver()
    predictions, noise = {}, {}

    def record_prediction(source, path, image):
        elements = [{"kind": kind, "text": text, "box": list(box)} for kind, text, box in create_parser()(image)]
        predictions.setdefault(source, []).append({"image": str(path), "seconds": 0, "elements": elements})

    for index, path in enumerate(paths):
        screenshot = read_image(path)
        record_prediction("screenshot", path, screenshot)
        previous_page, page = (
            Image.fromarray(image[..., ::-1]) for image in (read_image(paths[index - 1]), screenshot)
        )
        for megabit_rate in megabit_rates or [VIDEO_BIT_RATE / 1e6]:
            images = stream_page(previous_page, page, round(megabit_rate * 1e6), alignment)
            record_prediction(f"{megabit_rate:g} Mbit/s, first frame", path, images["first"])
            images["screenshot"] = screenshot
            for before, after in (("screenshot", "first"), ("first", "refined"), ("refined", "key frame")):
                difference = np.abs(images[before].astype(np.int16) - images[after])
                has_change = bool(find_changed_regions(images[before], images[after]))
                row = difference.mean(), difference.max(), has_change
                noise.setdefault(f"{megabit_rate:g} Mbit/s, {before} to {after}", []).append(row)
    scorer = load_scorer()
    print("| Source | screens | text recall | icon recall |\n|---|---|---|---|")
    for source, rows in predictions.items():
        scores = scorer.score(rows)
        print(f"| {source} | {scores['screens']} | {scores['text_recall']} | {scores['icon_recall']} |")
    print("\n| Frames | mean difference | maximum, median screen | maximum | taken for a change |\n" + "|---" * 5 + "|")
    for name, rows in noise.items():
        means, maxima, changes = zip(*rows, strict=True)
        print(f"| {name} | {np.mean(means):.2f} | {np.median(maxima):.0f} | {max(maxima)} | {sum(changes)} |")


def serve_phone(pipe: Connection) -> None:
    """Run a virtual phone, and switch its app for each true value from `pipe`."""
    with VirtualPhone() as phone:
        pipe.send((phone.serial, phone.port))
        while package := pipe.recv():
            with phone.lock:
                phone.display.launch_app(package)


@main.command("load")
def measure_load():
    first_page, second_page = (
        Image.open(path).convert("RGB").resize((1080, 2400)) for path in list_screenshots()[:40:39]
    )
    encoder, decoder = VideoEncoder(first_page.size, VIDEO_BIT_RATE), create_decoder()
    pages = [(first_page, second_page), (second_page, first_page)] * 3
    packets = [encoder.encode_image(image)[0] for pair in pages for image in iter_slide_frames(*pair)]
    durations = []
    for packet in [encoder.config + packets[0], *packets[1:]]:
        start_time = time.thread_time()
        decoder.decode(av.Packet(packet))
        durations.append(time.thread_time() - start_time)
    print(f"Decoding slides of real 1080x2400 screens: {1000 * statistics.fmean(durations):.1f} ms of CPU per frame")

    context = multiprocessing.get_context("spawn")
    pipe, phone_pipe = context.Pipe()
    context.Process(target=serve_phone, args=[phone_pipe], daemon=True).start()
    serial, port = pipe.recv()
    with closing(connect_device(serial, port=port, capture="stream", scrcpy_server=PLACEHOLDER_SERVER_FILE)) as device:
        stream = device.get_frame_stream()
        stream.wait_until_active(30)
        start_time, idle_seconds = time.process_time(), 5
        time.sleep(idle_seconds)
        print(f"Idle stream: {100 * (time.process_time() - start_time) / idle_seconds:.2f}% of a core")
        sequence = 0
        for index in range(1, 501):
            pipe.send(("com.android.settings", "com.example.notes")[index % 2])
            streamed_frame = stream.wait_for_frame(sequence, 10)
            sequence, _ = streamed_frame.sequence, streamed_frame.frame
            if index in (50, 250, 500):
                print(f"Resident memory after {index} frames: {psutil.Process().memory_info().rss / 1e6:.0f} MB")
    pipe.send(None)


if __name__ == "__main__":
    main()
