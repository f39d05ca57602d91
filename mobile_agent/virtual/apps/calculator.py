"""The Calculator app: a four-function calculator."""

import re
from fractions import Fraction
from functools import partial

from mobile_agent.virtual.ui.app import App, SystemServices
from mobile_agent.virtual.ui.view import View
from mobile_agent.virtual.ui.widgets import (
    CONTENT_PADDING,
    PILL_RADIUS,
    SPACER,
    make_app_bar,
    make_button,
    make_column,
    make_icon_button,
    make_row,
    make_text_view,
)

KEY_ROWS = (("AC", "⌫", "÷"), ("7", "8", "9", "×"), ("4", "5", "6", "-"), ("1", "2", "3", "+"), ("0", ".", "="))
KEY_DESCRIPTIONS = {
    "AC": "clear",
    "÷": "divide",
    "×": "multiply",
    "-": "minus",
    "+": "plus",
    "=": "equals",
    ".": "point",
}
MAX_FORMULA_LENGTH = 40
ERROR_TEXT = "Error"


def evaluate_formula(formula: str) -> str:
    """Return the value of `formula` with at most eight decimals, or ERROR_TEXT if it is invalid."""
    total = Fraction(0)
    try:
        for term in re.split(r"(?<=[\d.])(?=[+-])", formula):
            first_operand, *tokens = re.split("([×÷])", term)
            value = Fraction(first_operand)
            for operator, operand in zip(tokens[::2], tokens[1::2], strict=True):
                value = value * Fraction(operand) if operator == "×" else value / Fraction(operand)
            total += value
    except ValueError, ZeroDivisionError:
        return ERROR_TEXT
    return f"{float(total):.8f}".rstrip("0").rstrip(".")


class Calculator(App):
    name = "calculator"
    package = "com.example.calculator"
    icon = "calculate"
    color = "#0f8b8d"

    def __init__(self, system: SystemServices) -> None:
        super().__init__(system)
        self.display = ""
        self.history: list[tuple[str, str]] = []  # (formula, result)
        self._is_result_shown = False

    def open_initial_pages(self) -> None:
        self.open_page("keypad", self._build_keypad_page)

    def _build_keypad_page(self) -> View:
        keys = make_column(
            *(make_row(*map(self._make_key, key_row), spacing=10) for key_row in KEY_ROWS),
            spacing=10,
            padding=CONTENT_PADDING,
        )
        display = make_text_view(
            self.display, 48, text_align=1, max_lines=2, padding=(24, 0, 24, 16), resource_id="formula"
        )
        return make_column(make_app_bar("Calculator"), SPACER, display, keys)

    def _make_key(self, key: str) -> View:
        on_tap, weight = partial(self._handle_key, key), 2.12 if key in ("AC", "0") else 1
        style = {
            "background": "card" if key in "0123456789." else "tint",
            "height": 76,
            "weight": weight,
            "color": "text",
        }
        if key == "⌫":
            return make_icon_button(
                "backspace", "delete", on_tap, width=None, corner_radius=PILL_RADIUS, resource_id="del", **style
            )
        return make_button(
            key, on_tap, font_size=30, padding=(0, 0, 0, 0), description=KEY_DESCRIPTIONS.get(key, ""), **style
        )

    def _handle_key(self, key: str) -> None:
        if key == "AC" or self.display == ERROR_TEXT or (self._is_result_shown and key in "0123456789."):
            self.display = ""
        if key == "⌫":
            self.display = self.display[:-1]
        elif key == "=" and self.display and not self._is_result_shown:
            self.history.append((self.display, evaluate_formula(self.display)))
            self.display = self.history[-1][1]
        elif key not in ("AC", "=") and len(self.display) < MAX_FORMULA_LENGTH:
            self.display += key
        self._is_result_shown = key == "="
