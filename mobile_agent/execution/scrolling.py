"""Executes `Scroll` and `ScrollTo`, within the scroll area that their target names."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from controller.actions import Action, Direction, Scroll, ScrollTo, Swipe, Target
from controller.errors import ActionFailed
from mobile_agent.execution.device_input import InputSender
from mobile_agent.execution.effect import HandlerResult
from mobile_agent.execution.scroll_search import search_by_scrolling
from mobile_agent.observation.models import Observation
from mobile_agent.observation.observer import ScreenObserver
from mobile_agent.safety.ticking_text import exclude_ticks
from mobile_agent.variables import expand_variables
from perception.geometry import get_bounding_box, intersect_boxes
from perception.query.elements import find_elements_by_label
from perception.query.text_matching import find_whole_words
from perception.screen import SYSTEM_REGIONS, Box, Element, Point, Screen
from perception.ui_tree.parser import BOUNDS_PATTERN

MAX_SCROLLS = 40
_SCROLLABLE_NODE = re.compile(r'<node\b[^>]*\bscrollable="true"[^>]*>')
_OPPOSITE_DIRECTIONS: dict[Direction, Direction] = {"up": "down", "down": "up", "left": "right", "right": "left"}
# Fractions of the screen. A device's scroll moves 0.4 of it, which would skip rows of a smaller area.
_MIN_FULL_SCROLL_AREA = 0.55
_UNKNOWN_AREA_DISTANCE = 0.1
_SWIPE_FRACTION = 0.6  # of the area


@dataclass
class _Search:
    observation: Observation
    area: Box | None  # from the UI tree, or else the bounds of what the scrolls have changed
    previous_screen: Screen | None = None


class Scroller:
    def __init__(
        self,
        sender: InputSender,
        observer: ScreenObserver,
        variables: Mapping[str, str],
        device_actions: Collection[type[Action]],
    ) -> None:
        self._sender = sender
        self._observer = observer
        self._variables = variables
        self._can_swipe = Swipe in device_actions

    def scroll_once(self, action: Scroll, observation: Observation) -> None:
        area = _find_scroll_area(self._observer.merge_ui_tree(observation).screen, action.point)
        gesture = self._create_gesture(action.direction, action.point, area, observation) if area else action
        self._sender.send_input(gesture, observation)

    def scroll_to_text(self, action: ScrollTo, observation: Observation) -> HandlerResult:
        """Scroll until the text is visible in the area. Text that does not move with the content is outside it."""
        text = expand_variables(action.text, self._variables)
        observation = self._observer.merge_ui_tree(observation)
        tree_area = _find_scroll_area(observation.screen, action.point)
        initial_matches = _find_matches(observation.screen, text, tree_area)
        has_whole_label = any(e in initial_matches for e in find_elements_by_label(observation.screen, text))
        if (initial_matches and tree_area) or (has_whole_label and not action.point):
            return HandlerResult("found", observation)
        search = _Search(observation, tree_area)

        def scroll_content(direction: Direction = action.direction) -> bool:
            before = search.observation
            gesture = self._create_gesture(direction, action.point, search.area, before)
            search.observation = after = self._sender.send_input_and_observe(gesture, before)
            changes = self._observer.find_changes(before, after.frame)
            changes = exclude_ticks(before.screen, after.screen, changes, is_strict=True)
            if changes and not tree_area:
                search.area = get_bounding_box([*changes, *filter(None, [search.area])])
            search.previous_screen = before.screen
            return bool(changes)

        def is_text_in_area(is_at_end: bool) -> bool:
            if is_at_end or search.previous_screen is None:
                return False
            screens = search.previous_screen, search.observation.screen
            old_matches, new_matches = (_find_matches(screen, text, tree_area) for screen in screens)
            if any(not _is_among(match, old_matches) for match in new_matches):
                return True
            if all(_is_among(match, new_matches) for match in old_matches):
                return False
            # It was in the area from the start, and the scroll has moved it out of view.
            scroll_content(_OPPOSITE_DIRECTIONS[action.direction])
            return any(not _is_among(m, new_matches) for m in _find_matches(search.observation.screen, text, tree_area))

        result = search_by_scrolling(scroll_content, is_text_in_area, MAX_SCROLLS)
        if result.is_found:
            return HandlerResult("found", search.observation)
        if result.scroll_count == MAX_SCROLLS:
            raise ActionFailed(f'Did not see "{text}" in {MAX_SCROLLS} scrolls.')
        if result.scroll_count:
            raise ActionFailed(f'Scrolled {action.direction} to the end of the list, and did not see "{text}" in it.')
        no_motion = f"Nothing scrolled {action.direction}: no list is there, or it is already at that end."
        if initial_matches:
            return HandlerResult(f'{no_motion} The screen shows "{text}", possibly outside a list.', search.observation)
        advice = "" if action.point else " To scroll an inner area, give a target inside it."
        raise ActionFailed(f'{no_motion} Did not see "{text}".{advice}')

    def _create_gesture(
        self, direction: Direction, point: Point | None, area: Box | None, before: Observation
    ) -> Action:
        """Return the input that scrolls the area at `point` by less than its length. `area` is None if unknown."""
        axis = int(direction in ("up", "down"))
        screen_length = before.screen.size[axis]
        area_length = (area.width, area.height)[axis] if area else 0
        if not (point and self._can_swipe) or area_length >= _MIN_FULL_SCROLL_AREA * screen_length:
            return Scroll(direction=direction, point=point)
        distance = _SWIPE_FRACTION * area_length or _UNKNOWN_AREA_DISTANCE * screen_length
        displacement = -distance if direction in ("down", "right") else distance
        start, end = list(point), list(point)
        if area:
            start[axis] = round(area.center[axis] - displacement / 2)
        end[axis] = round(min(max(start[axis] + displacement, 0), screen_length - 1))
        return Swipe(point=(start[0], start[1]), to=Target(point=(end[0], end[1])))


def _find_scroll_area(screen: Screen, point: Point | None) -> Box | None:
    """Return the bounds of the innermost scrollable node at `point`, or None if the UI tree has none."""
    bounds = (
        BOUNDS_PATTERN.search(node.partition(' bounds="')[2]) for node in _SCROLLABLE_NODE.findall(screen.tree or "")
    )
    boxes = (intersect_boxes(Box(*map(int, match.groups())), Box(0, 0, *screen.size)) for match in bounds if match)
    return min((box for box in boxes if point and box.contains(point)), key=lambda box: box.area, default=None)


def _find_matches(screen: Screen, text: str, area: Box | None) -> list[Element]:
    """Return the elements in `area` that show `text`. A title, a search field or a covered page is no list content."""
    labeled_elements = find_elements_by_label(screen, text)
    return [
        element
        for element in screen.elements
        if element in labeled_elements or (element.kind == "text" and find_whole_words(text, element.text))
        if element.region not in {*SYSTEM_REGIONS, "app_bar"} and not screen.is_obscured(element)
        if not ("focused" in element.states or (area and not area.contains(element.box.center)))
    ]


def _is_among(element: Element, candidates: list[Element]) -> bool:
    """Return whether one of `candidates` has the position of `element`, within the variation of OCR boxes."""
    tolerance = max(element.box.height // 4, 3)
    return any(
        abs(element.box.left - other.box.left) <= 4 * tolerance
        and abs(element.box.center[1] - other.box.center[1]) <= tolerance
        for other in candidates
    )
