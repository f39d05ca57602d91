"""Runs the trials of one task, each on a new phone: the product's variants, the saved flow and the peer."""

from collections.abc import Callable, Generator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from benchmarks.harness.peer_agent import estimate_baseline_seconds, run_peer
from benchmarks.harness.peer_route import RouteRecorder
from benchmarks.harness.processes import create_model_settings, run_product
from benchmarks.harness.scripted_decisions import DecisionScript, split_chains
from benchmarks.harness.timing import MODEL_SECONDS, SLIDE_SECONDS
from benchmarks.task_suite.case import TaskCase
from benchmarks.task_suite.recorded_replies import load_replies, save_replies
from benchmarks.task_suite.tasks import create_case
from benchmarks.task_suite.wasted_decisions import count_wasted_decisions, list_decision_calls
from mobile_agent.flows.generation.writer import save_flow
from mobile_agent.records.models import Result
from mobile_agent.records.run_directory import SavedRun
from mobile_agent.virtual.conditions import TIMING_MODEL, Conditions
from mobile_agent.virtual.phone import VirtualPhone
from tests.support.fake_model_server import FakeModelServer

SWITCH_SETTINGS = {
    "default": {},
    "no-planning": {"planning_switch": False},
    "no-reflection": {"reflection_switch": False},
    "no-memory": {"memory_switch": False},
    "no-chains": {"chains": False},
    "react": {"planning_switch": False, "reflection_switch": False, "memory_switch": False},
}
VARIANT_SETTINGS = SWITCH_SETTINGS | {"screencap": {"capture": "screencap"}}
TIMING_VARIANTS = ("default", "screencap", "no-chains")
FLOW_TRIAL, PEER_TRIAL = "flow", "peer"

type Judge = Callable[[Result[Any]], bool]


@dataclass(frozen=True)
class SuiteConfig:
    """The options that apply to every task."""

    output_directory: Path
    settings: Mapping[str, Any] = field(default_factory=dict)
    variants: tuple[str, ...] = ("default",)
    uses_timing_model: bool = False
    replays_flows: bool = False
    peer_command: str | None = None
    recording_path: Path | None = None  # where the replies of passed tasks are saved

    @property
    def has_model(self) -> bool:
        return bool(self.settings.get("model") or self.settings.get("decision_model"))

    @property
    def flow_settings(self) -> dict[str, Any]:
        """`settings` without a model."""
        return {key: value for key, value in self.settings.items() if key not in ("model", "decision_model")}


@dataclass(frozen=True)
class Trial:
    is_passed: bool
    seconds: float
    startup_seconds: float = 0
    status: str = ""
    message: str = ""
    step_count: int = 0
    call_count: int = 0
    token_count: int = 0
    decision_count: int = 0  # the calls to the Decision agent
    wasted_decisions: dict[str, int] = field(default_factory=dict)  # call counts by cause

    @property
    def is_false_success(self) -> bool:
        return self.status == "success" and not self.is_passed


@dataclass
class TaskResult:
    task_name: str
    seed: int
    has_typing: bool = False
    uses_recorded_replies: bool = False
    route: list[str] = field(default_factory=list)  # the default variant's inputs, as actions of the peer
    trials: dict[str, Trial] = field(default_factory=dict)  # by variant name, FLOW_TRIAL or PEER_TRIAL

    def has_passed(self, trial_name: str) -> bool:
        return trial_name in self.trials and self.trials[trial_name].is_passed


