"""Factories for Material-style widgets. Each `style` argument sets fields of `View`."""

from collections.abc import Callable, Iterable
from typing import Any

from mobile_agent.virtual.ui.view import Handler, TextFieldState, View

HORIZONTAL_PADDING = (16, 0, 16, 0)
CONTENT_PADDING = (16, 12, 16, 12)
PILL_RADIUS = 999
WHITE = "#ffffff"
SPACER = View(weight=1, is_in_tree=False)


def make_column(*children: View | None, **style: Any) -> View:
    return View(tuple(child for child in children if child), **style)


def make_row(*children: View | None, **style: Any) -> View:
    return make_column(*children, axis="row", **style)


def make_stack(*children: View | None, **style: Any) -> View:
    return make_column(*children, axis="stack", **style)


def make_text_view(text: str, font_size: float = 16, **style: Any) -> View:
    return View(text=text, font_size=font_size, **style)


def make_icon(name: str, font_size: float = 24, **style: Any) -> View:
    return View(icon=name, font_size=font_size, **style)


def make_list_view(rows: Iterable[View], **style: Any) -> View:
    """Return a scrollable list. A page may contain only one, because it has a single scroll offset."""
    return make_column(*rows, is_scrollable=True, weight=1, resource_id="list", **style)


def make_icon_button(name: str, description: str, on_tap: Handler, **style: Any) -> View:
    return make_icon(name, description=description, on_tap=on_tap, **{"width": 48, "height": 48} | style)


def make_button(label: str, on_tap: Handler, **style: Any) -> View:
    default_style: dict[str, Any] = {
        "background": "primary",
        "color": "on_primary",
        "height": 48,
        "padding": (22, 0, 22, 0),
        "corner_radius": PILL_RADIUS,
    }
    return make_text_view(label, text_align=0.5, is_bold=True, on_tap=on_tap, **default_style | style)


def make_text_button(label: str, on_tap: Handler, **style: Any) -> View:
    return make_button(label, on_tap, **{"background": None, "color": "primary", "padding": HORIZONTAL_PADDING} | style)


def make_icon_badge(name: str, background: str, size: float = 40, **style: Any) -> View:
    """Return the icon `name` on a filled shape, which is a circle of diameter `size` by default."""
    return make_icon(
        name,
        size * 0.58,
        background=background,
        width=size,
        height=size,
        **{"color": WHITE, "corner_radius": PILL_RADIUS} | style,
    )


def make_app_bar(title: str, on_back: Handler | None = None, *actions: View | None) -> View:
    return make_row(
        make_icon_button("arrow_back", "Navigate up", on_back) if on_back else View(width=8, is_in_tree=False),
        make_text_view(title, 22, weight=1, resource_id="title"),
        *actions,
        height=64,
        spacing=4,
        padding=(4, 0, 8, 0),
        resource_id="toolbar",
    )


def make_list_item(
    title: str, summary: str = "", leading_view: View | None = None, trailing_view: View | None = None, **style: Any
) -> View:
    """Return a list row: `title` above `summary`, between the optional `leading_view` and `trailing_view`."""
    labels = make_column(
        make_text_view(title, 18, resource_id="name"),
        make_text_view(summary, 14, color="muted", resource_id="summary") if summary else None,
        weight=1,
        spacing=2,
    )
    return make_row(
        leading_view, labels, trailing_view, spacing=16, **{"height": 72, "padding": HORIZONTAL_PADDING} | style
    )


def make_switch(is_on: bool) -> View:
    thumb_size = 24 if is_on else 16
    thumb = View(
        background="on_primary" if is_on else "muted",
        width=thumb_size,
        height=thumb_size,
        corner_radius=PILL_RADIUS,
        anchor=(is_on, 0.5),
        is_in_tree=False,
    )
    track_style = (
        {"background": "primary", "padding": (4, 0, 4, 0)}
        if is_on
        else {"background": "card", "border_color": "muted", "padding": (8, 0, 8, 0)}
    )
    return make_stack(
        thumb,
        widget_class="Switch",
        resource_id="switch_widget",
        is_checked=is_on,
        width=52,
        height=32,
        corner_radius=PILL_RADIUS,
        **track_style,
    )


def make_text_field(field_state: TextFieldState, **style: Any) -> View:
    default_style: dict[str, Any] = {"background": "card", "corner_radius": 24, "padding": (18, 13, 18, 13)}
    displayed_text = "•" * len(field_state.text) if field_state.is_password else field_state.text
    return make_text_view(
        displayed_text or field_state.hint,
        widget_class="EditText",
        field_state=field_state,
        color="primary" if field_state.is_selected else "text" if displayed_text else "muted",
        max_lines=field_state.max_lines,
        cursor_index=len(displayed_text) if field_state.is_focused else None,
        **default_style | style,
    )


def make_form_field(field_state: TextFieldState, **style: Any) -> View:
    """Return an outlined text field. Its hint becomes a floating label when the field contains text."""
    padding = (16, 26, 16, 10) if field_state.text else (16, 18, 16, 18)
    text_field = make_text_field(
        field_state,
        background=None,
        border_color="primary" if field_state.is_focused else "line",
        corner_radius=8,
        padding=padding,
    )
    label = make_text_view(field_state.hint, 12, color="muted", anchor=(0, 0), padding=(16, 7, 0, 0), is_in_tree=False)
    return make_stack(text_field, label if field_state.text else None, **style)


def make_slider(label: str, on_slide: Handler) -> View:
    return make_stack(
        make_text_view(label, 17, text_align=0.5),
        make_icon_badge("arrow_forward", "primary", 52, color="on_primary", anchor=(0, 0.5), resource_id="thumb"),
        widget_class="SeekBar",
        background="tint",
        height=60,
        corner_radius=PILL_RADIUS,
        padding=(4, 0, 4, 0),
        on_slide=on_slide,
    )


def make_seek_bar(fraction: float, on_seek: Callable[[float], object]) -> View:
    """Return a slider whose thumb is at `fraction` of its track."""
    track = make_column(SPACER, View(background="line", height=4, is_in_tree=False), SPACER, is_in_tree=False)
    thumb_style: dict[str, Any] = {"width": 20, "height": 20, "corner_radius": PILL_RADIUS, "is_in_tree": False}
    thumb = View(background="primary", anchor=(fraction, 0.5), **thumb_style)
    return make_stack(track, thumb, widget_class="SeekBar", height=40, padding=HORIZONTAL_PADDING, on_seek=on_seek)


def make_alert_dialog(title: str, message: str, choices: dict[str, Handler]) -> View:
    return make_column(
        make_text_view(title, 22, max_lines=3, resource_id="alertTitle"),
        make_text_view(message, 15, max_lines=8, color="muted", resource_id="message") if message else None,
        make_row(
            SPACER, *(make_text_button(label, handler) for label, handler in choices.items()), resource_id="buttonPanel"
        ),
        background="raised",
        width=330,
        corner_radius=28,
        padding=(24, 24, 20, 16),
        spacing=16,
        anchor=(0.5, 0.5),
    )
