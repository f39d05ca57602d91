"""Classifies a failed request: retry with other options, retry after a delay, or raise an error for the user."""

import os
import re
from collections.abc import Mapping
from typing import Any

from agents.errors import AgentError, ContextOverflowError, ImagesUnsupportedError, ModelUnavailableError, SetupError
from agents.llm.endpoint import Endpoint, ResolvedEndpoint
from agents.llm.messages import RequestError
from agents.llm.parameters import THINKING_PARAMETERS, format_parameters
from agents.llm.tokens import truncate_to_tokens
from agents.llm.transport import TEXT_ROUTE

MAX_RETRY_DELAY = 61.0  # seconds; covers a per-minute quota
PROXY_VARIABLES = ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy")
_INVALID_REQUEST_STATUSES = (400, 422)

# HTTP statuses and error codes differ between services, so errors are classified by their message.
_MODERATION_PATTERN = (
    r"data_?inspection|content_?filter|content.(management.)?policy|inappropriate content|敏感内容"
    r"|content exists risk|considered high risk|sensitive.?(content|information)|was flagged"
)
_OVERFLOW_PATTERN = (
    r"context.(length|window|size|limit)|(prompt|input) is too long|range of input length|maximum model length"
    r"|too many tokens|input token count|tokens.{0,80}(exceed|must be <=)|exceeds? max(imum)? (length|tokens)|超长"
)
_NO_CREDIT_PATTERN = r"insufficient.(quota|balance)|arrearage|credit balance|freetieronly|overdue balance|余额不足|欠费"
_INVALID_KEY_PATTERN = r"(invalid|incorrect).?api.?key|api.key.not.valid|valid api key"
_UNKNOWN_MODEL_PATTERN = (
    r"model.?not.?(exist|found)|model.{0,80}(does not exist|not found)|not a valid model|模型不存在"
)
_IMAGES_UNSUPPORTED_PATTERN = (
    r"unknown variant .image_url|image_url is only supported|not a multimodal model|at most 0 image"
    r"|(support|required for) image input"
    r"|not support.{0,30}(image|vision|multimodal)|(image|vision).{0,30}(not supported|unsupported)"
)
_TOOLS_UNSUPPORTED_PATTERN = r"not support.{0,20}(tools|function)|tool.call.parser|tools.{0,20}not supported"
_PERMANENT_ERROR_PATTERN = "|".join(
    [_MODERATION_PATTERN, _INVALID_KEY_PATTERN, _UNKNOWN_MODEL_PATTERN, _IMAGES_UNSUPPORTED_PATTERN]
)


def remove_rejected_options(
    error: RequestError, options: Mapping[str, Any], endpoint: Endpoint, address: ResolvedEndpoint
) -> dict[str, Any] | None:
    """Return the default `options` with the rejected one removed or replaced, or None if `error` rejects none.

    The user's parameters are never changed.
    """
    if error.status not in _INVALID_REQUEST_STATUSES:
        return None
    new_options = dict(options)
    has_tools_conflict = _matches_message(error, "function tools with reasoning_effort")
    if has_tools_conflict and "reasoning_effort" not in endpoint.parameters:
        new_options["reasoning_effort"] = "none"
    elif address.provider == "dashscope" and _matches_message(error, "url error"):
        new_options[TEXT_ROUTE] = True
    elif _matches_message(error, _OVERFLOW_PATTERN):
        new_options.pop("max_tokens", None)  # tokens reserved for the response count against the context window
    elif rejected_options := _find_named_parameters(error, options):
        del new_options[next(reversed(rejected_options))]  # if two conflict, removing one is sufficient
    elif _diagnose_error(error, endpoint, address) is None:
        # A model that always reasons may reject the thinking switch without naming it, as GLM does.
        new_options = {name: value for name, value in options.items() if name not in THINKING_PARAMETERS}
    return new_options if new_options != options else None


def parse_image_limit(error: RequestError) -> int | None:
    """Return the number of images that the server accepts in one request, or None if `error` has another cause."""
    if match := re.search(r"at most ([1-9]\d*) image", error.message, re.IGNORECASE):  # vLLM
        return int(match[1])
    return 1 if _matches_message(error, r"only.{0,12} (one|a single|1) image|(too many|multiple) images") else None


def get_retry_delay(error: RequestError, failure_count: int, address: ResolvedEndpoint) -> float | None:
    """Return the seconds to wait before repeating the request, or None if it must not be repeated."""
    has_transient_status = error.status in (None, 200, 408, 409, 429) or (error.status or 0) >= 500
    is_permanent = error.is_not_json or _matches_message(error, _PERMANENT_ERROR_PATTERN)
    if not has_transient_status or is_permanent or _is_context_overflow(error) or _is_out_of_credit(error, address):
        return None
    if error.is_timeout and failure_count > 1:
        return None
    if error.retry_delay is not None:
        return error.retry_delay if error.retry_delay <= MAX_RETRY_DELAY else None
    return min((2.0 if error.status == 429 else 0.25) * 2.0 ** (failure_count - 1), MAX_RETRY_DELAY)


def to_user_error(error: RequestError, endpoint: Endpoint, address: ResolvedEndpoint) -> AgentError:
    """Return an exception whose message has the cause, the fix and an excerpt of the server's message."""
    parameters = f"the request parameters {format_parameters(endpoint.parameters)}, " if endpoint.parameters else ""
    error_class, message = _diagnose_error(error, endpoint, address) or (
        SetupError,
        f"{address.host} refused the request for {endpoint.model}. "
        f"Check {parameters}--model, --provider and --base-url.",
    )
    status = f"HTTP {error.status}: " if error.status else ""
    server_message = truncate_to_tokens(" ".join(error.message.split()), 80)
    return error_class(f"{message} ({status}{server_message})")


