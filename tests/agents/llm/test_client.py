"""The model client through both SDKs: call logs, retries, errors, timeouts and cancellation."""

import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

from agents.errors import ModelUnavailableError, NoUsableResponseError, SetupError
from agents.llm.client import create_client
from agents.llm.endpoint import Endpoint
from agents.llm.messages import Prompt, Turn
from agents.llm.parameters import validate_parameters
from agents.prompts.images import encode_model_image
from controller.concurrency import wait_until
from tests.support import fake_model_server
from tests.support.context_fixtures import SCREEN, make_context, make_endpoint, make_team
from tests.support.fake_model_server import (
    ErrorResponse,
    FakeModelServer,
    RawMessage,
    SlowResponse,
    make_parameter_error,
)

KEY = "sk-0123456789abcdef"
JPEG = encode_model_image(SCREEN.image, 28, 100).jpeg
parametrize_provider = pytest.mark.parametrize("provider", ["openai", "dashscope"])


def request_caption(server, provider="openai", model="test-model", calls=None, **settings):
    """Send one caption request to `server`, and append the call logs to `calls`."""
    client = create_client(make_endpoint(server, model, provider, **settings), ([] if calls is None else calls).append)
    return client.describe_image(JPEG, "What is it?")


@pytest.fixture
def closed_port():
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        yield bound_socket.getsockname()[1]


@parametrize_provider
def test_call_log_contains_the_request_and_the_usage(provider):
    calls = []
    with FakeModelServer(caption=["<think>hm</think> a bell"], usage=(70, 9)) as server:
        assert request_caption(server, provider, calls=calls) == "a bell"
    (call,) = calls
    assert (call.agent, call.prompt, call.images, call.error) == ("caption", "What is it?", (JPEG,), "")
    assert (call.input_tokens, call.output_tokens) == (70, 9)
    assert server.log[0].images == [JPEG]


@parametrize_provider
def test_tokens_are_estimated_if_the_server_reports_no_usage(provider):
    calls = []
    with FakeModelServer(caption=["a bell"]) as server:
        request_caption(server, provider, calls=calls)
    assert 90 < calls[0].input_tokens < 130 and calls[0].output_tokens == 2


@parametrize_provider
@pytest.mark.parametrize("image_first", [False, True])
def test_conversation_is_redacted_in_the_request_and_the_log(provider, image_first, monkeypatch):
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", KEY)
    earlier_image = encode_model_image(SCREEN.image, 28, 200).jpeg
    history = (Turn("PIN 4711", None, f"typed 4711 {KEY}"), Turn("", earlier_image, "tapped"))
    calls = []
    with FakeModelServer(["done"]) as server:
        client = create_client(
            make_endpoint(server, "m", provider), calls.append, lambda text: text.replace("4711", "$PIN")
        )
        client.send_request("decision", Prompt("rules", "next", JPEG, history=history, image_first=image_first))
    assert server.log[0].conversation == [
        ("system", ["rules"]),
        ("user", ["PIN $PIN"]),
        ("assistant", ["typed $PIN [key]"]),
        ("user", [earlier_image]),
        ("assistant", ["tapped"]),
        ("user", [JPEG, "next"] if image_first else ["next", JPEG]),
    ]
    assert calls[0].images == (earlier_image, JPEG)
    assert "typed $PIN [key]" in calls[0].prompt and "4711" not in calls[0].prompt
    assert 280 < calls[0].input_tokens < 360


@parametrize_provider
@pytest.mark.parametrize("failure", ["RATE_LIMIT", "SERVER_ERROR", "BAD_GATEWAY", "NO_CHOICES", "CONNECTION_DROP"])
def test_transient_error_is_retried_and_logged(provider, failure):
    calls = []
    with FakeModelServer(caption=[getattr(fake_model_server, failure), "bell"]) as server:
        assert request_caption(server, provider, calls=calls) == "bell"
    assert [bool(call.error) for call in calls] == [True, False] and len(server.log) == 2


