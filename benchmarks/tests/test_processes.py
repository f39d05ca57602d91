"""The environment of the subprocesses that benchmarks start."""

import json
import sys

from benchmarks.harness.processes import run_agent_process
from mobile_agent.virtual.phone import VirtualPhone

PRINT_ENVIRONMENT_COMMAND = [sys.executable, "-c", "import json, os; print(json.dumps(dict(os.environ)))"]


def test_subprocess_does_not_inherit_adb_server_address_or_settings(monkeypatch):
    with VirtualPhone() as phone, monkeypatch.context() as patch:
        user_variables = {
            "ADB_SERVER_SOCKET": f"tcp:{phone.port}",
            "ANDROID_ADB_SERVER_ADDRESS": "127.0.0.1",
            "ANDROID_ADB_SERVER_HOST": "127.0.0.1",
            "MOBILE_AGENT_MAX_STEPS": "1",
        }
        for name, value in user_variables.items():
            patch.setenv(name, value)
        environment = json.loads(run_agent_process(PRINT_ENVIRONMENT_COMMAND, phone).stdout)
        assert environment.keys().isdisjoint(user_variables)
        assert environment["ANDROID_ADB_SERVER_PORT"] == str(phone.port)
        assert environment["ANDROID_SERIAL"] == phone.serial
