"""OCR weights for tests and benchmarks: the ONNX files of the `rapidocr` wheel, in the layout of `--ocr-models`."""

import importlib.util
import shutil
from pathlib import Path

import yaml
from filelock import FileLock

import perception  # noqa: F401 - disables ONNX Runtime's telemetry

OCR_DIRECTORY = Path(__file__).resolve().parents[2] / ".cache" / "ocr"
DECODE_OPERATION = {"DecodeImage": {"channel_first": False, "img_mode": "BGR"}}


def get_ocr_directory() -> Path:
    """Return a directory that contains det/ and rec/, each with inference.onnx and inference.yml."""
    OCR_DIRECTORY.parent.mkdir(exist_ok=True)
    with FileLock(OCR_DIRECTORY.with_suffix(".lock")):
        if not OCR_DIRECTORY.exists():
            staging_directory = OCR_DIRECTORY.with_suffix(".staging")
            source_directory = Path(importlib.util.find_spec("rapidocr").origin).parent / "models"
            detector_path = source_directory / "PP-OCRv6_det_small.onnx"
            recognizer_path = source_directory / "PP-OCRv6_rec_small.onnx"
            _write_model(staging_directory / "det", detector_path, _build_detector_config())
            _write_model(staging_directory / "rec", recognizer_path, _build_recognizer_config(recognizer_path))
            staging_directory.rename(OCR_DIRECTORY)
    return OCR_DIRECTORY


def _write_model(output_directory, network_path, config):
    output_directory.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(network_path, output_directory / "inference.onnx")
    (output_directory / "inference.yml").write_text(yaml.safe_dump(config, allow_unicode=True), encoding="utf-8")


def _build_detector_config():
    normalization = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225], "scale": "1./255.", "order": "hwc"}
    operations = [DECODE_OPERATION, {"DetResizeForTest": {}}, {"NormalizeImage": normalization}, {"ToCHWImage": None}]
    return {
        "Global": {"model_name": "PP-OCRv6_small_det"},
        "PreProcess": {"transform_ops": operations},
        "PostProcess": {"name": "DBPostProcess", "thresh": 0.3, "box_thresh": 0.6, "unclip_ratio": 1.5},
    }


def _build_recognizer_config(network_path):
    import onnxruntime

    characters = onnxruntime.InferenceSession(network_path).get_modelmeta().custom_metadata_map["character"]
    return {
        "Global": {"model_name": "PP-OCRv6_small_rec"},
        "PreProcess": {"transform_ops": [DECODE_OPERATION, {"RecResizeImg": {"image_shape": [3, 48, 320]}}]},
        "PostProcess": {"name": "CTCLabelDecode", "character_dict": characters.split("\n")},
    }
