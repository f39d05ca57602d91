"""The launcher: the home screen and the list of recent apps."""

from collections.abc import Callable, Collection
from functools import partial

from mobile_agent.virtual.ui.app import App, SystemServices
from mobile_agent.virtual.ui.view import View
from mobile_agent.virtual.ui.widgets import (
    WHITE,
    make_app_bar,
    make_column,
    make_icon_badge,
    make_list_item,
    make_list_view,
    make_row,
    make_stack,
    make_text_view,
)

COLUMN_COUNT = 4


class Launcher(App):
    name = "launcher"
    package = "com.android.launcher3"
    activity = ".Launcher"

    def __init__(self, system: SystemServices, apps: Collection[App], launch_app: Callable[[App], None]) -> None:
        super().__init__(system)
        self._apps, self._launch_app = apps, launch_app

    def open_initial_pages(self) -> None:
        self.open_page("home", self._build_home_page).has_wallpaper = True

    def show_recent_apps(self) -> None:
        self.open_page("recents", self._build_recents_page)

    def _build_home_page(self) -> View:
        cells = [self._make_app_cell(app) for app in self.system.order_rows(self._apps, lambda app: app.name)]
        return make_column(
            make_text_view("Tuesday, May 14", 26, color=WHITE, padding=(18, 48, 0, 0), resource_id="date"),
            View(weight=3, is_in_tree=False),
            *(make_row(*cells[index : index + COLUMN_COUNT]) for index in range(0, len(cells), COLUMN_COUNT)),
            View(weight=1, is_in_tree=False),
            spacing=24,
            padding=(10, 0, 10, 0),
            resource_id="workspace",
        )

    def _make_app_cell(self, app: App) -> View:
        return make_column(
            make_stack(make_icon_badge(app.icon, app.color, 60, anchor=(0.5, 0))),
            make_text_view(app.label, 14, color=WHITE, text_align=0.5),
            spacing=8,
            weight=1,
            on_tap=partial(self._launch_app, app),
        )

    def _build_recents_page(self) -> View:
        rows = (
            make_list_item(
                app.label, leading_view=make_icon_badge(app.icon, app.color), on_tap=partial(self._launch_app, app)
            )
            for app in self._apps
            if app.pages
        )
        return make_column(make_app_bar("Recent apps"), make_list_view(rows))
