"""Tests the detection of duplicate sends, payments, texts and switch toggles on constructed screens."""

import pytest

from controller.actions import Press, SetSwitch, Tap, Type
from tests.mobile_agent.safety.gate_harness import (
    EXECUTED,
    REJECTED,
    STALE,
    GateHarness,
    make_field,
    make_icon,
    make_screen,
    make_text,
)

SEND, SUBMIT, ENTER, BACK = Tap(label="Send"), Tap(label="Submit"), Press(key="enter"), Press(key="back")


def make_chat(*messages, draft="", title="Alice"):
    bubbles = (make_text(message, 20, 200 + 60 * index) for index, message in enumerate(messages))
    composer = make_field("Message", 1000, "focused", text=draft), make_text("Send", 410, 1000)
    return make_screen(*bubbles, *composer, title=title, has_tree=True)


def make_form(name="", city="", status="", title="Form"):
    fields = make_field("Name", 300, text=name), make_field("City", 400, text=city)
    return make_screen(*fields, make_text(status, 20, 600), make_text("Submit", 200, 800), title=title, has_tree=True)


def make_page(*labels, title="Page"):
    return make_screen(*(make_text(label, 200, 300 + 100 * index) for index, label in enumerate(labels)), title=title)


def send_message(text, instruction="Greet Alice", history=()):
    gate = GateHarness(make_chat(*history), instruction)
    gate.prepare_state((Type(text=text), make_chat(*history, draft=text)), (SEND, make_chat(*history, text)))
    return gate


def send_without_effect():
    gate = GateHarness(make_chat())
    gate.prepare_state((Type(text="hello"), make_chat(draft="hello")), (SEND, None))
    return gate


def submit_form():
    gate = GateHarness(make_form())
    gate.prepare_state(
        (Type(label="Name", text="Ann"), make_form("Ann")),
        (Type(label="City", text="Oslo"), make_form("Ann", "Oslo")),
        (SUBMIT, make_form(status="Saved")),
    )
    return gate


