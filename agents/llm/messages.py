"""The SDK-independent request and response types, and the parser of HTTP responses."""

import base64
import json
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from email.utils import mktime_tz, parsedate_tz
from typing import Any, Protocol


@dataclass(frozen=True)
class Turn:
    """An earlier user message and the assistant's reply to it."""

    user: str
    image: bytes | None  # JPEG
    reply: str


@dataclass(frozen=True)
class Prompt:
    system: str
    user: str
    image: bytes | None = None  # JPEG
    tools: tuple[dict[str, Any], ...] = ()
    history: tuple[Turn, ...] = ()  # oldest first
    # The image changes with every request, so by default it follows the text, which the server can cache.
    image_first: bool = False

    @property
    def images(self) -> tuple[bytes, ...]:
        """Every image of the conversation, in message order."""
        return tuple(filter(None, [*(turn.image for turn in self.history), self.image]))

    def build_messages(self) -> list[Any]:
        messages = [{"role": "system", "content": self.system}] if self.system else []
        for turn in self.history:
            messages += [self._build_user_message(turn.user, turn.image), {"role": "assistant", "content": turn.reply}]
        return [*messages, self._build_user_message(self.user, self.image)]

    def map_text(self, transform: Callable[[str], str]) -> Prompt:
        """Return a copy with `transform` applied to the text of every message."""
        history = tuple(Turn(transform(turn.user), turn.image, transform(turn.reply)) for turn in self.history)
        return replace(self, system=transform(self.system), user=transform(self.user), history=history)

    def limit_images(self, image_limit: int) -> Prompt:
        """Return a copy without the oldest images of `history` that exceed `image_limit`."""
        indexes = [index for index, turn in enumerate(self.history) if turn.image]
        excess_indexes = indexes[: max(0, len(self.images) - image_limit)]
        history = (
            replace(turn, image=None) if index in excess_indexes else turn for index, turn in enumerate(self.history)
        )
        return replace(self, history=tuple(history))

    def _build_user_message(self, text: str, image: bytes | None) -> dict[str, Any]:
        if not image:
            return {"role": "user", "content": text}
        url = "data:image/jpeg;base64," + base64.b64encode(image).decode()
        image_parts: list[Any] = [{"type": "image_url", "image_url": {"url": url}}]
        text_parts = [{"type": "text", "text": text}] if text else []  # some servers reject an empty text part
        return {"role": "user", "content": image_parts + text_parts if self.image_first else text_parts + image_parts}

    def __str__(self) -> str:
        tools = json.dumps(self.tools, ensure_ascii=False) if self.tools else ""
        history = [text for turn in self.history for text in (turn.user, f"[assistant]\n{turn.reply}\n[/assistant]")]
        return "\n\n".join(filter(None, [tools, self.system, *history, self.user]))


@dataclass(frozen=True)
class ModelResponse:
    text: str
    tool_calls: tuple[dict[str, Any], ...] = ()  # each has a name, and arguments as JSON text or an object
    reasoning: str = ""
    is_truncated: bool = False
    input_tokens: int = 0
    output_tokens: int = 0

    def __str__(self) -> str:
        reasoning = f"<think>{self.reasoning}</think>" if self.reasoning else ""
        calls = [json.dumps(call, ensure_ascii=False) for call in self.tool_calls]
        return "\n".join(filter(None, [reasoning, self.text, *calls]))


@dataclass
class RequestError(Exception):
    """A request failed, or its HTTP response contains no completion."""

    message: str
    status: int | None = None  # None if no HTTP response was received
    is_timeout: bool = False
    retry_delay: float | None = None  # seconds that the server asks the client to wait
    is_not_json: bool = False  # the status is 200, but the body is in another format, such as HTML


class HttpResponse(Protocol):
    """The common interface of the two SDKs' HTTP responses."""

    status_code: int
    headers: Mapping[str, str]
    text: str


def parse_http_response(response: HttpResponse) -> ModelResponse:
    """Parse a completion in OpenAI's or DashScope's format. Raise RequestError if `response` contains none."""
    text = response.text

    def create_error(message: str, is_not_json: bool = False) -> RequestError:
        retry_delay = _parse_retry_delay(response)
        return RequestError(message, response.status_code, retry_delay=retry_delay, is_not_json=is_not_json)

    try:
        body = json.loads(text)
    except ValueError:
        body = None
    if response.status_code != 200:
        raise create_error(_extract_error_message(body or text))
    if body is None and text.strip()[:1] in ("", "{"):
        raise create_error("the response body is truncated")
    if body is None:
        raise create_error(f"not JSON: {text}", is_not_json=True)
    try:
        choice = (body.get("output") or body)["choices"][0]
        message, usage = choice["message"], body.get("usage") or {}
        if message.get("refusal") or choice.get("finish_reason") in ("content_filter", "sensitive"):
            raise create_error(f"content_filter: {message.get('refusal') or 'the response was blocked'}")
        content = message.get("content") or ""
        return ModelResponse(
            text=content if isinstance(content, str) else "".join(part.get("text", "") for part in content),
            tool_calls=tuple(dict(call["function"]) for call in message.get("tool_calls") or ()),
            reasoning=str(message.get("reasoning_content") or message.get("reasoning") or ""),
            is_truncated=choice.get("finish_reason") == "length",
            input_tokens=int(usage.get("prompt_tokens") or usage.get("input_tokens") or 0),
            output_tokens=int(usage.get("completion_tokens") or usage.get("output_tokens") or 0),
        )
    except AttributeError, LookupError, TypeError, ValueError:
        raise create_error(f"no choices in the response: {_extract_error_message(body)}") from None


def _extract_error_message(body: Any) -> str:
    if isinstance(body, list) and body:  # Gemini wraps its errors in a list
        return _extract_error_message(body[0])
    if isinstance(body, dict):
        if body.get("error"):
            return _extract_error_message(body["error"])
        if body.get("message"):
            return ": ".join(str(body[key]) for key in ("code", "param", "message") if body.get(key))
    return str(body)


def _parse_retry_delay(response: HttpResponse) -> float | None:
    if re.fullmatch(r"\d+(\.\d+)?", header := response.headers.get("retry-after", "")):
        return float(header)
    if retry_date := parsedate_tz(header):
        return max(mktime_tz(retry_date) - time.time(), 0)
    # Gemini sends a RetryInfo detail instead of the header. A gateway may quote that body inside its own message.
    if match := re.search(r"""retry_?Delay[\\"']*\s*:\s*[\\"']*(\d+(\.\d+)?)s""", response.text, re.IGNORECASE):
        return float(match[1]) + (0 if match[2] else 1)  # the server rounds whole seconds down
    return None