def _matches_message(error: RequestError, pattern: str) -> bool:
    return re.search(pattern, error.message, re.IGNORECASE) is not None


def _find_named_parameters(error: RequestError, parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `parameters` whose names occur as whole words in the message of a validation error."""
    if error.status not in _INVALID_REQUEST_STATUSES:
        return {}
    patterns = {name: re.escape(name).replace("_", "[_ .]?") for name in parameters}
    return {
        name: value
        for name, value in parameters.items()
        if _matches_message(error, rf"(?<![a-z0-9_\\]){patterns[name]}(?![a-z0-9_])")
    }


def _is_out_of_credit(error: RequestError, address: ResolvedEndpoint) -> bool:
    # DashScope reports its tokens-per-minute limit as a quota. Behind a gateway, only its help link identifies it.
    if error.status == 429 and (address.vendor == "dashscope" or "#token-limit" in error.message):
        return False
    return error.status == 402 or _matches_message(error, _NO_CREDIT_PATTERN)


def _is_context_overflow(error: RequestError) -> bool:
    return error.status == 413 or (error.status not in (None, 429) and _matches_message(error, _OVERFLOW_PATTERN))


def _diagnose_error(
    error: RequestError, endpoint: Endpoint, address: ResolvedEndpoint
) -> tuple[type[AgentError], str] | None:
    """Return the exception class and the message for `error`, or None if its cause is not recognized."""
    host, model = address.host, endpoint.model
    if error.status is None:
        return ModelUnavailableError, _format_connection_error(error, endpoint, address)
    if _matches_message(error, _MODERATION_PATTERN):
        return ModelUnavailableError, f"Content moderation at {host} refused this screen or text. Try another provider."
    if _is_out_of_credit(error, address):
        return SetupError, f"The account at {host} is out of credit or quota. Add credit, or use another key."
    if error.status == 401 or _matches_message(error, _INVALID_KEY_PATTERN):
        return SetupError, _format_authentication_error(address)
    if error.status == 403:
        return SetupError, f"{host} denies access to {model} for this key or region. Check the account's permissions."
    if rejected_parameters := _find_named_parameters(error, endpoint.parameters):
        # After ContextOverflowError, the caller retries with a shorter prompt.
        return ContextOverflowError if _is_context_overflow(error) else SetupError, (
            f"{host} rejected the request parameter {format_parameters(rejected_parameters)} for {model}. "
            "Change or remove it in model_parameters, or in the parameters of that agent's model."
        )
    if _matches_message(error, _IMAGES_UNSUPPORTED_PATTERN):
        return ImagesUnsupportedError, f"{model} does not support images. Add --no-images, or choose a vision model."
    if _matches_message(error, _TOOLS_UNSUPPORTED_PATTERN):
        return SetupError, f"{model} at {host} does not support tool calls. Use --dialect json."
    if error.status in (404, 405) or _matches_message(error, _UNKNOWN_MODEL_PATTERN):
        return SetupError, f"{host} has no model {model} at this URL. Check --model, and the path of --base-url."
    if _is_context_overflow(error):
        return ContextOverflowError, (
            f"The prompt exceeds the context window of {model}. Shorten --add-info, or raise the server's limit."
        )
    if error.status == 429 and (error.retry_delay or 0) > MAX_RETRY_DELAY:
        return ModelUnavailableError, (
            f"The rate limit at {host} resets in {error.retry_delay:g} s. Wait, or raise the quota."
        )
    if error.status == 429:
        return ModelUnavailableError, f"Every attempt exceeded the rate limit at {host}. Wait, or raise the quota."
    if error.is_not_json and _matches_message(error, r"^not JSON: \s*(data|event):"):
        return (
            SetupError,
            f'{host} streamed its response, although the request had "stream": false. Disable that there.',
        )
    if error.is_not_json:
        return SetupError, f"The response of {host} is not from a model API. Check --base-url: it usually ends in /v1."
    if error.status in (200, 408) or error.status >= 500:
        return ModelUnavailableError, f"{host} failed on every attempt to call {model}. Try again later."
    return None


def _format_authentication_error(address: ResolvedEndpoint) -> str:
    if not address.key:
        return f"{address.host} requires an API key. Set {address.key_variable}."
    advice = "Check that it is complete and has not expired."
    if "dashscope" in (address.vendor, address.provider):
        advice = "Each DashScope region has its own keys: for Singapore, set DASHSCOPE_REGION=ap-southeast-1."
    elif address.vendor == "moonshot":
        advice = "api.moonshot.cn and api.moonshot.ai have separate keys: set --base-url to the one that issued it."
    return f"{address.host} rejected the key in {address.key_variable}. {advice}"


def _format_connection_error(error: RequestError, endpoint: Endpoint, address: ResolvedEndpoint) -> str:
    proxy_variable = None if address.is_local else next(filter(os.environ.get, PROXY_VARIABLES), None)
    route = f"{address.host} through the proxy in {proxy_variable}" if proxy_variable else address.host
    if error.is_timeout:
        return (
            f"The request to {route} timed out after {endpoint.timeout:g} s. Raise model_timeout, or try again later."
        )
    if proxy_variable:
        return f"Could not reach {route}. Start the proxy, or unset {proxy_variable}."
    return f"Could not reach {route}. Check the network and --base-url, and that the server is running."