def run_product_trials(task_name: str, seed: int, config: SuiteConfig) -> TaskResult:
    """Run each variant in `config` and, if it is enabled, the flow that is saved from the default variant."""
    directory = config.output_directory / f"{task_name}-{seed}"
    case = create_case(task_name, seed)
    recorded_replies = None if config.has_model else load_replies(task_name, seed, case.instruction)
    replies = recorded_replies or split_chains([case.solution])
    result = TaskResult(task_name, seed, uses_recorded_replies=bool(recorded_replies))
    for variant in config.variants:
        # The comparison without chains isolates the speed of a plain step, so it covers only tasks with no typing.
        if variant == "no-chains" and config.uses_timing_model and result.has_typing:
            continue
        if variant == "no-chains" and not config.has_model and all(len(reply) == 1 for reply in replies):
            # The script has no chain, so this run would equal the default variant's.
            result.trials[variant] = result.trials["default"]
            continue
        with _start_phone(task_name, seed, config) as (case, recorder, phone), ExitStack() as stack:
            settings = {**case.settings, **config.settings, **VARIANT_SETTINGS[variant]}
            if not config.has_model:
                script = DecisionScript(replies if settings.get("chains", True) else split_chains(replies))
                delay = MODEL_SECONDS if config.uses_timing_model else 0
                server = FakeModelServer(script, reflection=script.evaluate_actions, delay=delay)
                settings |= create_model_settings(stack.enter_context(server))
            result.trials[variant], run = run_trial(
                case.is_passed, phone, case.instruction, directory / variant, settings
            )
        if variant != "default":
            continue
        result.has_typing, result.route = recorder.has_typing, recorder.route
        if result.has_passed(variant) and config.recording_path:
            save_replies(task_name, seed, run, config.recording_path)
        if result.has_passed(variant) and config.replays_flows and run.result.ok and not case.needs_judgment:
            result.trials[FLOW_TRIAL] = _run_flow_trial(task_name, seed, config, run, directory)
    return result


def run_peer_trial(product_result: TaskResult, config: SuiteConfig) -> TaskResult:
    """Run the peer on the route of `product_result`, and return a copy that contains only the peer's trial."""
    route = product_result.route
    if config.peer_command:
        with _start_phone(product_result.task_name, product_result.seed, config) as (case, _, phone):
            process, _ = run_peer(config.peer_command, phone, case.instruction, route, MODEL_SECONDS)
        trial = Trial(case.is_complete, process.seconds, process.startup_seconds)
    else:
        trial = Trial(True, estimate_baseline_seconds(route))
    reply_count = len(route) + 1
    return replace(product_result, trials={PEER_TRIAL: replace(trial, step_count=reply_count, call_count=reply_count)})


@contextmanager
def _start_phone(
    task_name: str, seed: int, config: SuiteConfig
) -> Generator[tuple[TaskCase, RouteRecorder, VirtualPhone]]:
    case = create_case(task_name, seed, slide=SLIDE_SECONDS if config.uses_timing_model else 0.0)
    recorder = RouteRecorder(case.handset)
    with VirtualPhone(recorder, TIMING_MODEL if config.uses_timing_model else Conditions()) as phone:
        yield case, recorder, phone


def run_trial(
    judge: Judge, phone: VirtualPhone, instruction: str | Path, output_directory: Path, settings: Mapping[str, Any]
) -> tuple[Trial, SavedRun]:
    """Run the product on `phone`, and score its result with `judge`."""
    process, run = run_product(phone, instruction, output_directory, settings)
    result = run.result
    with phone.lock:
        is_passed = judge(result)
    trial = Trial(
        is_passed,
        process.seconds,
        process.startup_seconds,
        result.status,
        result.message,
        step_count=result.steps,
        call_count=result.model_calls,
        token_count=result.input_tokens + result.output_tokens,
        decision_count=len(list_decision_calls(run)),
        wasted_decisions=count_wasted_decisions(run),
    )
    return trial, run


def _run_flow_trial(task_name: str, seed: int, config: SuiteConfig, run: SavedRun, directory: Path) -> Trial:
    """Save `run` as a flow and replay it without a model, so that a step that needs a model fails."""
    flow_path = save_flow(run, directory / "flow.txt")
    with _start_phone(task_name, seed, config) as (case, _, phone):
        trial, _ = run_trial(
            case.is_passed, phone, flow_path, directory / FLOW_TRIAL, {**case.settings, **config.flow_settings}
        )
    return trial
