"""Draws text fields: outlined, filled, underlined and borderless ones, search bars and message bars."""

from typing import NamedTuple

from training.controls.canvas import WHITE, Canvas, Color, is_dark, mix_colors
from training.controls.targets import Rectangle


class FieldStyle(NamedTuple):
    kind: str
    height: float
    radius: float
    fill: Color | None
    outline: Color | None


def choose_field_style(canvas: Canvas, kind: str = "") -> FieldStyle:
    rng = canvas.rng
    weights = [75, 2, 6, 8, 6, 0] if canvas.is_web else [30, 10, 28, 16, 7, 9]
    kind = kind or rng.choices(["outlined", "filled", "underlined", "flat", "raised", "borderless"], weights)[0]
    height = canvas.font_size * rng.uniform(1.4, 2.9) if canvas.is_web else rng.choice([56, 48, rng.uniform(32, 58)])
    radius = rng.choice([0, 2, 2, 4, 6] if canvas.is_web else [0, 4, 4, 4, 8, 12, 99])
    tinted_fill = mix_colors(canvas.choose_shade(0.035, 0.13), canvas.accent, rng.choice([0, 0, 0.08]))
    light_fill = tinted_fill if is_dark(canvas.background) and canvas.is_chosen(0.7) else WHITE
    has_tinted_background = sum(canvas.background) < 735
    fill = {
        "outlined": rng.choice([canvas.background, canvas.background, light_fill, light_fill, tinted_fill]),
        "filled": tinted_fill,
        "flat": light_fill if has_tinted_background and canvas.is_chosen(0.6) else tinted_fill,
        "raised": light_fill,
    }.get(kind)
    outline = canvas.choose_shade(0.13, 0.7) if canvas.is_chosen(0.92) else canvas.accent
    return FieldStyle(kind, height, radius, fill, outline if kind in ("outlined", "filled", "underlined") else None)


def draw_frame(canvas: Canvas, box: Rectangle, style: FieldStyle, is_focused: bool = False) -> None:
    left, _, right, bottom = box
    outline, line_width = (canvas.accent, 2) if is_focused else (style.outline, canvas.rng.choice([0.6, 1, 1, 1.2]))
    if is_focused and canvas.is_web and canvas.is_chosen(0.5):
        outline = canvas.choose_shade(0.9, 1)
    if style.kind == "raised":
        canvas.draw_shadow(box, style.radius)
    if style.fill:
        radius = min(style.radius, 4) if style.kind == "filled" else style.radius
        canvas.draw_box(box, style.fill, outline if style.kind == "outlined" else None, radius, line_width)
    if style.kind in ("filled", "underlined"):
        canvas.draw_line([(left, bottom), (right, bottom)], outline, line_width)


