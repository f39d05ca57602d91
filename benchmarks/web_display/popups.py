"""The native windows that Android shows for a WebView: option lists, date and time pickers, and JavaScript dialogs."""

import calendar
from collections.abc import Callable, Sequence
from datetime import date, time, timedelta
from functools import partial
from typing import Any

from mobile_agent.virtual.ui.view import Handler, TextFieldState, View
from mobile_agent.virtual.ui.widgets import (
    HORIZONTAL_PADDING,
    PILL_RADIUS,
    SPACER,
    make_column,
    make_list_view,
    make_row,
    make_stack,
    make_text_button,
    make_text_field,
    make_text_view,
)

ROW_HEIGHT = 48
MAX_VISIBLE_ROWS = 12
YEARS = range(1900, 2101)
CURRENT_DATE = date(2026, 1, 15)  # constant, like the status bar's time, so that a seed always gives the same task

type ResultHandler = Callable[[Any], object]  # receives the chosen value, or None if the pop-up is cancelled


class Popup:
    """The state of one modal window."""

    def __init__(self, on_result: ResultHandler) -> None:
        self.on_result = on_result
        self.scroll_offset = 0.0  # dp
        self.focused_field: TextFieldState | None = None
        self.is_text_selected = False  # True if typing replaces the text of `focused_field`

    def build_view(self) -> View:
        raise NotImplementedError

    def focus_field(self, field: TextFieldState) -> None:
        if self.focused_field:
            self.focused_field.is_focused = False
        self.focused_field, field.is_focused, self.is_text_selected = field, True, True

    def insert_text(self, text: str) -> None:
        if field := self.focused_field:
            field.text = field.format_text(("" if self.is_text_selected else field.text) + text)
            self.is_text_selected = False

    def delete_character(self) -> None:
        if field := self.focused_field:
            field.text = "" if self.is_text_selected else field.text[:-1]

    def _make_buttons(self, accept_label: str, on_accept: Handler, has_cancel: bool = True) -> View:
        cancel_button = make_text_button("Cancel", partial(self.on_result, None), resource_id="button2")
        accept_button = make_text_button(accept_label, on_accept, resource_id="button1")
        return make_row(SPACER, cancel_button if has_cancel else None, accept_button, resource_id="buttonPanel")


def _make_window(*children: View | None, **style: Any) -> View:
    defaults = {"padding": (20, 20, 20, 8), "spacing": 8}
    return make_column(*children, background="raised", width=320, anchor=(0.5, 0.5), **defaults | style)


def _make_radio_row(label: str, is_checked: bool, on_tap: Handler | None, **style: Any) -> View:
    shape = {"corner_radius": PILL_RADIUS, "is_in_tree": False}
    dot = View(background="primary", width=10, height=10, anchor=(0.5, 0.5), **shape) if is_checked else None
    ring = make_stack(
        dot, border_color="primary" if is_checked else "muted", width=20, height=20, anchor=(1, 0.5), **shape
    )
    text = make_text_view(
        label,
        18,
        color="text" if on_tap else "line",
        widget_class="CheckedTextView",
        resource_id="text1",
        is_checked=is_checked,
        on_tap=on_tap,
    )
    return make_stack(text, ring, height=ROW_HEIGHT, padding=HORIZONTAL_PADDING, on_tap=on_tap, **style)


class OptionList(Popup):
    """The options of a `<select>`. The result is the index of an option."""

    def __init__(self, options: Sequence[dict[str, Any]], on_result: ResultHandler) -> None:
        super().__init__(on_result)
        self._options = options
        self.scroll_offset = ROW_HEIGHT * next((row for row, option in enumerate(options) if option["is_selected"]), 0)

    def build_view(self) -> View:
        rows = [
            _make_radio_row(
                option["label"],
                option["is_selected"],
                partial(self.on_result, option["index"]) if option["is_enabled"] else None,
            )
            for option in self._options
        ]
        height = ROW_HEIGHT * min(len(rows), MAX_VISIBLE_ROWS)
        return _make_window(make_list_view(rows), height=height, padding=(0, 0, 0, 0))


