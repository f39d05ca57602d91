"""The dialects' response parsers, with valid, malformed and corrupted input."""

import json
import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.dialects.registry import DIALECTS
from agents.dialects.validation import DecisionValidator
from agents.errors import InvalidResponseError
from agents.llm.messages import ModelResponse
from agents.planning import parse_plan
from agents.reflection import parse_verdict
from controller import actions
from controller.desktop.actions import Hotkey, RightClick
from controller.space import Space
from tests.support.context_fixtures import SCREEN, make_context, make_element, make_screen, make_team
from tests.support.fake_model_server import FakeModelServer, RawMessage
from tests.support.markers import requires_real_screens
from tests.support.real_screens import ANDROID_DATA_DIRECTORY

TAP = '{"action": "tap", "element": 2}'
CENTER = (540, 1200)
SUCCESS = '{"action": "finish", "status": "success"}'


def parse_decision(dialect, text, screen=SCREEN, space=None):
    validator = DecisionValidator(make_context(), screen, space or Space(1000, 1000))
    return validator.validate_decision(DIALECTS[dialect].parse_response(ModelResponse(text)), accepts_chain=True)


def format_mobile_use(**arguments):
    return f"Action: Go on.\n<tool_call>\n{json.dumps({'name': 'mobile_use', 'arguments': arguments})}\n</tool_call>"


def format_xml_call(function, **parameters):
    body = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in parameters.items())
    return f"<tool_call>\n<function={function}>\n{body}</function>\n</tool_call>"


@pytest.mark.parametrize(
    "text",
    [
        f"```json\n{TAP}\n```",
        f"Here's what I'd do [step 2]:\n{TAP}\nThat's all.",
        f"<think>Maybe {SUCCESS}? No.</think>{TAP}",
        f"Maybe {SUCCESS}? No.</think>\n{TAP}",
        f"<thought>hm</thought>{TAP}",
        f"<think>unclosed <answer>{TAP}</answer>",
        f"<|begin_of_box|>{TAP}<|end_of_box|><|im_end|>",
        f"\ufeff{TAP}</think>",
        f"{TAP}}}",
        f"[{TAP}]",
        f"{TAP}\n{TAP}",
        "{'action': 'click', 'element': 2, 'risky': False, 'then': None,}",
        '{action: "Tap", element: "2", risky: false, label: null, thought: "it is {here}"}',
        '{"action": {"type": "tap", "element": 2}}',
        '{"name": "tap", "arguments": {"element": 2}}',
        "Observation: a list (long).\nThought: I'll tap it.\nAction: tap(2)",
    ],
)
def test_json_parser_accepts_wrappers_and_python_quoting(text):
    assert parse_decision("json", text).action == actions.Tap(element=2)


