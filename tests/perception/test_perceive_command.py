"""The `perceive` command."""

import json

import pytest
from click.testing import CliRunner

from mobile_agent.cli import root_command
from tests.support.ocr import get_ocr_directory
from tests.support.screenshot_builder import ScreenshotBuilder


@pytest.fixture
def image_path(tmp_path):
    builder = ScreenshotBuilder()
    builder.draw_text("关于手机", 60, 76, size=20)
    builder.draw_cross(28, 70)
    builder.canvas.save(tmp_path / "page.png")
    return tmp_path / "page.png"


def run_perceive(*arguments):
    return CliRunner().invoke(
        root_command, ["perceive", "--ocr-models", str(get_ocr_directory()), *map(str, arguments)]
    )


def test_each_image_produces_a_json_line_and_an_annotated_copy_without_overwriting(image_path):
    original_content = image_path.read_bytes()
    result = run_perceive("--json", "--marked", image_path.parent, image_path, image_path)
    first_record, second_record = map(json.loads, result.stdout.splitlines())
    assert (result.exit_code, first_record["image"], first_record["title"]) == (0, str(image_path), "关于手机")
    assert [(e["kind"], e["text"]) for e in first_record["elements"]] == [("icon", "close"), ("text", "关于手机")]
    assert first_record["elements"] == second_record["elements"] and first_record["seconds"] > 0
    assert {path.name for path in image_path.parent.iterdir()} == {"page.png", "page.marked.png", "page.marked-2.png"}
    assert image_path.read_bytes() == original_content


def test_invalid_image_is_reported_and_the_remaining_images_are_parsed(image_path):
    result = run_perceive(image_path.with_name("missing.png"), image_path)
    assert (result.exit_code, "missing.png" in result.stderr, "关于手机" in result.stdout) == (2, True, True)


def test_without_images_the_screen_of_the_device_is_listed():
    result = run_perceive("--device", "demo")
    assert result.exit_code == 0 and "Notes" in result.stdout
