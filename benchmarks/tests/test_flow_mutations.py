"""The input filter of the flow mutation benchmark."""

from benchmarks.flow_mutations import InputFilter
from benchmarks.task_suite.tasks import create_case
from tests.support.handset import get_texts

SIZE = (360, 780)


def test_last_effective_index_skips_an_input_that_changes_nothing():
    display = InputFilter(create_case("read_note", 0, size=SIZE))
    display.launch_app("com.example.calculator")
    display.launch_app("com.example.notes")
    display.type_text("no field has the focus")
    assert (display.input_count, display.last_effective_index) == (3, 1)


def test_ignored_input_only_shows_the_toast():
    case = create_case("read_note", 0, size=SIZE)
    display = InputFilter(case, 1, "One moment")
    display.launch_app("com.example.calculator")
    image = display.render_screen()
    display.launch_app("com.example.notes")
    assert "Calculator" in get_texts(case.handset) and case.handset.page == "calculator/keypad"
    assert display.render_screen().tobytes() != image.tobytes()
