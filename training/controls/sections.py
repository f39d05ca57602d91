"""Draws the sections of a page. Each function takes the left, right and top edges, and returns the bottom edge.

The sections without controls are hard negatives: dividers, cards, bubbles, tables, avatars and progress bars.
"""

from training.controls import buttons
from training.controls.canvas import WHITE, Canvas, get_text_color, mix_colors
from training.controls.fields import choose_field_style, draw_dropdown, draw_field
from training.controls.toggles import create_toggle_painter, draw_slider


def draw_form(canvas: Canvas, left: float, right: float, top: float) -> float:
    rng, style = canvas.rng, choose_field_style(canvas)
    caption_position = rng.choice(["none", "none", "above", "above", "left", "icon"][canvas.is_web : 6 - canvas.is_web])
    gap, has_dividers = rng.uniform(4, 22), style.kind == "borderless" and canvas.is_chosen(0.7)
    caption_width, size = (right - left) * rng.uniform(0.22, 0.42), canvas.font_size * rng.uniform(0.8, 1)
    if canvas.is_web and canvas.is_chosen(0.5):
        right -= (right - left) * rng.uniform(0, 0.4)
    for _ in range(rng.randint(1, 4)):
        x, height = (
            left,
            style.height if canvas.is_chosen(0.88) or not style.fill else rng.uniform(46 if canvas.is_web else 68, 150),
        )
        if caption_position == "above":
            canvas.draw_text(
                left, top + size / 2, canvas.choose_text("hints"), size, is_bold=canvas.is_web, max_x=right
            )
            top += size * 1.5
        elif caption_position == "left":
            x = left + caption_width
            canvas.draw_text(left, top + style.height / 2, canvas.choose_text("hints"), size, max_x=x - 4)
        elif caption_position == "icon":
            x = left + 46
            canvas.draw_icon(left + 12, top + style.height / 2)
        split_x = x + (right - x) * rng.uniform(0.3, 0.72) if canvas.is_chosen(0.22) else right
        draw_control = draw_dropdown if height == style.height and canvas.is_chosen(0.2) else draw_field
        draw_control(canvas, (x, top, split_x, top + height), style)
        if right - split_x > 40:
            box = split_x + rng.uniform(3, 12), top, right, top + style.height
            if canvas.is_chosen(0.5):
                draw_field(canvas, box, style)
            else:
                buttons.draw_button(canvas, box, buttons.choose_button_style(canvas), canvas.choose_text("buttons"))
        top += height + gap
        if has_dividers:
            canvas.draw_line([(left, top - gap / 2), (right, top - gap / 2)], canvas.choose_shade(0.1, 0.15), 0.7)
    return top


def draw_search_bar(canvas: Canvas, left: float, right: float, top: float, hint_kind: str = "search_hints") -> float:
    style = choose_field_style(canvas, canvas.rng.choice(["flat", "flat", "flat", "outlined", "raised"]))
    style = style._replace(radius=canvas.rng.choice([99, 99, style.radius]))
    draw_field(canvas, (left, top, right, top + style.height), style, hint_kind, 0.4)
    return top + style.height


