"""The pytest plugin, in test sessions that pytester runs."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path
from urllib.request import url2pathname
from xml.etree import ElementTree

import pytest

from tests.support.fake_model_server import FakeModelServer
from tests.support.runs import FINISH, GIVE_UP, REPOSITORY_ROOT, make_tap_reply

pytest_plugins = ["pytester"]

PLUGIN_ARGUMENTS = ("-p", "mobile_agent.pytest_plugin", "-p", "no:cacheprovider")
COUNTER_CONFTEST = """
import pytest
from tests.support.counter_device import CounterDevice

@pytest.fixture
def mobile_agent_options():
    device = CounterDevice()
    device.actions = device.actions[:1]  # without Scroll, a missing target fails immediately
    return {"device": device, "perception": "tree"}
"""
# Replaces `Agent.__init__`, so that a test can read the arguments without opening a device.
ARGUMENT_CONFTEST = """
import pytest
import mobile_agent

@pytest.fixture(autouse=True)
def arguments(monkeypatch):
    arguments = {}
    monkeypatch.setattr(mobile_agent.Agent, "__init__", lambda self, **options: arguments.update(options))
    monkeypatch.setattr(mobile_agent.Agent, "close", lambda self: None)
    monkeypatch.setattr(mobile_agent.Agent, "redact", lambda self, text: text)
    yield arguments
