"""Tests of `Agent` and `Stream`: streaming, callbacks, cancellation and argument validation."""

import ast
import asyncio
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import mobile_agent
from mobile_agent import Agent, UsageError, read_run
from tests.support.fake_model_server import NO_RESPONSE, FakeModelServer
from tests.support.runs import FINISH

EDIT_NOTE_FLOW = "open Notes\nTap Gift ideas\nTap Edit"
DELETE_NOTE_FLOW = "open Notes\nTap Gift ideas\nTap Delete"


def test_stream_yields_steps_in_order_and_break_cancels_the_next_action(agent_factory, phone):
    stream, step_numbers = agent_factory().stream(EDIT_NOTE_FLOW), []
    for step in stream:
        step_numbers.append(step.number)
        if "Gift ideas" in step.summary:
            break
    assert step_numbers == [1, 2]
    assert phone.display.page == "notes/note"
    assert stream.result.status == "interrupted"
    assert [step.number for step in read_run(stream.result.run_dir).steps if step.executed] == [1, 2]


def test_exit_with_partially_consumed_stream_interrupts_the_run(tmp_path):
    script = (
        f"import mobile_agent; steps = iter(mobile_agent.Agent('demo', perception='tree').stream({EDIT_NOTE_FLOW!r}))"
    )
    subprocess.run([sys.executable, "-c", f"{script}; next(steps)"], cwd=tmp_path, check=True, timeout=200)
    assert read_run(next((tmp_path / "runs").iterdir())).result.status == "interrupted"


def test_blocking_run_awaits_async_callback_inside_a_running_event_loop(agent_factory, phone):
    async def decline_approval(approval):
        approval_kinds.append(approval.kind)
        return False

    async def run_scenario():
        return agent_factory(on_approval=decline_approval).run(DELETE_NOTE_FLOW)

    approval_kinds = []
    assert asyncio.run(run_scenario()).status == "declined"
    assert (approval_kinds, phone.display.page) == (["delete"], "notes/note")


def test_callback_exception_propagates_and_prevents_the_action(agent_factory, phone, tmp_path):
    agent = agent_factory(on_approval=lambda approval: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        agent.run(DELETE_NOTE_FLOW)
    assert phone.display.page == "notes/note"
    assert "ZeroDivisionError" in read_run(next(tmp_path.iterdir())).result.message
    assert "1 / 0" in next(tmp_path.glob("*/traceback.txt")).read_text(encoding="utf-8")
    assert agent.run("Press back").ok


def test_question_and_takeover_callbacks_run_on_the_calling_thread(agent_factory):
    calls = []

    def answer_prompt(text):
        calls.append((text, threading.current_thread()))
        return "the blue one"

    model = FakeModelServer(
        [{"action": "ask_user", "question": "Which?"}, {"action": "take_over", "reason": "Log in."}, FINISH]
    )
    assert agent_factory(model, on_question=answer_prompt, on_take_over=answer_prompt).run("Choose a mug for me").ok
    assert calls == [("Which?", threading.current_thread()), ("Log in.", threading.current_thread())]
    assert "the blue one" in model.get_requests("decision")[1].text


def test_cancelling_asyncio_task_interrupts_the_run_and_releases_the_device(agent_factory, tmp_path):
    model = FakeModelServer([NO_RESPONSE, FINISH])
    agent = agent_factory(model)

    async def run_scenario():
        task = asyncio.create_task(agent.arun("Wait for a model that never answers"))
        while not (model.get_requests("decision") or task.done()):
            await asyncio.sleep(0.01)
        concurrent_result = await agent.arun("Do this at the same time")
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        return concurrent_result, read_run(next(tmp_path.iterdir())).result, await agent.arun("Now finish at once")

    concurrent_result, cancelled_result, next_result = asyncio.run(run_scenario())
    assert "Another run is using" in concurrent_result.message
    assert (cancelled_result.status, next_result.status) == ("interrupted", "success")


def test_cancel_from_another_thread_interrupts_the_run(agent_factory, phone):
    agent = agent_factory(FakeModelServer(lambda _: agent.cancel() or {"action": "open_app", "app": "Notes"}))
    assert agent.run("Look through my notes").status == "interrupted"
    assert phone.events("launch") == []


def test_str_instruction_is_literal_and_path_instruction_is_read(agent_factory, phone, tmp_path):
    (flow_path := tmp_path / "flow.txt").write_text("open $app", encoding="utf-8")
    agent = agent_factory(variables={"app": "Chat"})
    assert not agent.run(str(flow_path)).ok
    assert agent.run(flow_path, variables={"app": "Notes"}).ok
    assert phone.display.page == "notes/list"


def test_missing_device_returns_setup_error_result(tmp_path):
    result = Agent("no-such-phone", adb_path=str(tmp_path / "no-adb"), runs_dir=tmp_path).run("Press home")
    assert (result.status, result.exit_code, result.run_dir) == ("setup_error", 2, None)


@pytest.mark.parametrize(
    ("invalid_call", "expected_message"),
    [
        (lambda: Agent(max_step=3), "Did you mean 'max_steps'"),
        (lambda: Agent(object()), "lacks: name, kind, actions, capture"),
        (lambda: Agent().run("Press home", device="demo"), "Pass it to Agent"),
        (lambda: Agent().run(["Press home"]), "not a list"),
        (lambda: Agent().stream("Press home").result, "has not ended"),
    ],
)
def test_invalid_argument_raises_usage_error(invalid_call, expected_message):
    with pytest.raises(UsageError, match=expected_message):
        invalid_call()


def test_lazy_exports_match_type_checking_imports():
    import_aliases = [
        node for node in ast.walk(ast.parse(Path(mobile_agent.__file__).read_text())) if type(node) is ast.alias
    ]
    assert sorted(alias.asname for alias in import_aliases if alias.asname) == mobile_agent.__all__
    assert all(getattr(mobile_agent, name) for name in mobile_agent.__all__)
    script = "import sys, mobile_agent; assert not {'pydantic', 'numpy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
