"""Element lookup by label and by point."""

from perception.query.elements import find_elements_at, find_preferred_elements
from perception.screen import Box, Element, Screen
from tests.support.positioned_screens import make_positioned_screen
from tests.support.text_pages import make_text_observation


def test_time_matches_without_its_suffix_but_a_name_prefix_does_not():
    screen = make_positioned_screen(("9:00AM", 20, 200), ("Tom Lee", 20, 300))
    assert [len(find_preferred_elements(screen, label)) for label in ("9:00", "9:00 PM", "Tom")] == [1, 0, 0]


def test_point_on_the_icon_above_a_label_hits_the_label():
    tab = Element(1, "text", "Delete", Box(180, 860, 230, 874), (205, 838))
    screen = Screen(
        make_positioned_screen().image, (tab, Element(2, "text", "Share", Box(60, 826, 110, 840), (85, 833)))
    )
    assert find_elements_at(screen, (209, 834)) == [tab]


def test_wrapped_label_matches_its_first_line_but_list_rows_do_not_join():
    lines = ("Save and", 20, 200), ("add", 30, 224), ("another", 20, 248), ("Tom", 20, 400), ("Lee", 20, 460)
    screen = make_text_observation(*lines).screen
    assert find_preferred_elements(screen, "Save and add another") == [screen.elements[0]]
    assert not any(find_preferred_elements(screen, label) for label in ("Tom Lee", "Save and add more"))
