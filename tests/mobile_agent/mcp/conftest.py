"""The in-process MCP server and its client. Each test module provides the `phone` fixture."""

from contextlib import asynccontextmanager

import pytest
from mcp import Client

from mobile_agent.mcp.server import create_server
from mobile_agent.runtime.device_lease import LazyDevice
from mobile_agent.settings import load_settings


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def client_factory(phone, tmp_path):
    """A function that starts an in-process server for `phone`, and yields a connected client."""

    @asynccontextmanager
    async def connect_client(idle_seconds=600, mode="auto", on_elicit=None, **overrides):
        settings = load_settings(perception="tree", runs_dir=tmp_path, **overrides)
        server = create_server(settings, LazyDevice(settings, phone.connect()), idle_seconds)
        async with Client(server, mode=mode, elicitation_callback=on_elicit) as client:
            yield client

    return connect_client
