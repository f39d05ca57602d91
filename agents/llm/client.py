"""The model client: sends a prompt with retries and secret redaction, and reports every request."""

import io
import logging
import math
import re
import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from agents.dialects.response_parser import split_reasoning, strip_reasoning
from agents.errors import InvalidResponseError, NoUsableResponseError, RequestCancelledError
from agents.llm import retry_policy, transport
from agents.llm.endpoint import Endpoint
from agents.llm.messages import ModelResponse, Prompt, RequestError
from agents.llm.model_profiles import get_model_profile
from agents.llm.parameters import remove_overridden_defaults
from agents.llm.tokens import count_tokens
from agents.types import ModelCallLog

MAX_OPTION_CHANGES = 6
# The number of consecutive reasoning-only responses at which `send_request` raises. A run continues without the other
# agents' answers, so for them the cause is only recorded.
MAX_REASONING_ONLY_RESPONSES = {"decision": 2, "probe": 1}
# A local server's placeholder key, such as "x" or "ollama", is not a secret, and redacting it would corrupt other text.
MIN_SECRET_KEY_LENGTH = 8

_logger = logging.getLogger(__name__)


class ModelClient:
    def __init__(
        self,
        endpoint: Endpoint,
        on_call: Callable[[ModelCallLog], None],
        redact: Callable[[str], str],
        cancel_event: threading.Event,
    ) -> None:
        self.endpoint = endpoint
        self.profile = get_model_profile(endpoint.model)
        self._address = endpoint.resolve_address()
        self._on_call, self._redact_secrets, self._cancel_event = on_call, redact, cancel_event
        self._options = self._build_default_options()
        # None only suppresses a default.
        self._user_parameters = {name: value for name, value in endpoint.parameters.items() if value is not None}
        self._reasoning_only_counts = Counter[str]()
        self._image_limit: int | None = None  # parsed from the server's errors

    def initialize_sdk(self) -> None:
        """Import the SDK, so that the first request does not wait for the import."""
        transport.get_sdk_client(self._address)

    def redact(self, text: str) -> str:
        """Return `text` as valid Unicode, without the run's secrets and the API key."""
        text = self._redact_secrets(text)
        if len(self._address.key) >= MIN_SECRET_KEY_LENGTH:
            text = text.replace(self._address.key, "[key]")
        return text.encode(errors="replace").decode()

    def send_request(self, agent: str, prompt: Prompt, decision_id: int | None = None) -> ModelResponse:
        """Send `prompt` and return the response. `agent` and `decision_id` identify the caller in the call log.

        Transient errors are retried, and default options that the server rejects are removed for later requests too.
        When `cancel_event` is set, the request is cancelled and RequestCancelledError is raised.
        """
        prompt = prompt.map_text(self.redact)
        failure_count = option_change_count = 0
        while True:
            options = self._options
            prompt = prompt.limit_images(self._image_limit) if self._image_limit else prompt
            try:
                response = self._send_once(agent, decision_id, prompt, options | self._user_parameters)
                return self._require_answer(agent, response)
            except RequestError as error:
                if (image_limit := retry_policy.parse_image_limit(error)) and image_limit < len(prompt.images):
                    _logger.debug("%s: limiting requests to %d images", self.endpoint.model, image_limit)
                    self._image_limit = image_limit
                    continue
                new_options = retry_policy.remove_rejected_options(error, options, self.endpoint, self._address)
                if new_options is not None and option_change_count < MAX_OPTION_CHANGES:
                    _logger.debug("%s: changing the default options to %s", self.endpoint.model, new_options)
                    self._options, option_change_count = new_options, option_change_count + 1
                    continue
                failure_count += 1
                delay = retry_policy.get_retry_delay(error, failure_count, self._address)
                if delay is None or failure_count > self.endpoint.retries:
                    raise retry_policy.to_user_error(error, self.endpoint, self._address) from None
                _logger.debug("%s: retrying in %g s after status=%s", self.endpoint.model, delay, error.status)
                self._cancel_event.wait(delay)

    def describe_image(self, jpeg: bytes, prompt: str) -> str:
        """Return the model's answer to `prompt` about `jpeg`, or "" if the answer is empty or truncated."""
        try:
            return strip_reasoning(self.send_request("caption", Prompt("", prompt, jpeg)))
        except InvalidResponseError:
            return ""

    def _send_once(self, agent: str, decision_id: int | None, prompt: Prompt, options: dict[str, Any]) -> ModelResponse:
        self.initialize_sdk()  # the import time is excluded from the logged duration
        if self._cancel_event.is_set():
            raise RequestCancelledError(self.endpoint.model)
        start_time, start_counter = time.time(), time.perf_counter()

        def report_call(
            response_text: str, error_text: str, input_tokens: int, output_tokens: int, *, cancelled: bool = False
        ) -> None:
            self._on_call(
                ModelCallLog(
                    agent=agent,
                    model=self.endpoint.model,
                    prompt=str(prompt),
                    images=prompt.images,
                    reply=response_text,
                    error=error_text,
                    input_tokens=input_tokens,
                    output_tokens=output_tokens,
                    started=start_time,
                    seconds=time.perf_counter() - start_counter,
                    decision_id=decision_id,
                    cancelled=cancelled,
                )
            )

        try:
            response = transport.send_chat_request(self.endpoint, self._address, prompt, options, self._cancel_event)
        except RequestError as error:
            # A server that rejects a key often quotes its prefix and suffix.
            error.message = re.sub(r"[\w-]+\*{3,}[\w-]+", "[key]", self.redact(error.message))
            # A rejected request is free, but one that the server started to process may have been billed.
            is_billable = error.is_timeout or error.status == 200
            input_tokens = self._estimate_input_tokens(prompt) if is_billable else 0
            report_call("", f"{error.status or 'no answer'}: {error.message[:2000]}", input_tokens, 0)
            raise
        except RequestCancelledError as error:
            report_call("", str(error), self._estimate_input_tokens(prompt), 0, cancelled=True)
            raise
        response_text = self.redact(str(response))
        report_call(
            response_text,
            self._explain_missing_answer(response),
            response.input_tokens or self._estimate_input_tokens(prompt),
            response.output_tokens or count_tokens(response_text),
        )
        return response

    def _require_answer(self, agent: str, response: ModelResponse) -> ModelResponse:
        """Return `response`, or raise if `agent` has reached its limit in MAX_REASONING_ONLY_RESPONSES."""
        explanation = self._explain_missing_answer(response)
        self._reasoning_only_counts[agent] = self._reasoning_only_counts[agent] + 1 if explanation else 0
        if self._reasoning_only_counts[agent] >= MAX_REASONING_ONLY_RESPONSES.get(agent, math.inf):
            raise NoUsableResponseError(explanation)
        return response

    def _explain_missing_answer(self, response: ModelResponse) -> str:
        """Return the cause and the fix if reasoning used every output token, or else an empty string."""
        if not response.is_truncated or response.tool_calls or split_reasoning(response.text)[1]:
            return ""
        return (
            f"{self.endpoint.model} reached its output token limit while thinking, and returned no answer. Choose a "
            "model whose thinking is disabled, such as an instruct variant or qwen3.5:9b on Ollama. Or raise "
            "max_tokens in model_parameters, and the server's context length (OLLAMA_CONTEXT_LENGTH on Ollama)."
        )

    def _estimate_input_tokens(self, prompt: Prompt) -> int:
        token_count = count_tokens(str(prompt))
        for jpeg in prompt.images:
            from PIL import Image

            image_size = Image.open(io.BytesIO(jpeg)).size
            token_count += math.prod(math.ceil(side / self.profile.patch_size) for side in image_size)
        return token_count

    def _build_default_options(self) -> dict[str, Any]:
        is_dashscope = self._address.provider == "dashscope"
        defaults = self.profile.get_default_parameters("dashscope" if is_dashscope else self._address.vendor)
        options = remove_overridden_defaults(defaults, self.endpoint.parameters)
        if is_dashscope and not self.profile.supports_images:
            options[transport.TEXT_ROUTE] = True
        return options


def create_client(
    endpoint: Endpoint,
    on_call: Callable[[ModelCallLog], None] = lambda call: None,
    redact: Callable[[str], str] = lambda text: text,
    cancel_event: threading.Event | None = None,
) -> ModelClient:
    """Validate the URL and the key of `endpoint`, without sending a request.

    `on_call` receives the log of each request.
    Setting `cancel_event` cancels the requests in flight and prevents new ones.
    """
    return ModelClient(endpoint, on_call, redact, cancel_event or threading.Event())
