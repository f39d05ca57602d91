"""A temporary Gitea server on loopback, in offline mode, with one user."""

import json
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.harness.errors import BenchmarkError
from benchmarks.web_display.network import CommandPrefix

USER_NAME, PASSWORD = "dev", "benchmark-password"
START_TIMEOUT = 120

# Every process in the network namespace has user ID 0, which Gitea accepts only with the first setting.
_CONFIG_TEMPLATE = """
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
APP_NAME = Gitea
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
DISABLE_WEBHOOKS = true
[repository]
DISABLE_MIGRATIONS = true
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[actions]
ENABLED = false
[cron.update_checker]
ENABLED = false
[ui.notification]
EVENT_SOURCE_UPDATE_TIME = -1
[log]
LEVEL = Error
"""


@dataclass(frozen=True)
class GiteaApi:
    """The REST API. It is called with curl, which can run in the server's network namespace."""

    url: str
    token: str
    command_prefix: CommandPrefix

    def send_request(self, method: str, path: str, *curl_options: str, **body: Any) -> Any:
        headers = ["-H", f"Authorization: token {self.token}", "-H", "Content-Type: application/json"]
        data = ["--data-raw", json.dumps(body)] if body else []
        command = ["curl", "-sS", "--fail-with-body", "--noproxy", "*", "-X", method, *headers, *data, *curl_options]
        return json.loads(_run_command([*self.command_prefix, *command, f"{self.url}api/v1{path}"]) or "null")


@contextmanager
def start_gitea(executable: str | None, command_prefix: CommandPrefix) -> Generator[GiteaApi]:
    executable = find_gitea(executable)
    with socket.create_server(("127.0.0.1", 0)) as probe_socket:
        port = probe_socket.getsockname()[1]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        config_path = Path(directory, "app.ini")
        config_path.write_text(_CONFIG_TEMPLATE.format(port=port), encoding="utf-8")
        command = [*command_prefix, executable, "--work-path", directory, "--config", str(config_path)]
        _run_command([*command, "migrate"])
        user_options = ["--username", USER_NAME, "--password", PASSWORD, "--email", f"{USER_NAME}@example.com"]
        output = _run_command([*command, "admin", "user", "create", *user_options, "--admin", "--access-token"])
        token = next(line.split()[-1] for line in output.splitlines() if "token" in line)
        api = GiteaApi(f"http://127.0.0.1:{port}/", token, command_prefix)
        with subprocess.Popen([*command, "web"], stdout=subprocess.DEVNULL) as server:
            try:
                retry_options = ("--retry", str(START_TIMEOUT), "--retry-delay", "1", "--retry-connrefused")
                api.send_request("GET", "/version", *retry_options)
                yield api
            finally:
                server.kill()


def find_gitea(executable: str | None) -> str:
    if not (path := shutil.which(executable or "gitea")):
        raise BenchmarkError(f"{executable or 'gitea'} is not an executable. Install Gitea, and pass --gitea PATH.")
    return str(Path(path).absolute())


def _run_command(command: list[str]) -> str:
    process = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8")
    if process.returncode:
        raise BenchmarkError(f"{command[-1]} failed: {process.stdout[-500:]} {process.stderr[-500:]}")
    return process.stdout
