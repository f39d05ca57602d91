"""Draws buttons, alone and in groups: chips, pagers, steppers, calendars, tabs and keyboards."""

from typing import NamedTuple

from training.controls.canvas import WHITE, Canvas, Color, get_text_color, mix_colors
from training.controls.targets import Rectangle


class ButtonStyle(NamedTuple):
    fill: Color | None
    outline: Color | None
    text_color: Color
    radius: float
    is_bold: bool
    is_uppercase: bool


def choose_button_style(canvas: Canvas) -> ButtonStyle:
    rng = canvas.rng
    color, gray = canvas.accent if canvas.is_chosen(0.7) else canvas.choose_color(), canvas.choose_shade(0.05, 0.2)
    styles = [
        (color, None, WHITE if canvas.is_chosen(0.6) else get_text_color(color)),
        (None, canvas.choose_shade(0.15, 1), rng.choice([color, get_text_color(canvas.background)])),
        (None, color, color),
        (mix_colors(canvas.background, color, 0.2), None, canvas.choose_shade(0.8, 1)),
        (gray, None, canvas.choose_shade(0.8, 1)),
        (gray, canvas.choose_shade(0.25, 0.7), canvas.choose_shade(0.85, 1)),
    ]
    fill, outline, text_color = rng.choices(styles, [3, 2, 1, 1, 1, 5 if canvas.is_web else 0.5])[0]
    radius = rng.choice([0, 2, 2, 4, 6, 99] if canvas.is_web else [2, 4, 8, 12, 99, 99])
    return ButtonStyle(fill, outline, text_color, radius, canvas.is_chosen(0.5), canvas.is_chosen(0.2))


def draw_button(
    canvas: Canvas, box: Rectangle, style: ButtonStyle, text: str, has_icon: bool = False, class_name: str = "button"
) -> None:
    left, top, right, bottom = box
    x, y, size = (left + right) / 2, (top + bottom) / 2, min(canvas.font_size * 0.95, (bottom - top) * 0.7)
    if style.fill or style.outline:
        canvas.draw_box(box, style.fill, style.outline, style.radius)
    text = text.upper() if style.is_uppercase else text
    if has_icon:
        icon_x = x - canvas.measure_text(text, size, style.is_bold) / 2 - 3 * bool(text)
        canvas.draw_icon(icon_x, y, size * 1.3, style.text_color)
        x += size * 0.65
    canvas.draw_text(x, y, text, size, style.text_color, style.is_bold, is_centered=True, max_x=right)
    canvas.add_label(class_name, box)


def draw_wide_button(canvas: Canvas, left: float, right: float, top: float) -> float:
    height, inset = (
        canvas.font_size * canvas.rng.uniform(2.1, 3.4),
        (right - left) * canvas.rng.choice([0, 0, 0.1, 0.25]),
    )
    text = canvas.choose_text("buttons") if canvas.is_chosen(0.7) else canvas.choose_phrase()
    box = left + inset, top, right - inset, top + height
    draw_button(canvas, box, choose_button_style(canvas), text, canvas.is_chosen(0.15))
    return top + height


def draw_button_row(canvas: Canvas, left: float, right: float, top: float, has_frames: bool = True) -> float:
    """Draw adjacent buttons that fit their texts: actions, chips, a pager, a stepper or a toolbar."""
    rng, style = canvas.rng, choose_button_style(canvas)
    first_page = rng.choice([1, 1, rng.randint(2, 30)])
    groups = [
        [canvas.choose_text("buttons") for _ in range(rng.randint(1, 4))],
        [canvas.choose_phrase(1, 3) for _ in range(rng.randint(1, 5))],
        ["<", *map(str, range(first_page, first_page + rng.randint(2, 6))), ">"][rng.randrange(2) :],
        ["-", str(first_page), "+"],
        [""] * rng.randint(1, 5),
    ]
    texts = rng.choices(groups, [6, 3, 2, 1, 1])[0]
    height, gap = canvas.font_size * rng.uniform(1.4 if canvas.is_web else 1.8, 2.8), rng.choice([-1, 2, 4, 8, 8, 12])
    padding, has_icons = canvas.font_size * rng.uniform(0.3 if canvas.is_web else 0.6, 1.4), canvas.is_chosen(0.2)
    if not has_frames:
        texts, gap, padding = groups[0][:2], 8, 12
        style = style._replace(fill=None, outline=None, text_color=canvas.accent, is_bold=True)
    elif texts is groups[2] and canvas.is_chosen(0.4):
        style = style._replace(fill=None, outline=None, text_color=canvas.accent)
    elif gap < 0:
        style = style._replace(outline=style.outline or canvas.choose_shade(0.3, 0.5), radius=0)
    icon_flags = [not text or (has_icons and len(text) > 2) for text in texts]
    widths = [
        canvas.measure_text(text.upper() if style.is_uppercase else text, canvas.font_size * 0.95, style.is_bold)
        + 2 * padding
        + has_icon * canvas.font_size * 1.4
        for text, has_icon in zip(texts, icon_flags, strict=True)
    ]
    free_width = max(right - left - sum(widths) - gap * (len(widths) - 1), 0)
    x = left + free_width * (rng.choice([0, 0, 0.5, 1]) if has_frames else 1)
    for text, width, has_icon in zip(texts, widths, icon_flags, strict=True):
        if x + width > right + 1:
            break
        is_emphasized = has_frames and canvas.is_chosen(0.15)
        button_style = style._replace(fill=canvas.accent, text_color=WHITE) if is_emphasized else style
        draw_button(canvas, (x, top, x + width, top + height), button_style, text, has_icon)
        x += width + gap
    return top + height