def draw_list(canvas: Canvas, left: float, right: float, top: float, toggle_probability: float = 0) -> float:
    """Draw rows with a title, and optionally an icon, a summary, a value, a button or a toggle."""
    rng = canvas.rng
    shape = rng.choice(["switch", "switch", "checkbox", "radio"])
    paint_toggle, toggle_width = create_toggle_painter(canvas, shape)
    is_toggle_leading = toggle_probability > 0 and canvas.is_chosen(0.08 if shape == "switch" else 0.55)
    leading = "toggle" if is_toggle_leading else rng.choice(["", "", "icon", "icon", "avatar", "picture"])
    trailing = rng.choice(["", "", "next", "value", "icon", "button", "badge"])
    has_summary, has_dividers = canvas.is_chosen(0.45), canvas.is_chosen(0.45)
    size = canvas.font_size * (rng.uniform(1.5, 2.6) if canvas.is_chosen(0.08) else 1)
    height = size + canvas.font_size * (rng.uniform(1.3, 2.9) + has_summary)
    gray, divider_color = canvas.choose_shade(0.4, 0.7), canvas.choose_shade(0.06, 0.22)
    title_color, button_style = gray if canvas.is_chosen(0.12) else None, buttons.choose_button_style(canvas)
    indent, divider_inset = {"": 0, "toggle": toggle_width + rng.uniform(6, 28)}.get(leading, 52), rng.choice([0, 1])
    for _ in range(rng.randint(1, 6)):
        y, avatar_radius = top + height / 2, min(20, height / 2 - 3)
        if leading == "toggle":
            paint_toggle(left + toggle_width / 2, y, canvas.is_chosen(0.45))
        elif leading == "icon":
            canvas.draw_icon(left + 14, y, rng.uniform(20, 26), rng.choice([None, canvas.accent]))
        elif leading == "avatar":
            canvas.draw_circle(left + 20, y, avatar_radius, canvas.choose_color())
            canvas.draw_text(left + 20, y, canvas.choose_phrase()[0], avatar_radius, WHITE, is_centered=True)
        elif leading == "picture":
            canvas.draw_picture(
                (left, y - avatar_radius, left + 2 * avatar_radius, y + avatar_radius), rng.choice([4, 99])
            )
        x, max_x = left + indent, right - 70
        title = (
            canvas.choose_text("hints") if not title_color and canvas.is_chosen(0.15) else canvas.choose_phrase(1, 4)
        )
        canvas.draw_text(x, y - has_summary * canvas.font_size * 0.6, title, size, title_color, max_x=max_x)
        if has_summary:
            canvas.draw_text(x, y + size * 0.7, canvas.choose_phrase(1, 7), canvas.font_size * 0.85, gray, max_x=max_x)
        if not is_toggle_leading and canvas.is_chosen(toggle_probability):
            paint_toggle(right - toggle_width / 2 - 2, y, canvas.is_chosen(0.5))
        elif trailing in ("next", "icon"):
            canvas.draw_icon(right - 12, y, 22, gray, "next" if trailing == "next" else None)
        elif trailing == "value":
            canvas.draw_text(right - 60, y, canvas.choose_phrase(1, 1), canvas.font_size * 0.85, gray, max_x=right)
        elif trailing == "button":
            buttons.draw_button(
                canvas, (right - 66, y - 14, right, y + 14), button_style, canvas.choose_text("buttons")[:6]
            )
        elif trailing == "badge":
            canvas.draw_box((right - rng.uniform(18, 32), y - 9, right, y + 9), canvas.accent, radius=99)
            canvas.draw_text(right - 14, y, str(rng.randint(1, 9)), 12, WHITE)
        top += height
        if has_dividers:
            canvas.draw_line([(left + indent * divider_inset, top), (right, top)], divider_color, 0.8)
    return top


def draw_toggle_list(canvas: Canvas, left: float, right: float, top: float) -> float:
    return draw_list(canvas, left, right, top, toggle_probability=0.75)


def draw_options(canvas: Canvas, left: float, right: float, top: float) -> float:
    """Draw compact toggles, each directly followed by its caption."""
    rng = canvas.rng
    paint_toggle, width = create_toggle_painter(canvas, rng.choices(["checkbox", "radio", "switch"], [5, 4, 1])[0])
    pitch, gap = min(width, 30) * rng.uniform(1.25, 2.2), rng.uniform(2, 12)
    column_count = rng.choice([1, 1, 2, 3]) if right - left > 250 else 1
    for _ in range(rng.randint(1, 5)):
        for column in range(column_count):
            x, max_x = (left + (right - left) * index / column_count for index in (column, column + 1))
            paint_toggle(x + width / 2, top + pitch / 2, canvas.is_chosen(0.4))
            canvas.draw_text(x + width + gap, top + pitch / 2, canvas.choose_phrase(), max_x=max_x - 6)
        top += pitch
    return top