"""


@pytest.fixture
def run_pytest(pytester, monkeypatch):
    """A function that runs the test module `source` in this process. xdist workers are subprocesses."""
    import mobile_agent.runtime.instruction_runner  # noqa: F401 - pytester unloads modules, and NumPy loads only once

    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTHONPATH", str(REPOSITORY_ROOT))
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setattr("mobile_agent.flows.replay.timeouts.TARGET_TIMEOUT", 0)
    monkeypatch.setattr("_pytest.pytester.SysModulesSnapshot.restore", unload_test_modules)

    def run_pytest(source, *arguments, conftest=COUNTER_CONFTEST):
        pytester.makeconftest(conftest)
        pytester.makepyfile(test_app=source)
        return pytester.runpytest_inprocess(*PLUGIN_ARGUMENTS, "--junitxml", "junit.xml", *arguments)

    return run_pytest


def unload_test_modules(_snapshot):
    """Unload only the generated modules. A second import of a product module would duplicate its classes."""
    for name in ("conftest", "test_app"):
        sys.modules.pop(name, None)


def read_cases(pytester):
    return {case.get("name"): case for case in ElementTree.parse(pytester.path / "junit.xml").iter("testcase")}


def get_properties(case):
    return {node.get("name").removeprefix("mobile_agent_"): node.get("value") for node in case.iter("property")}


def test_failed_assertion_names_step_reason_and_report(run_pytest, pytester):
    source = """
        import asyncio
        import pytest

        def test_call(mobile_agent):
            assert mobile_agent.run("Get the value of Count as $count\\nTap Subtract")

        def test_earlier_result(mobile_agent):
            result = asyncio.run(mobile_agent.arun("Assert Panel\\nTap Subtract"))
            mobile_agent.run("Tap Divide")
            assert result.ok, "custom message"

        @pytest.fixture
        def signed_in(mobile_agent):
            assert mobile_agent.run("Assert Panel\\nTap Subtract")

        def test_fixture(signed_in):
            pass
    """
    outcome = run_pytest(source)
    outcome.assert_outcomes(failed=2, errors=1)
    outcome.stdout.fnmatch_lines(["FAILED *test_call - AssertionError: failed at line 2: Tap Subtract"])
    cases = read_cases(pytester)
    for case in cases.values():
        headline, reason, link, *_ = case[-1].get("message").splitlines()
        assert headline.endswith("AssertionError: failed at line 2: Tap Subtract")
        assert 'showed: "Panel"' in reason
        assert Path(url2pathname(link.removeprefix("Report: "), require_scheme=True)).is_file()
    message = cases["test_earlier_result"].findtext("failure")
    assert "custom message" in message
    assert "mobile_agent run 2 of 2: failed at line 1: Tap Divide" in message
    properties = get_properties(cases["test_call"])
    assert Path(properties.pop("report")).is_file()
    assert properties == {"status": "failed", "failed_line": "2", "value.count": "0 taps"}


def test_unrelated_assertion_keeps_its_message_and_links_to_report(run_pytest, pytester):
    source = """
        def test_value(mobile_agent):
            assert not mobile_agent.run("Tap Subtract")
            assert mobile_agent.run("Get the value of Count as $count").values["count"] == "5 taps"
    """
    run_pytest(source).assert_outcomes(failed=1)
    failure = read_cases(pytester)["test_value"].find("failure")
    assert failure.get("message").startswith("AssertionError: assert '0 taps' == '5 taps'")
    assert re.search(r"mobile_agent run 2 of 2: success\nE +Report: file://", failure.text)


def test_agent_failure_names_last_step_and_summary_lists_repair_and_ignored_failure(run_pytest, monkeypatch):
    source = """
        def test_task(mobile_agent):
            assert mobile_agent.run("Increment the counter twice")

        def test_repair(mobile_agent):
            assert mobile_agent.run("Assert Panel\\nTap Increment")

        def test_ignored_result(mobile_agent):
            mobile_agent.run("Assert Panel\\nAssert $a > 2", variables={"a": "1"})
    """
    with FakeModelServer([GIVE_UP, make_tap_reply("Add"), FINISH]) as model:
        monkeypatch.setenv("MOBILE_AGENT_BASE_URL", model.openai_url)
        outcome = run_pytest(source, "--mobile-agent-model", "stand-in")
    outcome.assert_outcomes(failed=1, passed=2)
    outcome.stdout.fnmatch_lines(
        [
            "E * AssertionError: gave_up * step 1: finish*",
            "E * *It cannot be done.*",
            "*::test_repair: repaired line 2: Tap Increment  Report: file://*",
            "*::test_ignored_result: failed_check at line 2: Assert $a > 2  Report: file://*",
        ]
    )


def test_secret_and_key_are_absent_from_output_and_junit(run_pytest, pytester, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-0123456789")
    monkeypatch.setenv("PASSWORD", "hunter2secret")
    source = """
        import os

        def test_leak(mobile_agent, monkeypatch):
            password, key = os.environ["PASSWORD"], os.environ["OPENAI_API_KEY"]
            monkeypatch.setenv("RUN_PIN", password[::-1])
            print(password, key, password[::-1])
            assert mobile_agent.run(f"Tap {password}", secrets=["PASSWORD", "RUN_PIN"])

        def test_unknown_setting(mobile_agent):
            mobile_agent.run("Tap Add", api_key=os.environ["OPENAI_API_KEY"])
    """
    outcome = run_pytest(source, "--showlocals", "--log-level", "DEBUG", "-rA", "-o", "junit_logging=all")
    outcome.assert_outcomes(failed=2)
    for output in (outcome.stdout.str(), (pytester.path / "junit.xml").read_text()):
        assert "$PASSWORD $OPENAI_API_KEY $RUN_PIN" in output
        assert not re.search("hunter2secret|sk-test-0123456789|terces2retnuh", output)


def test_invalid_settings_file_is_an_error_without_traceback(run_pytest, pytester):
    pytester.makefile(".toml", settings='api_key = "sk-test-0123456789"')
    outcome = run_pytest("def test_app(mobile_agent): pass", "--mobile-agent-config=settings.toml", "--showlocals")
    outcome.assert_outcomes(errors=1)
    outcome.stdout.fnmatch_lines(["mobile_agent: *settings.toml has the unknown key 'api_key'*"])
    assert "sk-test" not in outcome.stdout.str()


@pytest.mark.parametrize(
    ("fixture_options", "arguments", "expected"),
    [
        ({}, (), ("ini-1", "ini", "ini.toml")),
        ({"device": "fixture", "model": "fixture"}, (), ("fixture", "fixture", "ini.toml")),
        (
            {"device": "fixture", "model": "fixture"},
            ("--mobile-agent-device=virtual", "--mobile-agent-model=flag", "--mobile-agent-config=flag.toml"),
            ("demo", "flag", "flag.toml"),
        ),
    ],
)
def test_flags_override_fixture_and_fixture_overrides_ini(run_pytest, pytester, fixture_options, arguments, expected):
    pytester.makeini("[pytest]\nmobile_agent_device=ini-1 ini-2\nmobile_agent_model=ini\nmobile_agent_config=ini.toml")
    source = f"""
        import pytest

        @pytest.fixture
        def mobile_agent_options():
            return {fixture_options}

        def test_app(mobile_agent, arguments):
            assert (arguments["device"], arguments["model"], arguments["config"].name) == {expected}
            assert arguments["config"].is_absolute()
    """
    run_pytest(source, *arguments, conftest=ARGUMENT_CONFTEST).assert_outcomes(passed=1)


def test_plugin_imports_nothing_but_itself():
    code = "import sys, pytest; old = {*sys.modules}; import mobile_agent.pytest_plugin; print(*{*sys.modules} - old)"
    output = subprocess.check_output([sys.executable, "-c", code], cwd=REPOSITORY_ROOT, text=True)
    assert sorted(output.split()) == ["mobile_agent", "mobile_agent.pytest_plugin"]
    project = tomllib.loads((REPOSITORY_ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert project["entry-points"]["pytest11"] == {"mobile_agent": "mobile_agent.pytest_plugin"}


XDIST_ARGUMENTS = ("-p", "xdist.plugin")


@pytest.mark.extra
def test_each_worker_has_one_device_and_replacement_inherits_that_of_crashed_worker(run_pytest, pytester):
    source = """
        import os, time
        import pytest

        @pytest.mark.parametrize("number", range(12))
        def test_app(mobile_agent, arguments, worker_id, number):
            if arguments:
                with open(f"{worker_id}.device", "w") as file:
                    file.write(arguments["device"])
            if worker_id == "gw0":
                os._exit(1)
            deadline = time.monotonic() + 60
            while not os.path.exists("gw2.device") and time.monotonic() < deadline:
                time.sleep(0.05)
    """
    arguments = (*XDIST_ARGUMENTS, "-n", "auto", "--mobile-agent-device", "A,B")
    run_pytest(source, *arguments, conftest=ARGUMENT_CONFTEST).assert_outcomes(passed=11, failed=1)
    devices = {path.stem: path.read_text() for path in pytester.path.glob("*.device")}
    assert devices == {"gw0": "A", "gw1": "B", "gw2": "A"}


@pytest.mark.extra
def test_too_few_devices_is_an_error_only_in_tests_that_use_fixture(run_pytest):
    source = "def test_app(mobile_agent): pass\ndef test_unit(): pass"
    outcome = run_pytest(source, *XDIST_ARGUMENTS, "-n", "2", *["--mobile-agent-device=A"] * 2, conftest="")
    outcome.assert_outcomes(passed=1, errors=1)
    outcome.stdout.fnmatch_lines(["*2 xdist workers need 2 devices, but --mobile-agent-device names A. *-n 1."])


@pytest.mark.extra
def test_each_test_of_each_worker_gets_new_demo_phone(run_pytest, pytester, monkeypatch):
    monkeypatch.setenv("MOBILE_AGENT_PERCEPTION", "tree")
    source = """
        import pytest

        @pytest.mark.parametrize("number", range(4))
        def test_app(mobile_agent, number):
            assert mobile_agent.run("Assert Calculator\\nOpen com.example.notes\\nAssert Gift ideas")
    """
    outcome = run_pytest(source, *XDIST_ARGUMENTS, "-n", "2", "--mobile-agent-device=virtual", conftest="")
    outcome.assert_outcomes(passed=4)
    assert {get_properties(case)["status"] for case in read_cases(pytester).values()} == {"success"}