def draw_calendar(canvas: Canvas, left: float, right: float, top: float) -> float:
    rng = canvas.rng
    pitch = min((right - left) / 7, canvas.font_size * rng.uniform(1.7, 4))
    height, gap, first_column = pitch * rng.uniform(0.7, 1), rng.choice([0, 1, 2]), rng.randrange(7)
    style = ButtonStyle(None, None, canvas.choose_shade(0.7, 1), 0, False, False)
    if canvas.is_chosen(0.45):
        style = style._replace(fill=canvas.choose_shade(0, 0.08), outline=canvas.choose_shade(0.1, 0.3))
    for column, name in enumerate(["Su", "Mo", "Tu", "We", "Th", "Fr", "Sa"]):
        canvas.draw_text(
            left + (column + 0.5) * pitch, top + height / 2, name, canvas.font_size * 0.85, is_centered=True
        )
    selected_day = rng.randint(1, 30)
    selected_style = style._replace(fill=canvas.accent, text_color=WHITE, radius=0 if style.fill else 99)
    for day in range(1, 31):
        row, column = divmod(first_column + day - 1, 7)
        x, y = left + column * pitch, top + (row + 1) * height
        box = x, y, x + pitch - gap, y + height - gap
        draw_button(canvas, box, selected_style if day == selected_day else style, str(day))
    return y + height


def draw_weekday_toggles(canvas: Canvas, left: float, right: float, top: float) -> float:
    pitch = (right - left) / 7
    size, style = min(pitch - 4, canvas.rng.uniform(28, 40)), ButtonStyle(None, None, WHITE, 99, False, False)
    fill = canvas.rng.choice([canvas.accent, canvas.choose_shade(0.9, 1)])
    off_colors = canvas.rng.choice(
        [{"fill": canvas.choose_shade(0.06, 0.18)}, {"outline": canvas.choose_shade(0.2, 0.5)}]
    )
    styles = {
        "checked": style._replace(fill=fill, text_color=get_text_color(fill)),
        "unchecked": style._replace(text_color=canvas.choose_shade(0.6, 1), **off_colors),
    }
    for index, letter in enumerate("日一二三四五六" if canvas.language == "chinese" else "SMTWTFS"):
        state, x = canvas.rng.choice(list(styles)), left + index * pitch
        draw_button(
            canvas, (x, top, x + size, top + size), styles[state], letter, class_name=f"toggle:{state}:checkbox"
        )
    return top + size