def draw_toggle_grid(canvas: Canvas, left: float, right: float, top: float) -> float:
    """Draw toggles of many styles among icons and letters. A realistic page has too few to learn their states from."""
    rng = canvas.rng
    for y in (top + 20 + 42 * row for row in range(rng.randint(2, 4))):
        x = left
        while x < right - 40:
            shape = rng.choice(["switch", "switch", "checkbox", "checkbox", "radio", "icon", "icon", "text"])
            if shape == "text":
                x = canvas.draw_text(
                    x, y, canvas.choose_phrase(1, 1), canvas.font_size * rng.uniform(1, 1.6), max_x=right
                )
            elif shape == "icon":
                canvas.draw_icon(x + 12, y, rng.uniform(16, 28), rng.choice([None, canvas.accent]))
                x += 24
            else:
                paint_toggle, width = create_toggle_painter(canvas, shape)
                paint_toggle(x + width / 2, y, canvas.is_chosen(0.5))
                x += width
            x += rng.uniform(10, 26)
    return y + 20


def draw_slider_row(canvas: Canvas, left: float, right: float, top: float) -> float:
    canvas.draw_text(left, top + 8, canvas.choose_phrase(), max_x=right)
    if canvas.is_chosen(0.4):
        canvas.draw_icon(left + 12, top + 36)
        left += 44
    right -= (right - left) * canvas.rng.choice([0, 0, 0.15, 0.4])
    draw_slider(canvas, left + 6, right - 6, top + 36, has_thumb=canvas.is_chosen(0.7))
    return top + 50


def draw_paragraph(canvas: Canvas, left: float, right: float, top: float) -> float:
    is_heading = canvas.is_chosen(0.35)
    size = canvas.font_size * (canvas.rng.uniform(0.8, 2.4) if is_heading else canvas.rng.uniform(0.8, 1.05))
    color = canvas.accent if canvas.is_chosen(0.15) else canvas.choose_shade(0.5, 1)
    line_count = 1 if is_heading else canvas.rng.randint(1, 5)
    for index in range(line_count):
        text = canvas.choose_phrase(1, 4) if index == line_count - 1 else canvas.choose_phrase(12, 16)
        canvas.draw_text(left, top + size * 0.7, text, size, color, is_heading, max_x=right)
        top += size * 1.4
    if canvas.is_chosen(0.25):
        top += canvas.rng.uniform(6, 14)
        canvas.draw_line([(left, top), (right, top)], canvas.choose_shade(0.06, 0.2), 0.8)
    return top


def draw_banner(canvas: Canvas, left: float, right: float, top: float) -> float:
    """Draw a section header or a notice, which spans the screen and so is not a button."""
    fill, size = canvas.rng.choice([canvas.choose_color(), canvas.choose_shade(0.05, 0.15)]), canvas.font_size
    line_count = canvas.rng.choice([1, 1, 2, 3])
    bottom = top + size * (1.3 * line_count + canvas.rng.uniform(0.5, 1.6))
    canvas.draw_box((left - 16, top, right + 16, bottom), fill)
    for line in range(line_count):
        text = canvas.choose_phrase(1, 9)
        canvas.draw_text(left, top + size * (1.3 * line + 1), text, size, get_text_color(fill), max_x=right)
    return bottom


def draw_boxed_list(canvas: Canvas, left: float, right: float, top: float) -> float:
    """Draw a panel whose header and rows have the size and the border of a text field, and share their borders."""
    rng, line_color = canvas.rng, canvas.choose_shade(0.1, 0.3)
    height, has_icons = canvas.font_size * rng.uniform(2, 3.4), canvas.is_chosen(0.5)
    for row in range(rng.randint(2, 5)):
        fill = canvas.choose_shade(0.02, 0.07) if row == 0 and canvas.is_chosen(0.7) else None
        canvas.draw_box((left, top, right, top + height + 1), fill, line_color)
        if has_icons:
            canvas.draw_icon(left + 18, top + height / 2, canvas.font_size * 1.2)
        x = left + 12 + 22 * has_icons
        canvas.draw_text(x, top + height / 2, canvas.choose_phrase(1, 4), is_bold=bool(fill), max_x=right - 30)
        top += height
    return top


