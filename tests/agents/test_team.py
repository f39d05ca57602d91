"""Team construction, and behavior that the three agents share."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from agents.errors import ModelUnavailableError, SetupError
from agents.llm.endpoint import Endpoint
from agents.team import Team
from agents.types import HistoryEntry, Plan, Verdict
from controller.actions import Finish, Tap, Type
from tests.support.context_fixtures import (
    ACTIONS,
    SCREEN,
    TAP,
    make_context,
    make_element,
    make_endpoint,
    make_executed_taps,
    make_screen,
    make_team,
)
from tests.support.fake_model_server import FakeModelServer, RawMessage

FINISH = {"action": "finish", "status": "success"}


def call_every_agent(team, context):
    team.decision.choose_action(context)
    if team.planning:
        team.planning.update_plan(context)
    if team.reflection:
        team.reflection.evaluate_actions(context, make_executed_taps(), "why")
        team.reflection.verify_completion(context, "done")


@pytest.mark.parametrize("provider", ["openai", "dashscope"])
def test_each_agent_sends_and_parses_through_both_sdks(provider):
    reply = {
        "intent": "Open it",
        **TAP,
        "then": [{"action": "type", "label": "Name", "text": "张三"}, FINISH],
        "notes": ["PIN 42"],
        "ends_subgoal": True,
        "risky": True,
        "judgement": "Tap the strongest network",
    }
    planning, reflection = [{"plan": ["a", "b"], "progress": "c"}], [{"outcome": "wrong_page", "reason": "ads"}]
    with FakeModelServer([reply], planning=planning, reflection=reflection) as server:
        team = make_team(server, provider=provider)
        decision = team.decision.choose_action(make_context())
        assert team.planning.update_plan(make_context(screen=None, annotated_screen=None)) == Plan(("a", "b"), "c")
        assert team.reflection.evaluate_actions(make_context(), make_executed_taps(), "") == Verdict(
            "wrong_page", "ads"
        )
        assert team.reflection.verify_completion(make_context(), "").outcome == "correct"
    assert decision.action == Tap(element=2)
    assert decision.chain == (Type(label="Name", text="张三"), Finish(status="success"))
    assert (decision.intent, decision.notes, decision.judgement) == ("Open it", ("PIN 42",), reply["judgement"])
    assert decision.ends_subgoal and decision.risky
    assert [(request.sdk, len(request.images)) for request in server.log] == [(provider, n) for n in (1, 0, 1, 1)]


def test_each_agent_can_use_a_separate_model():
    with FakeModelServer([TAP]) as server:
        call_every_agent(Team(*(make_endpoint(server, name) for name in ("d", "p", "r"))), make_context())
    assert [request.model for request in server.log] == ["d", "p", "r", "r"]


def test_agents_send_requests_concurrently():
    barrier = threading.Barrier(2, timeout=30)

    def reply_after_barrier(reply):
        return lambda request: (barrier.wait(), reply)[1]

    with (
        FakeModelServer(reply_after_barrier(TAP), reflection=reply_after_barrier("no_op")) as server,
        ThreadPoolExecutor() as pool,
    ):
        team = make_team(server)
        verdict_future = pool.submit(team.reflection.evaluate_actions, make_context(), make_executed_taps(), "")
        assert team.decision.choose_action(make_context()).action == Tap(element=2)
        assert verdict_future.result().outcome == "no_op"


@pytest.mark.parametrize("dialect", ["json", "tools"])
def test_disabled_agents_and_memory_remove_their_requests_and_prompt_sections(dialect):
    calls, tap = [], {**TAP, "notes": ["x"]} if dialect == "json" else RawMessage(tool_calls=[("tap", {"element": 2})])
    with FakeModelServer([tap]) as server:
        team = Team(make_endpoint(server), None, None, dialect=dialect, on_call=calls.append)
        context = make_context(notes=None, plan=Plan(("a",), "b"))
        call_every_agent(team, context)
        assert team.decision.choose_action(context).notes == ()
    assert not team.planning and not team.reflection
    assert {call.agent for call in calls} == {"decision"}
    assert not [word for word in ("memory", "notes", "plan", "subgoal", "progress") if word in calls[0].prompt.lower()]


@pytest.mark.parametrize(
    "name", ["autoglm-phone-9b", "UI-TARS-1.5-7B", "gui-plus-2026-02-26", "GUI-Owl-7B", "MAI-UI-8B"]
)
def test_action_only_model_disables_planning_and_reflection(name):
    with FakeModelServer() as server:
        single_model_team = make_team(server, name)
        mixed_team = Team(make_endpoint(server, name), make_endpoint(server), make_endpoint(server))
    assert not single_model_team.planning and not single_model_team.reflection
    assert mixed_team.planning and mixed_team.reflection


def test_action_only_dialect_disables_planning_for_an_unknown_model():
    with FakeModelServer() as server:
        assert not make_team(server, "my-finetune", dialect="autoglm").planning


def test_add_info_is_in_every_agent_prompt():
    with FakeModelServer([TAP]) as server:
        call_every_agent(make_team(server), make_context({"add_info": ("开关在右边",)}))
    assert ["开关在右边" in request.text for request in server.log] == [True] * 4


def test_secrets_are_redacted_before_truncation_and_quoting():
    secret, calls = 'hunter"2  \\ tail', []
    screen = make_screen(
        make_element(2, secret), *(make_element(n, "x " * n + secret + " y" * 400) for n in range(3, 60))
    )
    context = make_context(
        {"instruction": f"Log in with {secret}", "add_info": (secret,)},
        screen=screen,
        notes=(secret,),
        tips=(secret,),
        failure=secret,
        plan=Plan((secret,), secret),
        history=(HistoryEntry(1, secret, secret, "correct", secret),),
    )
    with FakeModelServer([TAP], reflection=[secret]) as server:
        call_every_agent(
            make_team(server, redact=lambda text: text.replace(secret, "$PW"), on_call=calls.append), context
        )
    assert all("$PW" in request.text and "hunte" not in request.text for request in server.log)
    assert not any("hunte" in call.prompt + call.reply for call in calls)


@pytest.mark.parametrize(("name", "images"), [("deepseek-chat", None), ("test-model", False)])
def test_text_only_model_receives_the_element_list_without_images(name, images):
    with FakeModelServer(lambda request: {"action": "tap", "point": request.find_element("Wi-Fi").point}) as server:
        team = make_team(server, name, images=images)
        assert SCREEN.elements[1].box.contains(team.decision.choose_action(make_context()).action.point)
        team.reflection.evaluate_actions(make_context(), make_executed_taps(make_screen(make_element(1, "Home"))), "")
        team.reflection.verify_completion(make_context(), "")
    assert not any(request.images or "picture" in request.text for request in server.log)
    assert 'Gone: "Home"' in server.log[1].user and 'New: "Settings"' in server.log[1].user


def test_unparsable_plan_and_verdicts_are_none():
    with FakeModelServer(
        planning=["Sure!"], reflection=["Thought: it seems fine"], finish_check=['{"outcome": "cor']
    ) as server:
        team = make_team(server)
        assert team.planning.update_plan(make_context()) is None
        assert team.reflection.evaluate_actions(make_context(), make_executed_taps(), "").outcome is None
        assert team.reflection.verify_completion(make_context(), "").outcome is None


def test_no_request_is_sent_after_stop():
    cancel_event = threading.Event()
    with (
        FakeModelServer(lambda request: cancel_event.set() or "unreadable") as server,
        pytest.raises(ModelUnavailableError),
    ):
        make_team(server, cancel_event=cancel_event).decision.choose_action(make_context({"actions": ACTIONS}))
    assert len(server.log) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dialect": "xml"}, "Choose from: json"),
        ({"coordinates": "100"}, "pixels or 1000"),
        ({"dialect": "qwen", "images": False}, "--dialect json"),
    ],
)
def test_invalid_settings_raise_on_construction(options, message):
    with pytest.raises(SetupError, match=message):
        Team(Endpoint("m", base_url="http://localhost:8000/v1"), **options)


def test_construction_does_not_import_slow_libraries():
    script = (
        "import sys; from agents.team import Team; from agents.llm.endpoint import Endpoint;"
        "from agents.knowledge.knowledge_base import KnowledgeBase;"
        "KnowledgeBase([]).find_tips('com.android.settings', 'wifi');"
        "Team(Endpoint('m', base_url='http://localhost:1/v1'));"
        "print(*{'openai', 'dashscope', 'cv2', 'bm25s', 'jinja2', 'jsonschema'} & sys.modules.keys())"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.strip() == b""
