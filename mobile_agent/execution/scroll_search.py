"""The one search by scrolling, for the `scroll_to` action, the launcher and flows."""

from collections.abc import Callable
from typing import NamedTuple


class ScrollSearchResult(NamedTuple):
    is_found: bool
    scroll_count: int  # the scrolls that moved the content


def search_by_scrolling(
    scroll: Callable[[], bool], is_target_visible: Callable[[bool], bool], max_scrolls: int
) -> ScrollSearchResult:
    """Scroll until the target is visible, the content ends, or `max_scrolls` is reached.

    `scroll` returns whether the content moved. `is_target_visible` is called after each scroll, with whether the end
    of the content has been reached.
    """
    for scroll_count in range(max_scrolls):
        has_moved = scroll()
        is_found = is_target_visible(not has_moved)
        if is_found or not has_moved:
            return ScrollSearchResult(is_found, scroll_count + has_moved)
    return ScrollSearchResult(False, max_scrolls)