def draw_divided_blocks(canvas: Canvas, left: float, right: float, top: float) -> float:
    """Draw blocks between dividers, which resemble the underline of a text field."""
    rng, line_color, gap = canvas.rng, canvas.choose_shade(0.08, 0.3), canvas.rng.uniform(10, 30)
    for _ in range(rng.randint(2, 4)):
        canvas.draw_text(left, top + 10, canvas.choose_phrase(), is_bold=canvas.is_chosen(0.6), max_x=right)
        top += canvas.font_size * 2.2
        if canvas.is_chosen(0.7):
            canvas.draw_text(left, top, canvas.choose_phrase(1, 4), color=canvas.choose_shade(0.5, 1), max_x=right)
        top += gap
        canvas.draw_line([(left, top), (right, top)], line_color)
        top += 8
    return top


def draw_table(canvas: Canvas, left: float, right: float, top: float) -> float:
    rng, line_color = canvas.rng, canvas.choose_shade(0.1, 0.8)
    column_count, height = rng.randint(2, 4), canvas.font_size * rng.uniform(1.5, 3)
    width, stripe_color = (right - left) / column_count, rng.choice([None, canvas.choose_shade(0.04, 0.1)])
    for row in range(rng.randint(3, 6)):
        for x in (left + column * width for column in range(column_count)):
            canvas.draw_box(
                (x, top, x + width + 0.5, top + height + 0.5), None if row % 2 else stripe_color, line_color
            )
            canvas.draw_text(x + 4, top + height / 2, canvas.choose_phrase(1, 2), is_bold=not row, max_x=x + width)
        top += height
    return top


def draw_messages(canvas: Canvas, left: float, right: float, top: float) -> float:
    rng, size = canvas.rng, canvas.font_size
    fills, radius = (
        (canvas.choose_shade(0.05, 0.14), mix_colors(canvas.accent, WHITE, rng.uniform(0, 0.8))),
        rng.choice([5, 18]),
    )
    for _ in range(rng.randint(1, 4)):
        text, is_outgoing, line_count = canvas.choose_phrase(1, 9), canvas.is_chosen(0.5), rng.choice([1, 1, 2, 3])
        width, height = min(canvas.measure_text(text, size) + 26, (right - left) * 0.75), size * 1.3 * line_count + 18
        x, fill = right - width if is_outgoing else left + 44, fills[is_outgoing]
        if not is_outgoing:
            canvas.draw_picture((left, top, left + 36, top + 36), 99)
        canvas.draw_box((x, top, x + width, top + height), fill, radius=radius)
        for line in range(line_count):
            canvas.draw_text(
                x + 12, top + 9 + size * 1.3 * (line + 0.5), text, size, get_text_color(fill), max_x=x + width - 8
            )
            text = canvas.choose_phrase(2, 9)
        top += height + rng.uniform(4, 16)
    return top


def draw_gallery(canvas: Canvas, left: float, right: float, top: float) -> float:
    rng = canvas.rng
    count, gap, radius = rng.randint(1, 4), rng.uniform(2, 12), rng.choice([0, 8, 14])
    width = (right - left + gap) / count
    height, has_captions = min(width * rng.uniform(0.4, 1.2), 220), canvas.is_chosen(0.6)
    paint_toggle = create_toggle_painter(canvas, "checkbox")[0] if canvas.is_chosen(0.15) else None
    is_placeholder = canvas.is_chosen(0.12)
    for x in (left + index * width for index in range(count)):
        if is_placeholder:
            canvas.draw_box((x, top, x + width - gap, top + height), canvas.choose_shade(0.06, 0.08), radius=radius)
            canvas.add_label("" if count == 1 else "background", (x, top, x + width - gap, top + height))
        else:
            canvas.draw_picture((x, top, x + width - gap, top + height), radius)
        if paint_toggle:
            paint_toggle(x + width - gap - 18, top + 18, canvas.is_chosen(0.4))
        if has_captions:
            canvas.draw_text(x, top + height + 13, canvas.choose_phrase(1, 6), max_x=x + width - gap)
    return top + height + 26 * has_captions