class TestMessages:
    @pytest.mark.parametrize("action", [SEND, Type(text="hello")], ids=str)
    @pytest.mark.parametrize(
        "title",
        [
            "Alice is typing…",
            "对方正在输入…",
            "Alice (1)",
            "(99+) Alice",
            "Alice · online",
            "Alice (away)",
            "Connecting…",
        ],
    )
    def test_counter_or_status_in_the_title_does_not_reset_the_history(self, action, title):
        gate = send_message("hello")
        gate.set_screen(make_chat("hello", title=title))
        assert gate.execute_action(action) == REJECTED

    def test_second_send_is_rejected_after_new_messages_replace_the_page_content(self):
        gate = send_message("hello", history=["one", "two", "three", "four"])
        gate.set_screen(make_chat("five", "six", "seven", "eight"))
        assert gate.execute_action(SEND) == REJECTED

    def test_same_text_is_allowed_in_another_chat(self):
        gate = send_message("hello")
        gate.prepare_state((BACK, make_page("Bob", title="Chats")), (Tap(label="Bob"), make_chat(title="Bob")))
        assert gate.execute_action(Type(text="hello"), make_chat(draft="hello", title="Bob")) == EXECUTED
        assert gate.execute_action(SEND) == EXECUTED

    @pytest.mark.parametrize("action", [SEND, Type(text="hello")], ids=str)
    @pytest.mark.parametrize(("history", "expected"), [([], EXECUTED), (["Not delivered"], REJECTED)])
    def test_only_a_new_failure_message_allows_a_retry(self, action, history, expected):
        gate = send_message("hello", history=history)
        gate.set_screen(make_chat("Not delivered", "hello"))
        assert gate.execute_action(action) == expected

    @pytest.mark.parametrize("action", [SEND, Type(text="hello")], ids=str)
    @pytest.mark.parametrize(
        ("instruction", "expected"),
        [
            ("Send hello twice", EXECUTED),
            ("把hello发两遍", EXECUTED),
            ("Send hello, but never twice", REJECTED),
            ("第二次会议前发hello", REJECTED),
        ],
    )
    def test_only_a_requested_repetition_allows_a_duplicate(self, action, instruction, expected):
        assert send_message("hello", instruction).execute_action(action) == expected

    @pytest.mark.parametrize(
        ("text", "left", "top", "expected"),
        [
            ("My exam failed", 380, 240, REJECTED),
            ("考试失败了", 380, 240, REJECTED),
            ("Try again", 20, 240, REJECTED),
            ("Not delivered", 380, 600, REJECTED),
            ("Not sent. Tap to retry", 380, 240, EXECUTED),
            ("发送失败", 240, 200, EXECUTED),
        ],
    )
    def test_only_a_status_of_the_sent_message_allows_a_retry(self, text, left, top, expected):
        gate = send_message("hello")
        elements = make_text("hello", 380, 200), make_text(text, left, top), *make_chat().elements
        gate.set_screen(make_screen(*elements, title="Alice", has_tree=True))
        assert gate.execute_action(Type(text="hello")) == expected

    def test_messages_that_contain_only_punctuation_are_distinct(self):
        assert send_message("!").execute_action(Type(text="...")) == EXECUTED

    def test_last_fragment_of_a_sent_draft_is_a_duplicate(self):
        gate = GateHarness(make_chat())
        gate.prepare_state(
            (Type(text="hello "), make_chat(draft="hello ")),
            (Type(text="there"), make_chat(draft="hello there")),
            (SEND, make_chat("hello there")),
        )
        assert gate.execute_action(Type(text="there")) == REJECTED

    def test_first_fragment_of_a_sent_draft_can_start_a_new_message(self):
        gate = GateHarness(make_chat())
        gate.prepare_state(
            (Type(text="hello "), make_chat(draft="hello ")),
            (Type(text="there"), make_chat(draft="hello there")),
            (SEND, make_chat("hello there")),
        )
        assert gate.execute_action(Type(text="hello")) == EXECUTED

    def test_replaced_text_is_not_part_of_the_sent_message(self):
        gate = GateHarness(make_chat())
        gate.prepare_state(
            (Type(text="good"), make_chat(draft="good")),
            (Type(text="bye", replace=True), make_chat(draft="bye")),
            (SEND, make_chat("bye")),
        )
        assert gate.execute_action(Type(text="goodbye")) == EXECUTED

    @pytest.mark.parametrize(("replace", "expected"), [(False, REJECTED), (True, EXECUTED)])
    def test_text_in_the_draft_is_typed_again_only_with_replace(self, replace, expected):
        gate = GateHarness(make_chat())
        gate.prepare_state((Type(text="hello"), make_chat(draft="hello")))
        assert gate.execute_action(Type(text="hello", replace=replace)) == expected

    def test_enter_that_sent_the_draft_counts_as_a_send(self):
        gate = GateHarness(make_chat())
        gate.prepare_state((Type(text="hello"), make_chat(draft="hello")), (ENTER, make_chat("hello")))
        assert gate.execute_action(Type(text="hello", replace=True)) == REJECTED