def draw_tabs(canvas: Canvas, left: float, right: float, top: float, is_bottom_bar: bool = False) -> float:
    rng = canvas.rng
    count = min(rng.randint(3 if is_bottom_bar else 2, 5), max(int((right - left) / 50), 2))
    has_icons = is_bottom_bar or (canvas.is_chosen(0.15) and not canvas.is_web)
    has_labels, is_boxed = not has_icons or canvas.is_chosen(0.85), canvas.is_web and canvas.is_chosen(0.5)
    height = rng.uniform(50, 70) if has_icons else canvas.font_size * rng.uniform(2.2, 3.2)
    size, bottom = 11.5 if has_icons else canvas.font_size * 0.92, top + height
    is_fixed, selected_index, x = has_icons or canvas.is_chosen(0.5), rng.randrange(count), left
    gray, selected_color = canvas.choose_shade(0.45, 0.8), rng.choice([canvas.accent, canvas.choose_shade(0.9, 1)])
    if canvas.is_chosen(0.6):
        divider_y = top if is_bottom_bar else bottom
        canvas.draw_line([(left, divider_y), (right, divider_y)], canvas.choose_shade(0.08, 0.25))
    for index in range(count):
        text, is_selected = canvas.choose_phrase(1, 1), index == selected_index
        width = (right - left) / count if is_fixed else canvas.measure_text(text, size) + 2 * size
        if x + width > right + 1:
            break
        color, center_x = selected_color if is_selected else gray, x + width / 2
        if is_boxed:
            fill = canvas.accent if is_selected else canvas.choose_shade(0.03, 0.05)
            canvas.draw_box((x, top, x + width - 2, bottom), fill, canvas.choose_shade(0.2, 0.25), 2)
            color = WHITE if is_selected else gray
        elif is_selected and not is_bottom_bar:
            half_width = rng.choice([width / 2, width / 2 - size, 10])
            canvas.draw_box((center_x - half_width, bottom - rng.uniform(2, 3), center_x + half_width, bottom), color)
        icon_y = top + height * (0.36 if has_labels else 0.5)
        if is_selected and is_bottom_bar and canvas.is_chosen(0.4):
            indicator_box = center_x - 30, icon_y - 15, center_x + 30, icon_y + 15
            canvas.draw_box(indicator_box, mix_colors(canvas.background, canvas.accent, 0.25), radius=99)
        if has_icons:
            canvas.draw_icon(center_x, icon_y, 24, color)
        if has_labels:
            text_y = top + height * (0.77 if has_icons else 0.5)
            canvas.draw_text(center_x, text_y, text, size, color, is_selected, is_centered=True, max_x=x + width)
        canvas.add_label("tab", (x, top, x + width, bottom))
        x += width
    return bottom


def draw_keyboard(canvas: Canvas, top: float, bottom: float) -> None:
    """Draw a letter keyboard or a numeric keypad, with a suggestion band above the keys."""
    rng = canvas.rng
    canvas.cover_labels((0, top, canvas.width, canvas.height))
    surface = rng.choice([(232, 234, 237), (210, 213, 219), (240, 240, 248), (40, 42, 46), (38, 50, 56), WHITE])
    canvas.draw_box((0, top, canvas.width, canvas.height), surface)
    fill = mix_colors(surface, WHITE, 0.15 if sum(surface) < 300 else 1) if canvas.is_chosen(0.7) else None
    color, radius, gap = get_text_color(surface), rng.choice([4, 6, 8, 20]), rng.uniform(2, 3.5)
    for index in range(count := rng.choice([3, 6])):
        x = (index + 0.5) * canvas.width / count
        if count == 3:
            canvas.draw_text(x, top + 20, canvas.choose_phrase(1, 1), 16, color, is_centered=True)
        else:
            canvas.draw_icon(x, top + 20, 22, color)
    letter_rows = ["1234567890", "qwertyuiop", "asdfghjkl", "^zxcvbnm^", "^,^ .^"][rng.choice([0, 1, 1]) :]
    rows = rng.choice([letter_rows] * 4 + [["123", "456", "789", "*0^"], ["123-", "456,", "789^", ".0_^"]])
    height, is_uppercase = (bottom - top - 42) / len(rows), canvas.is_chosen(0.4)
    for row_index, row in enumerate(rows):
        weights = [4 if key == " " else 1.5 if key == "^" and len(row) > 4 else 1 for key in row]
        unit = canvas.width / (max(sum(weights), 10) if len(row) > 4 else len(row))
        x, y = (canvas.width - unit * sum(weights)) / 2, top + 42 + (row_index + 0.5) * height
        for key, weight in zip(row, weights, strict=True):
            box = x + gap, y - height / 2 + 4, x + unit * weight - gap, y + height / 2 - 4
            if fill or key == " ":
                key_fill = fill if fill and key != "^" else canvas.choose_shade(0.1, 0.14, surface)
                canvas.draw_box(box, key_fill, radius=radius)
            if key == "^":
                canvas.draw_icon(x + unit * weight / 2, y, 22, color)
            else:
                canvas.draw_text(x + unit * weight / 2, y, key.upper() if is_uppercase else key, 22, color, False, True)
            canvas.add_label("key", box)
            x += unit * weight
