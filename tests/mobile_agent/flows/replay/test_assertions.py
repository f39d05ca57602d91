"""`Assert`, `Wait for` and `expect` in complete runs on the virtual phone."""

import pytest

OPEN_NOTE = "Open Notes\nTap Gift ideas\n"


@pytest.mark.parametrize(
    "step", ["Assert Delete button is gone", "断言Delete按钮不存在", "Wait until Delete button is gone for 0.1 seconds"]
)
def test_button_that_tap_would_find_is_not_gone(run_task, phone, step):
    result = run_task(phone, OPEN_NOTE + step)
    assert (result.status, 'is still on the screen, as "Delete"' in result.message) == ("failed_check", True)


def test_tap_accepts_a_role_word(run_task, phone):
    assert run_task(phone, OPEN_NOTE + "Tap Edit button\nAssert Save button\nAssert Buy now button is gone").ok


@pytest.mark.parametrize(
    ("step", "value", "expect"),
    [
        ("Assert $name is gone", "", ()),
        ("等待$name消失", " ", ()),
        ('Assert "Gift $name"', "", ()),
        ("", "", ("$name",)),
    ],
)
def test_empty_value_is_an_error_that_names_the_variable(run_task, phone, step, value, expect):
    result = run_task(phone, f"Open Notes\n{step}", variables={"name": value}, expect=expect)
    assert (result.status, "$name is empty" in result.message) == ("failed_check", True)


@pytest.mark.parametrize(
    ("flow", "perception"),
    [
        ('Open Notes\nTap New note\nType "Dentist at noon" in Title', "tree"),
        ('Open Notes\nTap New note\nType "Dentist at noon" in Title', "vision"),
        ('Open Chat\nTap Alice\nType "Dentist at noon" in Message', "vision"),
    ],
)
def test_expected_text_in_an_unsaved_field_fails(run_task, phone, flow, perception):
    result = run_task(phone, flow, expect="Dentist at noon", perception=perception)
    assert (result.status, "is in a text field" in result.message) == ("failed_check", True), result.message


@pytest.mark.parametrize("perception", ["tree", "vision"])
def test_hint_of_an_empty_field_and_a_sent_message_count(run_task, phone, perception):
    flow = 'Open Chat\nTap Alice\nAssert Message\nType "On my way" in Message\nTap Send\nAssert On my way'
    result = run_task(phone, flow, expect="On my way", perception=perception)
    assert result.ok, result.message


def test_field_content_counts_if_the_step_names_the_field(run_task, phone):
    assert run_task(phone, 'Open Chat\nTap Alice\nType "Soon" in Message').ok
    assert run_task(phone, 'Assert Soon next to "Message"').ok
    assert "is in a text field" in run_task(phone, "Assert Soon").message


def test_list_of_thousands_of_nodes_is_read(run_task, phone):
    phone.display.notes.notes = {f"Note {number}": f"Body {number}" for number in range(1000)}
    result = run_task(phone, "Open Notes\nAssert New note\nAssert Note 500 is gone")
    assert result.ok, result.message
