"""Runs the peer, the agent that the product is compared with, against a fake server that replies in AutoGLM format."""

import json
import os
import shlex
import threading
import time
from collections.abc import Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple, Self

import click

from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.processes import TimedProcess, run_agent_process
from controller.android.adb.client import find_adb
from controller.android.input.ime import ADB_KEYBOARD
from mobile_agent.virtual.phone import VirtualPhone

# Open-AutoGLM's costs under the timing model. They are used when --peer is not given.
BASELINE_STEP_SECONDS = 4.06
BASELINE_TYPING_SECONDS = 4.0
BASELINE_FINISH_SECONDS = 2.8  # one capture and one model call
BASELINE_STEP_KILOBYTES = 727

PEER_OPTION = click.option(
    "--peer",
    "peer_command",
    metavar="COMMAND",
    help="Open-AutoGLM's command line, with {base_url}, {serial} and {instruction}. Default: a fixed baseline.",
)


class PeerRequest(NamedTuple):
    start_time: float  # time.time()
    end_time: float
    body_size: int  # bytes


def format_action(name: str, **arguments: object) -> str:
    """Return an action in AutoGLM's format, such as `do(action="Tap", element=[500, 500])`."""
    # The peer extracts typed text from between its quotes verbatim, so string values are not escaped.
    pairs = (f'{key}="{value}"' if isinstance(value, str) else f"{key}={value}" for key, value in arguments.items())
    return f"do({', '.join([f'action={json.dumps(name)}', *pairs])})"


def estimate_baseline_seconds(route: Sequence[str]) -> float:
    """Estimate the peer's time for the actions in `route`, excluding its start-up and the duration of swipes."""
    typing_count = sum(action.startswith('do(action="Type"') for action in route)
    return len(route) * BASELINE_STEP_SECONDS + typing_count * BASELINE_TYPING_SECONDS + BASELINE_FINISH_SECONDS


def run_peer(
    command_template: str, phone: VirtualPhone, instruction: str, route: Sequence[str], model_delay: float
) -> tuple[TimedProcess, list[PeerRequest]]:
    """Run the peer while its model replies with the actions in `route`, each after `model_delay` seconds."""
    # The peer's setup guide requires adb on the PATH and an enabled ADB Keyboard.
    search_path = os.pathsep.join([str(Path(find_adb(None)).parent), os.environ["PATH"]])
    phone.settings["enabled_input_methods"] += f":{ADB_KEYBOARD}"
    replies = [*route, 'finish(message="Done")']
    with _PeerModelServer(replies, model_delay) as server:
        placeholders = {"base_url": server.url, "serial": phone.serial, "instruction": instruction}
        try:
            command = [argument.format_map(placeholders) for argument in shlex.split(command_template)]
            process = run_agent_process(command, phone, {"PATH": search_path})
        except (KeyError, ValueError, OSError) as error:
            raise BenchmarkError(
                f"Cannot run --peer={command_template!r}: {error!r}. "
                f"Check the executable, and use only these placeholders: {', '.join(placeholders)}."
            ) from None
    if len(server.log) != len(replies):
        output = (process.stdout + process.stderr)[-2000:]
        raise BenchmarkError(f"The peer made {len(server.log)} model requests, not {len(replies)}. Output:\n{output}")
    return process, server.log


class _PeerModelServer(ThreadingHTTPServer):
    """Unlike `FakeModelServer`, it streams its responses and accepts a complete conversation."""

    def __init__(self, replies: list[str], delay: float) -> None:
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self._replies = replies
        self._delay = delay
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.log: list[PeerRequest] = []

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def serve_reply(self, body: bytes, start_time: float) -> str:
        """Log the request, and return the next reply once the delay since `start_time` has elapsed."""
        # A request without an image is the peer's connection check, which is neither delayed nor logged.
        if b'"image_url"' not in body:
            return "Ready"
        reply = self._replies[min(len(self.log), len(self._replies) - 1)]
        time.sleep(max(start_time + self._delay - time.time(), 0))
        self.log.append(PeerRequest(start_time, time.time(), len(body)))
        return reply


class _RequestHandler(BaseHTTPRequestHandler):
    server: _PeerModelServer
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        start_time = time.time()
        is_streaming = json.loads(body).get("stream")
        message = {"content": self.server.serve_reply(body, start_time)}
        choice = {"index": 0, "finish_reason": "stop", "delta" if is_streaming else "message": message}
        response = json.dumps({"id": "1", "choices": [choice]})
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if is_streaming else "application/json")
        self.end_headers()
        self.wfile.write((f"data: {response}\n\ndata: [DONE]\n\n" if is_streaming else response).encode())

    def log_message(self, *_: object) -> None:
        pass
