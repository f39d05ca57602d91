"""The inputs of a run."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agents.knowledge.knowledge_base import KnowledgeBase
from controller.actions import Action
from mobile_agent.records.events import RunEventHandler
from mobile_agent.runtime.device_lease import LazyDevice
from mobile_agent.runtime.factory import create_perceiver
from mobile_agent.runtime.user_interaction import UserCallbacks
from mobile_agent.settings import Settings

if TYPE_CHECKING:
    from controller.device import Device
    from perception.perceiver import Perceiver


class SharedResources:
    """Objects that are slow to load, and that runs and devices can share."""

    def __init__(self, settings: Settings, notify: Callable[[str], None] | None = None) -> None:
        self._settings = settings
        self._notify = notify

    @cached_property
    def perceiver(self) -> Perceiver:
        return create_perceiver(self._settings, self._notify)

    @cached_property
    def knowledge(self) -> KnowledgeBase:
        return KnowledgeBase(self._settings.knowledge)


@dataclass(frozen=True)
class RunRequest:
    instruction: str | Path  # a Path is read as a file; a str never is
    settings: Settings
    resources: SharedResources
    device: Device | LazyDevice | None = None  # None opens `settings.device` for this run only
    callbacks: UserCallbacks = field(default_factory=UserCallbacks)
    subscribers: tuple[RunEventHandler, ...] = ()
    cancel: threading.Event = field(default_factory=threading.Event)
    custom_actions: dict[type[Action], Callable[[Any], str]] = field(default_factory=dict)
    answer_schema: dict[str, Any] | None = None
    validate_answer: Callable[[Any], object] = lambda _: None  # raises RunAbortedError to reject a success
    is_from_user: bool = True  # False if a model wrote the instruction
    flow_path: Path | None = None  # the file from which a str `instruction` was read; the base of its file names
    task_name: str = ""  # empty unless the run is a task of a batch
