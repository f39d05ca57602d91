"""The Videos app, whose page is continuously animated."""

from functools import partial

from mobile_agent.virtual.ui.app import App, SystemServices
from mobile_agent.virtual.ui.view import View
from mobile_agent.virtual.ui.widgets import (
    CONTENT_PADDING,
    make_app_bar,
    make_button,
    make_column,
    make_icon_badge,
    make_list_item,
    make_list_view,
    make_row,
    make_text_view,
)

CLIPS = ("Mountain railway", "Evening on the lake", "Spring in the valley", "Over the green hills")
FRAMES_PER_SECOND = 15


class Videos(App):
    name = "videos"
    package = "com.example.videos"
    icon = "play_arrow"
    color = "#e0312b"

    def __init__(self, system: SystemServices) -> None:
        super().__init__(system)
        self.playing = CLIPS[0]
        self.liked: set[str] = set()

    def open_initial_pages(self) -> None:
        self.open_page("player", self._build_player_page)

    def _build_player_page(self) -> View:
        frame_index = int(self.system.uptime * FRAMES_PER_SECOND)
        toggle_like = partial(self.liked.symmetric_difference_update, {self.playing})
        like_button = (
            make_button("Liked", toggle_like)
            if self.playing in self.liked
            else make_button("Like", toggle_like, background="card", color="text")
        )
        suggestions = (
            make_list_item(
                clip,
                leading_view=make_icon_badge("play_arrow", self.color, 48, corner_radius=8),
                on_tap=partial(self._play_clip, clip),
            )
            for clip in self.system.order_rows(CLIPS)
            if clip != self.playing
        )
        return make_column(
            make_app_bar("Videos"),
            View(video_frame=frame_index, height=232, widget_class="VideoView", resource_id="player"),
            make_row(make_text_view(self.playing, 20, is_bold=True, weight=1), like_button, padding=CONTENT_PADDING),
            make_text_view("Up next", 14, color="muted", padding=CONTENT_PADDING),
            make_list_view(suggestions),
        )

    def _play_clip(self, clip: str) -> None:
        self.playing = clip