@parametrize_provider
@pytest.mark.parametrize(
    ("failure", "error_class", "message_pattern", "request_count"),
    [
        (fake_model_server.WRONG_KEY, SetupError, "requires an API key", 1),
        (fake_model_server.FORBIDDEN, SetupError, "denies", 1),
        (fake_model_server.NO_MODEL, SetupError, "no model test-model", 1),
        (fake_model_server.NO_QUOTA, SetupError, "out of credit", 1),
        (fake_model_server.NO_IMAGES, SetupError, "--no-images", 1),
        (fake_model_server.WEB_PAGE, SetupError, "--base-url", 1),
        (ErrorResponse(400, "", "llava does not support tools"), SetupError, "--dialect json", 1),
        (ErrorResponse(400, "", "Something odd"), SetupError, "Something odd", 1),
        (fake_model_server.MODERATED, ModelUnavailableError, "moderation", 1),
        (RawMessage(finish_reason="content_filter"), ModelUnavailableError, "moderation", 1),
        (fake_model_server.OVERFLOW, ModelUnavailableError, "context", 1),
        (fake_model_server.RATE_LIMIT, ModelUnavailableError, "rate limit", 4),
        (ErrorResponse(429, "", "Slow down", retry_after=3600), ModelUnavailableError, "rate limit", 1),
        (fake_model_server.SERVER_ERROR, ModelUnavailableError, "HTTP 500", 4),
        (fake_model_server.NO_CHOICES, ModelUnavailableError, "no choices", 4),
        (
            ErrorResponse(200, body='{"error": {"message": "Upstream died"}}', retry_after=0),
            ModelUnavailableError,
            "Upstream",
            4,
        ),
        (ErrorResponse(200, body="[1]", retry_after=0), ModelUnavailableError, "failed on every attempt", 4),
    ],
)
def test_persistent_error_is_reported_after_a_bounded_number_of_requests(
    provider, failure, error_class, message_pattern, request_count
):
    calls = []
    with FakeModelServer(caption=[failure]) as server, pytest.raises(error_class, match=message_pattern):
        request_caption(server, provider, calls=calls)
    assert len(server.log) == len(calls) == request_count


@parametrize_provider
def test_retry_waits_for_the_retry_after_header(provider):
    with FakeModelServer(caption=[ErrorResponse(503, retry_after=0.4), "bell"]) as server:
        request_caption(server, provider)
    assert server.log[1].started - server.log[0].ended >= 0.39


@parametrize_provider
def test_unresponsive_server_causes_a_timeout(provider):
    with (
        FakeModelServer(caption=[fake_model_server.NO_RESPONSE]) as server,
        pytest.raises(ModelUnavailableError, match=r"timed out after 0\.3 s"),
    ):
        request_caption(server, provider, timeout=0.3, retries=0)


@parametrize_provider
def test_connection_error_includes_the_host(provider, closed_port):
    client = create_client(Endpoint("m", provider, f"http://127.0.0.1:{closed_port}/v1", retries=0))
    with pytest.raises(ModelUnavailableError, match=f"Could not reach 127.0.0.1:{closed_port}"):
        client.describe_image(JPEG, "?")


