"""Every public function and setting that takes a path accepts a `str` and any `os.PathLike`."""

import os
import shutil
from pathlib import Path, PurePosixPath

import pytest

from controller.android.adb.client import find_adb
from mobile_agent import Agent, UsageError, read_run
from mobile_agent.settings import load_settings
from tests.support.counter_device import CounterDevice
from tests.support.runs import REPOSITORY_ROOT


class TextPath:
    def __init__(self, path):
        self._path = path

    def __fspath__(self):
        return str(self._path)


class BytesPath(TextPath):
    def __fspath__(self):
        return os.fsencode(self._path)


PATH_LIKE_TYPES = [Path, PurePosixPath, TextPath, BytesPath]


@pytest.mark.parametrize("path_type", [str, *PATH_LIKE_TYPES])
def test_read_run(path_type):
    path = REPOSITORY_ROOT / "tests/fixtures/e061969/run"
    run = read_run(path_type(path))
    # The stored result has no actions_executed. Of its 8 steps, one was rejected, one lists apps and one finishes.
    assert (run.path, run.result.steps, run.result.actions_executed) == (path, 8, 5)


def test_read_run_rejects_the_run_dir_of_a_run_that_did_not_start():
    with pytest.raises(UsageError, match="got None"):
        read_run(None)


@pytest.mark.parametrize("path_type", [str, *PATH_LIKE_TYPES])
def test_settings(tmp_path, path_type):
    (config_path := tmp_path / "settings.toml").write_text("max_steps = 7", encoding="utf-8")
    names = ("adb_path", "icon_model", "ocr_models", "save_flow", "runs_dir", "knowledge")
    settings = load_settings(path_type(config_path), **dict.fromkeys(names, path_type(tmp_path)))
    expected_values = [str(tmp_path), str(tmp_path), tmp_path, tmp_path, tmp_path, (tmp_path,)]
    assert ([getattr(settings, name) for name in names], settings.max_steps) == (expected_values, 7)
    assert load_settings(knowledge=[path_type(tmp_path)] * 2).knowledge == (tmp_path, tmp_path)
    assert shutil.which(find_adb(path_type(find_adb())))


@pytest.mark.parametrize("path_type", PATH_LIKE_TYPES)
def test_path_like_instruction_and_add_info_are_files(tmp_path, path_type):
    (flow_path := tmp_path / "flow.txt").write_text("Tap Add", encoding="utf-8")
    assert load_settings(add_info=["flow.txt", path_type(flow_path)]).add_info == ("flow.txt", flow_path)
    with Agent(CounterDevice(), perception="tree", runs_dir=path_type(tmp_path)) as agent:
        result = agent.run(path_type(flow_path), save_flow=path_type(tmp_path / "saved.txt"))
    assert (result.ok, result.actions_executed, (tmp_path / "saved.txt").exists()) == (True, 1, True)
