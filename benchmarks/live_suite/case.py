"""The definition of a live task, and one running instance of it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from benchmarks.web_display.display import WebDisplay
from benchmarks.web_display.network import CommandPrefix
from benchmarks.web_display.page import BrowserPage


@dataclass(frozen=True)
class LiveCase:
    display: WebDisplay
    page: BrowserPage
    instruction: str
    # Receives the agent's answer. Returns why the task is not done, or "" if it is.
    find_failure: Callable[[str], str]


@dataclass(frozen=True)
class CaseOptions:
    seed: int
    command_prefix: CommandPrefix  # runs Chromium and the app's server in their network namespace
    gitea_path: str | None = None


@dataclass(frozen=True)
class LiveTask:
    start_case: Callable[[CaseOptions], AbstractContextManager[LiveCase]]
    needs_judgment: bool = False  # True if an action depends on comparing, counting or interpreting screen content
    approvals: tuple[str, ...] = ()  # the risk kinds that a user who gives this instruction would approve
