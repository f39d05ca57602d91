"""Builders for agent tests: a small screen, an agent context, and a team that calls a FakeModelServer."""

from dataclasses import replace
from datetime import date

import numpy as np

from agents.llm.endpoint import Endpoint
from agents.team import Team
from agents.types import AgentContext, ExecutedAction, Task
from controller import actions
from perception.screen import Box, Element, Screen

ACTIONS = (
    *(actions.Tap, actions.DoubleTap, actions.LongPress, actions.Swipe, actions.Drag, actions.Scroll, actions.Type),
    *(actions.SelectAll, actions.Copy, actions.Paste, actions.HideKeyboard),
    *(actions.Press, actions.OpenApp, actions.CloseApp, actions.OpenLink),
    *actions.RUNTIME_ACTIONS,
    actions.ReadScreen,
)
TASK = Task("Turn on Wi-Fi", "an Android phone", ACTIONS, today=date(2027, 1, 15))
TAP = {"action": "tap", "element": 2}


def make_element(number, text, kind="text", states=(), description=""):
    top = 20 * number % 2300
    return Element(number, kind, text, Box(40, top, 600, top + 20), (320, top + 10), frozenset(states), description)


def make_screen(*elements, size=(1080, 2400), **fields):
    return Screen(np.full((size[1], size[0], 3), 240, np.uint8), tuple(elements), **fields)


SCREEN = make_screen(
    make_element(1, "Settings"),
    make_element(2, "Wi-Fi", states=["clickable"]),
    make_element(3, "", "icon", ["unchecked"]),
    make_element(4, "search", "icon"),
    make_element(5, "", states=["editable"], description="Name"),
    title="Settings",
)


def make_context(task_changes=None, **changes):
    """Return a context for SCREEN and TASK, with `changes` applied to it and `task_changes` to its task."""
    return replace(AgentContext(replace(TASK, **task_changes or {}), SCREEN, SCREEN, notes=()), **changes)


def make_endpoint(server, model="test-model", provider="openai", **fields):
    return Endpoint(model, provider, server.dashscope_url if provider == "dashscope" else server.openai_url, **fields)


def make_executed_taps(screen=SCREEN, summary="tap"):
    return [ExecutedAction(3, summary, screen, ((10, 10),))]


def make_team(server, model="test-model", provider="openai", **options):
    endpoint = make_endpoint(server, model, provider)
    return Team(endpoint, endpoint, endpoint, **options)
