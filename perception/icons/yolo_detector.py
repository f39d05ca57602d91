"""Detects icons with an ultralytics model, as an alternative to the edge detector."""

import os
import re
import threading
from pathlib import Path
from typing import Any

import numpy as np

from perception.cache import get_cache_directory
from perception.errors import PerceptionError
from perception.screen import Box, Image

MIN_CONFIDENCE = 0.15
# Icons do not overlap, so overlapping boxes are duplicates and non-maximum suppression can use a low threshold.
IOU_THRESHOLD = 0.2
HUB_REFERENCE = re.compile(r"(\w[\w.-]*/[\w.-]+)(?:/(.+))?")  # OWNER/NAME, and optionally a path in that repository
USAGE_HINT = (
    "Set --icon-model to a weights file, a Hugging Face repository (OWNER/NAME), "
    "or a file in a repository (OWNER/NAME/model.pt)."
)


class YoloDetector:
    def __init__(self, source: str) -> None:
        """Load the model from `source`: a local path, or a Hugging Face reference that matches HUB_REFERENCE."""
        local_path = Path(source).expanduser()
        hub_match = None if local_path.exists() else HUB_REFERENCE.fullmatch(source)
        if not local_path.exists() and (not hub_match or hub_match[1].endswith((".pt", ".onnx"))):
            raise PerceptionError(f"The icon model {source} does not exist. {USAGE_HINT}")
        ultralytics = import_ultralytics()
        weights_path = _download_weights(hub_match[1], hub_match[2]) if hub_match else local_path
        # An ultralytics predictor is not thread-safe: it stores the state of the current image.
        self._lock = threading.Lock()
        try:
            self._model = ultralytics.YOLO(weights_path.absolute(), task="detect")
            # Some errors appear only at inference: exported formats load lazily, and non-detectors return no boxes.
            self.detect_icons(np.zeros((64, 64, 3), np.uint8))
        except Exception as error:  # each weights format raises different exception types
            cause = _describe_error(error)
            raise PerceptionError(f"{source} is not an ultralytics detector ({cause}). {USAGE_HINT}") from error

    def detect_icons(self, image: Image) -> list[Box]:
        with self._lock:
            (prediction,) = self._model.predict(
                image, conf=MIN_CONFIDENCE, iou=IOU_THRESHOLD, agnostic_nms=True, verbose=False
            )
        boxes = (Box(*map(round, corners)) for corners in prediction.boxes.xyxy.tolist())
        return [box for box in boxes if box.area]


def import_ultralytics() -> Any:
    """Import ultralytics with analytics, online checks, automatic installs and code in weights files disabled."""
    os.environ |= {
        "YOLO_OFFLINE": "true",
        "YOLO_AUTOINSTALL": "false",
        "YOLO_VERBOSE": "false",
        # Training changes persistent ultralytics settings, which must not affect the user's configuration.
        "YOLO_CONFIG_DIR": str(get_cache_directory()),
    }
    os.environ.setdefault("ULTRALYTICS_SAFE_LOAD", "true")
    try:
        import ultralytics
    except ImportError as error:
        raise PerceptionError(
            f"--icon-model and train-icons require the [yolo] extra ({error}). "
            "In a clone of the repository, run: uv sync --inexact --extra yolo"
        ) from error
    return ultralytics


def _download_weights(repository: str, file_name: str | None) -> Path:
    """Return the local path of `file_name` in `repository`, or of its only .pt file if `file_name` is None."""
    from huggingface_hub import HfApi, hf_hub_download, try_to_load_from_cache

    # With an explicit file name, a cached model loads without any request to the hub.
    if file_name and isinstance(cached_path := try_to_load_from_cache(repository, file_name), str):
        return Path(cached_path)
    try:
        candidates = [file_name] if file_name else [n for n in HfApi().list_repo_files(repository) if n.endswith(".pt")]
        if len(candidates) == 1:
            return Path(hf_hub_download(repository, candidates[0]))
    except Exception as error:  # the hub client propagates the exceptions of three HTTP libraries
        raise PerceptionError(
            f"The icon model {repository} could not be downloaded: {_describe_error(error)}. Check the name, "
            "set HF_ENDPOINT to a reachable mirror, or set --icon-model to a weights file."
        ) from error
    if not candidates:
        raise PerceptionError(f"The repository {repository} contains no .pt file. {USAGE_HINT}")
    choices = ", ".join(f"{repository}/{name}" for name in candidates)
    raise PerceptionError(f"The repository {repository} contains several models. Set --icon-model to one of: {choices}")


def _describe_error(error: Exception) -> str:
    from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled

    if isinstance(error, OfflineModeIsEnabled):
        return "HF_HUB_OFFLINE is set"
    if isinstance(error, HfHubHTTPError):
        return f"the model hub returned HTTP {error.response.status_code}"
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
