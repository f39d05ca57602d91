"""Handles an MCP client's tool calls, one at a time. Its actions form one run, which lasts until it is released."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from agents.prompts.builder import PromptBuilder
from agents.prompts.images import EncodedImage, encode_model_image
from agents.types import AgentContext, Task
from controller.actions import Action, AppAction, InstallApp, ListApps, OpenApp, OpenLink, Rotate, Target
from controller.capabilities import get_tree_timeout
from controller.space import Space
from mobile_agent.errors import (
    ActionRejectedError,
    CrashingActionError,
    PartialActionError,
    RunAbortedError,
    StaleScreenError,
    classify_error,
    format_action_count,
)
from mobile_agent.execution.crash_detector import format_crash
from mobile_agent.execution.effect import NO_CHANGE_MESSAGE
from mobile_agent.mcp import debugging
from mobile_agent.mcp.tools import AppQuery, GetLogs
from mobile_agent.observation.models import Observation
from mobile_agent.records.models import Result, StepContext
from mobile_agent.records.run_directory import format_report_location
from mobile_agent.runtime.components import RunComponents
from mobile_agent.runtime.device_lease import LazyDevice
from mobile_agent.runtime.run_request import RunRequest
from mobile_agent.runtime.runner import Run, run_task
from perception.annotation import draw_element_numbers
from perception.query.elements import get_element_label

_PATCH_SIZE = 28
# These actions do the same on every screen, so the client's last screen cannot be stale for them.
_SCREEN_INDEPENDENT_ACTIONS = (AppAction, InstallApp, Rotate, OpenLink, ListApps)


@dataclass(frozen=True)
class ClientScreen:
    """A screen as it was sent to the client."""

    observation: Observation
    image: EncodedImage
    listing: str


@dataclass(frozen=True)
class ToolResult:
    text: str = ""
    screen: ClientScreen | None = None
    is_error: bool = False


class ToolHandler:
    def __init__(self, request_template: RunRequest, lazy_device: LazyDevice) -> None:
        """Every run takes its settings, callbacks, subscribers and cancel event from `request_template`."""
        self._request_template = request_template
        self._lazy_device = lazy_device
        self._active_run: tuple[Run, RunComponents] | None = None
        self._flow_source: Path | None = None  # the directory of the last run in which the client executed an action
        self._session_stack = ExitStack()
        self._idle_stack = ExitStack()  # pauses the run's deadline between tool calls

    def observe_screen(self) -> ToolResult:
        with self._resume_run() as components:
            # Only the UI tree has the resource IDs.
            observation = components.session.observe_screen()
            observation = components.observer.merge_ui_tree(observation, get_tree_timeout(components.device))
            crashes = components.crash_detector.collect_crashes(fresh=False)
            return ToolResult("\n".join(map(format_crash, crashes)), _create_client_screen(components, observation))

    def query_app(self, query: AppQuery) -> ToolResult:
        with self._resume_run() as components:
            try:
                app_id, crash_detector = _resolve_queried_app(components, query.app), components.crash_detector
                if isinstance(query, GetLogs):
                    return ToolResult(debugging.format_logs(crash_detector, app_id, query))
                return ToolResult(debugging.format_crashes(crash_detector, app_id))
            except ActionRejectedError as error:
                return ToolResult(components.secrets.redact(str(error)), is_error=True)

    def save_flow(self, title: str) -> ToolResult:
        return ToolResult(debugging.save_client_flow(self._flow_source, title))

    def execute_action(self, action: Action, client_screen: ClientScreen | None) -> ToolResult:
        """Execute `action`, which the client chose on `client_screen`. The gate rejects it if that screen is stale."""
        with self._resume_run() as components:
            session, redact = components.session, components.secrets.redact
            recorder = components.recorder
            action_count, crash_count = recorder.actions_executed, len(recorder.crashes)
            try:
                action = action.map_targets(lambda target: _convert_target(target, client_screen))
                if client_screen and not isinstance(action, _SCREEN_INDEPENDENT_ACTIONS):
                    observation = client_screen.observation
                else:
                    observation = session.observe_screen()
                result = session.execute_action(action, observation, StepContext(by="client"))
            except ActionRejectedError as error:
                advice = ". Choose again on the screen below." if isinstance(error, StaleScreenError) else ""
                outcome = "Partly done" if isinstance(error, PartialActionError) else "Not done"
                if isinstance(error, CrashingActionError):
                    outcome = f"After {action.name}"
                reason = "\n".join(map(format_crash, recorder.crashes[crash_count:])) or f"{error}{advice}"
                screen = _create_client_screen(components, session.observe_screen())
                return ToolResult(redact(f"{outcome}: {reason}"), screen, is_error=True)
            finally:
                if recorder.actions_executed > action_count:
                    self._flow_source = recorder.run_directory
            step = components.recorder.steps[result.step_number - 1]
            if isinstance(action, ListApps):
                return ToolResult(redact(step.result))
            effect = step.result or (NO_CHANGE_MESSAGE if step.changed is False else "")
            quoted_label = f' "{label}"' if step.target and (label := get_element_label(step.target)) else ""
            text = f"Done: {action.name}{quoted_label}. {effect}".strip()
            return ToolResult(redact(text), _create_client_screen(components, result.after))

    def run_task(self, instruction: str) -> ToolResult:
        self.release_device()
        request = replace(self._request_template, instruction=instruction, device=self._lazy_device, is_from_user=False)
        result = run_task(request)
        return ToolResult(result.model_dump_json(), is_error=not result.ok)

    def release_device(self, error: Exception | None = None) -> Result[Any] | None:
        """End the active run and release the device lease. Return the run's result, or None if there was no run."""
        if self._active_run is None:
            return None
        (run, components), self._active_run = self._active_run, None
        self._idle_stack.close()
        try:
            with self._session_stack:
                if error is None:
                    components.crash_detector.check_run_end()
        except Exception as close_error:  # noqa: BLE001 - the result reports it
            error = error or close_error
        return run.finish_run(error)

    @contextmanager
    def _resume_run(self) -> Iterator[RunComponents]:
        """Yield the components of the active run, and start one if there is none."""
        if self._active_run is None:
            settings = self._request_template.settings.model_copy(update={"expect": (), "save_flow": None})
            request = replace(self._request_template, settings=settings, device=self._lazy_device, subscribers=())
            run = Run(request, use_agents=False)  # the client is the model here, so no key is needed
            try:
                self._active_run = run, self._session_stack.enter_context(run.open_session())
            except Exception as error:  # noqa: BLE001 - the result reports it
                failure = run.finish_run(error)
                raise RunAbortedError(failure.status, format_run_summary(failure)) from None
        components = self._active_run[1]
        self._idle_stack.close()
        try:
            yield components
        except Exception as error:  # noqa: BLE001 - the result reports it
            status, message = classify_error(error)
            # The run survives these, so that the gate keeps its history of sends and of fields that hold secrets.
            if status not in ("declined", "needs_person", "interrupted"):
                result = self.release_device(error)
                assert result is not None
                status, message = result.status, format_run_summary(result)
            raise RunAbortedError(status, components.secrets.redact(message)) from None
        finally:
            if self._active_run:
                self._idle_stack.enter_context(components.limits.pause_deadline())