class TestDelayedSends:
    def test_retry_is_stale_when_the_first_send_appears_during_the_wait(self):
        gate = send_without_effect()
        gate.set_delayed_screen(make_chat("hello"))
        assert gate.execute_action(SEND) == STALE

    def test_retry_is_allowed_after_the_timeout(self):
        gate = send_without_effect()
        assert gate.execute_action(SEND) == EXECUTED
        assert gate.change_timeouts == [pytest.approx(15, abs=5)]

    @pytest.mark.parametrize(("text", "expected"), [(" ", REJECTED), ("bye", EXECUTED)])
    def test_send_after_a_delayed_effect_requires_new_text(self, text, expected):
        gate = send_without_effect()
        gate.prepare_state((Type(text=text), make_chat(draft=f"hello{text}")))
        gate.set_screen(make_chat("hello", draft=text))
        assert gate.execute_action(SEND) == expected

    def test_typed_space_does_not_turn_the_message_into_a_failure_report(self):
        gate = GateHarness(make_chat())
        gate.prepare_state(
            (Type(text="It failed"), make_chat(draft="It failed")),
            (SEND, None),
            (Type(text=" "), make_chat(draft="It failed ")),
        )
        gate.set_screen(make_chat("It failed 10:42"))
        assert gate.execute_action(SEND) == REJECTED

    def test_typed_text_is_not_the_effect_of_a_pending_send(self):
        gate = send_without_effect()
        gate.prepare_state((Type(text="bye"), make_chat(draft="hellobye")))
        gate.set_delayed_screen(make_chat("hello", draft="bye"))
        assert gate.execute_action(SEND) == STALE


class TestPayments:
    PAY = Tap(label="Pay now")

    @pytest.mark.parametrize(
        "status",
        [
            "Processing. Do not try again.",
            "Paid. Receipt email failed to send",
            "Processing. Refund if payment failed",
            "Do not retry, even if payment failed",
        ],
    )
    def test_failure_word_does_not_allow_a_second_payment(self, status):
        gate = GateHarness(make_page("Lamp", "Pay now"), yes=True)
        gate.prepare_state((self.PAY, make_page("Lamp", "Pay now", status)))
        assert gate.execute_action(self.PAY) == REJECTED

    @pytest.mark.parametrize("settings", [{"yes": True}, {"approve": "pay"}])
    @pytest.mark.parametrize("label", ["Pay now", "Confirm payment"])
    def test_retry_after_a_failure_requires_approval_despite_a_rule(self, settings, label):
        gate = GateHarness(make_page("Lamp", "Pay now"), **settings)
        gate.prepare_state((self.PAY, make_page("Lamp", label, "Payment failed")), (Tap(label=label), None))
        assert ["repeats" in approval.explanation for approval in gate.approvals] == [True]

    @pytest.mark.parametrize(("item", "expected"), [("Lamp", ["pay"]), ("Chair", [])])
    def test_payment_after_navigation_requires_approval_only_for_the_same_item(self, item, expected):
        gate = GateHarness(make_page("Lamp", "Pay now"), yes=True)
        gate.prepare_state(
            (self.PAY, make_page("Processing", title="Status")), (BACK, make_page(item, "Pay now")), (self.PAY, None)
        )
        assert gate.approval_kinds == expected

    @pytest.mark.parametrize(
        ("rows", "expected"),
        [
            ([["You save $5.00"]], ""),
            ([["Balance $900.00"]], ""),
            ([["Balance", "$900.00"]], ""),
            ([["Balance"], ["$900.00"]], ""),
            ([["Free shipping over $50"]], ""),
            ([["$42.10"], ["You save $5.00"]], "$42.10"),
            ([["Total $42.10"], ["You save $5.00"]], "$42.10"),
            ([["Subtotal", "$40.00"], ["Total", "$42.10"], ["Total savings", "$5.00"]], "$42.10"),
        ],
    )
    def test_approval_shows_only_the_charged_amount(self, rows, expected):
        texts = (
            make_text(text, 20 + 300 * column, 300 + 50 * index)
            for index, row in enumerate(rows)
            for column, text in enumerate(row)
        )
        gate = GateHarness(make_screen(*texts, make_text("Pay now", 200, 900), title="Checkout"))
        gate.execute_action(self.PAY)
        assert [approval.amount for approval in gate.approvals] == [expected]

    @pytest.mark.parametrize(("label", "expected"), [("Confirm payment", EXECUTED), ("Buy now", REJECTED)])
    def test_only_a_different_button_continues_a_payment(self, label, expected):
        gate = GateHarness(make_page("Lamp", "Buy now"))
        gate.prepare_state((Tap(label="Buy now"), make_page("Lamp", label, "Visa 4242")))
        assert gate.execute_action(Tap(label=label)) == expected

    @pytest.mark.parametrize("label", ["Buy now", "Confirm payment"])
    def test_payment_without_effect_blocks_every_payment_button(self, label):
        gate = GateHarness(make_page("Buy now", "Confirm payment"))
        gate.prepare_state((Tap(label="Buy now"), None))
        assert gate.execute_action(Tap(label=label)) == REJECTED

    def test_requested_repetition_does_not_allow_a_second_payment(self):
        gate = GateHarness(make_page("Lamp", "Buy now"), "Buy the lamp twice")
        gate.prepare_state((Tap(label="Buy now"), make_page("Lamp", "Buy now", "Thanks")))
        assert gate.execute_action(Tap(label="Buy now")) == REJECTED

    @pytest.mark.parametrize(("delayed_label", "expected"), [(None, EXECUTED), ("Order placed", STALE)])
    def test_pay_button_after_enter_waits_for_a_delayed_payment(self, delayed_label, expected):
        gate = GateHarness(make_page("Promotion code", "Pay now"))
        gate.prepare_state(
            (Type(text="SPRING"), make_page("SPRING", "Pay now")), (ENTER, make_page("Code applied", "Pay now"))
        )
        gate.set_delayed_screen(delayed_label and make_page(delayed_label))
        assert gate.execute_action(Tap(label="Pay now")) == expected

    def test_enter_that_transfers_money_is_not_a_line_break(self):
        def make_transfer(amount, status=""):
            fields = make_field("Recipient", 300), make_field("Amount", 400, "focused", text=amount)
            labels = make_text(status, 20, 600), make_text("Send", 200, 800)
            return make_screen(*fields, *labels, title="Send money", has_tree=True)

        gate = GateHarness(make_transfer(""))
        gate.prepare_state((Type(text="50"), make_transfer("50")), (ENTER, make_transfer("50", "Processing")))
        assert gate.execute_action(ENTER) == REJECTED

    def test_payment_that_is_also_a_consent_is_not_retried(self):
        gate = GateHarness(make_page("You agree to our Terms of Service.", "Accept", title="Checkout"), approve="pay")
        gate.prepare_state((Tap(label="Accept"), None))
        assert gate.execute_action(Tap(label="Accept")) == REJECTED
        assert gate.approval_kinds == ["consent"]