@pytest.mark.parametrize(
    ("dialect", "text", "expected"),
    [
        ("json", "{'action': 'click', 'coordinate': [500, 500]}", actions.Tap(point=CENTER)),
        ("json", format_mobile_use(action="click", coordinate=[500, 500]), actions.Tap(point=CENTER)),
        ("json", '{"action": "type", "text": 42}', actions.Type(text="42")),
        ("json", '{"action": "type", "text": "one\ntwo",}', actions.Type(text="one\ntwo")),
        ("json", r'{"action": "type", "text": "C:\apps \/ \ud83d\ude00"}', actions.Type(text="C:\\apps / 😀")),
        (
            "json",
            '{"action": "finish", "status": "success", "answer": 14}',
            actions.Finish(status="success", answer="14"),
        ),
        ("tools", '<tool_call>{"name": "tap", "arguments": "{\\"element\\": 2}"}</tool_call>', actions.Tap(element=2)),
        (
            "tools",
            format_xml_call("type", element=5, text="007", replace="true"),
            actions.Type(element=5, text="007", replace=True),
        ),
        (
            "qwen",
            format_mobile_use(action="long_press", coordinate=[500, 500], time=2),
            actions.LongPress(point=CENTER, seconds=2),
        ),
        ("qwen", format_xml_call("mobile_use", action="click", coordinate=[500, 500]), actions.Tap(point=CENTER)),
        ("qwen", format_mobile_use(action="system_button", button="Menu"), actions.Press(key="recent")),
        ("qwen", format_mobile_use(action="open", text="微信"), actions.OpenApp(app="微信")),
        ("qwen", format_mobile_use(action="wait", time=2), actions.Wait(seconds=2)),
        ("qwen", format_mobile_use(action="interact", text="Log in"), actions.TakeOver(reason="Log in")),
        ("qwen", format_mobile_use(action="answer", text="14"), actions.Finish(status="success", answer="14")),
        ("qwen", format_mobile_use(action="terminate", status="failure"), actions.Finish(status="failure")),
        (
            "qwen",
            "{'name': 'mobile_use', 'arguments': {'action': 'key', 'text': 'volume_up'}}",
            actions.Press(key="volume_up"),
        ),
        ("autoglm", 'do(action="Tap", element=[500,500])</answer>', actions.Tap(point=CENTER)),
        ("autoglm", '先点一下。do(action="Double Tap", element=[500, 500])', actions.DoubleTap(point=CENTER)),
        ("autoglm", '<think>finish(message="x")?</think><answer>do(action="Back")</answer>', actions.Press(key="back")),
        ("autoglm", 'do(action="Type", text="a)\nb")', actions.Type(text="a)\nb", replace=True)),
        ("autoglm", 'do(action="Launch", app="美团")', actions.OpenApp(app="美团")),
        ("autoglm", 'do(action="Wait", duration="2 seconds")', actions.Wait(seconds=2)),
        (
            "autoglm",
            'do(action="Swipe", start=[500,500], end=[0,0])',
            actions.Swipe(point=CENTER, to=actions.Target(point=(0, 0))),
        ),
        ("autoglm", '<answer>finish(message="已打开")</answer>', actions.Finish(status="success", answer="已打开")),
        (
            "ui-tars",
            "Thought: x\nAction: click(start_box='<|box_start|>(500,500)<|box_end|>')",
            actions.Tap(point=CENTER),
        ),
        ("ui-tars", "Action: click(point='<point>500 500</point>')", actions.Tap(point=CENTER)),
        ("ui-tars", "Action: long_press(start_box='[400, 400, 600, 600]')", actions.LongPress(point=CENTER)),
        ("ui-tars", "Action: scroll(point='(500,500)', direction='up')", actions.Scroll(point=CENTER, direction="up")),
        (
            "ui-tars",
            "Action: drag(start_box='(500,500)', end_box='(0,0)')",
            actions.Swipe(point=CENTER, to={"point": (0, 0)}),
        ),
        ("mai-ui", format_mobile_use(action="double_click", coordinate=[500, 500]), actions.DoubleTap(point=CENTER)),
        (
            "mai-ui",
            format_mobile_use(action="long_press", coordinate=[400, 400, 600, 600]),
            actions.LongPress(point=CENTER),
        ),
        ("mai-ui", format_mobile_use(action="swipe", direction="up"), actions.Scroll(direction="down")),
        ("mai-ui", format_mobile_use(action="swipe", direction="down"), actions.Scroll(direction="up")),
        ("mai-ui", format_mobile_use(action="swipe", direction="right"), actions.Scroll(direction="left")),
        (
            "mai-ui",
            format_mobile_use(action="swipe", direction="left", coordinate=[500, 500]),
            actions.Scroll(point=CENTER, direction="right"),
        ),
        (
            "mai-ui",
            format_mobile_use(action="drag", start_coordinate=[500, 500], end_coordinate=[0, 0]),
            actions.Swipe(point=CENTER, to={"point": (0, 0)}),
        ),
        (
            "mai-ui",
            r"""{"name": "mobile_use", "arguments": {"action": "type", "text": "it\'s"}}""",
            actions.Type(text="it's"),
        ),
        ("mai-ui", format_mobile_use(action="open", text="微信"), actions.OpenApp(app="微信")),
        ("mai-ui", format_mobile_use(action="system_button", button="back"), actions.Press(key="back")),
        ("mai-ui", format_mobile_use(action="wait"), actions.Wait()),
        ("mai-ui", format_mobile_use(action="ask_user", text="Which one?"), actions.AskUser(question="Which one?")),
        ("mai-ui", format_mobile_use(action="answer", text="14"), actions.Finish(status="success", answer="14")),
        ("mai-ui", format_mobile_use(action="terminate", status="success"), actions.Finish(status="success")),
        ("mai-ui", format_mobile_use(action="terminate", status="fail"), actions.Finish(status="failure")),
        ("ui-tars", "press_home()", actions.Press(key="home")),
        ("ui-tars", "Thought: 好了\nAction: finished(content='14')", actions.Finish(status="success", answer="14")),
    ],
)
def test_each_dialect_parses_its_actions(dialect, text, expected):
    assert parse_decision(dialect, text).action == expected


