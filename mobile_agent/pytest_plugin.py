"""The pytest plugin: the `mobile_agent` fixture, its options, and its failure messages. docs/pytest.md describes it.

pytest imports this module in every project of the environment, so the public API is imported only inside functions.
"""

import itertools
import os
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from mobile_agent import Agent, Result, Step, Stream

_DEMO_DEVICE_NAMES = ("demo", "virtual")
_DEVICE_INDEX_KEY = "mobile_agent_device_index"  # in the `workerinput` of an xdist worker
_WARNING_PROPERTY = "mobile_agent_warning"
# pytest shortens a repr in an assertion's explanation to its first and last 118 characters.
_REPR_PREFIX_LENGTH = 100
_REPORT_TEXT_FIELDS = ("longrepr", "sections", "user_properties")
_STRUCTURAL_KEYS = ("type", "style")  # of a serialized traceback


class _AgentCache:
    """Keeps the agent of the previous test, and thereby its loaded models, as long as the options are equal."""

    def __init__(self) -> None:
        self.streams: list[Stream[Any]] = []  # of the current test
        self._options: dict[str, Any] = {}
        self._agent: Agent | None = None

    def get_agent(self, options: dict[str, Any]) -> Agent:
        from mobile_agent import Agent

        self.streams = []
        if self._agent is None or options != self._options:
            cache = self

            class RecordingAgent(Agent):
                def stream(self, instruction: Any, **arguments: Any) -> Any:
                    """`run` and `arun` also call this method."""
                    cache.streams.append(stream := super().stream(instruction, **arguments))
                    return stream

                def __repr__(self) -> str:
                    return "mobile_agent"

            self._agent, self._options = RecordingAgent(**options), options
        return self._agent


_AGENT_KEY = pytest.StashKey["Agent"]()
_STREAMS_KEY = pytest.StashKey[list["Stream[Any]"]]()
_DEVICE_INDEXES_KEY = pytest.StashKey[dict[Any, int]]()  # by xdist node, in the controlling process


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("mobile_agent", "Mobile Agent")
    device_help = "A serial, HOST:PORT, demo or desktop. Give one for each xdist worker, or demo for all of them."
    model_help = "The model of the agents. Without a model, only flows run."
    config_help = "A TOML or JSON settings file."
    group.addoption("--mobile-agent-device", action="append", metavar="DEVICE", help=device_help)
    group.addoption("--mobile-agent-model", metavar="NAME", help=model_help)
    group.addoption("--mobile-agent-config", metavar="FILE", help=config_help)
    parser.addini("mobile_agent_device", device_help, type="args")
    parser.addini("mobile_agent_model", model_help)
    parser.addini("mobile_agent_config", config_help)


@pytest.fixture(scope="session")
def mobile_agent_options() -> dict[str, Any]:
    """The keyword arguments of the `Agent` of `mobile_agent`. Override this fixture, in any scope, to set them."""
    return {}


@pytest.fixture(scope="session")
def _mobile_agent_cache() -> _AgentCache:
    return _AgentCache()


@pytest.fixture(name="mobile_agent")
def provide_agent(
    request: pytest.FixtureRequest, mobile_agent_options: dict[str, Any], _mobile_agent_cache: _AgentCache
) -> Iterator[Agent]:
    """An `Agent` on this worker's device. The device is closed after the test, so each test gets a new demo phone."""
    from mobile_agent import UsageError

    try:
        agent = _mobile_agent_cache.get_agent(_resolve_options(request.config, mobile_agent_options))
    except UsageError as error:
        # A traceback would print the arguments of each frame, which may contain a key.
        raise pytest.fail.Exception(f"mobile_agent: {error}", pytrace=False) from None
    request.node.stash[_AGENT_KEY], request.node.stash[_STREAMS_KEY] = agent, _mobile_agent_cache.streams
    yield agent
    agent.close()
    for result in _list_results(request.node):
        request.node.user_properties.extend(_list_properties(result))