def format_run_summary(result: Result[Any]) -> str:
    """Return the message of the ended run `result`, its action count and the location of its report."""
    if result.run_dir is None:
        return result.message
    action_count = f"{format_action_count(result.actions_executed)}."
    sentences = (result.message, "" if action_count in result.message else action_count)
    return " ".join(filter(None, (*sentences, format_report_location(result.run_dir))))


def _resolve_queried_app(components: RunComponents, name: str) -> str:
    """Return the ID of the app `name`, or else of the last used or the foreground app, if `apps` allows it."""
    if not name:
        name = components.crash_detector.last_used_app or components.device.state().app
    if not (app_id := name and components.app_names.resolve_id(name)):
        raise ActionRejectedError(f'No installed app is known as "{name}". Set `app` to a name from list_apps.')
    components.policy.check_app_allowed(OpenApp(app=app_id), foreground_id="")
    return app_id


def _convert_target(target: Target, client_screen: ClientScreen | None) -> Target:
    """Convert the point of `target` from the client's image to screenshot pixels."""
    if client_screen is None and (target.element is not None or target.point):
        raise ActionRejectedError("Numbers and points refer to a screen that you were sent. Choose on the one below.")
    if client_screen is None or target.point is None:
        return target
    try:
        point = client_screen.image.space.convert_point(target.point, Space(*client_screen.observation.screen.size))
    except ValueError as error:
        raise ActionRejectedError(f"{error}.") from None
    return Target(element=target.element, label=target.label, point=point)


def _create_client_screen(components: RunComponents, observation: Observation) -> ClientScreen:
    observation = components.observer.merge_ui_tree(observation)
    screen, state = observation.masked_screen, observation.state
    image = encode_model_image(draw_element_numbers(screen), _PATCH_SIZE)
    builder = PromptBuilder(AgentContext(Task("", components.device.kind), screen), components.secrets.redact)
    lines = [f"App: {builder.format_line(state.app) or 'unknown'}", f"Image: {image.space.width}x{image.space.height}"]
    if state.keyboard is not None:
        lines.append(f"A field has the focus: {'yes' if state.keyboard else 'no'}")
    lines += ["Elements:", *builder.format_elements(image.space, includes_ids=True)]
    return ClientScreen(observation, image, "\n".join(lines))