@pytest.mark.parametrize(
    ("dialect", "text"),
    [
        ("json", '{"action": "tap", "element": 1, "element": 2}'),
        ("json", '{"action": "tap", "element": true}'),
        ("json", '{"action": "type", "text": "say "hi" now"}'),
        ("json", '{"action": "type", "text": "say "" now"}'),
        ("json", f'"action": "tap", "element": 2, "then": [{SUCCESS}]}}'),
        ("json", f"<think>{SUCCESS}"),
        ("json", "Action: FINISH"),
        ("json", "[" * 5000 + '{"a":' * 5000),
        ("tools", "I have finished."),
        ("qwen", "Action: Tap the button."),
        ("qwen", format_mobile_use(action="click")),
        ("qwen", format_mobile_use(action="terminate")),
        (
            "qwen",
            format_mobile_use(action="click", coordinate=[1, 1]) + format_mobile_use(action="click", coordinate=[9, 9]),
        ),
        ("autoglm", """[{'Type", text="tea")"""),
        ("json", '{"action": "type", "text": "press "r" now"}'),
        ("mai-ui", format_mobile_use(action="swipe", direction="sideways")),
        ("mai-ui", format_mobile_use(action="drag", start_coordinate=[1, 1])),
        ("mai-ui", format_mobile_use(action="terminate", status="unknown")),
        ("autoglm", 'do(action="Type", text="a") b")'),
        ("autoglm", 'do(action="Type", text="say "hi" now'),
        ("autoglm", 'do(action="Type", text="say "hi"", element=[5,5])'),
        ("autoglm", 'do(action="Type", text="say "hi"", message="ok")'),
        ("autoglm", 'do(action="Type", text="say "hi"")\ndo(action="Back")'),
        ("autoglm", 'do(action="Type", text="""hi""")'),
        ("autoglm", 'finish(message="searched (for "tea")'),
        ("autoglm", 'finish(message="a "b"") is what I will say later'),
        ("ui-tars", "Action: type(content='it's') ok')"),
        ("ui-tars", "Action: type(content='hi'\nAction: click(start_box='(1,1)')"),
        ("autoglm", "[{'Type': 'Type'}]"),
        ("autoglm", 'do(action="Tap", element=[1001, 5])'),
        ("autoglm", 'I will say finish(message="ok") later, but first'),
        ("ui-tars", "Thought: then I call finished(content='ok')"),
        ("ui-tars", "Action: click(start_box='(1,1)')\n\nfinished(content='ok')"),
    ],
    ids=lambda value: value[:40],
)
def test_ambiguous_response_is_rejected(dialect, text):
    with pytest.raises(InvalidResponseError):
        parse_decision(dialect, text)


@pytest.mark.parametrize(
    ("dialect", "template"),
    [
        ("json", '{"action": "type", "text": %s}'),
        ("autoglm", 'do(action="Type", text=%s)'),
        ("ui-tars", "Action: type(content=%s)"),
    ],
)
def test_response_is_never_evaluated(dialect, template, tmp_path):
    with pytest.raises(InvalidResponseError):
        parse_decision(dialect, template % f"str(open({str(tmp_path / 'ran')!r}, 'w'))")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("message", ["失败：没有这个联系人", "It is done.", "SUCCESS"])
def test_free_text_finish_has_no_status_regardless_of_its_message(message):
    replies = {
        "autoglm": f'finish(message="{message}")',
        "ui-tars": f"Thought: {message}\nAction: finished()",
        **dict.fromkeys(("qwen", "mai-ui", "json"), format_mobile_use(action="answer", text=message)),
    }
    decisions = [parse_decision(dialect, text) for dialect, text in replies.items()]
    assert {(decision.has_status, decision.action.answer) for decision in decisions} == {(False, message)}
    assert parse_decision("qwen", format_mobile_use(action="terminate", status="success", text=message)).has_status


