"""Builds the view tree of the whole screen from a page, its overlay and the system UI."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from mobile_agent.virtual.ui import system_bars
from mobile_agent.virtual.ui.app import Page, SystemServices
from mobile_agent.virtual.ui.view import View
from mobile_agent.virtual.ui.widgets import WHITE, make_column, make_stack

MAX_PARTIAL_ROWS = 2  # the number of list rows that a loading page shows with late_style="partial"


def is_loading(page: Page, system: SystemServices) -> bool:
    return page.load_end_time is not None and system.now < page.load_end_time


def can_accept_text(page: Page, system: SystemServices) -> bool:
    return page.focused_field is not None and not page.overlays and not is_loading(page, system)


def compose_screen(
    page: Page, system: SystemServices, on_text: Callable[[str], None], on_key: Callable[[int], None]
) -> View:
    """Return a stack of the page, its overlay if it has one, and the navigation bar, in that order."""
    bar_color = WHITE if page.has_wallpaper else "muted"
    toast = system_bars.make_toast(system.toast_text) if system.now < system.toast_end_time else None
    body = make_column(
        system_bars.make_status_bar(int(system.uptime) // 60, bar_color),
        make_stack(_build_content(page, system), toast, weight=1, resource_id="content"),
        system_bars.make_keyboard(on_text, on_key) if can_accept_text(page, system) else None,
        background="wallpaper" if page.has_wallpaper else None,
        padding=(0, 0, 0, system_bars.NAVIGATION_BAR_HEIGHT),
    )
    overlay = None
    if page.overlays and not is_loading(page, system):
        overlay = make_stack(page.overlays[-1].view, background="scrim", resource_id="overlay")
    navigation = make_column(View(weight=1), system_bars.make_navigation_bar(on_key, bar_color), is_in_tree=False)
    root = make_stack(body, overlay, navigation)
    return _rename_buttons(root, system.options.renamed) if system.options.renamed else root


def _build_content(page: Page, system: SystemServices) -> View:
    if not is_loading(page, system):
        return page.build_view()
    if system.options.late_style == "partial":
        return _truncate_lists(page.build_view())
    return system_bars.make_spinner(system.now) if system.options.late_style == "spinner" else View()


def _truncate_lists(view: View) -> View:
    if view.is_scrollable:
        return replace(view, children=view.children[: min(MAX_PARTIAL_ROWS, len(view.children) // 2)])
    return replace(view, children=tuple(map(_truncate_lists, view.children)))


def _rename_buttons(view: View, new_labels: Mapping[str, str], is_in_button: bool = False) -> View:
    is_in_button = is_in_button or view.on_tap is not None
    view = replace(view, children=tuple(_rename_buttons(child, new_labels, is_in_button) for child in view.children))
    if not is_in_button:
        return view
    return replace(
        view, text=new_labels.get(view.text, view.text), description=new_labels.get(view.description, view.description)
    )
