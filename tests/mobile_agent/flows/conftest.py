"""Fixtures that run flows on a virtual phone."""

import pytest

from mobile_agent.flows.replay import timeouts
from mobile_agent.virtual.ui.handset import Handset
from tests.support.phones import adb_server, start_phone  # noqa: F401 - fixtures
from tests.support.runs import run_task_on_phone


@pytest.fixture(autouse=True)
def zero_timeouts(monkeypatch):
    """The virtual phone responds immediately unless a test configures a delay."""
    for name in ("TARGET_TIMEOUT", "LAUNCH_TIMEOUT", "EFFECT_TIMEOUT"):
        monkeypatch.setattr(timeouts, name, 0.0)


@pytest.fixture
def create_phone(start_phone):  # noqa: F811
    return lambda **options: start_phone(Handset(**{"size": (540, 1170), **options}))


@pytest.fixture
def phone(create_phone):
    return create_phone()


@pytest.fixture
def run_task(tmp_path):
    def run_task(phone, instruction, model=None, **options):
        return run_task_on_phone(phone, instruction, tmp_path, model, **options)

    return run_task
