"""The capabilities and default parameters of each model name, as a server receives them."""

from dataclasses import replace

import pytest

from agents.dialects.registry import DIALECTS
from agents.llm.client import create_client
from agents.llm.endpoint import VENDORS, Endpoint
from agents.llm.messages import Prompt
from agents.llm.model_profiles import MODEL_PROFILES, get_model_profile
from tests.support.context_fixtures import make_context, make_endpoint, make_team
from tests.support.fake_model_server import ErrorResponse, FakeModelServer, make_parameter_error

THINKING_DISABLED = {"thinking": {"type": "disabled"}}
ZERO_TEMPERATURE = {"temperature": 0}
NO_REASONING_EFFORT = {"reasoning_effort": "none"}


def get_parameters(request):
    return {name: value for name, value in request.options.items() if name not in ("model", "messages", "stream")}


def test_every_profile_refers_to_known_names():
    for profile in MODEL_PROFILES:
        assert profile.vendor in ("", *VENDORS)
        assert profile.coordinates in ("pixels", "1000")
        assert profile.dialect in DIALECTS
        assert profile.get_default_parameters("").items() >= profile.options.items()


@pytest.mark.parametrize(
    ("name", "accepts_images"),
    [
        ("deepseek-flash", True),
        ("deepseek/deepseek-v4.1-flash", True),
        ("deepseek-v4-pro", False),
        ("DeepSeek-R1-Distill-Qwen-7B", False),
        ("glm-5.3-flash", True),
        ("z-ai/glm-5.4", True),
        ("glm-4.6v", True),
        ("glm-5.3", False),
        ("glm-4-9b", False),
        ("kimi-k3", True),
        ("moonshotai/Kimi-K2.6", True),
        ("kimi-k2-0905-preview", False),
        ("claude-sonnet-5-6", True),
        ("gemini-3.8-flash", True),
    ],
)
def test_screenshot_is_sent_only_to_models_that_support_images(name, accepts_images):
    with FakeModelServer([{"action": "tap", "element": 1}]) as server:
        make_team(server, name).decision.choose_action(make_context())
    assert bool(server.log[0].images) == accepts_images


@pytest.mark.parametrize("name", ["Tongyi-MAI/MAI-UI-8B", "mai_ui-2b"])
def test_mai_ui_has_its_own_dialect_and_coordinates(name):
    assert (get_model_profile(name).dialect, get_model_profile(name).coordinates) == ("mai-ui", "1000")


@pytest.mark.parametrize(
    ("name", "vendor", "expected"),
    [
        ("qwen3.7-plus", "dashscope", ZERO_TEMPERATURE | {"enable_thinking": False}),
        ("doubao-seed-2-0-pro", "ark", ZERO_TEMPERATURE | THINKING_DISABLED),
        ("glm-4.6v", "zhipu", ZERO_TEMPERATURE | THINKING_DISABLED),
        ("glm-5.2", "zai", ZERO_TEMPERATURE | THINKING_DISABLED),
        ("glm-5.3-flash", "zhipu", ZERO_TEMPERATURE | {"reasoning_effort": "low"}),
        ("kimi-k2.6", "moonshot", THINKING_DISABLED),
        ("kimi-k3", "moonshot", {"reasoning_effort": "low"}),
        ("deepseek-flash", "deepseek", ZERO_TEMPERATURE | THINKING_DISABLED),
        ("deepseek-v4-pro", "dashscope", ZERO_TEMPERATURE | {"enable_thinking": False}),
        ("z-ai/glm-4.6v", "openrouter", ZERO_TEMPERATURE | {"reasoning": {"enabled": False}}),
        ("doubao-seed-2-0-pro", "", ZERO_TEMPERATURE | THINKING_DISABLED),
        ("kimi-k2.6", "", THINKING_DISABLED | NO_REASONING_EFFORT | {"chat_template_kwargs": {"thinking": False}}),
        (
            "qwen3.5:9b",
            "",
            ZERO_TEMPERATURE
            | NO_REASONING_EFFORT
            | {"enable_thinking": False, "chat_template_kwargs": {"enable_thinking": False}},
        ),
        ("Qwen3-VL-8B-Thinking", "", ZERO_TEMPERATURE),
    ],
)
def test_thinking_is_disabled_with_the_vendor_specific_parameter(name, vendor, expected, monkeypatch):
    # Resolve the loopback URL as if it were the vendor's host.
    resolve_address = Endpoint.resolve_address
    monkeypatch.setattr(Endpoint, "resolve_address", lambda endpoint: replace(resolve_address(endpoint), vendor=vendor))
    with FakeModelServer() as server:
        create_client(make_endpoint(server, name)).send_request("caption", Prompt("", "?"))
    assert get_parameters(server.log[0]) == expected


@pytest.mark.parametrize(
    ("rejection", "rejected_parameter", "expected"),
    [
        (make_parameter_error("thinking"), "thinking", {"temperature", "chat_template_kwargs", "reasoning_effort"}),
        (
            ErrorResponse(400, "", "cannot specify both 'thinking' and 'reasoning_effort'"),
            "reasoning_effort",
            {"temperature", "thinking", "chat_template_kwargs"},
        ),
        (ErrorResponse(400, "1210", "该模型始终思考，不支持关闭思考"), "thinking", {"temperature"}),
    ],
)
def test_rejected_thinking_switch_is_omitted_from_later_requests(rejection, rejected_parameter, expected):
    with FakeModelServer(
        caption=lambda request: rejection if rejected_parameter in request.options else "ok"
    ) as server:
        client = create_client(make_endpoint(server, "glm-4.6v"))
        assert [client.send_request("caption", Prompt("", "?")).text for _ in range(2)] == ["ok", "ok"]
    assert len(server.log) == 3
    assert set(get_parameters(server.log[2])) == expected
