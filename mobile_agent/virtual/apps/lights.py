"""The Lights app. Like a game that renders to a canvas, it exposes no UI tree."""

from functools import partial

from mobile_agent.virtual.ui.app import App, SystemServices
from mobile_agent.virtual.ui.view import View
from mobile_agent.virtual.ui.widgets import (
    CONTENT_PADDING,
    make_app_bar,
    make_column,
    make_icon_badge,
    make_list_item,
    make_list_view,
    make_switch,
)

ROOMS = ("Living room", "Kitchen", "Bedroom", "Bathroom", "Hallway", "Garage")


class Lights(App):
    name = "lights"
    package = "com.example.lights"
    icon = "lightbulb"
    color = "#8e5bd0"
    has_tree = False

    def __init__(self, system: SystemServices) -> None:
        super().__init__(system)
        self.lit = dict.fromkeys(ROOMS, False)  # room -> whether its light is on

    def open_initial_pages(self) -> None:
        self.open_page("rooms", self._build_rooms_page)

    def _build_rooms_page(self) -> View:
        return make_column(
            make_app_bar("Lights"),
            make_list_view(
                map(self._make_room_row, self.system.order_rows(self.lit)), spacing=10, padding=CONTENT_PADDING
            ),
        )

    def _make_room_row(self, room: str) -> View:
        is_on = self.lit[room]
        bulb_icon = make_icon_badge("lightbulb", "#f2a516" if is_on else "#8a8f99")
        toggle_light = partial(self.lit.update, {room: not is_on})
        return make_list_item(
            room,
            "On" if is_on else "Off",
            bulb_icon,
            make_switch(is_on),
            background="card",
            corner_radius=16,
            on_tap=toggle_light,
        )
