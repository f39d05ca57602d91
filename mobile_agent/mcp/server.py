"""The MCP protocol layer: serializes tool calls, and handles elicitation, progress, cancellation and the idle timer."""

import asyncio
import base64
import logging
import math
import os
import secrets
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from pydantic import ValidationError

from controller.actions import Action
from mobile_agent.api.run_thread import CallerRequest, RunThread
from mobile_agent.errors import HANDLED_ERRORS, RunAbortedError, classify_error, get_exit_code
from mobile_agent.mcp import tools
from mobile_agent.mcp.elicitation import ElicitationForm, can_show_forms, create_user_callbacks, extract_answer
from mobile_agent.mcp.tool_handler import ClientScreen, ToolHandler, ToolResult, format_run_summary
from mobile_agent.records.events import RunEvent, StepStarted, log_notice
from mobile_agent.records.models import Step
from mobile_agent.runtime.device_lease import LazyDevice
from mobile_agent.runtime.drivers import get_driver, list_devices
from mobile_agent.runtime.run_request import RunRequest, SharedResources
from mobile_agent.settings import Settings

type RequestContext = ServerRequestContext[Any]
type ToolResponse = types.CallToolResult | types.InputRequiredResult
type WorkerMessage = Step | ElicitationForm  # a step to report as progress, or a form to show

FORM_TIMEOUT = 600  # seconds for the user to submit a form
_PROGRESS_STEP_COUNT = 10
_MIN_WAIT = 0.05  # lets `get_task` receive a form that is already waiting

_logger = logging.getLogger(__name__)


async def serve_stdio(settings: Settings, idle_seconds: float) -> None:
    """Serve one client on stdin and stdout until it disconnects."""
    server = create_server(settings, LazyDevice(settings), idle_seconds)
    async with stdio_server() as (read_stream, write_stream):
        try:
            await server.run(read_stream, write_stream, server.create_initialization_options())
        except asyncio.CancelledError, KeyboardInterrupt:
            # The lifespan has already restored the device, but the SDK's stdin reader cannot be cancelled.
            os._exit(get_exit_code("interrupted"))


def create_server(settings: Settings, lazy_device: LazyDevice, idle_seconds: float) -> Server[Any]:
    """Return a server that releases the device after `idle_seconds` without a tool call."""
    dispatcher = _ToolCallDispatcher(settings, lazy_device, idle_seconds)
    return Server(
        "mobile-agent",
        version=version("mobile-agent"),
        instructions=tools.build_instructions(settings),
        lifespan=dispatcher.manage_lifespan,
        on_list_tools=dispatcher.list_tools,
        on_call_tool=dispatcher.call_tool,
    )


@dataclass(frozen=True)
class _PendingForm:
    """A form that was returned to the client, which submits the answer in a new call with the same `request_state`."""

    request_state: str
    request: CallerRequest[WorkerMessage]


@dataclass(frozen=True)
class _BackgroundTask:
    """A task that `start_task` began, and that outlives that call."""

    thread: RunThread[WorkerMessage, ToolResult]
    steps: list[Step] = field(default_factory=list)

    @property
    def is_running(self) -> bool:
        return not (self.thread.future and self.thread.future.done())

    def format_progress(self) -> str:
        steps = list(self.steps)
        lines = (f"{step.number}. {step.summary}" for step in steps[-_PROGRESS_STEP_COUNT:])
        return "\n".join([f"The task is running. Steps so far: {len(steps)}. Call get_task or cancel_task.", *lines])


