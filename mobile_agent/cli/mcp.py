"""`mobile-agent mcp`: starts the MCP server."""

from importlib.util import find_spec
from typing import Any

import click

from mobile_agent.cli.options import RUN_OPTIONS, load_settings_from_flags
from mobile_agent.errors import UsageError


@click.command("mcp")
@RUN_OPTIONS
@click.option(
    "--idle-seconds",
    type=click.FloatRange(0, min_open=True),
    default=120,
    metavar="N",
    help="Release the device after N seconds without a tool call. Default: 120.",
)
def command(idle_seconds: float, **flags: Any) -> None:
    """Serve the device to a coding assistant, using MCP over stdio."""
    if find_spec("mcp") is None:
        raise UsageError(
            "The MCP server requires the mcp extra. In the project directory, run: uv sync --inexact --extra mcp"
        )
    import asyncio

    from mobile_agent.mcp.server import serve_stdio

    asyncio.run(serve_stdio(load_settings_from_flags(flags), idle_seconds))
