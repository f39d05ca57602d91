"""`mobile-agent check`, and the example suite from the command line and from pytest."""

import subprocess
import sys

import pytest
from click.testing import CliRunner

from mobile_agent.cli import root_command
from tests.support.runs import REPOSITORY_ROOT, parse_json_output, run_cli

SUITE = REPOSITORY_ROOT / "examples" / "suite"


@pytest.fixture
def check_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def check_files(files, *arguments):
        for name, text in files.items():
            (tmp_path / name).write_text(text, encoding="utf-8")
        result = CliRunner().invoke(root_command, ["check", *map(str, arguments)])
        return result.exit_code, result.output.splitlines()

    return check_files


def list_locations(lines):
    return [": ".join(line.split(": ")[:2]) for line in lines[:-1]]


def test_every_problem_is_reported_once_with_its_file_and_line(check_files):
    files = {
        "a.txt": '\nTpa Save\nType $who\nRepeat 2 times:\nRun _lib.txt\nCheck: "it is sunny"\nTap A #v9 {}',
        "b.txt": "Run _lib.txt",
        "_lib.txt": "Go home\nAssert the error is gone",
        "_unused.txt": "Type $argument\nErase 0 characters",
    }
    exit_code, lines = check_files(files, ".")
    assert list_locations(lines) == [
        "_lib.txt:2: error", "_unused.txt:2: error", "a.txt:2: needs a model", "a.txt:3: error", "a.txt:4: error",
        "a.txt:6: needs a model", "a.txt:7: error",
    ]  # fmt: skip
    assert "Did you mean: Tap Save" in lines[2]
    assert (exit_code, lines[-1]) == (2, "Checked 2 flows: 5 errors, 2 steps for a model.")


def test_line_in_a_toml_file_and_variables_from_a_setup(check_files):
    text = 'setup = "Get content of Code as $code"\n[[task]]\ninstruction = """\nType $code\nType $other\n"""'
    assert list_locations(check_files({"b.toml": text}, "b.toml")[1]) == ["b.toml:5: error"]
    assert check_files({}, "b.toml", "--secret", "other")[0] == 0


def test_step_for_a_model_is_an_error_only_with_no_model(check_files):
    files = {"a.txt": "Open Shop\nTap the cheapest mug"}
    assert [check_files(files, "a.txt", *options)[0] for options in ((), ("--no-model",), ("none.txt",))] == [0, 2, 2]


def test_example_suite_needs_no_model(check_files):
    summary = "Checked 5 flows: 0 errors, 0 steps for a model."
    assert check_files({}, SUITE, "--data", SUITE / "products.csv", "--no-model") == (0, [summary])


@pytest.mark.extra
@pytest.mark.timeout(400)
def test_example_suite_passes_from_the_command_line(tmp_path):
    options = "--device", "demo", "--perception", "tree", "--no-repair", "--runs-dir", tmp_path, "--json"
    process = run_cli("batch", SUITE, "--data", SUITE / "products.csv", *options, cwd=tmp_path)
    assert [task["message"] for task in parse_json_output(process)["tasks"]] == [""] * 6
    assert process.returncode == 0


@pytest.mark.extra
@pytest.mark.timeout(400)
def test_example_suite_passes_from_pytest(tmp_path, monkeypatch):
    monkeypatch.setenv("MOBILE_AGENT_PERCEPTION", "tree")
    directory = SUITE.copy(tmp_path / "suite")
    command = [sys.executable, "-m", "pytest", directory, "--mobile-agent-device", "demo"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", check=False)
    assert "7 passed" in process.stdout, process.stdout
