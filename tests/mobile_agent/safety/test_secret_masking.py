"""Every form of a secret is masked in outgoing text and screens, and unrelated text is not."""

import html
import json
import logging
import os
import string
from dataclasses import replace
from itertools import batched
from unittest.mock import patch
from urllib.parse import quote, quote_plus
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.prompts.builder import PromptBuilder
from agents.types import AgentContext, Task
from controller.actions import OpenLink, ScrollTo, Type
from mobile_agent.records.events import EventStream
from mobile_agent.records.log_redaction import redact_logs
from mobile_agent.records.recorder import RunRecorder
from mobile_agent.safety.secrets import Secrets
from perception.screen import Box
from tests.mobile_agent.safety.gate_harness import make_field, make_observation, make_screen, make_text


def create_secrets(value, rule="CODE"):
    with patch.dict(os.environ, CODE=value):
        return Secrets([rule])


def group_characters(text, size, separator):
    return separator.join(map("".join, batched(text, size, strict=False)))


def make_row(texts, top=300):
    return [make_text(text, 10 + 50 * index, top, width=40) for index, text in enumerate(texts)]


def add_tree(screen):
    nodes = (
        f'<node text="{html.escape(e.text)}" bounds="[{e.box.left},{e.box.top}][{e.box.right},{e.box.bottom}]"/>'
        for e in screen.elements
    )
    return replace(screen, tree=f"<hierarchy>{''.join(nodes)}</hierarchy>")


def list_outgoing_texts(secrets, screen, directory):
    """Return the screen's texts in a prompt, in its stored record and in its stored tree, and the masked image."""
    observation, events = replace(make_observation(screen), mask_screen=secrets.mask_screen), []
    RunRecorder(directory, secrets.redact, EventStream(events.append)).record_screen(observation)
    builder = PromptBuilder(AgentContext(Task("", ""), observation.masked_screen), secrets.redact)
    return [
        [json.loads(line.partition(" ")[2]) for line in builder.format_elements()],
        [element.text for element in events[0].screen.elements],
        [node.get("text") for node in ElementTree.fromstring(events[1].xml)],
    ], observation.masked_screen.image


DISPLAY_FORMS = {
    "literal": str,
    "spaced": " ".join,
    "pairs": lambda text: group_characters(text, 2, " "),
    "hyphenated": lambda text: group_characters(text, 3, "-"),
    "narrow spaces": lambda text: group_characters(text, 4, "\u202f"),
    "wrapped": lambda text: group_characters(text, 5, "\n"),
    "zero-width spaces": "\u200b".join,
    "upper case": str.upper,
    "swapped case": str.swapcase,
    "full width": lambda text: "".join(chr(ord(c) + 0xFEE0) if "!" <= c <= "~" else c for c in text),
}
ENCODINGS = {
    "none": str,
    "URL": lambda text: quote(text, safe=""),
    "form": quote_plus,
    "URL twice": lambda text: quote(quote(text, safe="")),
    "every byte": lambda text: "".join(f"%{byte:02x}" for byte in text.encode()),
    "JSON": lambda text: json.dumps(text)[1:-1].replace("/", "\\/"),
    "HTML": html.escape,
    "character references": lambda text: "".join(f"&#{ord(c)};" for c in text),
    "JSON in HTML": lambda text: html.escape(json.dumps(text)[1:-1]),
}
SYMBOLS = "!#&*/<>@\"'=?é密码😀"
PINS = st.text(string.digits, min_size=4, max_size=8)
# The alphabet has no letter of the surrounding text, so that a password cannot occur in it.
PASSWORDS = st.text("abfghjkmpqxzABFGHJKMPQXZ" + string.digits + SYMBOLS, min_size=6, max_size=24)


@pytest.mark.parametrize("form", DISPLAY_FORMS)
@given(value=PINS | PASSWORDS, encoding=st.sampled_from(list(ENCODINGS)))
def test_every_form_is_redacted_from_text(form, value, encoding):
    secrets = create_secrets(value)
    redacted = secrets.redact(f"Use ({ENCODINGS[encoding](DISPLAY_FORMS[form](value))}) now")
    assert redacted == "Use ($CODE) now"
    assert secrets.redact(redacted) == redacted


