"""Loading screenshots from files."""

import numpy as np
import pytest
from PIL import Image

from perception.errors import PerceptionError
from perception.images import read_image


def make_half_red_image():
    image = Image.new("RGB", (64, 32), "white")
    image.paste("red", (0, 0, 32, 32))
    return image


@pytest.mark.parametrize(
    ("name", "mode"), [("a.png", "P"), ("a.png", "RGBA"), ("a.jpg", "RGB"), ("a.jpg", "CMYK"), ("截图.webp", "RGB")]
)
def test_color_images_are_converted_to_bgr(tmp_path, name, mode):
    make_half_red_image().convert(mode).save(tmp_path / name)
    image = read_image(tmp_path / name)
    assert image.shape == (32, 64, 3)
    assert np.allclose(image[16, [8, 56]], [(0, 0, 255), (255, 255, 255)], atol=6)


@pytest.mark.parametrize(
    ("mode", "value", "expected"), [("L", 100, 100), ("I;16", 100 * 256, 100), ("1", 1, 255), ("LA", (0, 0), 255)]
)
def test_gray_levels_are_preserved_and_transparent_pixels_become_white(tmp_path, mode, value, expected):
    Image.new(mode, (8, 8), value).save(tmp_path / "a.png")
    assert read_image(tmp_path / "a.png")[0, 0].tolist() == [expected] * 3


def write_truncated_image(path):
    make_half_red_image().save(path)
    path.write_bytes(path.read_bytes()[:70])


@pytest.mark.parametrize(
    ("create_file", "expected_cause"),
    [
        (lambda path: None, "Cannot open"),
        (lambda path: path.mkdir(), "Cannot open"),
        (lambda path: path.touch(), "not an image"),
        (lambda path: path.write_text("<html>"), "not an image"),
        (write_truncated_image, "is a corrupt image"),
        (lambda path: Image.new("1", (7000, 7000)).save(path), "too large"),
        (lambda path: Image.new("1", (14000, 14000)).save(path), "too large"),
    ],
)
def test_invalid_image_raises_an_error_with_its_path(tmp_path, create_file, expected_cause):
    create_file(tmp_path / "screenshot.png")
    with pytest.raises(PerceptionError, match=expected_cause) as error_info:
        read_image(tmp_path / "screenshot.png")
    assert "screenshot.png" in str(error_info.value)
