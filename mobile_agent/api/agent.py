"""`Agent`, the entry point of the Python API."""

import os
import threading
import weakref
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, Self, overload

from controller.actions import Action
from controller.device import Device
from mobile_agent.api.answer_schema import AnswerValidator
from mobile_agent.api.custom_actions import CustomAction, check_dialect_supports_custom_actions, format_return_value
from mobile_agent.api.stream import Stream, StreamThread
from mobile_agent.errors import RunAbortedError, UsageError
from mobile_agent.records.events import RunEvent, StepFinalized, log_notice
from mobile_agent.records.models import Result
from mobile_agent.runtime.device_lease import LazyDevice
from mobile_agent.runtime.factory import list_key_variables
from mobile_agent.runtime.run_request import RunRequest, SharedResources
from mobile_agent.runtime.runner import run_task
from mobile_agent.runtime.user_interaction import Approval, UserCallbacks
from mobile_agent.safety.secrets import Secrets
from mobile_agent.settings import Settings, StrPath, load_settings, merge_table_settings

type JsonSchema = dict[str, Any]

# These settings configure the device and the loaded models, which all runs of an agent share.
_AGENT_LEVEL_SETTINGS = {
    "device",
    "display",
    "adb_path",
    "adb_timeout",
    "knowledge",
    "perception",
    "ocr_models",
    "icon_model",
}


