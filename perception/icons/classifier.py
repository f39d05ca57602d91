"""Classifies icons with the small network that `training/` produces."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime

from perception.icons.preprocessing import preprocess_icon, remove_badge
from perception.screen import Box, Image

MODEL_PATH = Path(__file__).with_name("classifier.onnx")
# An incorrect name misleads an agent more than a missing name does.
MIN_CONFIDENCE = 0.6


class IconClassifier:
    def __init__(self, model_path: Path = MODEL_PATH) -> None:
        options = onnxruntime.SessionOptions()
        # The network is too small to benefit from more threads, and OCR needs the cores.
        options.intra_op_num_threads = 1
        model = model_path.read_bytes()
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self.class_names: list[str] = self._session.get_modelmeta().custom_metadata_map["meanings"].split(",")

    def classify_icons(self, image: Image, boxes: Sequence[Box]) -> list[str]:
        """Return one name per box, which is empty below MIN_CONFIDENCE. A box may bound a glyph or its button."""
        names = self._classify_patches([(image, box) for box in boxes])
        for index, box in enumerate(boxes):
            if not names[index] and (patch := remove_badge(image, box)):
                (names[index],) = self._classify_patches([patch])
        return names

    def _classify_patches(self, patches: list[tuple[Image, Box]]) -> list[str]:
        if not patches:
            return []
        (probabilities,) = self._session.run(None, {"views": np.stack([preprocess_icon(*patch) for patch in patches])})
        return [self.class_names[row.argmax()] if row.max() >= MIN_CONFIDENCE else "" for row in probabilities]
