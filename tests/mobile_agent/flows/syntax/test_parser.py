"""Parsing of whole flows: list markers, titles, clauses, quoting and hints."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mobile_agent.errors import UsageError
from mobile_agent.flows.syntax.commands import Command
from mobile_agent.flows.syntax.formatter import format_line
from mobile_agent.flows.syntax.hints import Hints
from mobile_agent.flows.syntax.parser import MAX_STEPS, parse_flow, strip_hints
from mobile_agent.flows.syntax.quoting import BUILTIN_VARIABLES, escape_template
from mobile_agent.variables import expand_variables
from tests.support.runs import REPOSITORY_ROOT

COPY_NOTE_FLOW = (REPOSITORY_ROOT / "examples" / "copy-note.txt").read_text(encoding="utf-8").strip()
UNNUMBERED_LINES = [line.partition(" ")[2] for line in COPY_NOTE_FLOW.splitlines()]
FORMATTING_VARIANTS = {
    "CRLF": COPY_NOTE_FLOW.replace("\n", "\r\n"),
    "blank lines": COPY_NOTE_FLOW.replace("\n", "\n\n"),
    "a title": f"Copy my note\n{COPY_NOTE_FLOW}",
    "a title over bare lines": "Title: Copy my note\n\n" + "\n".join(UNNUMBERED_LINES),
    "a title with a colon": "步骤：\n" + "\n".join(UNNUMBERED_LINES),
    "Markdown": "# Copy\n```\n" + "\n".join(f"- {line}  # why" for line in UNNUMBERED_LINES) + "\n```",
    "bullets": "\n".join(f"\t• {line} " for line in UNNUMBERED_LINES),
    "full width": "\n".join(
        f"{chr(0xFF10 + n)}．\u3000{line.replace('$', '＄')}。" for n, line in enumerate(UNNUMBERED_LINES, 1)
    ),
    "Chinese numbers": "\n".join(
        f"第{n}步：{line}；" for n, line in zip("一二三四五六", UNNUMBERED_LINES, strict=True)
    ),
    "one line": COPY_NOTE_FLOW.replace("\n", " "),
    "commas": ", then ".join(UNNUMBERED_LINES),
}


def parse_commands(text):
    return [line.command for line in parse_flow(text, split_clauses=True).lines]


@pytest.mark.parametrize("text", FORMATTING_VARIANTS.values(), ids=FORMATTING_VARIANTS)
def test_formatting_variants_parse_to_the_same_commands(text):
    assert parse_commands(text) == parse_commands(COPY_NOTE_FLOW)


def test_line_is_split_at_commas_only_if_every_clause_starts_with_a_verb():
    assert [c.verb for c in parse_commands("打开设置，进入关于手机，查看Android版本")] == ["open_app", "visit", "read"]
    assert [c.text for c in parse_commands('Tap Message, type "Hi, open the door"')] == ["", "Hi, open the door"]
    assert [c.subject for c in parse_commands("Tap Yes, delete it")] == ["Yes, delete it"]


def test_lines_after_a_colon_continue_the_goal():
    parsed = parse_commands("1. open Chat\n2. Send Bob this:\nOpen the door\nPress enter\n3. Go home")
    assert [command.verb for command in parsed] == ["open", "goal", "press"]


@given(
    st.lists(st.text() | st.sampled_from(['"', "\n2. Tap Pay", "$a", "${", "$", " #v1 {}", "”", "\r"])), st.booleans()
)
def test_arbitrary_text_round_trips_within_one_step(fragments, use_chinese):
    text = "x" + "".join(fragments)
    hints = Hints(page=text, near=(text,))
    for command in (
        Command(
            "tap",
            escape_template(text),
            is_quoted=True,
            neighbor=escape_template(text),
            page=escape_template(text),
            hints=hints,
        ),
        Command("type", text=escape_template(text)),
        Command("goal", escape_template(text), is_quoted=True),
    ):
        (parsed,) = parse_commands("1. " + format_line(command, use_chinese))
        assert replace(parsed, hints=None) == replace(command, hints=None)
        assert expand_variables(parsed.text or parsed.subject, BUILTIN_VARIABLES | {"a": "wrong"}) == text
        assert parsed.hints == (command.hints and command.hints.with_checksum(command.subject))


def test_version_1_hints_parse_and_ignore_unknown_keys():
    (command,) = parse_commands('2. Tap "Shopping list"  #v1 {"of":"98b2","app":"a.b","near":["Notes"],"later":1}')
    assert (command.hints.app, command.hints.near) == ("a.b", ("Notes",))


@pytest.mark.parametrize("label", ["Release #v2 notes", "Build #v1 {name}", "版本 #v10 {1} 已发布"])
def test_version_tag_without_hints_is_part_of_the_text(label):
    assert strip_hints(f"Tap {label}") == f"Tap {label}"
    assert strip_hints(f'Tap {label}  #v1 {{"of":"0000"}}') == f"Tap {label}"
    assert parse_commands(f"Tap {label}")[0].subject == label


def test_hints_are_discarded_when_the_label_is_edited():
    line = format_line(Command("tap", "Alice", is_quoted=True, hints=Hints(page="Chats")))
    assert parse_commands(line)[0].hints.page == "Chats"
    assert parse_commands(line.replace("Alice", "Bob"))[0].hints is None


@pytest.mark.parametrize(
    ("text", "message_pattern"),
    [
        ('Go home\nTap "A" #v2 {}', "Line 2 .* newer"),
        ('Tap "A" #v1 {"of":', "line 1.* invalid"),
        ("Go home\n" * (MAX_STEPS + 1), "more than"),
    ],
    ids=["newer", "invalid", "too long"],
)
def test_invalid_flow_raises_an_error_that_names_the_cause(text, message_pattern):
    with pytest.raises(UsageError, match=message_pattern):
        parse_commands(text)