class Agent:
    """Runs tasks on one device, one at a time. The device and the models stay loaded until `close` is called.

    `settings` accepts the keys of the settings file, such as `model` and `max_steps`. Callbacks and actions may be
    `async` functions.
    """

    def __init__(
        self,
        device: str | Device | None = None,
        *,
        actions: Iterable[Callable[..., Any]] = (),
        on_approval: Callable[[Approval], bool | Awaitable[bool]] | None = None,
        on_question: Callable[[str], str | Awaitable[str]] | None = None,
        on_take_over: Callable[[str], object] | None = None,
        config: StrPath | None = None,
        **settings: Any,
    ) -> None:
        device_name, custom_device = (device, None) if isinstance(device, str) else (None, device)
        if custom_device is not None and not isinstance(custom_device, Device):
            missing_members = [name for name in vars(Device) if not (name.startswith("_") or hasattr(device, name))]
            raise UsageError(
                f"device must be a device name or implement `Device`, got a {type(device).__name__} "
                f"that lacks: {', '.join(missing_members)}."
            )
        self._config = config
        self._overrides: dict[str, Any] = settings | {"device": device_name}
        agent_settings = load_settings(config, **self._overrides)
        self._lazy_device = LazyDevice(agent_settings, custom_device)
        self._resources = SharedResources(agent_settings)
        self._custom_actions = [CustomAction(function) for function in actions]
        action_names = [custom_action.action_type.name for custom_action in self._custom_actions]
        if duplicate_name := next((name for name in action_names if action_names.count(name) > 1), None):
            raise UsageError(f"Two functions in actions have the same name, {duplicate_name!r}. Rename one of them.")
        self._callbacks = on_approval, on_question, on_take_over
        self._streams: weakref.WeakSet[Stream[Any]] = weakref.WeakSet()
        self._streams_lock = threading.RLock()
        self._secrets_by_values: dict[tuple[str | None, ...], Secrets] = {}
        self._register_secrets(agent_settings)

    @overload
    def run[T](self, instruction: StrPath, *, answer: type[T], **settings: Any) -> Result[T]: ...
    @overload
    def run(self, instruction: StrPath, *, answer: JsonSchema | None = None, **settings: Any) -> Result[Any]: ...
    def run(self, instruction: StrPath, *, answer: Any = None, **settings: Any) -> Result[Any]:
        """Run the task in `instruction`, which is text (a `str`) or a file (an `os.PathLike`), and return its result.

        `answer` is the type or JSON schema of the answer. `settings` override the agent's settings for this run.
        """
        stream: Stream[Any] = self.stream(instruction, answer=answer, **settings)
        for _ in stream:
            pass
        return stream.result

    @overload
    async def arun[T](self, instruction: StrPath, *, answer: type[T], **settings: Any) -> Result[T]: ...
    @overload
    async def arun(self, instruction: StrPath, *, answer: JsonSchema | None = None, **settings: Any) -> Result[Any]: ...
    async def arun(self, instruction: StrPath, *, answer: Any = None, **settings: Any) -> Result[Any]:
        """Run the task as `run` does, without blocking the event loop. Cancelling the asyncio task cancels the run."""
        stream: Stream[Any] = self.stream(instruction, answer=answer, **settings)
        async for _ in stream:
            pass
        return stream.result

    @overload
    def stream[T](self, instruction: StrPath, *, answer: type[T], **settings: Any) -> Stream[T]: ...
    @overload
    def stream(self, instruction: StrPath, *, answer: JsonSchema | None = None, **settings: Any) -> Stream[Any]: ...
    def stream(self, instruction: StrPath, *, answer: Any = None, **settings: Any) -> Stream[Any]:
        """Return a stream of the task's steps. The arguments are those of `run`. Iteration starts the run."""
        if not isinstance(instruction, str | os.PathLike):
            raise UsageError(f"instruction must be a str or a Path, not a {type(instruction).__name__}.")
        source = instruction if isinstance(instruction, str) else Path(os.fsdecode(instruction))
        if agent_level_keys := sorted(_AGENT_LEVEL_SETTINGS & settings.keys()):
            raise UsageError(f"{agent_level_keys[0]} cannot be set for a single run. Pass it to Agent(...).")
        overrides = self._overrides | settings | merge_table_settings(self._overrides, settings)
        run_settings = load_settings(self._config, **overrides)
        self._register_secrets(run_settings)
        if self._custom_actions:
            check_dialect_supports_custom_actions(run_settings)
        validator = None if answer is None else AnswerValidator(answer)
        stream = Stream(partial(self._execute_run, source, run_settings, validator))
        with self._streams_lock:
            self._streams.add(stream)
        return stream

    def redact(self, text: str) -> str:
        """Return `text` with each secret and API key of this agent, and of its runs so far, replaced by its `$NAME`."""
        for secrets in list(self._secrets_by_values.values()):
            text = secrets.redact(text)
        return text

    def cancel(self) -> None:
        """Cancel the current run. Any thread may call this."""
        for stream in self._get_streams():
            stream.cancel()

    def close(self) -> None:
        """Cancel the current run, wait for it to end, and close the device."""
        for stream in self._get_streams():
            stream.close()
        self._lazy_device.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _register_secrets(self, settings: Settings) -> None:
        """Store the current values for `redact`. The run reports a secret whose environment variable is not set."""
        secret_names = [name for rule in settings.secrets if os.environ.get(name := rule.partition("@")[0])]
        key_names = list_key_variables(settings)
        values = tuple(map(os.environ.get, (*secret_names, *key_names)))
        if values not in self._secrets_by_values:
            self._secrets_by_values[values] = Secrets(secret_names, key_names)

    def _get_streams(self) -> list[Stream[Any]]:
        with self._streams_lock:
            return list(self._streams)

    def _execute_run(
        self, instruction: str | Path, settings: Settings, validator: AnswerValidator | None, thread: StreamThread
    ) -> Result[Any]:
        """Run the task on `thread`, and forward its steps, callbacks and custom actions to the caller."""

        def wrap_callback(callback: Callable[[Any], Any] | None) -> Callable[[Any], Any] | None:
            return callback and (lambda argument: thread.call_on_caller(partial(callback, argument)))

        def forward_step(event: RunEvent) -> None:
            if isinstance(event, StepFinalized):
                thread.send_event(event.step)

        def call_custom_action(custom_action: CustomAction, action: Action) -> str:
            return format_return_value(thread.call_on_caller(custom_action.bind_arguments(action)))

        request = RunRequest(
            instruction,
            settings,
            self._resources,
            self._lazy_device,
            UserCallbacks(*map(wrap_callback, self._callbacks)),
            (forward_step, log_notice),
            thread.cancel_event,
            {action.action_type: partial(call_custom_action, action) for action in self._custom_actions},
            answer_schema=validator.schema if validator else None,
            validate_answer=validator.validate_answer if validator else lambda _: None,
        )
        result = run_task(request)
        if not (validator and result.ok):
            return result
        try:
            return result.model_copy(update={"answer": validator.validate_answer(result.answer)})
        except RunAbortedError as error:  # the answer contained a secret, and is invalid after redaction
            return result.model_copy(update={"answer": None, "status": error.status, "message": str(error)})
