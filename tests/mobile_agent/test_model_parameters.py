"""Tests that user-defined request parameters from each settings source reach the model server."""

import threading

import pytest

from agents.errors import SetupError
from agents.llm.client import create_client
from agents.llm.messages import Prompt
from mobile_agent import Agent
from mobile_agent.cli.options import load_settings_from_flags
from mobile_agent.errors import UsageError
from mobile_agent.runtime.factory import create_team, resolve_endpoint
from mobile_agent.settings import load_settings
from tests.support.context_fixtures import make_context, make_endpoint
from tests.support.fake_model_server import ErrorResponse, FakeModelServer, make_parameter_error
from tests.support.runs import FINISH, run_cli, start_small_phone

parametrize_provider = pytest.mark.parametrize("provider", ["openai", "dashscope"])


def send_request(server, provider, parameters, model_name="fake-model"):
    """Send one request to `server`, and return the request parameters that it received."""
    create_client(make_endpoint(server, model_name, provider, parameters=parameters)).send_request(
        "caption", Prompt("", "?")
    )
    return server.log[-1].options


@parametrize_provider
def test_parameters_are_sent_and_override_the_defaults(provider):
    parameters = {"temperature": 0.7, "custom": {"values": [1, "二"]}, "max_completion_tokens": 9, "top_p": None}
    with FakeModelServer() as server:
        sent_parameters = send_request(server, provider, parameters, "autoglm-phone")
    assert (sent_parameters["temperature"], sent_parameters["custom"], sent_parameters["max_completion_tokens"]) == (
        0.7,
        {"values": [1, "二"]},
        9,
    )
    assert sent_parameters["frequency_penalty"] == 0.2
    assert not {"max_tokens", "top_p"} & sent_parameters.keys()


def test_thinking_parameter_replaces_all_default_thinking_parameters():
    with FakeModelServer() as server:
        sent_parameters = send_request(server, "openai", {"reasoning_effort": "high"}, "deepseek-flash")
    assert sent_parameters["reasoning_effort"] == "high"
    assert not {"thinking", "chat_template_kwargs"} & sent_parameters.keys()


@parametrize_provider
@pytest.mark.parametrize(
    ("name", "rejection"),
    [
        ("temperature", make_parameter_error("temperature")),
        ("vl_high_resolution_images", make_parameter_error("vl_high_resolution_images")),
        ("reasoning_effort", ErrorResponse(400, "", "Function tools with reasoning_effort are not supported")),
        ("top_k", ErrorResponse(400, "", "Invalid request")),
    ],
)
def test_rejected_user_parameter_raises_and_is_not_dropped(provider, name, rejection):
    with FakeModelServer(caption=[rejection, "ok"]) as server, pytest.raises(SetupError, match=f"parameters? {name}=2"):
        send_request(server, provider, {name: 2})
    assert len(server.log) == 1


def test_rejected_default_is_dropped_and_user_parameters_are_retained():
    with FakeModelServer(caption=[make_parameter_error("temperature"), "ok"]) as server:
        sent_parameters = send_request(server, "openai", {"n": 1})
    assert sent_parameters["n"] == 1 and "temperature" not in sent_parameters


def test_each_server_receives_only_its_configured_parameters(tmp_path):
    with FakeModelServer([FINISH]) as main_server, FakeModelServer() as other_server:
        (tmp_path / "settings.toml").write_text(f"""
            model = "a"
            base_url = "{main_server.openai_url}"
            model_parameters = {{ seed = 1, top_k = 5 }}
            reflection_model.parameters = {{ seed = 2 }}
            planning_model = {{ model = "b", base_url = "{other_server.openai_url}", parameters = {{ top_p = 0.5 }} }}
        """)
        team = create_team(load_settings(tmp_path / "settings.toml"), lambda call: None, str, threading.Event())
        team.decision.choose_action(make_context())
        team.reflection.verify_completion(make_context(), "")
        team.planning.update_plan(make_context())
    sent_parameters = [
        (request.model, *map(request.options.get, ("seed", "top_k", "top_p")))
        for request in main_server.log + other_server.log
    ]
    assert sent_parameters == [("a", 1, 5, None), ("a", 2, 5, None), ("b", None, None, 0.5)]


@pytest.mark.parametrize("main_setting", ["model", "decision_model"])
def test_model_of_another_vendor_does_not_inherit_parameters(main_setting):
    settings = load_settings(**{main_setting: "qwen3.7-plus"}, model_parameters={"top_k": 5})
    assert resolve_endpoint(settings, "qwen3.6-plus").parameters == {"top_k": 5}
    assert resolve_endpoint(settings, "deepseek-flash").parameters == {}


def test_file_environment_and_flags_are_merged_by_name(tmp_path, monkeypatch):
    (tmp_path / "settings.toml").write_text('model = "m"\n[model_parameters]\na = 1\nb = 1\nc = 1')
    monkeypatch.setenv("MOBILE_AGENT_MODEL_PARAMETERS", '{"b": 2, "c": 2}')
    monkeypatch.setenv("MOBILE_AGENT_PLANNING_MODEL", '{"parameters": {"a": 4}}')
    flags = ("c=3", "effort=high", "on=True", 'thinking={"type": "enabled"}')
    settings = load_settings_from_flags({"config": tmp_path / "settings.toml", "model_parameters": flags})
    expected = {"a": 1, "b": 2, "c": 3, "effort": "high", "on": True, "thinking": {"type": "enabled"}}
    assert resolve_endpoint(settings).parameters == expected
    assert resolve_endpoint(settings, settings.planning_model).parameters == expected | {"a": 4}


def test_api_and_cli_send_parameters(tmp_path):
    with start_small_phone() as phone, FakeModelServer([FINISH]) as server:
        settings = {"model": "m", "base_url": server.openai_url, "perception": "tree", "runs_dir": tmp_path}
        with Agent(phone.connect(), model_parameters={"seed": 1, "top_k": 5}, **settings) as agent:
            assert agent.run("Say hi", model_parameters={"seed": 2}).ok
        flags = ("--model", "cli", "--base-url", server.openai_url, "--perception", "tree")
        run_cli("--instruction", "Say hi", *flags, "--model-parameter", "seed=3", cwd=tmp_path, phone=phone)
    sent_parameters = {(request.model, request.options["seed"], request.options.get("top_k")) for request in server.log}
    assert sent_parameters == {("m", 2, 5), ("cli", 3, None)}


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"model_parameters": ["model=x"]}, "model_parameters.*'model'.*cannot be changed"),
        ({"model_parameters": ["messages=[]"]}, "'messages'.*cannot be changed"),
        ({"model_parameters": ["stream=true"]}, "'stream'.*cannot be changed"),
        ({"planning_model": '{"parameters": {"messages": []}}'}, "planning_model.*'messages'"),
        ({"planning_model": '{"base_url": "http://localhost:1"}'}, "planning_model.*needs a model"),
        ({"model_parameters": ["seed=NaN"]}, "seed = nan is not a JSON value"),
        ({"model_parameters": ["seed"]}, "NAME=VALUE.*'seed'"),
        ({"model_parameters": ["thinking={type:enabled}"]}, "not valid JSON"),
    ],
)
def test_invalid_parameters_are_rejected(flags, expected):
    with pytest.raises(UsageError, match=expected):
        load_settings_from_flags(flags)
