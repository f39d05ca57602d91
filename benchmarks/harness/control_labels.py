"""Splits the real screens by app, for training and scoring the control detector."""

from pathlib import Path

from tests.support.real_screens import SCREENS_DIRECTORY, list_screenshots

# An app's index in name order, modulo 3, selects its split. The test apps are those of `list_held_out_apps`.
SPLITS = ("training", "validation", "test")


def list_labeled_screens(split: str) -> list[Path]:
    """Return the screenshots of the apps of `split`. Each has a UI dump with the same stem."""
    apps = sorted(directory.name for directory in SCREENS_DIRECTORY.iterdir())[SPLITS.index(split) :: len(SPLITS)]
    return [path for path in list_screenshots() if path.parent.name in apps]
