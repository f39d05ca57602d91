"""The messages of the multi-turn dialects, through the real SDKs and, for complete runs, on the virtual phone."""

import json
from dataclasses import asdict, replace

import pytest

from agents.types import Exchange, HistoryEntry
from mobile_agent.loop.conversation import Conversation
from tests.support.context_fixtures import make_context, make_screen, make_team
from tests.support.fake_model_server import OVERFLOW, FakeModelServer, RawMessage
from tests.support.runs import read_steps, run_task_on_phone, start_small_phone

# Each reply is already in its dialect's assistant message format. STEP is replaced with a step number.
REPLY_TEMPLATES = {
    "autoglm": '<think>Reply STEP.</think><answer>do(action="Back")</answer>',
    "ui-tars": "Thought: Reply STEP.\nAction: press_back()",
    "qwen": 'Action: Reply STEP.\n<tool_call>\n{"name": "mobile_use", "arguments": {"action": "wait"}}\n</tool_call>',
    "mai-ui": "<thinking>\nReply STEP.\n</thinking>\n"
    '<tool_call>\n{"name":"mobile_use","arguments":{"action":"wait"}}\n</tool_call>',
}
CORRECT, WRONG_PAGE = {"outcome": "correct", "reason": "fine"}, {"outcome": "wrong_page", "reason": "another app"}
OPEN_NOTES, OPEN_CHAT = 'do(action="Launch", app="Notes")', 'do(action="Launch", app="Chat")'
FINISH = 'finish(message="done")'


def create_replies(dialect, decision_count):
    return [REPLY_TEMPLATES[dialect].replace("STEP", str(number)) for number in range(1, decision_count + 1)]


def build_conversation(team, decision_count, **changes):
    """Request `decision_count` decisions on different screens, and return the conversation that they form."""
    conversation = ()
    for number in range(1, decision_count + 1):
        screen = make_screen(size=(216, 480))
        screen.image[:] = number * 20
        exchange = team.decision.choose_action(
            make_context(screen=screen, conversation=conversation, **changes)
        ).exchange
        conversation += (replace(exchange, history_entries=(HistoryEntry(number, f"action {number}"),)),)
    return conversation


def get_texts(request, role):
    """Return the text of each message that has this `role`."""
    messages = (parts for message_role, parts in request.conversation if message_role == role)
    return ["".join(part for part in parts if isinstance(part, str)) for parts in messages]


def get_calls(request):
    """Return the call in each of AutoGLM's assistant messages."""
    return [text.partition("<answer>")[2].removesuffix("</answer>") for text in get_texts(request, "assistant")]


@pytest.mark.parametrize("provider", ["openai", "dashscope"])
@pytest.mark.parametrize(
    ("dialect", "reply_count", "image_count"), [("autoglm", 6, 1), ("qwen", 4, 5), ("ui-tars", 6, 5), ("mai-ui", 6, 3)]
)
def test_seventh_prompt_has_the_official_reply_and_image_counts(provider, dialect, reply_count, image_count):
    replies = create_replies(dialect, 7)
    with FakeModelServer(replies) as server:
        build_conversation(make_team(server, provider=provider, dialect=dialect), 7)
    request = server.log[-1]
    assert [role for role, _ in request.conversation] == ["system", *["user", "assistant"] * reply_count, "user"]
    assert get_texts(request, "assistant") == replies[6 - reply_count : 6]
    assert request.images == [earlier_request.images[-1] for earlier_request in server.log[-image_count:]]
    assert ["Turn on Wi-Fi" in text for text in get_texts(request, "user")] == [True] + [False] * reply_count
    assert all(any(parts) for _, parts in request.conversation)
    assert len({earlier_request.system for earlier_request in server.log}) == 1


def test_autoglm_message_has_the_image_first_and_the_app_as_json():
    with FakeModelServer(create_replies("autoglm", 3)) as server:
        build_conversation(make_team(server, dialect="autoglm"), 3, app_name='微信"')
    request = server.log[-1]
    assert [type(part) for part in request.conversation[-1][1]] == [bytes, str]
    assert request.user == '** Screen Info **\n\n{"current_app": "微信\\""}'
    assert json.loads(get_texts(request, "user")[0].splitlines()[-1]) == {"current_app": '微信"'}
    assert get_texts(request, "user")[:2] == get_texts(server.log[1], "user")


