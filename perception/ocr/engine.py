"""Runs PaddleOCR's two networks: the text line detector and the text line recognizer.

The recognizer is a CTC model: it outputs one character or blank for each time step along the line.
"""

import json
import logging
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import onnxruntime
import yaml

from perception.cache import load_or_compute
from perception.errors import PerceptionError
from perception.geometry import intersect_boxes
from perception.image_processing import halve_image
from perception.ocr.weights import WeightDirectories
from perception.screen import Box, Image

TIME_STEPS_PER_HEIGHT = 6  # for a square section of a line, at the line's original aspect ratio
TIME_STEP_WIDTH = 8  # input columns
MAX_TIME_STEPS = 600
LONG_LINE_TIME_STEPS = 180  # more than the widest line on a phone needs
DEFAULT_INPUT_HEIGHT = 48  # of the unquantized recognizer
DETECTOR_STRIDE = 32
_LOGGER = logging.getLogger(__name__)
_LONG_LINE_LOCK = threading.Lock()  # recognition needs 0.2 MB per time step, so long lines are processed serially


class RecognitionResult(NamedTuple):
    text: str
    confidences: tuple[float, ...]  # one per character
    character_offsets: tuple[float, ...]  # the center of each character, as a fraction of the line's width

    @property
    def min_confidence(self) -> float:
        """The lowest confidence of any letter or digit, or 0 if there is none."""
        pairs = zip(self.text, self.confidences, strict=True)
        return min((confidence for character, confidence in pairs if character.isalnum()), default=0.0)


class OcrEngine:
    """Both networks. The methods are thread-safe."""

    def __init__(self, weights: WeightDirectories, notify: Callable[[str], None] = _LOGGER.warning) -> None:
        try:
            self._detector = _load_detector(weights.detector)
            self._alphabet = ["", *_load_characters(weights.recognizer), " "]
            self._recognizer = self._load_recognizer(weights.recognizer / "inference.onnx", notify)
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise PerceptionError(
                f"The OCR models in {weights.detector} and {weights.recognizer} cannot be loaded ({error}). "
                "Delete them and download them again."
            ) from error

    def detect_lines(self, image: Image) -> list[Box]:
        """Return an axis-aligned box for each text line. The detector runs on `image` without rescaling it."""
        height, width = image.shape[:2]
        bottom_padding, right_padding = -height % DETECTOR_STRIDE, -width % DETECTOR_STRIDE
        padded_image = cv2.copyMakeBorder(image, 0, bottom_padding, 0, right_padding, cv2.BORDER_REPLICATE)
        (prediction,) = self._detector.predict(padded_image)
        boxes = (Box(*corners.min(0).tolist(), *corners.max(0).tolist()) for corners in prediction["dt_polys"])
        return [clipped_box for box in boxes if (clipped_box := intersect_boxes(box, Box(0, 0, width, height))).area]

    def recognize_line(self, line_image: Image, time_step_count: int) -> RecognitionResult:
        """Recognize one line, resized to `time_step_count` time steps. The run time is proportional to that count."""
        if time_step_count <= LONG_LINE_TIME_STEPS:
            return self._run_recognizer(self._recognizer, line_image, time_step_count)
        with _LONG_LINE_LOCK:
            return self._run_recognizer(self._recognizer, line_image, time_step_count)

    def _run_recognizer(self, session: Any, line_image: Image, time_step_count: int) -> RecognitionResult:
        model_input = session.get_inputs()[0]
        height = model_input.shape[2] if isinstance(model_input.shape[2], int) else DEFAULT_INPUT_HEIGHT
        size = min(max(time_step_count, 3), MAX_TIME_STEPS) * TIME_STEP_WIDTH, height
        resized_image = cv2.resize(halve_image(line_image, size), size)
        batch = resized_image.transpose(2, 0, 1)[None].astype(np.float32, order="C") / 127.5 - 1
        scores = session.run(None, {model_input.name: batch})[0][0]
        class_ids = scores.argmax(1)
        # Greedy CTC decoding: drop blanks (class 0) and consecutive repeats.
        character_steps = np.flatnonzero((class_ids != 0) & (class_ids != np.concatenate(([0], class_ids[:-1]))))
        return RecognitionResult(
            "".join(self._alphabet[class_id] for class_id in class_ids[character_steps]),
            tuple(scores[character_steps, class_ids[character_steps]].tolist()),
            tuple(((character_steps + 0.5) / len(class_ids)).tolist()),
        )

    def _load_recognizer(self, network_path: Path, notify: Callable[[str], None]) -> Any:
        try:
            return self._load_quantized_recognizer(network_path)
        except Exception as error:  # noqa: BLE001 - the errors of onnx and ONNX Runtime share no base class
            session = _create_session(network_path)  # raises before the notice if the file itself is invalid
            cause = str(error).strip().partition("\n")[0]
            notify(
                f"Quantization of the OCR recognizer {network_path} failed ({type(error).__name__}: {cause}). "
                "The unquantized network is used, so text recognition takes about twice as long."
            )
            return session

    def _load_quantized_recognizer(self, network_path: Path) -> Any:
        """Load the quantized network and verify it on a test image, because users may supply other weights."""

        def quantize_network() -> bytes:
            from perception.ocr.quantization import quantize_recognizer

            return quantize_recognizer(network_path)

        test_image = np.full((48, 168, 3), 255, np.uint8)
        cv2.putText(test_image, "Read 2468", (4, 34), cv2.FONT_HERSHEY_SIMPLEX, 0.9, (0, 0, 0), 2, cv2.LINE_AA)
        # The source file is part of the cache key. It is read by path, so that a cache hit does not import onnx.
        source_path = Path(__file__).with_name("quantization.py")
        session = _create_session(load_or_compute(quantize_network, network_path, source_path))
        if (text := self._run_recognizer(session, test_image, 21).text).replace(" ", "") != "Read2468":
            raise ValueError(f"the test image was recognized as {text!r}, expected 'Read 2468'")
        return session


