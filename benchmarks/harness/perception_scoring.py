"""Loads the scorer that is distributed with the real screenshots, and selects the held-out apps."""

import importlib.util
from types import ModuleType

from tests.support.real_screens import SCREENS_DIRECTORY, SHARED_DIRECTORY


def list_held_out_apps() -> set[str]:
    """Return the apps that are excluded from tuning and training: every third, in name order."""
    return set(sorted(directory.name for directory in SCREENS_DIRECTORY.iterdir())[2::3])


def load_scorer() -> ModuleType:
    script_path = SHARED_DIRECTORY / "tools" / "score_perception.py"
    spec = importlib.util.spec_from_file_location("score_perception", script_path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
