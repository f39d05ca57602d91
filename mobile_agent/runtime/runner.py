"""The life cycle of a run: validate the request, lease the device, run the instruction, and write the result."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agents.types import ModelCallLog
from controller import capabilities
from controller.concurrency import TaskScope, create_completed_future
from mobile_agent.errors import UsageError, classify_error, is_unexpected_error
from mobile_agent.records.events import EventStream, Notice
from mobile_agent.records.log_redaction import redact_logs
from mobile_agent.records.models import Result, RunMetadata, TaskSuccess
from mobile_agent.records.recorder import RunRecorder
from mobile_agent.records.run_directory import FORMAT_VERSION, RunDirectory
from mobile_agent.runtime import factory
from mobile_agent.runtime.device_lease import LazyDevice, acquire_device_lease
from mobile_agent.runtime.drivers import open_device
from mobile_agent.runtime.limits import RunLimits
from mobile_agent.runtime.result_writer import ResultWriter
from mobile_agent.runtime.run_request import RunRequest
from mobile_agent.safety.secrets import Secrets
from mobile_agent.text_files import MAX_FILE_BYTES, count_leading_lines, load_text, read_text
from mobile_agent.variables import expand_variables

if TYPE_CHECKING:
    from agents.team import Team
    from controller.device import Device
    from mobile_agent.runtime.components import RunComponents


def run_task(request: RunRequest) -> Result[Any]:
    """Run `request`. An exception or Ctrl-C is returned as a result. Only one such as SystemExit is raised again."""
    run = Run(request)
    try:
        with run.open_session() as components:
            run.run_instruction(components)
    except BaseException as error:
        result = run.finish_run(error)
        if not isinstance(error, Exception | KeyboardInterrupt):
            raise
        return result
    return run.finish_run()


class Run:
    """One run, used by `run_task` or by an MCP client that sends one action at a time."""

    def __init__(self, request: RunRequest, *, use_agents: bool = True) -> None:
        self._request = request
        self._use_agents = use_agents
        self._secrets = Secrets()
        self._result_writer: ResultWriter | None = None
        self._success: TaskSuccess | None = None
        self._team: Team | None = None
        self._instruction = ""
        self._add_info: tuple[str, ...] = ()

    @contextmanager
    def open_session(self) -> Iterator[RunComponents]:
        """Lease the device and start recording. On exit, join the run's threads and then release the device."""
        request, settings = self._request, self._request.settings
        secrets = self._secrets = Secrets(settings.secrets, factory.list_key_variables(settings))
        self._load_inputs()

        def record_model_call(call: ModelCallLog) -> None:
            recorder.record_model_call(call)

        def check_limits() -> None:
            limits.check_limits()

        with ExitStack() as stack:
            stack.enter_context(redact_logs(secrets.redact))
            scope = stack.enter_context(TaskScope())
            if self._use_agents:
                self._team = factory.create_team(settings, record_model_call, secrets.redact, scope.cancelled)
            captioner = factory.create_captioner(settings, record_model_call, secrets.redact, scope.cancelled)
            sdk_import = scope.submit(self._team.initialize_clients) if self._team else create_completed_future(None)
            device = request.device.device if isinstance(request.device, LazyDevice) else request.device
            if device is None:
                device = stack.enter_context(open_device(settings))
            stack.enter_context(acquire_device_lease(device, self._publish_lease_notice))
            stack.callback(_stop_threads, scope, device)
            if app_monitor := capabilities.start_app_monitor(device, scope):
                stack.callback(app_monitor.stop_monitoring)
            source = factory.start_frame_source(device, scope, check_limits)
            # Create the perceiver before anything imports OpenCV, because it explains a missing system library.
            perceiver = request.resources.perceiver.with_caption_model(captioner)
            # Invalid knowledge files are reported before a run directory is created.
            _ = request.resources.knowledge
            from mobile_agent.runtime.components import create_components

            recorder = self._start_recording(device.name)
            limits = RunLimits(settings, recorder, request.cancel)
            user_text = "\n".join([expand_variables(self._instruction, settings.variables), *self._add_info])
            components = create_components(
                request, user_text, device, source, app_monitor, perceiver, secrets, recorder, limits, scope
            )
            stack.callback(components.observer.release_frames)
            for notice in capabilities.prepare_run(device, requires_tree=settings.perception == "tree"):
                recorder.publish_notice(notice)
            # The first capture starts loading OCR, whose imports would compete with the SDK's.
            sdk_import.result()
            yield components

    def run_instruction(self, components: RunComponents) -> None:
        from mobile_agent.runtime.instruction_runner import InstructionRunner

        runner = InstructionRunner(self._request, self._instruction, self._add_info, self._team, components)
        with components.crash_detector.verify_run():
            success = runner.run_instruction()
        self._success = success

    def finish_run(self, error: BaseException | None = None) -> Result[Any]:
        """Write the result, the report and, with `save_flow`, the flow. `error` is the exception that ended the run."""
        if error and is_unexpected_error(error) and self._result_writer is None:
            # The traceback needs a run directory. If none can be created, the result still describes `error`.
            with suppress(Exception):
                self._start_recording(self._request.settings.device or "")
        if self._result_writer:
            success = self._success if error else self._success or TaskSuccess()
            return self._result_writer.write_outputs(success, error, self._request.settings.save_flow)
        assert error is not None
        status, message = classify_error(error)
        return Result[Any](status=status, message=self._secrets.redact(message))

    def _load_inputs(self) -> None:
        settings = self._request.settings
        source = self._request.instruction
        text = read_text(source) if isinstance(source, Path) else source
        # The blank lines at the start of a file are kept, so that line numbers refer to the file.
        is_from_file = isinstance(source, Path) or self._request.flow_path
        self._instruction = "\n" * (count_leading_lines(text) if is_from_file else 0) + _strip_text(text)
        if not self._instruction.strip():
            raise UsageError("The instruction is empty.")
        if len(self._instruction) > MAX_FILE_BYTES:
            raise UsageError(f"The instruction is too long: the limit is {MAX_FILE_BYTES:,} characters.")
        if settings.save_flow and settings.save_flow.is_dir():
            raise UsageError(f"--save-flow takes a file, and {settings.save_flow} is a directory. Add a name: flow.txt")
        self._add_info = tuple(filter(None, map(load_text, settings.add_info)))

    def _start_recording(self, device_name: str) -> RunRecorder:
        settings = self._request.settings
        directory = RunDirectory(settings.runs_dir)
        stream = EventStream(directory.handle_event, *self._request.subscribers)
        recorder = RunRecorder(directory.path, self._secrets.redact, stream)
        self._result_writer = ResultWriter(recorder, directory, self._secrets.redact)
        endpoint = factory.resolve_endpoint(settings, settings.decision_model) if self._team else None
        metadata = RunMetadata(
            format=FORMAT_VERSION,
            instruction=self._instruction,
            started=time.time(),
            device=device_name,
            model=endpoint.model if endpoint else "",
            variables=settings.variables,
            secrets=settings.secrets,
            expect=settings.expect,
            task_name=self._request.task_name,
        )
        recorder.start_run(metadata)
        return recorder

    def _publish_lease_notice(self, message: str) -> None:
        """The lease is acquired before the recorder exists, so its notices go directly to the subscribers."""
        EventStream(*self._request.subscribers).publish(Notice(message))


def _strip_text(text: str) -> str:
    """Only an indented text needs the flow grammar, whose import would delay the connection to the device."""
    if not text.lstrip("\r\n")[:1].isspace():
        return text.strip()
    from mobile_agent.flows.syntax.parser import strip_instruction

    return strip_instruction(text)


def _stop_threads(scope: TaskScope, device: Device) -> None:
    scope.cancel()
    capabilities.cancel_pending_reads(device)
    scope.close()
