"""Constructs the observation, safety and execution components of one run, and connects them."""

from collections import ChainMap
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from controller import capabilities
from controller.actions import RUNTIME_ACTIONS, Action, ReadScreen
from controller.app_monitor import AppMonitor
from controller.concurrency import TaskScope
from controller.device import Device
from mobile_agent.execution.app_launcher import AppLauncher
from mobile_agent.execution.app_setup import AppSetup
from mobile_agent.execution.crash_detector import CrashDetector
from mobile_agent.execution.device_input import InputSender
from mobile_agent.execution.executor import ActionExecutor
from mobile_agent.execution.grounding import ActionGrounder
from mobile_agent.execution.label_lookup import LabelLookup
from mobile_agent.execution.read_back.verifier import FieldVerifier
from mobile_agent.execution.scrolling import Scroller
from mobile_agent.execution.slider import SliderSetter
from mobile_agent.execution.step_recorder import StepRecorder
from mobile_agent.execution.text_entry import TextEntry
from mobile_agent.observation.frame_parser import FrameParser
from mobile_agent.observation.frame_reader import FrameReader
from mobile_agent.observation.frame_source import FrameSource
from mobile_agent.observation.motion import MotionTracker
from mobile_agent.observation.observer import ScreenObserver
from mobile_agent.observation.stability import StabilityDetector
from mobile_agent.observation.tree_fetcher import TreeFetcher
from mobile_agent.records.recorder import RunRecorder
from mobile_agent.runtime.limits import RunLimits
from mobile_agent.runtime.run_request import RunRequest
from mobile_agent.runtime.session import Session
from mobile_agent.runtime.user_interaction import UserPrompter
from mobile_agent.safety.app_names import AppNameResolver
from mobile_agent.safety.duplicate_actions import DuplicateActionDetector
from mobile_agent.safety.gate import Gate
from mobile_agent.safety.lexicon import load_lexicon
from mobile_agent.safety.mistyped_fields import MistypedFieldGuard
from mobile_agent.safety.policy import SafetyPolicy
from mobile_agent.safety.reported_risks import ReportedRisks
from mobile_agent.safety.secrets import Secrets
from mobile_agent.safety.typed_texts import TypedTextTracker
from perception.perceiver import Perceiver


@dataclass(frozen=True)
class RunComponents:
    """Read only by code that constructs further components. No component receives this object."""

    device: Device
    action_types: tuple[type[Action], ...]
    variables: dict[str, str]  # a flow adds the values that it reads
    secrets: Secrets
    scope: TaskScope
    limits: RunLimits
    recorder: RunRecorder
    step_recorder: StepRecorder
    observer: ScreenObserver
    grounder: ActionGrounder
    session: Session
    typed_texts: TypedTextTracker
    mistyped_fields: MistypedFieldGuard
    reported_risks: ReportedRisks
    crash_detector: CrashDetector
    app_names: AppNameResolver
    policy: SafetyPolicy


def create_components(
    request: RunRequest,
    user_text: str,
    device: Device,
    source: FrameSource,
    app_monitor: AppMonitor | None,
    perceiver: Perceiver,
    secrets: Secrets,
    recorder: RunRecorder,
    limits: RunLimits,
    scope: TaskScope,
) -> RunComponents:
    """`user_text` is the instruction with `add_info`, in which the gate looks for passwords and repetitions."""
    settings, knowledge = request.settings, request.resources.knowledge
    variables = dict(settings.variables)
    prompter = UserPrompter(request.callbacks, device, limits, secrets.redact)
    app_names = AppNameResolver(device, knowledge.find_package, variables)
    policy = SafetyPolicy(settings, app_names)
    is_launcher = partial(capabilities.is_launcher, device)
    crash_detector = CrashDetector(app_monitor, recorder, secrets.redact, is_launcher, app_names.resolve_id)

    def check_wait() -> None:
        limits.check_limits()
        crash_detector.check_flow()

    observer = _create_observer(
        device,
        source,
        perceiver,
        secrets,
        scope,
        check_wait,
        prompter.request_takeover,
        use_tree=settings.perception != "vision",
    )

    typed_texts = TypedTextTracker()
    duplicates = DuplicateActionDetector(observer, user_text, typed_texts)
    mistyped_fields = MistypedFieldGuard()
    reported_risks = ReportedRisks()
    scope.submit(load_lexicon)  # overlaps the first capture
    gate = Gate(
        observer,
        policy,
        duplicates,
        mistyped_fields,
        reported_risks,
        prompter,
        instruction=user_text,
        defined_names=ChainMap(variables, secrets.values),
        is_from_user=request.is_from_user,
        tree_timeout=capabilities.get_tree_timeout(device),
        is_launcher=is_launcher,
    )

    sender = InputSender(device, observer, gate.authorize_input, limits.check_limits, recorder.track_input)
    text_entry = TextEntry(
        sender, observer, device.state, policy, duplicates, mistyped_fields, FieldVerifier(observer), secrets, variables
    )
    app_launcher = AppLauncher(sender, observer, app_names, variables, knowledge.find_package, is_launcher)
    executor = ActionExecutor(
        sender,
        observer,
        text_entry,
        app_launcher,
        AppSetup(sender, observer, app_names, variables, capabilities.get_testing_actions(device)),
        prompter,
        device.apps,
        Scroller(sender, observer, variables, device.actions),
        SliderSetter(sender, observer, device.actions),
        request.custom_actions,
    )
    label_lookup = LabelLookup(
        app_names,
        policy,
        app_launcher,
        observer,
        allowed_apps=settings.apps,
        apps_by_secret=secrets.apps,
        is_launcher=is_launcher,
        notify=recorder.publish_notice,
    )
    grounder, step_recorder = ActionGrounder(gate), StepRecorder(recorder, observer)
    session = Session(
        observer,
        grounder,
        label_lookup,
        gate,
        executor,
        crash_detector,
        recorder,
        step_recorder,
        variables,
        limits.check_limits,
        secrets.restore_action,
    )
    built_in_types: tuple[type[Action], ...] = (*RUNTIME_ACTIONS, ReadScreen) if settings.chains else RUNTIME_ACTIONS
    action_types = (*device.actions, *built_in_types, *request.custom_actions)
    # An action that a device or a program defines replaces the built-in action of the same name.
    types_by_name = {action.name: action for action in action_types}
    types_by_name |= {action.name: action for action in device.actions}
    return RunComponents(
        device,
        tuple(types_by_name.values()),
        variables,
        secrets,
        scope,
        limits,
        recorder,
        step_recorder,
        observer,
        grounder,
        session,
        typed_texts,
        mistyped_fields,
        reported_risks,
        crash_detector,
        app_names,
        policy,
    )


def _create_observer(
    device: Device,
    source: FrameSource,
    perceiver: Perceiver,
    secrets: Secrets,
    scope: TaskScope,
    check_cancelled: Callable[[], None],
    on_hidden: Callable[[str], None],
    *,
    use_tree: bool,
) -> ScreenObserver:
    motion, tree_fetcher = MotionTracker(), TreeFetcher(device.tree, scope)
    frame_reader = FrameReader(source, motion, on_hidden)
    stability = StabilityDetector(frame_reader, motion, check_cancelled)
    parser = FrameParser(
        perceiver, device.state, tree_fetcher, secrets.mask_screen, scope, check_cancelled, use_tree=use_tree
    )
    return ScreenObserver(frame_reader, motion, stability, parser, tree_fetcher, has_secrets=bool(secrets.values))