def _resolve_options(config: pytest.Config, fixture_options: dict[str, Any]) -> dict[str, Any]:
    """Return the agent's arguments. The command line overrides `fixture_options`, which override the ini file."""
    options = dict(fixture_options)
    if model := config.getoption("mobile_agent_model") or options.get("model") or config.getini("mobile_agent_model"):
        options["model"] = model
    # A test may change the working directory, so the path of the settings file is made absolute.
    if path := config.getoption("mobile_agent_config"):
        options["config"] = config.invocation_params.dir / Path(path).expanduser()
    elif "config" not in options and (path := config.getini("mobile_agent_config")):
        options["config"] = (config.inipath.parent if config.inipath else config.rootpath) / Path(path).expanduser()
    if (devices := config.getoption("mobile_agent_device")) or "device" not in options:
        devices = devices or config.getini("mobile_agent_device") or [os.environ.get("MOBILE_AGENT_DEVICE", "")]
        options["device"] = _select_device(_parse_devices(devices), getattr(config, "workerinput", {}))
    return options


def _parse_devices(values: list[str]) -> list[str]:
    """Return the devices in `values`, which may be separated by commas. Only the demo phone may occur twice."""
    devices: list[str] = []
    for name in ",".join(values).split(","):
        if name.strip() in _DEMO_DEVICE_NAMES:
            devices.append("demo")
        elif name.strip() and name.strip() not in devices:
            devices.append(name.strip())
    return devices


def _select_device(devices: list[str], worker_input: dict[str, Any]) -> str | None:
    """Return the device of this process, or None for the default. `worker_input` is empty without xdist."""
    from mobile_agent import UsageError

    worker_count = worker_input.get("workercount", 1)
    if worker_count == 1 or set(devices) == {"demo"}:
        return devices[0] if devices else None
    if len(devices) < worker_count:
        raise UsageError(
            f"{worker_count} xdist workers need {worker_count} devices, but --mobile-agent-device names "
            f"{', '.join(devices) or 'none'}. Repeat that option for each worker, set it to demo, "
            f"or use -n {max(1, len(devices))}."
        )
    device_index: int = worker_input[_DEVICE_INDEX_KEY]
    return devices[device_index]


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> int | None:
    """Make `-n auto` start one worker for each device on the command line."""
    devices = _parse_devices(config.getoption("mobile_agent_device") or [])
    return len(devices) if set(devices) - {"demo"} else None


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    """Assign the lowest unused device index. A worker's ID cannot be used: the replacement of a crashed one is new."""
    indexes = node.config.stash.setdefault(_DEVICE_INDEXES_KEY, {})
    indexes[node] = next(index for index in itertools.count() if index not in indexes.values())
    node.workerinput[_DEVICE_INDEX_KEY] = indexes[node]


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Any) -> None:
    node.config.stash[_DEVICE_INDEXES_KEY].pop(node, None)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Add the test's runs to its exception, and redact the report."""
    if _AGENT_KEY not in item.stash:
        return (yield)
    if call.excinfo and isinstance(call.excinfo.value, Exception):
        _annotate_error(call.excinfo.value, _list_results(item))
    report = yield
    if report.when == "call" and report.passed:
        # The JUnit XML has the properties of the teardown report, which are copied from `item`.
        warnings = [(_WARNING_PROPERTY, text) for result in _list_results(item) for text in _list_warnings(result)]
        item.user_properties.extend(warnings)
        report.user_properties.extend(warnings)
    _redact_report(report, item.stash[_AGENT_KEY].redact, item.config)
    return report


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    """List the passed tests that had a repair or an unsuccessful run, which pytest would otherwise not show."""
    lines = [
        f"{report.nodeid}: {value}"
        for report in terminalreporter.stats.get("passed", ())
        for name, value in getattr(report, "user_properties", ())
        if name == _WARNING_PROPERTY
    ]
    if lines:
        terminalreporter.section("Mobile Agent: passed with a repair or an unsuccessful run", yellow=True)
        terminalreporter.line("\n".join(lines))