def draw_icon_grid(canvas: Canvas, left: float, right: float, top: float) -> float:
    rng = canvas.rng
    count, radius, has_captions = rng.randint(3, 7), rng.choice([None, None, 12, 99]), canvas.is_chosen(0.65)
    pitch = (right - left) / count
    size = min(rng.uniform(16, 30) if radius is None else rng.uniform(36, 58), pitch - 4)
    for _ in range(rng.randint(1, 3) if has_captions else 1):
        for x in (left + (index + 0.5) * pitch for index in range(count)):
            box = x - size / 2, top, x + size / 2, top + size
            if radius is None:
                canvas.draw_icon(x, top + size / 2, size)
            elif canvas.is_chosen(0.5):
                canvas.draw_picture(box, radius)
            else:
                canvas.draw_box(box, canvas.choose_color(), radius=radius)
                canvas.draw_icon(x, top + size / 2, size * 0.6, WHITE)
            if has_captions:
                canvas.draw_text(
                    x, top + size + 12, canvas.choose_phrase(1, 1), 12, is_centered=True, max_x=x + pitch / 2
                )
        top += size + 34 * has_captions
    return top


def draw_card(canvas: Canvas, left: float, right: float, top: float) -> float:
    """Draw a panel with other sections in it. Its height is fixed first, so the last section is cut off."""
    rng, page_color = canvas.rng, canvas.background
    style = choose_field_style(canvas, rng.choice(["outlined", "flat", "flat", "raised"]))
    bottom, radius = top + rng.choice([rng.uniform(62, 100), rng.uniform(100, 260)]), rng.choice([0, 4, 8, 16, 24])
    canvas.draw_box((left, top, right, bottom), style.fill, style.outline, radius)
    canvas.background = style.fill
    canvas.draw_text(left + 12, top + 20, canvas.choose_phrase(1, 5), is_bold=canvas.is_chosen(0.7), max_x=right)
    y = draw_paragraph(canvas, left + 12, right - 12, top + 32) if bottom - top < 100 else top + 38
    while y < bottom - 40:
        y = draw_random_section(canvas, left + 12, right - 12, y, excluded=draw_card) + 8
    canvas.background = page_color
    canvas.cover_labels((left, bottom - 4, right, y + 40))
    canvas.draw_box((left, bottom - 4, right, max(y, bottom) + 20), page_color)
    canvas.draw_box((left + radius / 3, bottom - 5, right - radius / 3, bottom - 4), style.outline or style.fill)
    return bottom


# The weight of each section in a native app and on a web page.
SECTION_WEIGHTS = {
    draw_form: (28, 34),
    draw_search_bar: (5, 3),
    draw_list: (13, 5),
    draw_toggle_list: (13, 2),
    draw_toggle_grid: (4, 4),
    draw_options: (4, 12),
    draw_slider_row: (4, 4),
    draw_paragraph: (12, 18),
    draw_banner: (3, 6),
    draw_boxed_list: (3, 10),
    draw_divided_blocks: (4, 8),
    draw_table: (0.5, 3),
    draw_messages: (3, 0.5),
    draw_gallery: (7, 2),
    draw_icon_grid: (6, 3),
    draw_card: (8, 6),
    buttons.draw_wide_button: (8, 7),
    buttons.draw_button_row: (12, 20),
    buttons.draw_calendar: (0.5, 1),
    buttons.draw_weekday_toggles: (1, 0),
    buttons.draw_tabs: (2, 3),
}


def draw_random_section(canvas: Canvas, left: float, right: float, top: float, excluded=None) -> float:
    weights = [0 if section is excluded else pair[canvas.is_web] for section, pair in SECTION_WEIGHTS.items()]
    return canvas.rng.choices(list(SECTION_WEIGHTS), weights)[0](canvas, left, right, top)
