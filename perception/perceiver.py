"""The entry point of perception. Importing it is fast, because the models are loaded on first use."""

import copy
import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from perception.errors import PerceptionError

if TYPE_CHECKING:
    from perception.element_detector import PerceptionModels
    from perception.ocr.engine import OcrEngine
    from perception.pipeline import ScreenParser

type Mode = Literal["auto", "vision", "tree"]
_LOGGER = logging.getLogger(__name__)


class _ModelCache:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.result: PerceptionModels | PerceptionError | None = None


class Perceiver:
    """Loads and owns the models. Any number of runs and threads may share one instance.

    `request_captions(jpeg, prompt)` returns the response of a vision model, and `notify` shows a message to the user.
    """

    def __init__(
        self,
        mode: Mode = "auto",
        ocr_models: Path | None = None,
        icon_model: str | None = None,
        request_captions: Callable[[bytes, str], str] | None = None,
        notify: Callable[[str], None] = lambda _message: None,
    ) -> None:
        _require_opencv()
        self.mode = mode
        self._ocr_models, self._icon_model = ocr_models, icon_model
        self._request_captions, self._notify = request_captions, notify
        self._cache = _ModelCache()

    def with_caption_model(self, request_captions: Callable[[bytes, str], str] | None) -> Perceiver:
        """Return a perceiver for one run, which shares the loaded models and uses that run's `request_captions`."""
        perceiver = copy.copy(self)
        perceiver._request_captions = request_captions
        return perceiver

    def load_models(self) -> PerceptionModels:
        """Load the models once. An error is cached too, so that later callers do not repeat a failed download."""
        cache = self._cache
        with cache.lock:
            if cache.result is None:
                start_time = time.monotonic()
                try:
                    cache.result = self._create_models()
                    _LOGGER.debug("Loaded the models for mode=%s in %.2f s", self.mode, time.monotonic() - start_time)
                except PerceptionError as error:
                    cache.result = error
            if isinstance(cache.result, PerceptionError):
                raise cache.result
            return cache.result

    @property
    def has_loaded_models(self) -> bool:
        return self._cache.result is not None

    @property
    def has_ocr(self) -> bool:
        """Whether OCR is available. Reading this property blocks until the models are loaded."""
        return self.load_models().ocr is not None

    def create_parser(self) -> ScreenParser:
        """Return a parser with separate caches, for one run. It loads the models when it parses its first screen."""
        from perception.pipeline import ScreenParser

        return ScreenParser(self.load_models, self.mode, self._request_captions)

    def _create_models(self) -> PerceptionModels:
        from perception.controls.detector import ControlDetector, ControlLayout
        from perception.element_detector import PerceptionModels
        from perception.icons.classifier import IconClassifier

        detect_icons = None
        if self._icon_model and self.mode != "tree":
            from perception.icons.yolo_detector import YoloDetector

            detect_icons = YoloDetector(self._icon_model).detect_icons
        ocr = self._load_ocr()
        # Without OCR, a field would be reported as empty whatever it contains.
        detect_controls = ControlDetector().detect_controls if ocr else lambda _screenshot: ControlLayout([], [])
        return PerceptionModels(ocr, IconClassifier().classify_icons, detect_icons, detect_controls)

    def _load_ocr(self) -> OcrEngine | None:
        if self.mode == "tree":
            return None
        from perception.ocr import weights
        from perception.ocr.engine import OcrEngine

        if self._ocr_models:
            return OcrEngine(weights.find_local_weights(self._ocr_models), self._notify)
        try:
            return OcrEngine(weights.fetch_weights(self._notify), self._notify)
        except PerceptionError as error:
            if self.mode == "vision":
                raise
            self._notify(f"{error} Continuing with the UI tree and icons only, which is slower.")
            return None


def _require_opencv() -> None:
    try:
        import cv2  # noqa: F401
    except ImportError as error:
        raise PerceptionError(
            f"OpenCV cannot be loaded ({error}). On Debian or Ubuntu, run: apt-get install libgl1 libglib2.0-0"
        ) from error
