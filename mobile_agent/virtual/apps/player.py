"""The Player app: sliders, a queue that is reordered by dragging, and a cover that is zoomed by pinching."""

from functools import partial

from mobile_agent.virtual.ui.app import App, SystemServices
from mobile_agent.virtual.ui.view import View
from mobile_agent.virtual.ui.widgets import (
    CONTENT_PADDING,
    make_app_bar,
    make_column,
    make_icon_badge,
    make_list_view,
    make_seek_bar,
    make_text_view,
)

SLIDER_RANGES = {"Volume": range(101), "Bass": range(-10, 11, 2)}
TRACKS = ("Harbor", "Lantern", "Meadow", "Nocturne", "Orchard", "Prairie", "Quartz", "River", "Summit", "Tundra")


class Player(App):
    name = "player"
    package = "com.example.player"
    icon = "play_arrow"
    color = "#c2572b"

    def __init__(self, system: SystemServices) -> None:
        super().__init__(system)
        self.levels = {"Volume": 30, "Bass": 0}
        self.queue = list(TRACKS)
        self.cover_size = 64.0  # dp

    def open_initial_pages(self) -> None:
        self.open_page("queue", self._build_queue_page)

    def _build_queue_page(self) -> View:
        rows = (make_text_view(track, 18, height=52, on_drop=partial(self._move_track, track)) for track in self.queue)
        cover = make_column(
            make_icon_badge(self.icon, self.color, self.cover_size), height=128, on_pinch=self._zoom_cover
        )
        return make_column(
            make_app_bar("Player"),
            make_column(
                cover,
                *map(self._make_slider_row, SLIDER_RANGES),
                make_text_view(f"Now playing: {TRACKS[-1]}", 14, color="muted"),
                make_list_view(rows),
                weight=1,
                spacing=16,
                padding=CONTENT_PADDING,
            ),
            make_column(height=120),
        )

    def _make_slider_row(self, name: str) -> View:
        values = SLIDER_RANGES[name]

        def set_level(fraction: float) -> None:
            self.levels[name] = values[round(fraction * (len(values) - 1))]

        seek_bar = make_seek_bar(values.index(self.levels[name]) / (len(values) - 1), set_level)
        return make_column(make_text_view(f"{name}: {self.levels[name]}"), seek_bar)

    def _move_track(self, track: str, destination: View) -> None:
        index = self.queue.index(destination.text)
        self.queue.remove(track)
        self.queue.insert(index, track)

    def _zoom_cover(self, scale: float) -> None:
        self.cover_size = min(max(self.cover_size * scale, 32), 128)