def test_gui_owl_first_message_lists_older_steps_and_later_messages_have_only_images():
    with FakeModelServer(create_replies("qwen", 7)) as server:
        build_conversation(make_team(server, dialect="qwen"), 7)
    first_message, *later_messages = [parts for role, parts in server.log[-1].conversation if role == "user"]
    assert [[type(part) for part in parts] for parts in (first_message, *later_messages)] == [[str, bytes]] + [
        [bytes]
    ] * 4
    assert first_message[0].endswith("Previous actions:\n1. action 1\n2. action 2")


@pytest.mark.parametrize(
    ("dialect", "reply", "expected"),
    [
        ("autoglm", 'Reply 1.\ndo(action="Back")', create_replies("autoglm", 1)[0]),
        ("autoglm", RawMessage('do(action="Back")</answer>', reasoning="Reply 1."), create_replies("autoglm", 1)[0]),
        ("qwen", RawMessage("Action: Reply 1.", [("mobile_use", {"action": "wait"})]), create_replies("qwen", 1)[0]),
        ("mai-ui", RawMessage(None, [("mobile_use", {"action": "wait"})], "Reply 1."), create_replies("mai-ui", 1)[0]),
        ("ui-tars", "Action: click(start_box='(5,9)')", "Action: click(start_box='<|box_start|>(5,9)<|box_end|>')"),
    ],
)
def test_reply_is_restored_to_the_trained_format_and_a_rejected_reply_is_omitted(dialect, reply, expected):
    with FakeModelServer(["Not an action.", reply]) as server:
        build_conversation(make_team(server, dialect=dialect), 2)
    assert get_texts(server.log[-1], "assistant") == [expected]


@pytest.mark.parametrize("dialect", REPLY_TEMPLATES)
@pytest.mark.parametrize("reply_length", [20, 8000])
def test_prompt_size_is_bounded(dialect, reply_length):
    calls = []
    with FakeModelServer(create_replies(dialect, 1)) as server:
        team = make_team(server, dialect=dialect, on_call=calls.append)
        for decision_count in (200, 900):
            conversation = tuple(
                Exchange("x" * reply_length, history_entries=(HistoryEntry(n, "tap"),)) for n in range(decision_count)
            )
            team.decision.choose_action(make_context(conversation=conversation))
    assert calls[1].input_tokens < 1.01 * calls[0].input_tokens < 9000
    assert all("Turn on Wi-Fi" in get_texts(request, "user")[0] for request in server.log)


def test_context_overflow_reduces_turns_and_images():
    replies = create_replies("qwen", 6)
    with FakeModelServer([*replies[:5], OVERFLOW, OVERFLOW, replies[5]]) as server:
        build_conversation(make_team(server, dialect="qwen"), 6)
    message_counts = [(len(get_texts(request, "assistant")), len(request.images)) for request in server.log[5:]]
    assert message_counts == [(4, 5), (2, 2), (1, 1)]
    assert "4. action 4" in get_texts(server.log[-1], "user")[0]


@pytest.mark.parametrize("dialect", REPLY_TEMPLATES)
def test_stored_conversation_is_json_without_secrets(dialect):
    with FakeModelServer([REPLY_TEMPLATES[dialect].replace("STEP", "hunter2")]) as server:
        team = make_team(server, dialect=dialect, redact=lambda text: text.replace("hunter2", "$PASSWORD"))
        conversation = build_conversation(team, 2, app_name="hunter2")
    for json_text in (json.dumps([asdict(exchange) for exchange in conversation]), json.dumps(server.log[1].body)):
        assert "$PASSWORD" in json_text
        assert "hunter2" not in json_text


def test_loop_stores_a_bounded_number_of_replies_and_images():
    conversation = Conversation(max_images=2)
    for number in range(1, 101):
        conversation.add_exchange(Exchange(str(number), "aW1hZ2U="), number, ())
    exchanges = conversation.get_exchanges([])
    assert [exchange.reply for exchange in exchanges] == [str(number) for number in range(71, 101)]
    assert [exchange.reply for exchange in exchanges if exchange.image] == ["99", "100"]


