"""The Forms app: one page for each type of field that formats, masks or submits its text."""

import re
from collections.abc import Callable
from functools import partial
from itertools import batched, pairwise

from mobile_agent.virtual.ui.app import App, SystemServices
from mobile_agent.virtual.ui.view import TextFieldState, View
from mobile_agent.virtual.ui.widgets import (
    CONTENT_PADDING,
    make_app_bar,
    make_button,
    make_column,
    make_form_field,
    make_list_item,
    make_list_view,
    make_row,
    make_text_field,
    make_text_view,
)

CODE_LENGTH = 6


def format_phone_number(text: str) -> str:
    digits = re.sub(r"\D", "", text)
    return digits if len(digits) <= 3 else f"({digits[:3]}) {digits[3:6]}-{digits[6:]}".rstrip("-")


def format_card_number(text: str) -> str:
    return " ".join(map("".join, batched(re.sub(r"\D", "", text), 4, strict=False)))


def format_amount(text: str) -> str:
    units, point, cents = re.sub(r"[^\d.]", "", text).partition(".")
    return f"${int(units or 0):,}{point}{cents}"


def capitalize_words(text: str) -> str:
    return re.sub(r"\b[a-z]", lambda match: match[0].upper(), text)


FORMATTERS: dict[str, Callable[[str], str]] = {
    "Phone": format_phone_number,
    "Card": format_card_number,
    "Amount": format_amount,
    "Name": capitalize_words,
    "Voucher": str.upper,
}


class Forms(App):
    name = "forms"
    package = "com.example.forms"
    icon = "description"
    color = "#2b8ca3"

    def __init__(self, system: SystemServices) -> None:
        super().__init__(system)
        self.fields = {
            "Plain": TextFieldState("Plain"),
            "Comment": TextFieldState("Comment", max_lines=3),
            "Password": TextFieldState("Password", is_password=True),
            **{name: TextFieldState(name, format_text=format_text) for name, format_text in FORMATTERS.items()},
        }
        self.saved: list[tuple[str, str]] = []  # (form name, text)

    def open_initial_pages(self) -> None:
        self.open_page("list", self._build_list_page)

    def open_form(self, name: str) -> None:
        """Open the form `name`: a key of `fields`, "Code", or "Instant code", which submits itself when complete."""
        if name in self.fields:
            text_field = self.fields[name]
            self.open_page("form", lambda: self._build_form_page(name, make_form_field(text_field), [text_field]))
            return
        boxes = [TextFieldState("") for _ in range(CODE_LENGTH)]

        def build_code_page() -> View:
            style = {"weight": 1, "corner_radius": 8, "padding": (4, 13, 4, 13), "text_align": 0.5, "font_size": 22}
            row = make_row(*(make_text_field(box, **style) for box in boxes), spacing=8)
            return self._build_form_page(name, row, boxes)

        page = self.open_page("code", build_code_page, focused_field=boxes[0])
        for box, next_box in pairwise(boxes):
            box.on_input, next_box.on_empty_delete = partial(page.set_focus, next_box), partial(page.set_focus, box)
        boxes[-1].format_text = lambda text: text[:1]
        if name == "Instant code":
            boxes[-1].on_input = partial(self._save_form, name, boxes)

    def _build_list_page(self) -> View:
        names = (*self.fields, "Code", "Instant code")
        rows = (make_list_item(name, height=56, on_tap=partial(self.open_form, name)) for name in names)
        return make_column(make_app_bar("Forms"), make_list_view(rows))

    def _build_form_page(self, name: str, field_view: View, text_fields: list[TextFieldState]) -> View:
        save_button = make_button("Save", partial(self._save_form, name, text_fields), resource_id="save")
        content = make_list_view([field_view, save_button], spacing=24, padding=CONTENT_PADDING)
        return make_column(make_app_bar("Edit details", self.close_page), content)

    def _save_form(self, name: str, text_fields: list[TextFieldState]) -> None:
        self.saved.append((name, "".join(text_field.text for text_field in text_fields)))
        self.close_page()
        message = make_text_view("Your details were saved.", padding=CONTENT_PADDING)
        self.open_page("saved", lambda: make_column(make_app_bar("Thank you", self.close_page), message))
