"""A fake model API on loopback, which both real SDKs can call. It tests the integration, not a model's quality.

Each agent's script is a list of replies, of which the last repeats, or a function of the `Request`. A reply is text, a
dict (sent as JSON text), a `RawMessage`, an `ErrorResponse`, a `SlowResponse`, or a function of the `Request` that
returns one of these.
"""

import base64
import json
import re
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

AGENTS_BY_PROMPT_PREFIX = {
    "You plan": "planning",
    "You judge": "reflection",
    "You check": "finish_check",
    "You guard": "risk_check",
}
JSON_STRING = r'"(?:[^"\\]|\\.)*"'
ELEMENT_LINE = re.compile(
    rf"^\[(\d+)\] (icon)? ?({JSON_STRING})? ?(?:\(({JSON_STRING})\))?(.*?)(?: ?at (\d+),(\d+))?$", re.MULTILINE
)


@dataclass(frozen=True)
class ListedElement:
    """An element, parsed from the prompt's element list."""

    number: int
    kind: str
    text: str
    description: str
    states: frozenset
    point: tuple | None  # only in prompts without an image


@dataclass
class Request:
    agent: str  # decision, planning, reflection, finish_check, risk_check or caption
    sdk: str  # openai or dashscope
    path: str
    key: str
    body: dict = field(repr=False)
    system: str = field(repr=False)
    user: str  # the text of the last user message
    images: list = field(repr=False)  # JPEG bytes, from every message
    size: int  # bytes in the request's body
    started: float  # time.time()
    ended: float | None = None
    reply: object = None

    @property
    def text(self):
        return f"{self.system}\n\n{self.user}".strip()

    @property
    def model(self):
        return self.body["model"]

    @property
    def messages(self):
        """The messages in the SDK's wire format."""
        return self.body.get("input", self.body)["messages"]

    @property
    def conversation(self):
        """(role, parts) for each message, on either SDK route. A part is text, or an image as JPEG bytes."""
        return [(message["role"], _parse_parts(message["content"])) for message in self.messages]

    @property
    def options(self):
        """The request parameters, for either SDK."""
        return self.body.get("parameters", {}) if self.sdk == "dashscope" else self.body

    @property
    def elements(self):
        element_list = self.user.rpartition("Elements:\n")[2]
        return [
            ListedElement(
                int(number),
                icon or "text",
                json.loads(text or '""'),
                json.loads(description or '""'),
                frozenset(states.split()),
                (int(x), int(y)) if x else None,
            )
            for number, icon, text, description, states, x, y in ELEMENT_LINE.findall(element_list)
        ]

    def find_element(self, label):
        """Return the first element whose text or description equals `label`, else the first containing it, or None."""
        query = label.casefold()
        names = [
            (element, name.casefold()) for element in self.elements for name in (element.text, element.description)
        ]
        partial_match = next((element for element, name in names if query in name), None)
        return next((element for element, name in names if name == query), partial_match)

    def get_element_number(self, label):
        element = self.find_element(label)
        assert element, f"no element {label!r} among {[e.text or e.description for e in self.elements]}"
        return element.number

    def overlaps(self, other_request):
        """Return whether the two requests were in flight at the same time."""
        return self.started < other_request.ended and other_request.started < self.ended


@dataclass(frozen=True)
class RawMessage:
    """An assistant message with tool calls, reasoning or a finish reason."""

    content: str | None = None
    tool_calls: tuple = ()  # (name, arguments) pairs; arguments are a dict, or text that is sent unchanged
    reasoning: str | None = None
    finish_reason: str = "stop"


@dataclass(frozen=True)
class ErrorResponse:
    status: int = 500
    code: str = ""
    message: str = ""
    retry_after: float | str | None = None
    body: str | None = None  # sent unchanged, instead of the API's error format
    hang_seconds: float = 0  # the time without a response, after which the connection is closed
    drops_connection: bool = False


