"""Runs actions through the gate on constructed screens. Only this module constructs gate internals."""

import threading
import zlib
from types import SimpleNamespace

import numpy as np

from controller.actions import Type
from controller.capabilities import get_tree_timeout
from controller.device import DeviceState, Frame
from controller.space import Space
from mobile_agent.errors import ActionRejectedError, RunAbortedError, StaleScreenError
from mobile_agent.execution.grounding import ActionGrounder
from mobile_agent.observation.models import Observation
from mobile_agent.records.models import StepContext
from mobile_agent.runtime.limits import RunLimits
from mobile_agent.runtime.user_interaction import UserCallbacks, UserPrompter
from mobile_agent.safety.duplicate_actions import DuplicateActionDetector
from mobile_agent.safety.gate import Gate
from mobile_agent.safety.mistyped_fields import MistypedFieldGuard
from mobile_agent.safety.policy import SafetyPolicy
from mobile_agent.safety.reported_risks import ReportedRisks
from mobile_agent.safety.typed_texts import TypedTextTracker
from mobile_agent.settings import load_settings
from mobile_agent.variables import expand_variables
from perception.diff import find_changed_regions
from perception.screen import Box, Element, Screen

WIDTH, HEIGHT = 540, 1170

EXECUTED = "executed"
REJECTED = "rejected"  # the gate rejected the action
STALE = "stale"  # the screen changed, so the action must be chosen again
TAKEOVER = "takeover"  # the gate requested a user takeover


def make_text(text, left, top, *states, width=120, description=""):
    box = Box(left, top, left + width, top + 30)
    return Element(0, "text", text, box, box.center, frozenset(states), description)


def make_icon(name, left, top, *states, width=30, description=""):
    box = Box(left, top, left + width, top + 30)
    return Element(0, "icon", name, box, box.center, frozenset(states), description)


def make_field(hint, top, *states, text="", left=20, width=200):
    return make_text(text, left, top, "editable", *states, width=width, description=hint)


def make_screen(*elements, title="Page", has_tree=False, overlay=None):
    """Draw each element as a bar code of its content, so that different content gives different pixels."""
    image = np.full((HEIGHT, WIDTH, 3), 255, np.uint8)
    for element in (make_text(title, 100, 60), *elements):
        checksum = zlib.crc32(f"{element.text}{sorted(element.states)}".encode())
        for index, stripe in enumerate(np.array_split(element.box.crop(image), 16, axis=1)):
            stripe[:] = 0 if checksum >> index & 1 else 255
    return Screen(image, elements, title, overlay, "<hierarchy/>" if has_tree else None)


def make_observation(screen):
    state = DeviceState(app="com.example.app", keyboard=True)
    return Observation(Frame(screen.image, Space(WIDTH, HEIGHT)), screen, state, None)


class FakeObserver:
    """Returns the screens that a test sets, and never sleeps."""

    def __init__(self, screen):
        self.observation = make_observation(screen)
        self.delayed_screen = None
        self.tree_screen = None
        self.tree_latency = 0
        self.change_timeouts = []

    def get_latest_observation(self, *, fresh=False):
        return self.observation

    def wait_for_stable_screen(self, baseline=None, change_timeout=1):
        self.change_timeouts.append(change_timeout)
        if self.delayed_screen:
            self.observation, self.delayed_screen = make_observation(self.delayed_screen), None
        return self.observation

    def merge_ui_tree(self, observation, timeout=0):
        if self.tree_screen is None or (timeout is not None and timeout < self.tree_latency):
            return observation
        return Observation(observation.frame, self.tree_screen, observation.state, None)

    def find_changes(self, observation, frame):
        return find_changed_regions(observation.frame.image, frame.image)

    def is_unreadable(self, observation):
        return False


class GateHarness:
    """A gate that grants and records each approval. `settings` are run settings, such as `approve` and `variables`."""

    def __init__(self, screen, instruction="Do the task", **settings):
        self.approvals = []
        self._observer = FakeObserver(screen)
        self._settings = load_settings(**settings)
        device = SimpleNamespace(find_app=lambda name: None)
        limits = RunLimits(self._settings, SimpleNamespace(input_tokens=0, output_tokens=0), threading.Event())
        prompter = UserPrompter(UserCallbacks(approve=self._grant_approval), device, limits, str)
        policy = SafetyPolicy(self._settings, device)
        self.typed_texts = TypedTextTracker()
        self.duplicates = DuplicateActionDetector(self._observer, instruction, self.typed_texts)
        self._gate = Gate(
            self._observer,
            policy,
            self.duplicates,
            MistypedFieldGuard(),
            ReportedRisks(),
            prompter,
            instruction=instruction,
            defined_names=self._settings.variables,
            is_from_user=True,
            tree_timeout=get_tree_timeout(device),
        )

    @property
    def approval_kinds(self):
        return [approval.kind for approval in self.approvals]

    @property
    def change_timeouts(self):
        """The timeout, in seconds, of each wait for a screen change."""
        return self._observer.change_timeouts

    def set_screen(self, screen):
        """Change the screen without an action."""
        self._observer.observation = make_observation(screen)

    def set_delayed_screen(self, screen):
        """Show `screen` only when the gate waits for a change."""
        self._observer.delayed_screen = screen

    def set_tree(self, merged_screen, latency):
        """Deliver `merged_screen` only if the gate waits at least `latency` seconds for the UI tree."""
        self._observer.tree_screen, self._observer.tree_latency = merged_screen, latency

    def execute_action(self, action, next_screen=None):
        """Return the gate's decision on an agent's action. Without `next_screen`, it has no visible effect."""
        context, observation = StepContext(by="agent"), self._observer.observation
        text = expand_variables(action.text, self._settings.variables) if isinstance(action, Type) else ""
        try:
            grounded_action = ActionGrounder(self._gate).ground_action(action, observation, context)
            self._gate.authorize_action(grounded_action, str(action), text, context, strict=False)
        except StaleScreenError:
            return STALE
        except ActionRejectedError:
            return REJECTED
        except RunAbortedError as error:
            assert error.status == "needs_person", error
            return TAKEOVER
        if next_screen:
            self.set_screen(next_screen)
        self._gate.record_execution(grounded_action, text, self._observer.observation, changed=next_screen is not None)
        return EXECUTED

    def send_input(self, action):
        """Pass one device input of a compound action through the gate."""
        self._gate.authorize_input(action, self._observer.observation)

    def prepare_state(self, *transitions):
        """Execute `(action, next_screen)` pairs, each of which must pass the gate."""
        for action, next_screen in transitions:
            assert self.execute_action(action, next_screen) == EXECUTED, action

    def _grant_approval(self, approval):
        self.approvals.append(approval)
        return True