class _ToolCallDispatcher:
    """Executes one tool call at a time on a worker thread, and forwards the worker's requests to the client."""

    def __init__(self, settings: Settings, lazy_device: LazyDevice, idle_seconds: float) -> None:
        self._settings = settings
        self._lazy_device = lazy_device
        self._idle_seconds = idle_seconds
        # A driver's actions are available without a connection, so the device may be attached later.
        self._action_types = tools.get_action_types(get_driver(settings.device))
        self._cancel_event = threading.Event()
        self._thread: RunThread[WorkerMessage, ToolResult] = RunThread(self._cancel_event)
        request_template = RunRequest(
            "Actions from an MCP client",
            settings,
            SharedResources(settings),
            # Each tool call replaces self._thread, so the callback looks it up when it is called.
            callbacks=create_user_callbacks(lambda form: self._thread.call_on_caller(form)),
            subscribers=(self._forward_progress, log_notice),
            cancel=self._cancel_event,
        )
        self._tool_handler = ToolHandler(request_template, lazy_device)
        self._call_lock = asyncio.Lock()
        self._client_screen: ClientScreen | None = None  # the last screen that was sent to the client
        self._pending_form: _PendingForm | None = None
        self._last_request: CallerRequest[WorkerMessage] | None = None  # of the current worker
        self._background_task: _BackgroundTask | None = None  # the last one, which may have ended
        self._idle_timer: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def manage_lifespan(self, _: Server[Any]) -> AsyncIterator[None]:
        try:
            yield
        finally:
            if self._idle_timer:
                self._idle_timer.cancel()
            self._thread.stop()
            self._tool_handler.release_device()
            self._lazy_device.close()

    async def list_tools(self, _: RequestContext, __: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(map(tools.create_tool, self._action_types.values())))

    async def call_tool(self, context: RequestContext, call: types.CallToolRequestParams) -> ToolResponse:
        # Read before acquiring the lock: concurrent calls all refer to this screen, and not to each other's results.
        client_screen = self._client_screen
        if call.name not in self._action_types:
            return _create_error_response(f"There is no tool {call.name}. Use: {', '.join(self._action_types)}.")
        try:
            action = self._action_types[call.name].model_validate(call.arguments or {})
        except ValidationError as error:
            details = "; ".join(f"{'.'.join(map(str, e['loc'])) or 'target'}: {e['msg']}" for e in error.errors())
            return _create_error_response(f"The arguments are wrong. {details}.")
        if isinstance(action, tools.CancelTask) and self._get_running_task():
            self._cancel_event.set()  # a `get_task` may be holding the lock
        async with self._call_lock:
            _logger.debug("Tool call: %s", call.name)
            if self._idle_timer:
                self._idle_timer.cancel()
            try:
                return await self._dispatch_call(context, call, action, client_screen)
            except BaseException:
                if not self._get_running_task():
                    self._cancel_event.set()
                raise
            finally:
                self._idle_timer = asyncio.create_task(self._release_when_idle())

    async def _dispatch_call(
        self,
        context: RequestContext,
        call: types.CallToolRequestParams,
        action: Action,
        client_screen: ClientScreen | None,
    ) -> ToolResponse:
        if call.request_state is not None:
            if not (self._pending_form and self._pending_form.request_state == call.request_state):
                return _create_error_response("That question has expired, so its action was not done.")
            self._pending_form.request.reply.set_result(extract_answer((call.input_responses or {}).get("form")))
            self._pending_form = None
        if isinstance(action, tools.GetTask | tools.CancelTask):
            return await self._report_task(context, action)
        if task := self._get_running_task():
            return _create_error_response(f"Not done: {action.name}. {task.format_progress()}")
        if call.request_state is None:
            await self._start_tool(action, client_screen)
        if isinstance(action, tools.StartTask):
            return _create_response(ToolResult("The task has started. Call get_task for its result."))
        return await self._handle_worker_requests(context)

    async def _report_task(self, context: RequestContext, action: tools.GetTask | tools.CancelTask) -> ToolResponse:
        if (task := self._background_task) is None:
            return _create_error_response("No task has been started. Call start_task first.")
        if task.is_running and isinstance(action, tools.GetTask):
            return await self._handle_worker_requests(context, anyio.current_time() + action.wait_seconds)
        if task.is_running:
            self._pending_form = None
            await task.thread.stop_async()
        result = task.thread.get_result()
        return _create_response(ToolResult(result.text, is_error=result.is_error and isinstance(action, tools.GetTask)))

    def _get_running_task(self) -> _BackgroundTask | None:
        return self._background_task if self._background_task and self._background_task.is_running else None

    def _forward_progress(self, event: RunEvent) -> None:
        if not isinstance(event, StepStarted):
            return
        if task := self._get_running_task():
            task.steps.append(event.step)  # no call may be open to receive it
        else:
            self._thread.send_event(event.step)

    async def _start_tool(self, action: Action, client_screen: ClientScreen | None) -> None:
        """Cancel the previous tool if it is still running, and execute `action` on a new worker thread."""
        self._pending_form = self._last_request = None
        await self._thread.stop_async()
        self._cancel_event.clear()
        self._thread = RunThread(self._cancel_event)
        if isinstance(action, tools.StartTask):
            self._background_task = _BackgroundTask(self._thread)
        self._thread.start(lambda: self._execute_tool(action, client_screen))
        if isinstance(action, tools.RunTask):
            self._client_screen = None

    def _execute_tool(self, action: Action, client_screen: ClientScreen | None) -> ToolResult:
        try:
            match action:
                case tools.Look():
                    return self._tool_handler.observe_screen()
                case tools.RunTask():
                    return self._tool_handler.run_task(action.instruction)
                case tools.AppQuery():
                    return self._tool_handler.query_app(action)
                case tools.SaveFlow():
                    return self._tool_handler.save_flow(action.title)
                case tools.ListDevices():
                    return ToolResult(self._format_device_list())
                case tools.Release():
                    if (result := self._tool_handler.release_device()) is None:
                        return ToolResult("Released.")
                    return ToolResult(f"Released. {format_run_summary(result)}", is_error=not result.ok)
                case _:
                    return self._tool_handler.execute_action(action, client_screen)
        except HANDLED_ERRORS as error:
            return ToolResult(classify_error(error)[1], is_error=True)

    def _format_device_list(self) -> str:
        device_name = self._settings.device
        if (listings := list_devices(self._settings)) is None:
            return f"{device_name}: in use by this server"
        lines = [f"{listing.name}: {listing.state}" for listing in listings] or ["None is attached."]
        return "\n".join([*lines, f"This server uses {device_name or 'the one attached phone'}."])

    async def _handle_worker_requests(self, context: RequestContext, deadline: float = math.inf) -> ToolResponse:
        """Reply to the worker until it ends, or until it needs a form that only a new tool call can answer.

        A background task that is still running at `deadline` is reported instead.
        """
        session = context.session
        while True:
            # A form that an earlier `get_task` abandoned is shown again.
            if self._last_request is None or self._last_request.reply.done():
                with anyio.CancelScope(deadline=max(deadline, anyio.current_time() + _MIN_WAIT)) as wait_scope:
                    self._last_request = await self._thread.get_request_async()
                if wait_scope.cancelled_caught and self._background_task:
                    return _create_response(ToolResult(self._background_task.format_progress()))
            if (request := self._last_request) is None:
                break
            message = request.message
            if isinstance(message, Step):
                await session.report_progress(message.number, message=message.summary)
                request.reply.set_result(None)
            elif not can_show_forms(session.client_capabilities):
                request.reply.set_exception(RunAbortedError("needs_person", message.fallback_message))
            elif session.can_send_request:
                request.reply.set_result(await _elicit_answer(context, message))
            else:
                self._pending_form = _PendingForm(secrets.token_urlsafe(), request)
                return types.InputRequiredResult(
                    input_requests={"form": types.ElicitRequest(params=message.params)},
                    request_state=self._pending_form.request_state,
                )
        result = self._thread.get_result()
        self._client_screen = result.screen or self._client_screen
        return _create_response(result)

    async def _release_when_idle(self) -> None:
        if self._get_running_task() and (self._last_request is None or self._last_request.reply.done()):
            await self._thread.wait_for_request()  # until the task ends, or needs a form
        timeout = FORM_TIMEOUT if self._pending_form or self._get_running_task() else self._idle_seconds
        await asyncio.sleep(timeout)
        async with self._call_lock:
            _logger.debug("No tool call for %g s; releasing the device", timeout)
            await self._start_tool(tools.Release(), None)


async def _elicit_answer(context: RequestContext, form: ElicitationForm) -> Any:
    """Show `form` to the user and return the answer, or None after FORM_TIMEOUT or a protocol error."""
    with anyio.move_on_after(FORM_TIMEOUT):
        try:
            return extract_answer(await context.session.elicit_form(form.message, form.params.requested_schema))
        except MCPError:
            pass
    return None


def _create_response(result: ToolResult) -> types.CallToolResult:
    text = "\n\n".join(filter(None, [result.text, result.screen.listing if result.screen else ""]))
    content: list[types.ContentBlock] = [types.TextContent(text=text)]
    if result.screen:
        jpeg_base64 = base64.b64encode(result.screen.image.jpeg).decode()
        content.append(types.ImageContent(data=jpeg_base64, mime_type="image/jpeg"))
    return types.CallToolResult(content=content, is_error=result.is_error)


def _create_error_response(message: str) -> types.CallToolResult:
    return _create_response(ToolResult(message, is_error=True))