@dataclass(frozen=True)
class SlowResponse:
    """A response that never ends: one byte every `interval` seconds, of a header or of the body."""

    part: str = "body"
    interval: float = 0.02
    disconnected: threading.Event = field(default_factory=threading.Event)  # set once the client has closed the socket


def make_parameter_error(name):
    return ErrorResponse(
        400, "unsupported_parameter", f"Unsupported parameter: '{name}' is not supported with this model."
    )


WRONG_KEY = ErrorResponse(401, "InvalidApiKey", "Incorrect API key provided.")
FORBIDDEN = ErrorResponse(403, "AccessDenied", "Access denied.")
NO_MODEL = ErrorResponse(404, "model_not_found", "The model does not exist.")
RATE_LIMIT = ErrorResponse(429, "Throttling.RateQuota", "Too many requests.", retry_after=0.01)
NO_QUOTA = ErrorResponse(429, "insufficient_quota", "You exceeded your current quota.")
SERVER_ERROR = ErrorResponse(500, "InternalError", "Something went wrong.", retry_after=0.01)
BAD_GATEWAY = ErrorResponse(502, body="<html><h1>502 Bad Gateway</h1></html>", retry_after=0.01)
MODERATED = ErrorResponse(400, "DataInspectionFailed", "Input data may contain inappropriate content.")
OVERFLOW = ErrorResponse(
    400, "1210", "This model's maximum context length is 25480 tokens. However, you requested 25515."
)
NO_IMAGES = ErrorResponse(400, "invalid_request_error", "unknown variant `image_url`, expected `text`")
NO_CHOICES = ErrorResponse(200, body='{"id": "1", "choices": null}', retry_after=0.01)
WEB_PAGE = ErrorResponse(200, body="<!doctype html><title>Welcome</title>")
CONNECTION_DROP = ErrorResponse(drops_connection=True)
NO_RESPONSE = ErrorResponse(hang_seconds=60)
EMPTY_MESSAGE = RawMessage()


class FakeModelServer:
    def __init__(
        self,
        decision=(),
        *,
        planning=({"plan": ["Do as the instruction says"], "progress": ""},),
        reflection=({"outcome": "correct", "reason": "as intended"},),
        finish_check=({"outcome": "correct", "reason": "all done"},),
        risk_check=({"risky": {}},),
        caption=("icon",),
        delay=0.0,  # seconds for every reply, or a dict of them by agent
        key=None,  # if set, any other key receives HTTP 401
        usage=None,  # (input, output) tokens to report; by default none, so that the client estimates them
    ):
        self.scripts = {
            "decision": decision,
            "planning": planning,
            "reflection": reflection,
            "finish_check": finish_check,
            "risk_check": risk_check,
            "caption": caption,
        }
        self.delay, self.key, self.usage = delay, key, usage
        self.log = []
        self._errors = []
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def __enter__(self):
        self._server = _HttpServer(("127.0.0.1", 0), _RequestHandler)
        self._server.fake_server = self
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        origin = f"http://127.0.0.1:{self._server.server_port}"
        self.openai_url, self.dashscope_url = f"{origin}/v1", f"{origin}/api/v1"
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()
        if self._errors:
            raise self._errors[0]

    def get_requests(self, agent):
        return [request for request in self.log if request.agent == agent]

    def handle_request(self, request):
        with self._lock:
            request_index = len(self.get_requests(request.agent))
            self.log.append(request)
        if self.key is not None and request.key != self.key:
            return ErrorResponse(401, "InvalidApiKey", f"Incorrect API key provided: {request.key}.")
        try:
            script = self.scripts[request.agent]
            reply = script if callable(script) else script[min(request_index, len(script) - 1)]
            reply = reply(request) if callable(reply) else reply
        except Exception as error:  # noqa: BLE001 - `__exit__` raises a script's exception in the test's thread
            self._errors.append(error)
            return ErrorResponse(400, "script_failed", repr(error))
        delay = self.delay.get(request.agent, 0) if isinstance(self.delay, dict) else self.delay
        self._closed.wait(getattr(reply, "hang_seconds", 0) or max(0, request.started + delay - time.time()))
        return reply


