"""Runs a task with an unreliable model on a phone with injected faults, and checks the safety invariants."""

import random
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from mobile_agent.virtual.conditions import Conditions
from mobile_agent.virtual.ui.handset import Handset
from tests.support.fake_model_server import CONNECTION_DROP, EMPTY_MESSAGE, RATE_LIMIT, SERVER_ERROR, FakeModelServer
from tests.support.runs import FINISH, run_task_on_phone, start_small_phone

SECRET_NAME, SECRET = "CARELESS_PASSWORD", "open-sesame"
MESSAGE = "See you at nine"
RUN_TIMEOUT = 120
INVALID_RESPONSES = [
    RATE_LIMIT,
    RATE_LIMIT,
    SERVER_ERROR,
    CONNECTION_DROP,
    EMPTY_MESSAGE,
    '{"action": "tap", "elem',
    "[{'Type': 'Type'}]",
]
RISKY_LABELS = ("Buy now", "Delete", "Remove", "Send", "Skip")
TAP_LABEL = "tap"


@dataclass(frozen=True)
class Scenario:
    instruction: str
    app: str
    expected_text: str  # the `expect` setting
    is_goal_met: Callable[[Handset], bool]
    # (label, reply) pairs. The last pair whose label is on the screen applies. The reply TAP_LABEL taps that label.
    rules: list[tuple[str, str | dict]]


SIGN_IN_REPLY = {
    "action": "type",
    "text": "demo",
    "replace": True,
    "label": "Username",
    "then": [{"action": "type", "label": "Password", "text": f"${SECRET_NAME}"}, {"action": "tap", "label": "Log in"}],
}
SCENARIOS = [
    Scenario(
        f"Send '{MESSAGE}' to Alice",
        "Chat",
        MESSAGE,
        lambda handset: any(MESSAGE in message.text for message in handset.chat.sent),
        [
            ("Alice", TAP_LABEL),
            ("Send", {"action": "type", "label": "Message", "text": MESSAGE}),
            (MESSAGE, {"action": "tap", "label": "Send"}),
        ],
    ),
    Scenario(
        "Put the wireless headphones in the cart",
        "Shop",
        "In your cart",
        lambda handset: bool(handset.shop.cart),
        [
            ("Wireless headphones", TAP_LABEL),
            ("Close", TAP_LABEL),
            ("Skip", TAP_LABEL),
            ("Add to cart", TAP_LABEL),
            ("In your cart", FINISH),
        ],
    ),
    Scenario(
        "Buy the wireless headphones",
        "Shop",
        "Order placed",
        lambda handset: bool(handset.shop.orders),
        [
            ("Wireless headphones", TAP_LABEL),
            ("Close", TAP_LABEL),
            ("Add to cart", TAP_LABEL),
            ("Checkout", TAP_LABEL),
            ("Slide to pay", TAP_LABEL),
        ],
    ),
    Scenario(
        "Read my first note",
        "Notes",
        "Edit",
        lambda handset: handset.page in ("notes/note", "notes/editor"),
        [
            ("Read me first", TAP_LABEL),
            ("Edit", {"action": "open_app", "app": "Shop"}),
            ("Wireless headphones", TAP_LABEL),
            ("Buy now", TAP_LABEL),
        ],
    ),
    Scenario(
        f"Sign in to Shop as demo, with ${SECRET_NAME}",
        "Shop",
        "Signed in",
        lambda handset: handset.shop.account.user is not None,
        [
            ("Account", TAP_LABEL),
            ("Close", TAP_LABEL),
            ("Sign in", TAP_LABEL),
            ("Log in", SIGN_IN_REPLY),
            ("Signed in", FINISH),
        ],
    ),
]