@given(value=PINS | PASSWORDS, form=st.sampled_from(list(DISPLAY_FORMS)), encoding=st.sampled_from(list(ENCODINGS)))
def test_no_form_on_a_screen_reaches_a_prompt_or_a_record(tmp_path, value, form, encoding):
    element = make_text(f"Use {ENCODINGS[encoding](DISPLAY_FORMS[form](value))} now", 20, 300)
    outputs, image = list_outgoing_texts(create_secrets(value), add_tree(make_screen(element)), tmp_path)
    assert outputs == [["Use $CODE now"]] * 3
    assert element.box.crop(image).std() == 0


@given(value=PINS | PASSWORDS, size=st.integers(1, 3))
def test_secret_in_separate_boxes_is_masked_whole(tmp_path, value, size):
    parts = group_characters(value[:10], size, "\n").splitlines()
    boxes = make_row(parts)
    screen = add_tree(make_screen(make_text("Verify", 20, 240), *boxes, make_text("Next", 20, 360)))
    outputs, image = list_outgoing_texts(create_secrets(value[:10]), screen, tmp_path)
    assert outputs == [["Verify", "$CODE", *["••••"] * (len(parts) - 1), "Next"]] * 3
    assert all(box.box.crop(image).std() == 0 for box in boxes)


@given(value=PINS | PASSWORDS, data=st.data())
def test_secret_that_wraps_onto_the_next_line_is_masked_whole(value, data):
    index = data.draw(st.integers(1, len(value) - 1))
    lines = make_text(f"Use {value[:index]}", 20, 300), make_text(f"{value[index:]} now", 20, 335)
    masked = create_secrets(value).mask_screen(make_screen(lines[0], make_text("Tue", 400, 300), lines[1]), "")
    assert "$CODE" in masked.text
    assert not set(masked.text) & set(value)


@given(value=st.text("abfghjkmpqxz" + string.digits, min_size=6, max_size=24), data=st.data())
def test_copy_with_an_ocr_error_is_masked_and_then_redacted_from_messages(value, data):
    index, replacement = data.draw(st.integers(1, len(value) - 2)), data.draw(st.sampled_from(["", "Y"]))
    copy, secrets = value[:index] + replacement + value[index + 1 :], create_secrets(value)
    assert secrets.mask_screen(make_screen(make_text(f"Use {copy} now", 20, 300)), "").text == "Use $CODE now"
    assert copy.isalpha() or secrets.redact(f'Expected "{copy}"') == 'Expected "$CODE"'


@pytest.mark.parametrize(
    ("value", "text", "expected"),
    [
        ("Password123", "Change password", "Change password"),
        ("Transfer99", "Transfer", "Transfer"),
        ("Checkout", "CHECKOUT", "$CODE"),
        ("Password123", "Password 123", "$CODE"),
        ("Password123", "Passw0rd123", "$CODE"),
        ("Sunflower42", "Sunflower", "$CODE"),
        ("Marmalade7", "Marmalade 1", "$CODE"),
        ("5018", "PIN SOl8", "PIN $CODE"),
        ("4821", "٤٨٢١", "$CODE"),
        ("4821", "4.8.2.1", "$CODE"),
        ("4821", "Order 91482144", "Order 91${CODE}44"),
        ("4821", "At 48:21, pay 48.21 or 4,821", "At 48:21, pay 48.21 or 4,821"),
        ("4821", "Call 148 213, 555-48-21 or 4822", "Call 148 213, 555-48-21 or 4822"),
        ("737", "Flight 47375, CVV 737", "Flight 47375, CVV $CODE"),
        ("tr0ub4dor&3-horse", "Key: tr0ub4…", "Key: $CODE…"),
        ("ghp-8fKq2LmZx71vBnR5tYw3", "q2LmZx71vBnR5tYw3", "$CODE"),
        ("100%41&amp;x", "100%2541%26amp%3Bx", "$CODE"),
        ("code", "$CODE", "$CODE"),
    ],
)
def test_only_copies_of_the_secret_are_masked(value, text, expected):
    element = make_text(text, 20, 300)
    masked = create_secrets(value).mask_screen(make_screen(element), "")
    assert masked.text == expected
    assert (element.box.crop(masked.image).std() == 0) == (text != expected)


@pytest.mark.parametrize("value", ["1234", "123456", "123457", "2580", "7890", "1213"])
@pytest.mark.parametrize(
    "rows", [["123-", "456,", "789", ["Del", "0"]], ["1234567890"], [["11", "12", "13", "14"]]], ids=str
)
def test_keypad_and_calendar_are_not_masked(value, rows):
    screen = make_screen(*(key for index, row in enumerate(rows) for key in make_row(row, 700 + 35 * index)))
    assert create_secrets(value).mask_screen(screen, "").elements == screen.elements