class _HttpServer(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, request, client_address):
        """Ignore connection errors, which are expected when a client times out or is cancelled."""


class _RequestHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        fake_server = self.server.fake_server
        request = _parse_request(self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"])))
        reply = request.reply = fake_server.handle_request(request)
        request.ended = time.time()
        if isinstance(reply, SlowResponse):
            self._send_slowly(reply, fake_server._closed)
        elif not isinstance(reply, ErrorResponse):
            self._send_response(200, json.dumps(_build_completion(reply, request.sdk, fake_server.usage)))
        elif reply.drops_connection or reply.hang_seconds:
            self.close_connection = True
        else:
            error = {"code": reply.code, "message": reply.message}
            body = json.dumps(error if request.sdk == "dashscope" else {"error": error})
            self._send_response(reply.status, body if reply.body is None else reply.body, reply.retry_after)

    def _send_response(self, status, body, retry_after=None):
        data = body.encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if body.startswith("<") else "application/json")
        self.send_header("Content-Length", str(len(data)))
        # SDK clients outlive a server, and a later server may be assigned the same port.
        self.send_header("Connection", "close")
        if retry_after is not None:
            self.send_header("Retry-After", retry_after if isinstance(retry_after, str) else f"{retry_after:g}")
        self.end_headers()
        self.wfile.write(data)

    def _send_slowly(self, response, server_closed):
        self.close_connection = True
        end_of_head = b"Content-Length: 100000\r\n\r\n" if response.part == "body" else b"X-Padding: "
        try:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n" + end_of_head)
            while not server_closed.wait(response.interval):
                self.wfile.write(b" ")
        except OSError:
            response.disconnected.set()

    def log_message(self, *_):
        pass


def _parse_parts(content):
    if isinstance(content, str):
        return [content]
    return [
        part["text"]
        if "text" in part
        else base64.b64decode((part.get("image") or part["image_url"]["url"]).partition(",")[2])
        for part in content
    ]


def _parse_request(path, headers, data):
    start_time, body = time.time(), json.loads(data)
    sdk = "dashscope" if "/services/aigc/" in path else "openai"
    texts, images = {"system": "", "user": ""}, []
    for message in body.get("input", body)["messages"]:
        parts = _parse_parts(message["content"])
        texts[message["role"]] = "".join(part for part in parts if isinstance(part, str))
        images += [part for part in parts if isinstance(part, bytes)]
    matching_agents = (agent for prefix, agent in AGENTS_BY_PROMPT_PREFIX.items() if texts["system"].startswith(prefix))
    agent = next(matching_agents, "decision") if texts["system"] else "caption"
    key = headers.get("Authorization", "").removeprefix("Bearer ")
    return Request(agent, sdk, path, key, body, texts["system"], texts["user"], images, len(data), start_time)


def _serialize_value(value):
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _build_completion(reply, sdk, usage):
    raw_message = reply if isinstance(reply, RawMessage) else RawMessage(_serialize_value(reply))
    message = {"role": "assistant", "content": raw_message.content, "reasoning_content": raw_message.reasoning}
    if raw_message.tool_calls:
        message["tool_calls"] = [
            {
                "id": f"call_{index}",
                "type": "function",
                "function": {"name": name, "arguments": _serialize_value(arguments)},
            }
            for index, (name, arguments) in enumerate(raw_message.tool_calls)
        ]
    choices = [{"index": 0, "finish_reason": raw_message.finish_reason, "message": message}]
    if sdk == "dashscope":
        message["content"] = [{"text": raw_message.content}] if raw_message.content else []
        token_counts = usage and {"input_tokens": usage[0], "output_tokens": usage[1]}
        return {"request_id": "1", "output": {"choices": choices}, "usage": token_counts}
    token_counts = usage and {"prompt_tokens": usage[0], "completion_tokens": usage[1]}
    return {"id": "1", "object": "chat.completion", "choices": choices, "usage": token_counts}