def _list_results(item: pytest.Item) -> list[Result[Any]]:
    from mobile_agent import UsageError

    results = []
    for stream in item.stash[_STREAMS_KEY]:
        with suppress(UsageError):  # the run has not started or has not ended
            results.append(stream.result)
    return results


def _annotate_error(error: Exception, results: list[Result[Any]]) -> None:
    """Start the message of `error` with the failed result that it asserts, and add the other runs as notes."""
    explanation = str(error) if isinstance(error, AssertionError) else ""
    asserted_result = next(
        (result for result in reversed(results) if not result and repr(result)[:_REPR_PREFIX_LENGTH] in explanation),
        None,
    )
    for run_number, result in enumerate(results, 1):
        headline = _format_failure(result) if not result else "success"
        details = list(filter(None, [result.message if result.run_dir else "", _format_report_link(result)]))
        if result is asserted_result:
            error.args = ("\n".join([headline, *details, explanation]),)
        elif not result or result is results[-1]:
            error.add_note("\n".join([f"mobile_agent run {run_number} of {len(results)}: {headline}", *details]))


def _format_failure(result: Result[Any]) -> str:
    """Return one line with the status of `result` and the step at which its run ended."""
    steps = _read_steps(result)
    if result.failed_line is not None:
        line, file = result.failed_line, result.failed_file
        line_texts = [step.intent for step in steps if (step.line, step.file, step.by) == (line, file, "flow")]
        location = f" at line {line}{file and f' of {file}'}" + (f": {line_texts[-1]}" if line_texts else "")
    elif steps:
        location = f" {'at' if steps[-1].failed else 'after'} step {steps[-1].number}: {steps[-1].summary}"
    else:
        location = " before the first step" if result.run_dir else f": {result.message}"
    return " ".join(f"{result.status}{location}".split())


def _read_steps(result: Result[Any]) -> tuple[Step, ...]:
    from mobile_agent import UsageError, read_run

    with suppress(OSError, UsageError):
        return read_run(result.run_dir).steps if result.run_dir else ()
    return ()


def _find_report(result: Result[Any]) -> Path | None:
    return path if result.run_dir and (path := result.run_dir / "report.html").exists() else None


def _format_report_link(result: Result[Any]) -> str:
    return f"Report: {path.as_uri()}" if (path := _find_report(result)) else ""


def _list_warnings(result: Result[Any]) -> list[str]:
    texts = [f"repaired line {repair.location}: {repair.text}" for repair in result.repairs]
    texts += [] if result else [_format_failure(result)]
    return [f"{text}  {_format_report_link(result)}".rstrip() for text in texts]


def _list_properties(result: Result[Any]) -> list[tuple[str, str]]:
    properties = [
        ("status", result.status),
        ("report", _find_report(result)),
        ("failed_line", result.failed_line),
        ("failed_file", result.failed_file or None),
        *(("repaired_line", repair.location) for repair in result.repairs),
        *((f"value.{name}", value) for name, value in result.values.items()),
    ]
    return [(f"mobile_agent_{name}", str(value)) for name, value in properties if value is not None]


def _redact_report(report: pytest.TestReport, redact: Callable[[str], str], config: pytest.Config) -> None:
    """Redact the traceback, the captured output and the properties of `report`, and keep their structure."""

    def redact_value(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: item if key in _STRUCTURAL_KEYS else redact_value(item) for key, item in value.items()}
        if type(value) in (list, tuple):
            return type(value)(map(redact_value, value))
        return redact(value) if isinstance(value, str) else value

    data = config.hook.pytest_report_to_serializable(config=config, report=report)
    changes = {name: value for name in _REPORT_TEXT_FIELDS if (value := redact_value(data[name])) != data[name]}
    if changes:
        redacted_report = config.hook.pytest_report_from_serializable(config=config, data=data | changes)
        for name in changes:
            setattr(report, name, getattr(redacted_report, name))