def draw_field(
    canvas: Canvas, box: Rectangle, style: FieldStyle, hint_kind: str = "hints", focus_probability: float = 0.2
) -> None:
    rng, (left, top, right, bottom) = canvas.rng, box
    is_focused, surface = canvas.is_chosen(focus_probability), style.fill or canvas.background
    is_form_field, is_wide, is_multiline = (
        hint_kind == "hints",
        right - left > 150,
        bottom - top > (3.2 * canvas.font_size if canvas.is_web else 66),
    )
    has_frame = style.kind in ("outlined", "filled") or (is_form_field and style.kind != "borderless")
    content = rng.choices(["hint", "value", "empty"], [5, 4, (6 if canvas.is_web else 2) if has_frame else 0.3])[0]
    if style.kind == "borderless" and content != "hint":
        is_focused = True  # otherwise the field is indistinguishable from a label
    draw_frame(canvas, box, style, is_focused and is_form_field)
    size = min(canvas.font_size * rng.uniform(0.95, 1.12), (bottom - top) * 0.72)
    padding = rng.uniform(2, 10) if canvas.is_web else rng.uniform(10, 18) if style.fill else rng.uniform(0, 5)
    x, y, max_x = left + padding, top + size * 1.2 if is_multiline else (top + bottom) / 2, right - 4
    hint_color, icon_size = canvas.choose_shade(0.28, 0.68, surface), min(rng.uniform(17, 24), bottom - top - 4)
    icon_color = canvas.choose_shade(0.4, 0.9, surface)
    if is_wide and canvas.is_chosen({"hints": 0.12, "search_hints": 0.7}.get(hint_kind, 0.35)):
        meaning = rng.choice(["search"] * 5 + ["back", "menu", None]) if hint_kind == "search_hints" else None
        canvas.draw_icon(x + icon_size / 2, y, icon_size, icon_color, meaning)
        x += icon_size + rng.uniform(4, 18)
    for _ in range(rng.choice([0, 0, 0, 0, 0, 1] if is_form_field else [0, 1, 1, 2]) if is_wide else 0):
        meaning = rng.choice(["close", "search", "microphone", "camera", None, None])
        canvas.draw_icon(max_x - icon_size * 0.8, y, icon_size, icon_color, meaning)
        max_x -= icon_size * 1.7
    has_caption = is_form_field and not canvas.is_web and bottom - top > 44 and (is_focused or content == "value")
    if has_caption and style.kind != "borderless" and canvas.is_chosen(0.6):
        caption, caption_y = canvas.choose_text("hints"), top if style.kind == "outlined" else top + 12
        if style.kind == "outlined":
            canvas.draw_box((x - 4, top - 2, min(x + canvas.measure_text(caption, 12) + 4, max_x), top + 3), surface)
        else:
            y += 8
        canvas.draw_text(x, caption_y, caption, 12, canvas.accent if is_focused else hint_color, max_x=max_x)
    if content == "hint":
        is_generic = style.kind != "borderless" and canvas.is_chosen(0.3)
        hint = canvas.choose_phrase(1, 4) if is_generic else canvas.choose_text(hint_kind)
        canvas.draw_text(x + 1, y, hint, size, hint_color, max_x=max_x)
    elif content == "value":
        for _ in range(rng.randrange(int((bottom - y) / (size * 1.3)) + 1) if is_multiline else 0):
            if y + 2 * size < bottom:
                canvas.draw_text(
                    x, y, canvas.choose_phrase(6, 14), size, canvas.choose_shade(0.9, 1, surface), max_x=max_x
                )
                y += size * 1.3
        digits, url = str(rng.randrange(10 ** rng.randint(1, 11))), rng.choice(["www.example.com/a?q=", "me@mail.org"])
        value = rng.choice([canvas.choose_phrase(1, 5)] * 4 + [digits, url, "•" * rng.randint(4, 12)])
        x = canvas.draw_text(x, y, value, size, canvas.choose_shade(0.85, 1, surface), max_x=max_x)
    if is_focused and (canvas.is_chosen(0.65) or (style.kind == "borderless" and content != "hint")):
        cursor_color = canvas.choose_shade(0.9, 1, surface) if canvas.is_web else canvas.accent
        canvas.draw_line([(x + 1, y - size * 0.65), (x + 1, y + size * 0.65)], cursor_color, rng.uniform(1, 2))
    if is_multiline and canvas.is_web:
        canvas.draw_line([(right - 8, bottom - 2), (right - 2, bottom - 8)], hint_color)
    canvas.add_label("text_field", box)


def draw_dropdown(canvas: Canvas, box: Rectangle, style: FieldStyle) -> None:
    """Draw a button that has the frame of a text field, and an arrow at its end."""
    left, top, right, bottom = box
    draw_frame(canvas, box, style)
    color, y = canvas.choose_shade(0.7, 1, style.fill), (top + bottom) / 2
    size = min(canvas.font_size, (bottom - top) * 0.7)
    canvas.draw_text(left + size * 0.6, y, canvas.choose_phrase(1, 2), size, color, max_x=right - size * 1.6)
    canvas.draw_icon(right - size * 0.9, y, size * 1.3, color, "down")
    canvas.add_label("button" if style.fill else "", box)