@parametrize_provider
def test_unreachable_proxy_is_reported_and_bypassed_for_local_servers(provider, closed_port, monkeypatch):
    for name in ("no_proxy", "NO_PROXY", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"):
        monkeypatch.delenv(name, raising=False)
    for name in ("http_proxy", "HTTP_PROXY"):
        monkeypatch.setenv(name, f"http://ann:pass-word@127.0.0.1:{closed_port}")
    monkeypatch.setenv("A_KEY", KEY)
    remote_client = create_client(
        Endpoint("m", provider, f"http://models.invalid:{closed_port}/v1", "A_KEY", retries=0)
    )
    with pytest.raises(ModelUnavailableError, match="proxy in HTTP_PROXY") as error_info:
        remote_client.describe_image(JPEG, "?")
    assert "pass-word" not in str(error_info.value)
    with FakeModelServer() as server:
        assert request_caption(server, provider) == "icon"


@parametrize_provider
def test_authentication_error_includes_the_variable_but_not_the_key(provider, monkeypatch):
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", KEY)
    calls = []
    with (
        FakeModelServer(key="another") as server,
        pytest.raises(SetupError, match=f"{provider.upper()}_API_KEY") as error_info,
    ):
        request_caption(server, provider, calls=calls)
    assert server.log[0].key == KEY
    assert KEY not in f"{error_info.value} {calls} {make_endpoint(server, provider=provider).resolve_address()}"
    assert ("region" in str(error_info.value)) == (provider == "dashscope")


@pytest.mark.parametrize(
    ("provider", "other_variable"), [("openai", "DASHSCOPE_API_KEY"), ("dashscope", "OPENAI_API_KEY")]
)
def test_key_of_another_provider_is_not_sent(provider, other_variable, monkeypatch):
    monkeypatch.setenv(other_variable, KEY)
    with FakeModelServer() as server:
        request_caption(server, provider)
    assert server.log[0].key != KEY


@pytest.mark.parametrize(
    ("provider", "name", "parameter"),
    [
        ("openai", "test-model", "temperature"),
        ("openai", "gpt-5.6", "reasoning_effort"),
        ("openai", "autoglm-phone", "max_tokens"),
        ("openai", "qwen3.5-27b", "chat_template_kwargs"),
        ("dashscope", "qwen3.7-plus", "enable_thinking"),
    ],
)
def test_rejected_default_parameter_is_omitted_from_later_requests(provider, name, parameter):
    with FakeModelServer(
        caption=lambda request: make_parameter_error(parameter) if parameter in request.options else "bell"
    ) as server:
        client = create_client(make_endpoint(server, name, provider))
        assert [client.describe_image(JPEG, "?") for _ in range(2)] == ["bell"] * 2
    assert len(server.log) == 3


def test_reasoning_is_disabled_if_it_conflicts_with_tools():
    conflict = ErrorResponse(400, "", "Function tools with reasoning_effort are not supported for gpt-5.6")
    with FakeModelServer(
        caption=lambda request: "bell" if request.options.get("reasoning_effort") == "none" else conflict
    ) as server:
        assert request_caption(server, model="gpt-5.6") == "bell"


def test_dashscope_falls_back_to_the_text_route():
    wrong_route = ErrorResponse(400, "InvalidParameter", "url error, please check url！")
    with FakeModelServer(caption=lambda request: wrong_route if "multimodal" in request.path else "hi") as server:
        client = create_client(make_endpoint(server, "unknown-text-model", "dashscope"))
        assert client.send_request("caption", Prompt("", "?")).text == "hi"
    assert "text_route" not in server.log[1].options


@pytest.mark.parametrize(
    ("image_limit", "message"),
    [(2, "At most 2 image(s) may be provided in one request."), (1, "This model only supports one image")],
)
def test_oldest_images_are_omitted_after_an_image_limit_error(image_limit, message):
    images = [encode_model_image(SCREEN.image, 28, tokens).jpeg for tokens in (50, 100, 150)]
    prompt = Prompt("rules", "next", images[2], history=tuple(Turn("step", image, "tapped") for image in images[:2]))
    with FakeModelServer(
        lambda request: ErrorResponse(400, "", message) if len(request.images) > image_limit else "ok"
    ) as server:
        client = create_client(make_endpoint(server))
        assert [client.send_request("decision", prompt).text for _ in range(2)] == ["ok", "ok"]
    assert [request.images for request in server.log] == [images, images[-image_limit:], images[-image_limit:]]
    assert len(server.log[2].messages) == 6


class RecordingEvent(threading.Event):
    """A cancellation event that records each backoff instead of waiting."""

    def __init__(self):
        super().__init__()
        self.timeouts = []

    def wait(self, timeout=None):
        self.timeouts.append(timeout)


def build_gemini_rate_limit(retry_delay):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": retry_delay}]
    return json.dumps([{"error": {"code": 429, "message": "You exceeded your current quota.", "details": details}}])


@pytest.mark.parametrize(
    ("body", "expected_seconds"),
    [
        (build_gemini_rate_limit("47s"), 48),
        (build_gemini_rate_limit("60s"), 61),
        (build_gemini_rate_limit("12.5s"), 12.5),
        (json.dumps({"error": {"message": f"Upstream error: {build_gemini_rate_limit('47s')}"}}), 48),
    ],
    ids=["seconds", "minute", "fraction", "gateway"],
)
def test_retry_waits_for_the_delay_in_the_response_body(body, expected_seconds):
    cancel_event = RecordingEvent()
    with FakeModelServer(caption=[ErrorResponse(429, body=body), "bell"]) as server:
        assert create_client(make_endpoint(server), cancel_event=cancel_event).describe_image(JPEG, "?") == "bell"
    assert cancel_event.timeouts == [expected_seconds]


def test_retry_delay_above_the_maximum_raises_without_waiting():
    with (
        FakeModelServer(caption=[ErrorResponse(429, body=build_gemini_rate_limit("7199s"))]) as server,
        pytest.raises(ModelUnavailableError, match="resets in 7200 s"),
    ):
        request_caption(server)
    assert len(server.log) == 1


def test_streaming_is_explicitly_disabled():
    event_stream = ErrorResponse(200, body="data: {}\n\ndata: [DONE]\n\n")
    with FakeModelServer(
        caption=lambda request: "bell" if request.body.get("stream") is False else event_stream
    ) as server:
        assert request_caption(server) == "bell"


@parametrize_provider
@pytest.mark.parametrize("part", ["header", "body"])
def test_timeout_applies_to_the_complete_response(provider, part):
    response, calls = SlowResponse(part), []
    with FakeModelServer(caption=[response]) as server:
        with pytest.raises(ModelUnavailableError, match="timed out after 1 s"):
            request_caption(server, provider, calls=calls, timeout=1, retries=0)
        assert response.disconnected.wait(10)
    assert len(calls) == 1 and "timeout" in calls[0].error


@parametrize_provider
@pytest.mark.parametrize(
    "reply",
    [
        RawMessage("", reasoning="Let me see", finish_reason="length"),
        RawMessage("<think>Let me see", finish_reason="length"),
        RawMessage(finish_reason="length"),
    ],
    ids=["field", "tag", "hidden"],
)
def test_repeated_reasoning_only_decisions_raise_with_an_explanation(provider, reply):
    with (
        FakeModelServer([reply]) as server,
        pytest.raises(NoUsableResponseError, match=r"qwen3-vl:8b .* while thinking.*instruct"),
    ):
        make_team(server, "qwen3-vl:8b", provider).decision.choose_action(make_context())
    assert len(server.log) == 2


def test_single_reasoning_only_decision_and_reasoning_only_verdicts_do_not_raise():
    reasoning_only, tap, calls = RawMessage(reasoning="Hm", finish_reason="length"), {"action": "tap", "element": 1}, []
    with FakeModelServer([reasoning_only, tap, reasoning_only, tap], finish_check=[reasoning_only]) as server:
        team = make_team(server, on_call=calls.append)
        for _ in range(2):
            assert team.decision.choose_action(make_context()).action.name == "tap"
            assert team.reflection.verify_completion(make_context(), "").outcome is None
    assert "while thinking" in calls[-1].error


@parametrize_provider
@pytest.mark.parametrize("part", ["header", "body"])
def test_cancel_event_cancels_the_request_in_flight_and_closes_its_connection(provider, part):
    response, cancel_event, calls = SlowResponse(part), threading.Event(), []
    with ThreadPoolExecutor() as pool, FakeModelServer(caption=[response]) as server:
        client = create_client(make_endpoint(server, provider=provider), calls.append, cancel_event=cancel_event)
        future = pool.submit(client.describe_image, JPEG, "?")
        assert wait_until(lambda: server.log, 60)
        cancel_event.set()
        # The response never completes, and the request timeout is 120 s.
        with pytest.raises(ModelUnavailableError, match="cancelled because the run has ended"):
            future.result(10)
        assert response.disconnected.wait(10)
        with pytest.raises(ModelUnavailableError, match="cancelled"):
            client.describe_image(JPEG, "not sent")
    (call,) = calls
    assert (len(server.log), call.cancelled, call.reply) == (1, True, "")
    assert "cancelled" in call.error and call.input_tokens > 0


@parametrize_provider
def test_shared_sdk_client_is_usable_after_a_cancellation(provider):
    cancel_event = threading.Event()
    with FakeModelServer(
        caption=lambda request: fake_model_server.NO_RESPONSE if request.user == "hang" else "bell"
    ) as server:
        endpoint = make_endpoint(server, provider=provider)
        with ThreadPoolExecutor() as pool:
            future = pool.submit(create_client(endpoint, cancel_event=cancel_event).describe_image, JPEG, "hang")
            assert wait_until(lambda: server.log, 60)
            cancel_event.set()
            assert isinstance(future.exception(10), ModelUnavailableError)
        assert create_client(endpoint).describe_image(JPEG, "?") == "bell"


def test_dashscope_token_limit_behind_a_gateway_is_retried():
    message = "You exceeded your current quota. See https://help.aliyun.com/zh/model-studio/error-code#token-limit"
    body = json.dumps({"error": {"message": message, "code": "insufficient_quota"}})
    with FakeModelServer(caption=[ErrorResponse(429, body=body, retry_after=0), "bell"]) as server:
        assert request_caption(server) == "bell"


def test_retry_after_date_is_used_as_the_delay():
    rate_limit = ErrorResponse(429, body="{}", retry_after=formatdate(time.time() + 7250, usegmt=True))
    with (
        FakeModelServer(caption=[rate_limit]) as server,
        pytest.raises(ModelUnavailableError, match=r"resets in 72\d\d"),
    ):
        request_caption(server)


def test_server_that_always_streams_is_diagnosed():
    with (
        FakeModelServer(caption=[ErrorResponse(200, body="data: {}\n\ndata: [DONE]\n\n")]) as server,
        pytest.raises(SetupError, match="streamed its response"),
    ):
        request_caption(server)


@pytest.mark.parametrize(("name", "expected"), [("extra_body", "its entries"), ("thinking.type", "Give it as JSON")])
def test_parameter_that_a_server_would_ignore_is_rejected(name, expected):
    with pytest.raises(ValueError, match=expected):
        validate_parameters({name: "enabled"})