def _load_detector(model_directory: Path) -> Any:
    # Without this variable, importing paddleocr probes four model hosts.
    os.environ.setdefault("PADDLE_PDX_DISABLE_MODEL_SOURCE_CHECK", "True")
    from paddleocr import TextDetection

    return TextDetection(
        model_name=_load_config(model_directory)["Global"]["model_name"],
        model_dir=str(model_directory),
        engine="onnxruntime",
        device="cpu",
        engine_config={"intra_op_num_threads": 1, "enable_mem_pattern": False, "enable_cpu_mem_arena": False},
        limit_type="max",
        limit_side_len=4000,
        thresh=0.3,
        box_thresh=0.5,
        unclip_ratio=1.5,
    )


def _create_session(model: Path | bytes) -> Any:
    """Create an ONNX Runtime session for the recognizer.

    paddleocr's recognition stage is not used: it pads every line to 40 time steps, several times a typical label.
    """
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # one thread per line scales better than several threads within a line
    options.enable_mem_pattern = False  # it would retain a memory plan for every input width
    options.enable_cpu_mem_arena = False  # it would never release the memory of the longest line
    options.log_severity_level = 4  # errors are also raised as exceptions
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _load_characters(model_directory: Path) -> Any:
    """Return the recognizer's 18,000 characters. They are cached as JSON, because the YAML takes 1 s to parse."""

    def convert_to_json() -> bytes:
        return json.dumps(_load_config(model_directory)["PostProcess"]["character_dict"]).encode()

    return json.loads(load_or_compute(convert_to_json, model_directory / "inference.yml"))


def _load_config(model_directory: Path) -> Any:
    # Not CSafeLoader: a PyYAML that was built without a C compiler does not have it.
    return yaml.safe_load((model_directory / "inference.yml").read_bytes())