class DatePicker(Popup):
    """A calendar, whose header opens a list of years. `value` and the result are ISO dates."""

    def __init__(self, value: str, on_result: ResultHandler) -> None:
        super().__init__(on_result)
        self._select_date(date.fromisoformat(value) if value else CURRENT_DATE)

    def build_view(self) -> View:
        selected = self._selected_date
        return _make_window(
            make_text_view(str(selected.year), color="muted", height=32, on_tap=self._show_years),
            make_text_view(f"{selected:%a, %b} {selected.day}", 30),
            make_column(self._make_year_list() if self._is_year_list_shown else self._make_calendar(), height=320),
            self._make_buttons("Set", lambda: self.on_result(self._selected_date.isoformat())),
        )

    def _select_date(self, selected_date: date) -> None:
        self._selected_date, self._month, self._is_year_list_shown = selected_date, selected_date.replace(day=1), False

    def _show_years(self) -> None:
        self._is_year_list_shown = True
        self.scroll_offset = max(self._selected_date.year - YEARS[0] - 3, 0) * ROW_HEIGHT

    def _select_year(self, year: int) -> None:
        month, day = self._selected_date.month, self._selected_date.day
        self._select_date(date(year, month, min(day, calendar.monthrange(year, month)[1])))

    def _move_month(self, day_count: int) -> None:
        self._month = (self._month + timedelta(day_count)).replace(day=1)

    def _make_year_list(self) -> View:
        return make_list_view(
            make_text_view(str(year), 18, text_align=0.5, height=ROW_HEIGHT, on_tap=partial(self._select_year, year))
            for year in YEARS
        )

    def _make_calendar(self) -> View:
        cell = {"text_align": 0.5, "width": 40, "height": 40}
        arrow = {"widget_class": "ImageButton", **cell}
        weeks = calendar.Calendar(calendar.SUNDAY).monthdatescalendar(self._month.year, self._month.month)
        return make_column(
            make_row(
                make_text_view("<", 20, description="Previous month", on_tap=partial(self._move_month, -1), **arrow),
                make_text_view(f"{self._month:%B %Y}", 15, text_align=0.5, is_bold=True, weight=1),
                make_text_view(">", 20, description="Next month", on_tap=partial(self._move_month, 31), **arrow),
            ),
            make_row(*(make_text_view(letter, 13, color="muted", **cell) for letter in "SMTWTFS"), is_in_tree=False),
            *(make_row(*(self._make_day(day, cell) for day in week)) for week in weeks),
        )

    def _make_day(self, day: date, style: dict[str, Any]) -> View:
        if day.month != self._month.month:
            return View(is_in_tree=False, **style)
        if day == self._selected_date:
            style = style | {"background": "primary", "color": "on_primary", "corner_radius": PILL_RADIUS}
        on_tap = partial(self._select_date, day)
        return make_text_view(str(day.day), 14, description=f"{day:%d %B %Y}", on_tap=on_tap, **style)


class TimePicker(Popup):
    """The text input mode of Android's time picker. `value` and the result have the format HH:MM."""

    def __init__(self, value: str, on_result: ResultHandler) -> None:
        super().__init__(on_result)
        initial_time = time.fromisoformat(value or "09:41")
        self._is_pm, self._has_error = initial_time.hour >= 12, False
        self._fields = {
            label: TextFieldState("", text, format_text=lambda text: "".join(filter(str.isdecimal, text))[:2])
            for label, text in (("Hour", str(initial_time.hour % 12 or 12)), ("Minute", f"{initial_time:%M}"))
        }

    def build_view(self) -> View:
        fields = [
            make_column(
                make_text_field(field, corner_radius=4, font_size=24, resource_id=f"input_{label.lower()}"),
                make_text_view(label, 13, color="muted"),
                width=76,
            )
            for label, field in self._fields.items()
        ]
        periods = [
            _make_radio_row(label, is_pm == self._is_pm, partial(setattr, self, "_is_pm", is_pm))
            for label, is_pm in (("AM", False), ("PM", True))
        ]
        return _make_window(
            make_text_view("Set time", 26),
            make_row(fields[0], make_text_view(":", 24), fields[1], make_column(*periods, weight=1), spacing=6),
            make_text_view("Enter a valid time", 14, color="danger") if self._has_error else None,
            self._make_buttons("Set", self._accept_time),
        )

    def _accept_time(self) -> None:
        hour, minute = (int(field.text or -1) for field in self._fields.values())
        self._has_error = not (1 <= hour <= 12 and 0 <= minute < 60)
        if not self._has_error:
            self.on_result(f"{hour % 12 + 12 * self._is_pm:02}:{minute:02}")


class ScriptDialog(Popup):
    """An alert, confirm, prompt or beforeunload dialog. The result is the prompt's text, or "" for the other kinds."""

    def __init__(self, kind: str, message: str, default_text: str, on_result: ResultHandler) -> None:
        super().__init__(on_result)
        self._kind = kind
        self._message = "Leave this page? Your changes may not be saved." if kind == "beforeunload" else message
        self._field = TextFieldState("", default_text)

    def build_view(self) -> View:
        return _make_window(
            make_text_view("The page says:", 20, resource_id="alertTitle"),
            make_text_view(self._message, max_lines=10, resource_id="message"),
            make_text_field(self._field, corner_radius=4) if self._kind == "prompt" else None,
            self._make_buttons("OK", lambda: self.on_result(self._field.text), has_cancel=self._kind != "alert"),
        )


def create_picker(request: dict[str, Any], on_result: ResultHandler) -> Popup:
    """Return the pop-up for `request`, which `describePicker` in page_hooks.js produces."""
    if picker_type := {"date": DatePicker, "time": TimePicker}.get(request["type"]):
        return picker_type(request["value"], on_result)
    return OptionList(request["options"], on_result)