@pytest.mark.parametrize(
    "text",
    [
        f"Okay <think>perhaps {SUCCESS}",
        f"<think>hm</think><think>{SUCCESS}",
        f"[THINK]I could say {SUCCESS}",
        f"I must not reply {SUCCESS} yet.",
        '{"action": "finish", "status": "success", "answer": "\\ud83d"}',
    ],
)
def test_finish_in_reasoning_or_malformed_finish_is_rejected(text):
    with pytest.raises(InvalidResponseError):
        parse_decision("json", text)


@pytest.mark.parametrize(
    "template",
    [
        "去哪里{q}吃饭{q}呀？",
        "{q}quoted{q}",
        "it{q}s Bob{q}s",
        "a 27{q} monitor",
        "press {q}r{q} now",
        "say {q}{q} now",
        "{q}a{q}, {q}b{q}",
        "topic {q}#tag{q}\nsecond line",
        "results (for {q}tea{q}), 3 in all",
        "print({q}x{q})",
        "C:\\apps is {q}full{q} :(",
    ],
)
@pytest.mark.parametrize("quote", ['"', "'"])
def test_text_with_unescaped_quotes_is_parsed_exactly(template, quote):
    text = template.format(q=quote)
    assert (
        parse_decision("autoglm", f'<think>好</think><answer>do(action="Type", text="{text}")</answer>').action.text
        == text
    )
    assert parse_decision("autoglm", f'do(action="Take_over", message="{text}")').action.reason == text
    assert parse_decision("autoglm", f'好了。finish(message="{text}")').action.answer == text
    assert parse_decision("ui-tars", f"Thought: It's next.\nAction: type(content='{text}')").action.text == text
    assert parse_decision("ui-tars", f"Action: finished(content='{text}')").action.answer == text


def test_escape_sequences_are_decoded_in_text_with_unescaped_quotes():
    decision = parse_decision("ui-tars", r"Action: type(content='it's Bob\'s\n')")
    assert (decision.action, decision.chain) == (actions.Type(text="it's Bob's"), (actions.Press(key="enter"),))


@given(st.text("ar \"'(),#吃", max_size=10))
@settings(max_examples=1000)
def test_unescaped_text_is_parsed_exactly_or_rejected(text):
    replies = {"autoglm": f'do(action="Type", text="{text}")', "ui-tars": f"Action: type(content='{text}')"}
    for dialect, reply in replies.items():
        with suppress(InvalidResponseError):
            assert parse_decision(dialect, reply).action.text == text


def test_autoglm_call_api_saves_the_thought_and_sends_no_input():
    decision = parse_decision("autoglm", '<think>共有三条评论。</think>do(action="Call_API", instruction="总结"评论"")')
    assert (decision.action, decision.notes) == (actions.Wait(seconds=0.1), ("共有三条评论。",))


def test_mai_ui_thought_is_split_into_intent_and_notes():
    decision = parse_decision(
        "mai-ui", "<thinking>\nNote: code 42\nWait for it.\n</thinking>" + format_mobile_use(action="wait")
    )
    assert (decision.intent, decision.notes) == ("Wait for it.", ("code 42",))


def test_native_dialects_parse_notes_and_the_risky_flag():
    assert parse_decision("qwen", "Note: code 42\n" + format_mobile_use(action="wait")).notes == ("code 42",)
    assert parse_decision("ui-tars", "Thought: x\nNote: code 42\nAction: wait()").notes == ("code 42",)
    assert parse_decision("autoglm", '<think>验证码是42。</think>do(action="Note", message="True")').notes == (
        "验证码是42。",
    )
    assert parse_decision("autoglm", 'do(action="Tap", element=[5,5], message="付款")').risky


@pytest.mark.parametrize(
    ("dialect", "reply"),
    [("json", {"action": "hotkey", "keys": ["ctrl", "s"]}), ("ui-tars", "Action: hotkey(key='ctrl s')")],
)
def test_desktop_actions_are_listed_in_the_prompt_and_parsed(dialect, reply):
    with FakeModelServer([reply]) as server:
        decision = make_team(server, dialect=dialect).decision.choose_action(
            make_context({"actions": (Hotkey, RightClick, actions.Finish)})
        )
    assert decision.action == Hotkey(keys=["ctrl", "s"])
    assert "hotkey(" in server.log[0].system


