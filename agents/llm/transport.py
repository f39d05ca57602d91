"""Sends one request through the OpenAI or DashScope SDK. SDK retries are disabled, so that every request is logged.

The SDKs' timeouts apply to each socket operation, so a server that keeps sending bytes never triggers them. Requests
therefore use the asynchronous clients, whose tasks can be cancelled at any time, which also closes the connection.
"""

import asyncio
import concurrent.futures
import ssl
import threading
from collections.abc import Mapping
from functools import cache
from typing import Any

from agents.errors import RequestCancelledError, SetupError
from agents.llm.endpoint import Endpoint, ResolvedEndpoint
from agents.llm.messages import ModelResponse, Prompt, RequestError, parse_http_response

PLACEHOLDER_KEY = "none"  # both SDKs require a key, and would read one from the environment if none is passed
# DashScope serves text-only models at another path. This option selects that path, and is not sent.
TEXT_ROUTE = "text_route"
CONNECT_TIMEOUT = 8  # seconds; a blocked host drops packets, and should not consume the whole request timeout
_CANCEL_POLL_INTERVAL = 0.02  # seconds; a thread cannot wait for a future and a threading.Event at once
_initialization_lock = threading.Lock()


def get_sdk_client(address: ResolvedEndpoint) -> Any:
    """Return the process-wide SDK client for `address`. The first call imports the SDK, which takes about a second."""
    with _initialization_lock:
        try:
            return _create_sdk_client(address)
        except (ImportError, OSError, ValueError) as error:
            raise SetupError(
                f"The {address.provider} client could not start ({type(error).__name__}). Check SSL_CERT_FILE and the "
                "proxy variables: a proxy URL starts with http://, or with socks5:// if socksio is installed."
            ) from None


def send_chat_request(
    endpoint: Endpoint,
    address: ResolvedEndpoint,
    prompt: Prompt,
    options: Mapping[str, Any],
    cancel_event: threading.Event,
) -> ModelResponse:
    """Send `prompt` once and return the response.

    Raise RequestError if the request fails, and RequestCancelledError if `cancel_event` is set before it completes.
    """
    # Some gateways stream unless `stream` is explicitly false.
    request = {"model": endpoint.model, "messages": prompt.build_messages(), "stream": False}
    if prompt.tools:
        request["tools"] = list(prompt.tools)
    call_sdk = _call_dashscope if address.provider == "dashscope" else _call_openai
    client = get_sdk_client(address)
    with _initialization_lock:
        loop = _start_event_loop()

    async def call_with_timeout() -> Any:
        try:
            async with asyncio.timeout(endpoint.timeout):
                return await call_sdk(client, request, dict(options))
        except TimeoutError:
            raise RequestError("no complete response before the timeout", is_timeout=True) from None

    future = asyncio.run_coroutine_threadsafe(call_with_timeout(), loop)
    try:
        while not cancel_event.is_set():
            if concurrent.futures.wait([future], _CANCEL_POLL_INTERVAL).done:
                return parse_http_response(future.result())
    finally:
        future.cancel()
    raise RequestCancelledError(endpoint.model)


@cache
def _create_sdk_client(address: ResolvedEndpoint) -> Any:
    # A system proxy cannot reach a server on this machine or its private network.
    http_options: dict[str, Any] = {"trust_env": not address.is_local}
    if address.is_local and address.url.startswith("http:"):
        # Plain HTTP needs no trust store, and an empty context avoids the time to load one.
        http_options["verify"] = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    sdk_options: dict[str, Any] = {"api_key": address.key or PLACEHOLDER_KEY, "base_url": address.url, "max_retries": 0}
    if address.provider == "dashscope":
        import dashscope
        import httpx

        return dashscope.AsyncClient(**sdk_options, protocol="native", http_client=httpx.AsyncClient(**http_options))
    import openai

    http_client = openai.DefaultAsyncHttpxClient(**http_options)
    return openai.AsyncOpenAI(**sdk_options, http_client=http_client).chat.completions


@cache
def _start_event_loop() -> asyncio.AbstractEventLoop:
    """Start the process-wide event loop for requests. The clients' pooled connections are bound to it."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="model-requests", daemon=True).start()
    return loop


async def _call_openai(completions: Any, request: dict[str, Any], options: dict[str, Any]) -> Any:
    import openai

    request["timeout"] = openai.Timeout(None, connect=CONNECT_TIMEOUT)
    try:
        return (await completions.with_raw_response.create(**request, extra_body=options)).http_response
    except openai.APIStatusError as error:
        return error.response
    except openai.APIConnectionError as error:
        raise _convert_connection_error(error) from None


async def _call_dashscope(client: Any, request: dict[str, Any], options: dict[str, Any]) -> Any:
    import httpx
    from dashscope import errors

    request["timeout"] = httpx.Timeout(None, connect=CONNECT_TIMEOUT)
    chat = client.chat.completions if options.pop(TEXT_ROUTE, False) else client.multimodal.chat
    try:
        return (await chat.create(**request, extra_body={"parameters": options}, raw=True)).http_response
    except errors.APIConnectionError as error:
        raise _convert_connection_error(error) from None
    except errors.DashScopeError as error:
        raise RequestError(str(error), error.status_code or 400) from None


def _convert_connection_error(error: Exception) -> RequestError:
    cause = error.__cause__ or error
    return RequestError(f"{type(cause).__name__}: {cause}")