def run_with_model(phone, instruction, tmp_path, server, name="autoglm-phone-9b", **options):
    """Run with `name` as the Decision model, and with a general model for Reflection."""
    return run_task_on_phone(
        phone, instruction, tmp_path, server, decision_model=name, planning_switch=False, **options
    )


def test_rejected_action_is_followed_by_its_reason_in_every_later_prompt(tmp_path):
    replies = ['do(action="Type", text="hi")', 'do(action="Launch", app="Settings")', FINISH]
    with start_small_phone() as phone, FakeModelServer(replies) as server:
        assert run_with_model(phone, "打开设置", tmp_path, server).ok
    request = server.get_requests("decision")[-1]
    _, rejection_message, current_message = get_texts(request, "user")
    assert get_calls(request) == replies[:2]
    assert "not done: No field has the focus" in rejection_message
    assert current_message.endswith('** Screen Info **\n\n{"current_app": "设置"}')


def test_rejected_finish_is_followed_by_the_verdict_reason(tmp_path):
    verdicts = [{"outcome": "no_op", "reason": "Notes is not open"}, CORRECT]
    with start_small_phone() as phone, FakeModelServer([FINISH, OPEN_NOTES, FINISH], finish_check=verdicts) as server:
        assert run_with_model(phone, "Open Notes", tmp_path, server).ok
    request = server.get_requests("decision")[-1]
    assert get_calls(request) == [FINISH, OPEN_NOTES]
    assert "not done: Notes is not open" in get_texts(request, "user")[1]


def test_decision_discarded_after_a_negative_verdict_is_not_in_the_conversation(tmp_path):
    def choose_reply(request):
        if not get_calls(request):
            return OPEN_CHAT
        return FINISH if "wrong_page" in request.user else 'do(action="Home")'

    with start_small_phone() as phone, FakeModelServer(choose_reply, reflection=[WRONG_PAGE]) as server:
        result = run_with_model(phone, "Open Notes", tmp_path, server)
    assert [step.action["action"] for step in read_steps(result)] == ["open_app", "finish"]
    assert [get_calls(request) for request in server.get_requests("decision")] == [[], [OPEN_CHAT], [OPEN_CHAT]]


def test_decision_discarded_after_a_screen_change_is_not_in_the_conversation(tmp_path):
    def change_screen_and_tap(request):
        phone.display.launch_app("com.example.calculator")
        return 'do(action="Tap", element=[500,800])'

    # The gate compares with the latest capture, so the reply must arrive after a capture of the new screen.
    with (
        start_small_phone() as phone,
        FakeModelServer([change_screen_and_tap, FINISH], delay={"decision": 1.0}) as server,
    ):
        run_with_model(phone, "Open Notes", tmp_path, server)
    request = server.get_requests("decision")[1]
    assert (phone.display.taps, get_calls(request)) == ([], [])
    assert "was not done" in request.user


@pytest.mark.parametrize(("verdict", "is_skipped"), [(CORRECT, False), (WRONG_PAGE, True)])
def test_reply_with_a_chain_is_one_turn_and_a_skipped_action_is_reported(tmp_path, verdict, is_skipped):
    replies = ["Action: type(content='it's me\\n')", "Action: finished(content='done')"]
    with start_small_phone() as phone, FakeModelServer(replies, reflection=[verdict]) as server:
        phone.display.launch_app("com.example.chat")
        result = run_with_model(phone, "Say that it's me", tmp_path, server, "ui-tars-7b")
    request = server.get_requests("decision")[-1]
    assert get_texts(request, "assistant") == replies[:1]
    assert ("press" not in [step.action["action"] for step in read_steps(result)]) == is_skipped
    assert ('press key="enter" -> not done' in request.user) == is_skipped


def test_each_goal_of_a_flow_starts_a_new_conversation(tmp_path):
    flow = '1. Goal: "Show my notes"\n2. Goal: "Show my chats"'
    with start_small_phone() as phone, FakeModelServer([OPEN_NOTES, FINISH, OPEN_CHAT, FINISH]) as server:
        assert run_with_model(phone, flow, tmp_path, server).ok
    requests = server.get_requests("decision")
    assert [get_calls(request) for request in requests] == [[], [OPEN_NOTES], [], [OPEN_CHAT]]
    assert 'open_app app="Notes"' in requests[2].user
