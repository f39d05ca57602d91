"""End-to-end tests of the run command, `python run.py --instruction ...`."""

import os
import pty
import signal
import subprocess
import sys
import time

import pytest
from click.testing import CliRunner

from mobile_agent.cli import root_command
from mobile_agent.records.run_directory import read_run
from mobile_agent.virtual.phone import AdbServer
from tests.support.fake_model_server import NO_RESPONSE, FakeModelServer
from tests.support.runs import FINISH, REPOSITORY_ROOT, parse_json_output, run_cli, start_small_phone

API_KEY = "sk-private-test-key"


def test_demo_flow_runs_without_setup_or_key(tmp_path):
    flow_path = REPOSITORY_ROOT / "examples" / "copy-note.txt"
    process = run_cli("--device", "demo", "--instruction", flow_path, "--json", cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    assert {"status": "success", "steps": 6, "model_calls": 0}.items() <= parse_json_output(process).items()
    assert 'tap "Send"' in process.stderr


def test_answer_is_printed_to_stdout_without_control_characters(tmp_path):
    with (
        start_small_phone() as phone,
        FakeModelServer([FINISH | {"answer": "十四\x1b[2J", "intent": "[bold]\x1b]0;x"}]) as model,
    ):
        flags = ("--model", "m", "--base-url", model.openai_url, "--perception", "tree")
        process = run_cli("--instruction", "版本？", *flags, cwd=tmp_path, phone=phone)
    assert (process.returncode, process.stdout[:2]) == (0, "十四")
    assert "\x1b" not in process.stdout + process.stderr
    assert "[bold]" in process.stderr


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["--instruction", "open Notes"], "USB debugging"),
        (["--instruction", "Say hi", "--model", "gpt-5.5"], "OPENAI_API_KEY"),
        (["--instruction", " \n"], "empty"),
        (["--instruction", "typo.txt"], "no file typo.txt"),
        (["--instruction", "x", "--var", "name"], "NAME=VALUE, with an ASCII = sign, and got 'name'"),
        (["--instruction", "x", "--secret", "NOT_SET"], "not set"),
    ],
)
def test_setup_error_prints_short_message_and_exits_with_2(tmp_path, arguments, expected_message):
    with AdbServer() as empty_adb_server:
        process = run_cli(*arguments, "--json", cwd=tmp_path, phone=empty_adb_server)
    assert (process.returncode, parse_json_output(process)["status"]) == (2, "setup_error")
    assert expected_message in process.stderr
    assert len(process.stderr) < 500


@pytest.mark.parametrize(
    ("server_options", "expected_exit_code", "expected_message"),
    [({"key": "another"}, 2, "key"), ({}, 1, "no usable action")],
    ids=["key", "reply"],
)
def test_invalid_key_or_unparsable_response_fails_without_leaking_the_key(
    tmp_path, server_options, expected_exit_code, expected_message
):
    with start_small_phone() as phone, FakeModelServer(["I would tap it."], **server_options) as model:
        flags = ("--model", "m", "--base-url", model.openai_url, "--key-variable", "K", "--perception", "tree")
        process = run_cli("--instruction", "Say hi", *flags, cwd=tmp_path, phone=phone, environment={"K": API_KEY})
    assert process.returncode == expected_exit_code
    assert expected_message in process.stderr
    assert "Traceback" not in process.stderr
    file_contents = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert API_KEY not in process.stderr + file_contents.decode(errors="ignore")


@pytest.mark.parametrize(
    ("signal_number", "expected_exit_code"),
    [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGHUP, 130), (signal.SIGKILL, -9)],
)
def test_signal_preserves_the_run_directory(tmp_path, signal_number, expected_exit_code):
    with start_small_phone() as phone, FakeModelServer([{"action": "type", "text": "你好"}, NO_RESPONSE]) as model:
        original_ime = phone.settings["default_input_method"]
        phone.display.launch_app("com.example.chat")
        flags = ("--model", "m", "--base-url", model.openai_url, "--perception", "tree")
        with subprocess.Popen(
            [sys.executable, REPOSITORY_ROOT / "run.py", "--instruction", "Say hi", *flags],
            cwd=tmp_path,
            env=os.environ | {"ANDROID_ADB_SERVER_PORT": str(phone.port)},
            stdin=subprocess.DEVNULL,
            # A shell's background jobs inherit an ignored SIGINT, and nohup ignores SIGHUP.
            preexec_fn=lambda: [signal.signal(number, signal.SIG_DFL) for number in (signal.SIGINT, signal.SIGHUP)],
        ) as process:
            while len(model.get_requests("decision")) < 2 and process.poll() is None:
                time.sleep(0.05)
            process.send_signal(signal_number)
    saved_run = read_run(next((tmp_path / "runs").iterdir()))
    assert process.returncode == expected_exit_code
    assert saved_run.steps[0].action == {"action": "type", "text": "你好"}
    assert saved_run.screenshot(saved_run.steps[0].after).exists()
    assert signal_number == signal.SIGKILL or phone.settings["default_input_method"] == original_ime


def test_input_typed_before_the_approval_prompt_is_discarded(tmp_path):
    primary_fd, secondary_fd = pty.openpty()
    os.write(primary_fd, b"y\n")
    flow = "open Shop, Tap Desk lamp, Tap Buy now"
    with (
        start_small_phone() as phone,
        subprocess.Popen(
            [sys.executable, REPOSITORY_ROOT / "run.py", "--instruction", flow, "--perception", "tree"],
            cwd=tmp_path,
            env=os.environ | {"ANDROID_ADB_SERVER_PORT": str(phone.port)},
            stdin=secondary_fd,
            stderr=subprocess.PIPE,
        ) as process,
    ):
        stderr_output = b""
        while b"[y/N]" not in stderr_output and (chunk := process.stderr.read1()):
            stderr_output += chunk
        os.write(primary_fd, b"n\n")
        process.communicate()
    assert (process.returncode, phone.display.shop.orders) == (1, [])


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--task", "Say hi"], "Did you mean '--instruction'?"),
        (["--prompt=Say hi"], "Did you mean '--instruction'?"),
        (["--API_url", "x"], "Did you mean '--base-url'?"),
        (["--token", API_KEY], "OPENAI_API_KEY"),
        ([f"--api-key={API_KEY}"], "OPENAI_API_KEY"),
        (["--qwen_api", API_KEY], "DASHSCOPE_API_KEY"),
        (["--caption_call_method", "api"], "caption_model"),
        (["--reflection_switch", "False"], "Did you mean '--no-reflection'?"),
        (["-s", "R5CT10"], "Did you mean '--device'?"),
        (["--timeout", "9"], "MOBILE_AGENT_MODEL_TIMEOUT"),
        (["--temperature", "1"], "--model-parameter temperature=VALUE"),
        (["--debug"], "Did you mean '--verbose'?"),
        (["--instructoin", "x"], "--instruction"),
        (["batch", "tasks.txt", "--serial", "x"], "Did you mean '--device'?"),
        (["doctor", "--api-base", "x"], "Did you mean '--base-url'?"),
    ],
)
def test_unknown_option_hint_names_the_replacement(arguments, expected):
    result = CliRunner().invoke(root_command, arguments)
    assert result.exit_code == 2
    assert expected in result.stderr and API_KEY not in result.stderr
