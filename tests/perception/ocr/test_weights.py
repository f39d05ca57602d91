"""Loading and quantizing the OCR weights. The download is tested in test_weight_download.py."""

import os
import shutil
import subprocess
import sys

import onnx
import pytest

from perception.errors import PerceptionError
from perception.ocr.engine import OcrEngine
from perception.ocr.weights import find_local_weights
from perception.perceiver import Perceiver
from tests.support.ocr import get_ocr_directory
from tests.support.screenshot_builder import ScreenshotBuilder, format_dump, format_node, get_texts

LOAD_WITHOUT_LIBYAML_SCRIPT = """
import sys
sys.modules["yaml._yaml"] = None
import yaml
assert not hasattr(yaml, "CSafeLoader")
from perception.perceiver import Perceiver
from tests.support.ocr import get_ocr_directory

parse_yaml = yaml.safe_load
def record_parse(content):
    document = parse_yaml(content)
    print(document["Global"]["model_name"])
    return document
yaml.safe_load = record_parse
assert Perceiver("vision", get_ocr_directory()).has_ocr
"""


@pytest.fixture
def empty_hub_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))


def test_without_weights_auto_mode_uses_the_tree_and_icons_and_vision_mode_fails(empty_hub_cache):
    builder = ScreenshotBuilder()
    builder.draw_cross(28, 70)
    tree = format_dump(format_node(builder.draw_text("Battery", 16, 200), text="Battery"))
    screen = Perceiver("auto").create_parser().parse_screen(builder.image, tree)
    assert [element.text for element in screen.elements] == ["close", "Battery"]
    assert get_texts(screen) == ["Battery"]
    with pytest.raises(PerceptionError, match="HF_HUB_OFFLINE"):
        Perceiver("vision").load_models()


def test_incomplete_or_corrupt_ocr_models_directory_is_an_error_in_auto_mode(tmp_path):
    with pytest.raises(PerceptionError, match=r"inference\.yml is missing"):
        Perceiver("auto", tmp_path).load_models()
    shutil.copytree(get_ocr_directory(), tmp_path, dirs_exist_ok=True)
    (tmp_path / "rec" / "inference.onnx").write_text("version https://git-lfs")
    with pytest.raises(PerceptionError, match="cannot be loaded"):
        Perceiver("auto", tmp_path).load_models()


def test_quantized_recognizer_is_cached_and_a_corrupt_or_unwritable_cache_is_tolerated(tmp_path, monkeypatch):
    def recognize_with_new_perceiver():
        builder = ScreenshotBuilder()
        builder.draw_text("Battery 85%", 16, 200)
        return get_texts(Perceiver("vision", get_ocr_directory()).create_parser().parse_screen(builder.image))

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert recognize_with_new_perceiver() == ["Battery 85%"]
    cache_entries = {path: path.read_bytes() for path in (tmp_path / "mobile-agent" / "derived").iterdir()}
    assert len(cache_entries) == 2
    for path, content in cache_entries.items():
        path.write_bytes(content[:-9])
    assert recognize_with_new_perceiver() == ["Battery 85%"]
    assert {path: path.read_bytes() for path in cache_entries} == cache_entries
    regular_file = next(iter(cache_entries))
    monkeypatch.setenv("XDG_CACHE_HOME", str(regular_file))
    assert recognize_with_new_perceiver() == ["Battery 85%"]


def test_pure_python_pyyaml_works_and_parses_the_character_list_only_at_the_first_start(tmp_path):
    def list_parsed_models():
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
        command = [sys.executable, "-c", LOAD_WITHOUT_LIBYAML_SCRIPT]
        return subprocess.check_output(command, env=environment, text=True).split()

    assert list_parsed_models() == ["PP-OCRv6_small_det", "PP-OCRv6_small_rec"]
    assert list_parsed_models() == ["PP-OCRv6_small_det"]


def test_successful_quantization_has_no_notice():
    notices = []
    OcrEngine(find_local_weights(get_ocr_directory()), notices.append)
    assert notices == []


def raise_quantization_error(_path):
    raise IndexError("unsupported graph")


def zero_largest_tensor(path):
    model = onnx.load(path)
    tensor = max(model.graph.initializer, key=lambda tensor: len(tensor.raw_data))
    tensor.raw_data = bytes(len(tensor.raw_data))
    return model.SerializeToString()


@pytest.mark.parametrize(
    ("faulty_quantizer", "expected_cause"),
    [(raise_quantization_error, "IndexError: unsupported graph"), (zero_largest_tensor, "expected 'Read 2468'")],
)
def test_failed_quantization_is_reported_once_and_text_is_still_recognized(
    faulty_quantizer, expected_cause, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("perception.ocr.quantization.quantize_recognizer", faulty_quantizer)
    notices = []
    ocr = OcrEngine(find_local_weights(get_ocr_directory()), notices.append)
    builder = ScreenshotBuilder()
    builder.draw_text("Battery", 16, 200)
    (box,) = ocr.detect_lines(builder.image)
    assert ocr.recognize_line(box.crop(builder.image), 21).text == "Battery"
    (notice,) = notices
    assert expected_cause in notice and str(get_ocr_directory() / "rec" / "inference.onnx") in notice
