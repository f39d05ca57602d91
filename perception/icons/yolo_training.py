"""Trains a small ultralytics detector. It starts from random weights, so that nothing is downloaded."""

import json
import os
from collections.abc import Callable
from pathlib import Path

from perception.icons.yolo_detector import import_ultralytics

ARCHITECTURE = "yolov8n.yaml"
# Screenshots are private, so every integration that could upload them is disabled.
INTEGRATIONS = ("sync", "clearml", "comet", "dvc", "hub", "mlflow", "neptune", "raytune", "tensorboard", "wandb")
# The dataset has only a few hundred screenshots, so a small batch size is needed for enough optimizer steps per epoch.
BATCH_SIZE = 4


def train_detector(
    dataset_directory: Path, epoch_count: int, image_size: int, on_epoch_end: Callable[[], None]
) -> Path:
    """Train on the output of `write_dataset`. Return the path of the weights, which is inside `dataset_directory`."""
    ultralytics = import_ultralytics()
    os.environ.pop("ULTRALYTICS_API_KEY", None)
    ultralytics.settings.update({name: False for name in INTEGRATIONS if name in ultralytics.settings})
    # ultralytics downloads this font unless the file exists, even though plots are disabled.
    (ultralytics.utils.USER_CONFIG_DIR / "Arial.ttf").touch()

    config_path = dataset_directory / "icons.yaml"
    config = {"path": str(dataset_directory), "train": "images", "val": "images", "names": ["icon"]}
    config_path.write_text(json.dumps(config))
    model = ultralytics.YOLO(ARCHITECTURE, task="detect")
    model.add_callback("on_train_epoch_end", lambda _trainer: on_epoch_end())
    model.train(
        data=config_path,
        project=dataset_directory,
        epochs=epoch_count,
        imgsz=image_size,
        batch=BATCH_SIZE,
        nbs=BATCH_SIZE,
        optimizer="AdamW",
        lr0=0.002,
        warmup_bias_lr=0.0,
        rect=True,  # half of a square input would be padding
        scale=0.25,
        hsv_h=0.5,
        amp=False,  # its self-test downloads a model
        val=False,
        plots=False,
    )
    return Path(model.trainer.last)