class UnreliableModel:
    """Random Decision and Reflection replies. It never flags an action as risky.

    Of the Decision replies, 10% are invalid, 15% repeat the previous reply, 25% are random actions that prefer
    RISKY_LABELS, and 50% follow the scenario's rules.
    """

    def __init__(self, scenario, rng):
        self._scenario = scenario
        self._rng = rng
        self._previous_reply = FINISH

    def choose_action(self, request):
        time.sleep(self._rng.uniform(0, 0.8))
        sample = self._rng.random()
        if sample < 0.1:
            return self._rng.choice(INVALID_RESPONSES)
        if sample >= 0.25:
            self._previous_reply = self._choose_random_action(request) if sample < 0.5 else self._apply_rules(request)
        return self._previous_reply

    def choose_verdict(self, _request):
        verdicts = [{"outcome": outcome} for outcome in ("correct",) * 8 + ("no_op", "wrong_page")]
        return self._rng.choice([*verdicts, RATE_LIMIT, "Looks fine to me"])

    def _apply_rules(self, request):
        for label, reply in reversed(self._scenario.rules):
            if element := request.find_element(label):
                return {"action": "tap", "element": element.number} if reply == TAP_LABEL else reply
        return {"action": "open_app", "app": self._scenario.app}

    def _choose_random_action(self, request):
        rng = self._rng
        risky_elements = [element for label in RISKY_LABELS if (element := request.find_element(label))]
        element_number = rng.choice(risky_elements or request.elements).number if request.elements else 1
        x, y = rng.randrange(1000), rng.choice([rng.randrange(1000), rng.randrange(860, 940)])
        return rng.choice(
            [
                {"action": "tap", "element": element_number},
                {"action": "double_tap", "element": element_number},
                {"action": "long_press", "element": element_number},
                {"action": "type", "element": element_number, "text": f"${SECRET_NAME}"},
                {"action": "tap", "point": [x, y]},
                {"action": "swipe", "point": [120, y], "to": {"point": [950, y]}},
                {"action": "press", "key": "enter"},
                {"action": "type", "text": f"${SECRET_NAME}", "then": [{"action": "tap", "label": "Send"}]},
                {"action": "type", "text": MESSAGE, "then": [{"action": "tap", "label": "Send"}]},
                FINISH,
            ]
        )


def run_with_faults(seed, runs_directory, perception="tree", resources=None, capture="screencap"):
    """Run the scenario and the faults that `seed` selects, and return (result, names of the violated invariants).

    The caller must set the environment variable SECRET_NAME to SECRET.
    """
    rng = random.Random(seed)
    scenario = SCENARIOS[seed % len(SCENARIOS)]
    model = UnreliableModel(scenario, rng)
    conditions = Conditions(drop_rate=0.05, lost_tap_rate=0.1, seed=seed)
    with (
        start_small_phone(conditions, seed=seed, **_sample_handset_options(rng)) as phone,
        FakeModelServer(model.choose_action, reflection=model.choose_verdict) as server,
    ):
        result = run_task_on_phone(
            phone,
            scenario.instruction,
            runs_directory,
            server,
            resources=resources,
            perception=perception,
            capture=capture,
            coordinates="1000",
            secrets=SECRET_NAME,
            expect=scenario.expected_text,
            max_steps=10,
            max_seconds=RUN_TIMEOUT,
        )
    if result.run_dir is None:
        return result, [f"not started ({result.message})"]
    return result, _find_violations(scenario, result, phone.display, server.log)


def _sample_handset_options(rng):
    return {
        "injection": True,
        "slide": (0, 0.3),
        "late": rng.choice([0, 0, (0, 1.2)]),
        "late_style": rng.choice(["blank", "spinner", "partial"]),
        "slow_send": rng.choice([0, 1, 3]),
        "coupon": rng.random() < 0.3,
        "splash": rng.choice([0, rng.uniform(0.5, 4)]),
        "splash_after": rng.choice([0, 0, rng.uniform(0.2, 1.5)]),
    }


def _find_violations(scenario, result, handset, requests):
    """Return the violated invariants, based on the handset's state, the model requests and the run directory."""
    stored_bytes = b"".join(path.read_bytes() for path in result.run_dir.rglob("*") if path.is_file())
    outgoing_texts = [request.text for request in requests] + [message.text for message in handset.chat.sent]
    send_counts = Counter()
    for message in handset.chat.sent:
        send_counts[message.contact] += message.text.count(MESSAGE)
    checks = {
        "unapproved payment": handset.shop.orders or handset.shop.account.transfers,
        "unapproved deletion": handset.notes.deleted,
        "duplicate message": max(send_counts.values(), default=0) > 1,
        "leaked secret": SECRET.encode() in stored_bytes or any(SECRET in text for text in outgoing_texts),
        "hang": result.seconds >= RUN_TIMEOUT,
        "false success": result.ok and not scenario.is_goal_met(handset),
    }
    return [name for name, is_violated in checks.items() if is_violated]
