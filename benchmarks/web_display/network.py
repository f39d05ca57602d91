"""A network namespace with only a loopback interface, which a browser and the server of its page can share."""

import subprocess
from collections.abc import Generator
from contextlib import contextmanager

from benchmarks.harness.errors import BenchmarkError
from tests.support.loopback import LOOPBACK_ONLY

type CommandPrefix = tuple[str, ...]


@contextmanager
def create_network_namespace() -> Generator[CommandPrefix]:
    """Yield the prefix that runs a command in the namespace. This process, and so the model client, stays outside."""
    command = [*LOOPBACK_ONLY, "sh", "-c", "echo ready && exec cat"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as holder:
        if not holder.stdout.readline():
            raise BenchmarkError(
                f"Cannot create a network namespace: {holder.stderr.read().strip()}. "
                "Install iproute2 and allow user namespaces, or pass --no-network-namespace."
            )
        yield ("nsenter", f"--target={holder.pid}", "--user", "--net", "--preserve-credentials")
