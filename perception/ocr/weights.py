"""Locates the OCR weights: in a user-supplied directory, in a cache, or by a download on first use."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from perception.cache import get_cache_directory
from perception.errors import PerceptionError
from perception.ocr import weight_manifest
from perception.ocr.weight_manifest import PinnedModel

REQUIRED_FILE_NAMES = ("inference.yml", "inference.onnx")
DOWNLOAD_REMEDY = (
    "Check the network and HTTPS_PROXY, set HF_ENDPOINT to a reachable mirror (in China, https://hf-mirror.com), "
    "or pass --ocr-models DIR with det/ and rec/ inside, each containing inference.onnx and inference.yml."
)


class WeightDirectories(NamedTuple):
    detector: Path
    recognizer: Path


def find_local_weights(directory: Path) -> WeightDirectories:
    """Return the two model directories inside `directory`. Raise PerceptionError if a required file is missing."""
    model_directories = WeightDirectories(directory / "det", directory / "rec")
    for path in (model_directory / name for model_directory in model_directories for name in REQUIRED_FILE_NAMES):
        if not path.is_file():
            raise PerceptionError(
                f"{path} is missing. --ocr-models requires a directory with det/ and rec/ inside, "
                "each containing inference.onnx and inference.yml."
            )
    return model_directories


def fetch_weights(notify: Callable[[str], None]) -> WeightDirectories:
    """Return the directories of the verified weights, downloading them only if they are not cached."""
    cache_directory = get_cache_directory() / "weights"
    directories = {model: _find_cached_model(model, cache_directory) for model in weight_manifest.MODELS}
    if missing_models := [model for model, directory in directories.items() if directory is None]:
        from perception.ocr.download import DownloadError
        from perception.ocr.weight_download import download_models

        try:
            download_models(missing_models, cache_directory, notify)
        except DownloadError as error:
            raise PerceptionError(f"The OCR weights could not be downloaded: {error}. {DOWNLOAD_REMEDY}") from error
        except OSError as error:
            raise PerceptionError(
                f"The OCR weights could not be written to {cache_directory} ({error}). "
                "Make that directory writable, free disk space, or pass --ocr-models DIR."
            ) from error
    return WeightDirectories(*(directory or cache_directory / model.name for model, directory in directories.items()))


def _find_cached_model(model: PinnedModel, cache_directory: Path) -> Path | None:
    if model.matches_directory(cache_directory / model.name):
        return cache_directory / model.name
    from huggingface_hub import constants

    snapshots = Path(constants.HF_HUB_CACHE).glob(f"models--PaddlePaddle--{model.name}/snapshots/*")
    return next(filter(model.matches_directory, snapshots), None)
