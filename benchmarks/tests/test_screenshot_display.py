"""The step benchmark's detection of requests that used a partly drawn screen."""

import io
import time

from PIL import Image, ImageDraw

from benchmarks.harness.screenshot_display import PageTiming, ScreenshotDisplay


def encode_jpeg(image):
    image.reduce(2).save(buffer := io.BytesIO(), "JPEG")
    return buffer.getvalue()


def test_loading_page_is_distinguished_from_fully_drawn_page(tmp_path):
    paths = [tmp_path / f"{index}.png" for index in range(2)]
    for index, path in enumerate(paths):
        image = Image.new("RGB", (1080, 2340), "white")
        ImageDraw.Draw(image).rectangle((100, 600 + 600 * index, 900, 900 + 600 * index), "black")
        image.save(path)
        path.with_suffix(".xml").write_text("<hierarchy />")
    display = ScreenshotDisplay(paths, PageTiming(load_delay=1000))
    display.tap(0, 0)
    assert not display.is_fully_drawn(encode_jpeg(display.render_screen()), time.time() + 1)
    display = ScreenshotDisplay(paths, PageTiming())
    display.tap(0, 0)
    assert display.is_fully_drawn(encode_jpeg(display.render_screen()), time.time() + 1)