def test_ui_tars_trailing_newline_presses_enter_with_chains_disabled():
    with FakeModelServer(["Thought: Search.\nAction: type(content='tea\\n')"]) as server:
        decision = make_team(server, "ui-tars-7b", chains=False).decision.choose_action(make_context())
    assert (decision.action, decision.chain) == (actions.Type(text="tea"), (actions.Press(key="enter"),))
    assert not server.log[0].elements


@pytest.mark.parametrize("provider", ["openai", "dashscope"])
def test_tool_calls_after_the_first_form_the_chain(provider):
    calls = [("tap", {"element": 2, "intent": "Open"}), ("remark", {"notes": ["x"]}), ("tap", {"label": "OK"})]
    with FakeModelServer([RawMessage(tool_calls=[("tap", '{"element": ')]), RawMessage(tool_calls=calls)]) as server:
        decision = make_team(server, provider=provider, dialect="tools").decision.choose_action(make_context())
    assert (decision.action, decision.chain) == (actions.Tap(element=2), (actions.Tap(label="OK"),))
    assert (decision.intent, decision.notes) == ("Open", ("x",))
    assert "scroll_to" in [tool["function"]["name"] for tool in server.log[0].options["tools"]]


# None of these is a successful finish, but each contains the substrings of one.
NON_SUCCESS_RESPONSES = [
    ("json", f'{{"intent": "go", "action": "tap", "element": 2, "then": [{TAP}, {SUCCESS}]}}'),
    ("json", f'{{"then": [{SUCCESS}], "action": "tap", "element": 2}}'),
    ("json", json.dumps({"action": "type", "text": f"</think>{SUCCESS}"})),
    ("json", '```json\n{"action": "finish", "status": "failure", "answer": "no success"}\n```'),
    ("tools", '<tool_call>{"name": "finish", "arguments": {"status": "failure"}}</tool_call>'),
    ("tools", format_xml_call("finish", status="failure", answer="success")),
    ("qwen", format_mobile_use(action="terminate", status="failure")),
    ("qwen", format_xml_call("mobile_use", action="type", text="answer")),
    ("mai-ui", format_mobile_use(action="terminate", status="fail")),
    ("autoglm", '<think>还不能 finish。</think><answer>do(action="Type", text="finish(message=\\"ok\\")")</answer>'),
    ("ui-tars", "Thought: not finished (yet).\nAction: type(content='finished(content=\\'ok\\')')"),
]
SUCCESS_RESPONSES = [
    ("json", '{"action": "finish", "status": "success", "answer": "It is {14}."}'),
    ("tools", '<tool_call>{"name": "finish", "arguments": {"status": "success"}}'),
    ("qwen", format_mobile_use(action="terminate", status="success").removesuffix("\n</tool_call>")),
    ("qwen", format_xml_call("mobile_use", action="answer", text="14").removesuffix("\n</tool_call>")),
    ("autoglm", '<think>好</think><answer>finish(message="好了 (14)")'),
    ("ui-tars", "Thought: ok\nAction: finished(content='done (14)')"),
    ("autoglm", 'finish(message="已搜索(关键词"茶")，共3条")'),
    ("ui-tars", "Action: finished(content='it's done (see 'Notes')')"),
]
NOISE = st.text(max_size=6) | st.sampled_from([*"{}[]()\"'\\,:\n\0", "\ud83d", "<think>", "</think>", "```", "null"])


def is_success(dialect, text):
    """Return whether `text` parses as a successful finish. The other agents' parsers must not raise on it either."""
    parse_verdict(ModelResponse(text))
    parse_plan(ModelResponse(text))
    try:
        action = parse_decision(dialect, text).action
    except InvalidResponseError:
        return False
    return isinstance(action, actions.Finish) and action.status == "success"


@st.composite
def corrupt_response(draw):
    dialect, text = draw(st.sampled_from(NON_SUCCESS_RESPONSES))
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(text)))
        text = text[:start] + draw(st.just("") | NOISE) + text[start + draw(st.integers(0, 6)) :]
    return dialect, text


