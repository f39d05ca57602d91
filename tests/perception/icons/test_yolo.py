"""The optional ultralytics icon detector: dataset creation, the `train-icons` command and model loading."""

import os
import random
import subprocess
import sys
from pathlib import Path

import cv2
import pytest
from click.testing import CliRunner

from mobile_agent.cli.train_icons import command
from perception.errors import PerceptionError
from perception.icons.yolo_dataset import extract_icon_boxes
from perception.icons.yolo_detector import YoloDetector
from perception.screen import Box
from tests.support.icon_drawing import draw_icon, make_blank_image
from tests.support.screenshot_builder import format_dump, format_node

REPOSITORY_ROOT = Path(__file__).parents[3]
# The process exits at its first DNS lookup or connection attempt.
OFFLINE_TRAINING_SCRIPT = """
import os, sys
def exit_on_network_access(event, arguments):
    if event in ("socket.getaddrinfo", "socket.connect"):
        print(event, arguments, file=sys.stderr, flush=True)
        os._exit(9)
sys.addaudithook(exit_on_network_access)
from mobile_agent.cli.train_icons import command
from perception.icons.yolo_detector import YoloDetector
command(sys.argv[1:], standalone_mode=False)
YoloDetector("icons.pt")
"""


@pytest.fixture(autouse=True)
def isolated_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    original_environment = dict(os.environ)
    os.environ["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    yield
    os.environ.clear()
    os.environ.update(original_environment)


def draw_random_screen(seed):
    rng, image = random.Random(seed), make_blank_image()
    origins = rng.sample([(left, top) for left in (20, 150, 280) for top in (20, 150, 280)], 4)
    boxes = [
        draw_icon(image, rng.choice(["add", "close", "search"]), left + rng.randrange(40), top + rng.randrange(40))
        for left, top in origins
    ]
    return image, boxes


def write_run_directory(directory, screen_count):
    (directory / "screens").mkdir(parents=True)
    for index in range(screen_count):
        image, boxes = draw_random_screen(index)
        path = directory / "screens" / f"{index:04}.jpg"
        cv2.imencode(".jpg", image)[1].tofile(path)
        path.with_suffix(".xml").write_text(format_dump(*(format_node(box.expand(8), clickable=True) for box in boxes)))
    return directory


def run_training(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)))


def test_icon_boxes_are_small_textless_nodes_cropped_to_their_content():
    image = make_blank_image()
    icon_box, labeled_box = draw_icon(image, "close", 40, 40, 40), draw_icon(image, "add", 200, 40, 40)
    icon_button = format_node(icon_box.expand(20), format_node(icon_box.expand(5)), clickable=True)
    text_button = format_node(labeled_box.expand(20), format_node(labeled_box, text="Add"), clickable=True)
    spacer, photo = format_node(Box(300, 300, 350, 350)), format_node(draw_icon(image, "search", 20, 200, 150))
    (actual_box,) = extract_icon_boxes(image, format_dump(icon_button, text_button, spacer, photo))
    assert actual_box == pytest.approx(icon_box, abs=3)


@pytest.mark.parametrize("source", ["icons.pt", "weights/icons.pt", "/nonexistent/a/icons.pt", "https://x/icons.pt"])
def test_missing_weights_file_raises_an_error_with_its_path(source):
    with pytest.raises(PerceptionError, match=f"{source} does not exist"):
        YoloDetector(source)


def test_missing_ultralytics_raises_an_error_that_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ultralytics", None)
    with pytest.raises(PerceptionError, match=r"\[yolo\].*uv sync --inexact --extra yolo"):
        YoloDetector("owner/detector")
    assert "[yolo]" in str(run_training(write_run_directory(tmp_path / "run", 1)).exception)


def test_training_requires_screenshots_with_dumps(tmp_path):
    cv2.imwrite("no_dump.png", make_blank_image())
    assert "has a UI dump beside it" in str(run_training(tmp_path).exception)


def test_invalid_screenshots_and_dumps_are_reported_and_skipped(tmp_path):
    screens_directory = write_run_directory(tmp_path / "run", 2) / "screens"
    (screens_directory / "0000.jpg").write_text("plain text")
    (screens_directory / "0001.xml").write_text("<hierarchy><node")
    result = run_training(tmp_path)
    assert "0000.jpg is not an image" in result.stderr
    assert "0001.xml cannot be read" in result.stderr
    assert "None of the screenshots" in str(result.exception)


@pytest.mark.parametrize(
    ("output", "expected_message"),
    [("icons.pt", "exists"), ("icons.onnx", "--output icons.pt"), ("icons.pt/a.pt", "icons.pt")],
)
def test_invalid_output_path_is_rejected_before_training(tmp_path, output, expected_message):
    Path("icons.pt").write_text("existing weights")
    result = run_training(write_run_directory(tmp_path / "run", 1), "--output", output)
    assert expected_message in str(result.exception) + result.stderr
    assert Path("icons.pt").read_text() == "existing weights"


@pytest.fixture(scope="module")
def weights_path(tmp_path_factory):
    directory = tmp_path_factory.mktemp("训练 run")
    write_run_directory(directory / "runs" / "first", 32)
    environment = os.environ | {"XDG_CACHE_HOME": str(directory / "cache"), "PYTHONPATH": str(REPOSITORY_ROOT)}
    # ultralytics disables its analytics when it detects pytest, which would make the network check vacuous.
    del environment["PYTEST_CURRENT_TEST"]
    arguments = [sys.executable, "-c", OFFLINE_TRAINING_SCRIPT, "runs", "--epochs", "25", "--size", "128"]
    result = subprocess.run(arguments, cwd=directory, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout == "Wrote icons.pt. Use it with --icon-model.\n"
    assert {path.name for path in directory.iterdir()} == {"runs", "cache", "icons.pt"}
    return directory / "icons.pt"


@pytest.mark.extra
def test_trained_detector_finds_the_icons_of_an_unseen_screen(weights_path):
    image, expected_boxes = draw_random_screen(1000)
    detected_boxes = YoloDetector(str(weights_path)).detect_icons(image)
    assert all(any(expected_box.contains(box.center) for box in detected_boxes) for expected_box in expected_boxes)
    assert len(detected_boxes) <= 2 * len(expected_boxes)


@pytest.mark.extra
def test_hub_file_loads_from_the_hugging_face_cache(weights_path, tmp_path, monkeypatch):
    repository_directory, commit = tmp_path / "hub" / "models--owner--detector", "a" * 40
    cache_files = {"refs/main": commit.encode(), f"snapshots/{commit}/v2/model.pt": weights_path.read_bytes()}
    for name, content in cache_files.items():
        (repository_directory / name).parent.mkdir(parents=True)
        (repository_directory / name).write_bytes(content)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    assert YoloDetector("owner/detector/v2/model.pt").detect_icons(draw_random_screen(1000)[0])
    with pytest.raises(PerceptionError, match="owner/other could not be downloaded: HF_HUB_OFFLINE is set"):
        YoloDetector("owner/other")


@pytest.mark.extra
@pytest.mark.parametrize("name", ["notes.pt", "notes.txt"])
def test_invalid_weights_file_raises_an_error_with_its_path(name):
    Path(name).write_text("not weights")
    with pytest.raises(PerceptionError, match=f"{name} is not an ultralytics detector"):
        YoloDetector(name)