class TestForms:
    def test_submit_is_allowed_after_enter_added_a_tag(self):
        gate = GateHarness(make_form())
        gate.prepare_state((Type(label="Name", text="red"), make_form("red")), (ENTER, make_form(status="red")))
        assert gate.execute_action(SUBMIT) == EXECUTED

    def test_another_send_button_does_not_resubmit(self):
        gate = GateHarness(make_page("Submit", "Post"))
        gate.prepare_state((SUBMIT, make_page("Submit", "Post", "Thanks")))
        assert gate.execute_action(Tap(label="Post")) == REJECTED

    @pytest.mark.parametrize(
        ("name", "city", "expected"), [("Ann", "Oslo", REJECTED), ("Bob", "Oslo", EXECUTED), ("Ann", "Rome", EXECUTED)]
    )
    def test_form_is_a_duplicate_only_if_every_field_matches(self, name, city, expected):
        gate = submit_form()
        gate.prepare_state((Type(label="Name", text=name), make_form(name, status="Saved")))
        assert gate.execute_action(Type(label="City", text=city)) == expected

    @pytest.mark.parametrize(("name", "expected"), [("Ann", REJECTED), ("Bob", EXECUTED)])
    def test_tap_between_fields_retains_the_earlier_field(self, name, expected):
        gate = submit_form()
        gate.prepare_state(
            (Type(label="Name", text=name), make_form(name, status="Saved")), (Tap(label="City"), make_form(name))
        )
        assert gate.execute_action(Type(text="Oslo")) == expected

    def test_text_from_another_page_is_not_part_of_a_message(self):
        gate = send_message("hello")
        gate.prepare_state(
            (BACK, make_form()), (Type(label="Name", text="Ann"), make_form("Ann")), (BACK, make_chat("hello"))
        )
        assert gate.execute_action(Type(text="hello")) == REJECTED

    @pytest.mark.parametrize(
        ("second_point", "expected"),
        [((200, 315), REJECTED), ((400, 315), EXECUTED), ((120, 415), EXECUTED)],
        ids=["same field", "same row", "same column"],
    )
    def test_same_text_is_allowed_only_in_another_field(self, second_point, expected):
        other_fields = make_field("Children", 300, left=300), make_field("Rooms", 400)
        gate = GateHarness(make_screen(make_field("Adults", 300), *other_fields))
        filled_form = make_screen(make_field("Adults", 300, text="2"), *other_fields)
        gate.prepare_state((Type(label="Adults", text="2"), filled_form))
        assert gate.execute_action(Type(point=second_point, text="2")) == expected

    def test_unnamed_checkbox_is_not_a_send_button(self):
        def make_signup(text, state):
            return make_screen(make_field("Name", 300, text=text), make_icon("", 20, 500, state))

        gate = GateHarness(make_signup("", "unchecked"))
        gate.prepare_state(
            (Type(label="Name", text="Ann"), make_signup("Ann", "unchecked")),
            (Tap(point=(35, 515)), make_signup("Ann", "checked")),
        )
        assert gate.execute_action(Type(label="Name", text="Ann", replace=True)) == EXECUTED

    @pytest.mark.parametrize(("field_top", "expected"), [(120, EXECUTED), (900, REJECTED)])
    def test_only_text_in_the_search_bar_is_exempt(self, field_top, expected):
        screen = make_screen(make_text("Search", 20, 120), make_text("Your review", 20, 900))
        gate = GateHarness(screen)
        type_action = Type(point=(80, field_top + 15), text="lamp")
        filled_screen = make_screen(*screen.elements, make_text("lamp", 200, field_top))
        gate.prepare_state((type_action, filled_screen), (ENTER, screen))
        assert gate.execute_action(type_action) == expected