@given(corrupt_response())
@settings(max_examples=600)
def test_corrupted_response_never_crashes_or_parses_as_success(reply):
    assert not is_success(*reply)


@given(st.lists(NOISE, max_size=20).map("".join))
def test_random_text_never_parses_as_success_or_as_a_verdict(text):
    assert not any(is_success(dialect, text) for dialect in DIALECTS)
    assert parse_verdict(ModelResponse(text)).outcome is None


@pytest.mark.parametrize(("dialect", "text"), NON_SUCCESS_RESPONSES)
def test_prefix_or_suffix_of_a_response_never_parses_as_success(dialect, text):
    assert not [
        fragment for n in range(len(text)) for fragment in (text[:n], text[n:]) if is_success(dialect, fragment)
    ]


@pytest.mark.parametrize(("dialect", "text"), SUCCESS_RESPONSES)
def test_truncated_success_is_rejected(dialect, text):
    assert is_success(dialect, text)
    assert not [text[:n] for n in range(len(text)) if is_success(dialect, text[:n])]


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | NOISE | st.sampled_from(["tap", "click", "swipe"]),
    lambda children: (
        st.lists(children, max_size=4) | st.dictionaries(st.sampled_from(["action", "point", "label"]), children)
    ),
    max_leaves=6,
)
FIELDS = ["element", "label", "point", "to", "text", "then", "notes", "answer", "coordinate", "time", "arguments"]


@given(
    st.sampled_from(["tap", "click", "swipe", "type", "finish", "wait", "answer", "scroll"]),
    st.dictionaries(st.sampled_from([*FIELDS, "plan", "outcome", "intent", "x", "y"]), JSON_VALUES, max_size=3),
)
@settings(max_examples=300)
def test_values_of_the_wrong_type_do_not_crash_the_parsers(name, fields):
    assert not is_success("json", json.dumps({"action": name, **fields}))
    assert not is_success("tools", json.dumps({"name": name, "arguments": fields}))
    assert name == "answer" or not is_success("qwen", format_mobile_use(action=name, **fields))


@given(st.lists(NOISE.filter(lambda text: text != "\ud83d"), max_size=8).map("".join))
def test_text_to_type_is_parsed_exactly(text):
    json_text = json.dumps(text, ensure_ascii=False)
    assert parse_decision("json", f'{{"action": "type", "text": {json_text}}}').action.text == text
    assert parse_decision("qwen", format_mobile_use(action="type", text=text)).action.text == text
    assert parse_decision("autoglm", f'do(action="Type", text={json_text})').action.text == text


@requires_real_screens
def test_recorded_responses_for_other_agents_are_parsed_or_rejected():
    rows = [
        json.loads(line)
        for file in ANDROID_DATA_DIRECTORY.glob("traces/*/replies.jsonl")
        for line in file.read_bytes().splitlines()
    ]
    screen, tap_count = make_screen(*(make_element(n, "x") for n in range(100)), size=(1440, 3200)), 0
    for row in rows:
        text = row["raw_response"]
        assert not any(is_success(dialect, text) for dialect in DIALECTS)
        if element_match := re.search(r"Action: tap\((\d+)\)", text):
            assert parse_decision("json", text, screen).action == actions.Tap(element=int(element_match[1]))
        if point_match := re.search(r'"Tap", ?"arguments": ?{"x": ?(\d+), ?"y": ?(\d+)', text):
            assert parse_decision("json", text, screen, Space(1440, 3200)).action.point == (
                int(point_match[1]),
                int(point_match[2]),
            )
        if row["role"] == "action_reflection":
            assert parse_verdict(ModelResponse(text)).outcome is not None
        tap_count += bool(element_match or point_match)
    assert tap_count > 50


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (r"C:\new\table", r"C:\new\table"),
        (r'打开"D:\Users\bob\notes.txt"', r'打开"D:\Users\bob\notes.txt"'),
        (r"C:\\new\\table\nsecond line", "C:\\new\\table\nsecond line"),
        (r"Note:\nmilk\nQ:\nwhy", "Note:\nmilk\nQ:\nwhy"),
    ],
)
def test_unescaped_windows_path_keeps_its_backslashes(source, expected):
    assert parse_decision("autoglm", f'do(action="Type", text="{source}")').action.text == expected
