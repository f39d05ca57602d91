"""Fixtures for the tests of the Python API."""

from contextlib import ExitStack

import pytest

from mobile_agent import Agent
from tests.support.runs import start_small_phone


@pytest.fixture
def phone():
    with start_small_phone() as phone:
        yield phone


@pytest.fixture
def agent_factory(phone, tmp_path):
    """A function that creates an `Agent` for `phone`. Its `model` argument is a FakeModelServer, which it starts."""
    with ExitStack() as stack:

        def create_agent(model=None, **options):
            if model:
                options |= {"model": "fake-model", "base_url": stack.enter_context(model).openai_url}
            return stack.enter_context(Agent(phone.connect(), perception="tree", runs_dir=tmp_path, **options))

        yield create_agent
