"""The switch that belongs to a label."""

import numpy as np

from perception.query.switches import find_switch, get_switch_state
from perception.screen import Box, Element, Screen


def make_text(number, text, box, *states):
    return Element(number, "text", text, box, box.center, frozenset(states))


def test_caption_has_the_state_of_the_checkbox_that_the_tree_names_after_it():
    elements = (
        make_text(1, "Milk", Box(40, 460, 176, 550), "checked"),
        make_text(2, "Milk", Box(198, 500, 304, 551)),
        make_text(3, "Tea", Box(40, 596, 176, 684), "unchecked"),
        make_text(4, "Tea", Box(198, 635, 365, 686)),
        make_text(5, "Tea", Box(198, 1635, 365, 1686)),
    )
    screen = Screen(np.zeros((2340, 1080, 3), np.uint8), elements)
    assert [get_switch_state(screen, elements[index]) for index in (1, 3, 4)] == [True, False, None]
    assert find_switch(screen, elements[3]) is elements[2]
