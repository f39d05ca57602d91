"""Fixtures that run a batch in this process, on virtual phones."""

import pytest

from mobile_agent.batch.runner import run_batch
from mobile_agent.settings import load_settings
from tests.support.phones import adb_server, start_phone  # noqa: F401


@pytest.fixture
def run_tasks(tmp_path, adb_server, monkeypatch):  # noqa: F811
    """A function that writes `text` to tasks.txt and runs it on `phones`: virtual phones or --device values."""
    monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", str(adb_server.port))

    def run_tasks(text, *phones, mode="resume", **settings):
        (tmp_path / "tasks.txt").write_text(text, encoding="utf-8")
        devices = [getattr(phone, "serial", phone) for phone in phones]
        return run_batch(tmp_path / "tasks.txt", load_settings(perception="tree", **settings), devices, mode=mode)

    return run_tasks