def test_boxes_above_a_keypad_are_masked():
    keys = [key for index, row in enumerate(["123", "456", "789"]) for key in make_row(row, 700 + 35 * index)]
    masked = create_secrets("1234").mask_screen(make_screen(*make_row("1234", 660), *keys), "")
    assert masked.text.split() == ["$CODE", *["••••"] * 3, *"123456789"]


def test_whole_row_is_masked_if_ocr_misses_a_box():
    *recognized_boxes, missed_box = boxes = make_row("482913")
    screen = replace(make_screen(*boxes), elements=tuple(recognized_boxes))
    masked = create_secrets("482913").mask_screen(screen, "")
    assert not any(map(str.isdigit, masked.text))
    assert missed_box.box.crop(masked.image).std() == 0


def test_boxes_that_received_part_of_a_secret_are_masked():
    secrets, boxes = create_secrets("482913"), make_row("4893")
    secrets.record_secret_field("app", "Page", boxes[0].box)
    masked = secrets.mask_screen(add_tree(make_screen(*boxes)), "app")
    assert [node.get("text") for node in ElementTree.fromstring(masked.tree)] == masked.text.split() == ["••••"] * 4


def test_near_match_is_another_value_in_an_instruction_and_in_exact_text():
    secrets, element = create_secrets("482913"), replace(make_text("482914", 20, 300), is_text_exact=True)
    assert secrets.mask_screen(make_screen(element), "").text == "482914"
    assert secrets.redact("Track order 482914") == "Track order 482914"


def test_secret_that_an_error_message_truncates_is_redacted():
    quoted_text = "The recovery key of this account is now tr0ub4dor&3"[:46]
    assert create_secrets("tr0ub4dor&3").redact(f'Found "{quoted_text}".').endswith('now $CODE".')


def test_short_secret_does_not_corrupt_the_bounds_of_a_tree():
    screen = add_tree(make_screen(make_text("Next", 20, 1000)))
    assert create_secrets("1030").mask_screen(screen, "").tree == screen.tree


def test_log_records_and_their_tracebacks_are_redacted(caplog):
    with redact_logs(create_secrets("4821").redact):
        logging.getLogger("controller.new_module").error("Read %s", "48 21", exc_info=ValueError("bad 4821"))
    assert caplog.text.count("$CODE") == 2
    assert "21" not in caplog.text.partition("Read")[2]


class TestRestoringMaskedText:
    @pytest.fixture
    def secrets(self):
        secrets = create_secrets("4821")
        texts = "Order 91482144 is late", "4821", "Gate 48 21", "https://example.com/?id=4821"
        secrets.mask_screen(make_screen(*(make_text(text, 20, 200 * i) for i, text in enumerate(texts, 1))), "notes")
        return secrets

    @pytest.mark.parametrize(
        ("action", "expected"),
        [
            (Type(text="FYI: Order 91${CODE}44 is late"), Type(text="FYI: Order 91482144 is late")),
            (Type(text="Where is 91${CODE}44?"), Type(text="Where is 91482144?")),
            (Type(text="Gate $CODE"), Type(text="Gate 48 21")),
            (OpenLink(url="https://example.com/?id=$CODE"), OpenLink(url="https://example.com/?id=4821")),
            (ScrollTo(text="Room $CODE"), ScrollTo(text="Room 4821")),
        ],
    )
    def test_copied_text_is_exact(self, secrets, action, expected):
        assert secrets.restore_action(action) == expected

    @pytest.mark.parametrize(
        "action", [Type(text="$CODE"), Type(text="My PIN is $CODE"), OpenLink(url="https://example.org/?id=$CODE")]
    )
    def test_text_that_no_screen_showed_is_not_expanded(self, secrets, action):
        assert secrets.restore_action(action) == action

    def test_text_that_the_run_typed_is_not_restored(self):
        secrets = create_secrets("4821", "CODE@Bank")
        secrets.record_secret_field("bank", "Form", Box(20, 300, 220, 330))
        secrets.mask_screen(make_screen(make_field("Memo", 600, text="abc 4821"), title="Receipt"), "bank")
        assert secrets.restore_text("abc $CODE") == "abc $CODE"
