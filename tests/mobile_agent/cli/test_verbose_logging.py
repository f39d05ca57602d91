"""Tests of `--verbose`."""

import logging
import re

import pytest
from click.testing import CliRunner

from mobile_agent.cli import SUBCOMMANDS, root_command
from mobile_agent.cli.verbose_logging import enable_debug_logging
from tests.support.fake_model_server import FakeModelServer
from tests.support.runs import FINISH, run_cli, start_small_phone

API_KEY = "sk-private-test-key"
SECRET = "swordfish-8731"
LOG_LINE_PATTERN = re.compile(r"^\d\d:\d\d:\d\d\.\d{3} DEBUG (\w+)[\w.]*: ", re.MULTILINE)


@pytest.mark.parametrize("provider", ["openai", "dashscope"])
def test_verbose_log_contains_neither_secret_nor_key_nor_prompt(tmp_path, provider):
    script = [{"action": "tap", "label": "New note"}, {"action": "type", "text": "$CODE"}, FINISH]
    with start_small_phone() as phone, FakeModelServer(script, key=API_KEY) as model:
        phone.display.launch_app("com.example.notes")
        base_url = model.openai_url if provider == "openai" else model.dashscope_url
        process = run_cli(
            *("--instruction", "Put my code in a note", "--verbose", "--perception", "tree"),
            *("--model", "m", "--provider", provider, "--base-url", base_url, "--key-variable", "MODEL_KEY"),
            *("--secret", "CODE@com.example.notes"),
            cwd=tmp_path,
            phone=phone,
            environment={"MODEL_KEY": API_KEY, "CODE": SECRET},
        )
    assert process.returncode == 0, process.stderr
    assert SECRET in phone.display.dump_ui_tree()
    package_names = set(LOG_LINE_PATTERN.findall(process.stderr))
    assert {"mobile_agent"} <= package_names <= {"agents", "controller", "mobile_agent", "perception"}
    for private_text in (SECRET, API_KEY, model.get_requests("decision")[0].system.splitlines()[0]):
        assert private_text not in process.stderr + process.stdout


@pytest.mark.parametrize("subcommand", SUBCOMMANDS)
def test_every_subcommand_accepts_verbose(subcommand):
    assert "--verbose" in CliRunner().invoke(root_command, [subcommand, "--help"]).stdout


def test_debug_logging_is_limited_to_the_project_and_to_the_context(capsys):
    with enable_debug_logging(), enable_debug_logging():
        logging.getLogger("controller.android").debug("escape \x1b[2J")
        logging.getLogger("httpx").debug("library record")
    logging.getLogger("controller.android").debug("record after exit")
    (line,) = capsys.readouterr().err.splitlines()
    assert LOG_LINE_PATTERN.sub("", line) == "escape \ufffd[2J"