class TestSwitches:
    WIFI_ON = SetSwitch(label="Wi-Fi", on=True)

    @staticmethod
    def make_settings(wifi_state="unchecked", *extra_elements):
        switches = make_text("Wi-Fi", 20, 300, wifi_state), make_text("Bluetooth", 20, 400, "unchecked")
        return make_screen(*switches, *extra_elements, has_tree=True)

    @pytest.fixture
    def gate(self):
        """A gate after one toggle that had no visible effect."""
        gate = GateHarness(self.make_settings())
        gate.prepare_state((self.WIFI_ON, None))
        return gate

    def test_second_toggle_is_stale_when_the_switch_moves_during_the_wait(self, gate):
        gate.set_delayed_screen(self.make_settings("checked"))
        assert gate.execute_action(self.WIFI_ON) == STALE
        assert gate.execute_action(self.WIFI_ON) == EXECUTED
        assert len(gate.change_timeouts) == 1

    def test_second_toggle_is_allowed_after_the_timeout(self, gate):
        assert gate.execute_action(self.WIFI_ON) == EXECUTED
        assert gate.change_timeouts == [pytest.approx(15, abs=5)]

    def test_another_switch_does_not_wait(self, gate):
        assert gate.execute_action(SetSwitch(label="Bluetooth", on=True)) == EXECUTED
        assert gate.change_timeouts == []

    def test_navigation_clears_the_pending_toggle(self, gate):
        gate.prepare_state((BACK, self.make_settings("unchecked", make_text("Hotspot", 20, 500))), (self.WIFI_ON, None))
        assert gate.change_timeouts == []
