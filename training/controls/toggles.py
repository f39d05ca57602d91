"""Draws switches, checkboxes, radio buttons and sliders in the styles of Android, iOS and browsers."""

from collections.abc import Callable

from training.controls.canvas import BLACK, WHITE, Canvas, get_text_color, is_dark, mix_colors

# Draws a toggle in the given state, centered at (x, y).
type TogglePainter = Callable[[float, float, bool], None]


def create_toggle_painter(canvas: Canvas, shape: str) -> tuple[TogglePainter, float]:
    """Return a painter with one random style of `shape`, and the width of its toggles."""
    factory = {"switch": _create_switch, "checkbox": _create_checkbox, "radio": _create_radio}[shape]
    paint, width, height = factory(canvas)

    def paint_and_label(x: float, y: float, is_checked: bool) -> None:
        paint(x, y, is_checked)
        box = x - width / 2, y - height / 2, x + width / 2, y + height / 2
        canvas.add_label(f"toggle:{'checked' if is_checked else 'unchecked'}:{shape}", box)

    return paint_and_label, width


def _create_switch(canvas: Canvas):
    rng, background = canvas.rng, canvas.background
    style = rng.choices(["thin", "material3", "filled", "outlined", "square"], [30, 18, 40, 8, 4])[0]
    scale = rng.uniform(0.6, 1) if canvas.is_web else rng.uniform(0.88, 1.12)
    height = scale * {"thin": 20, "material3": 32}.get(style, rng.uniform(19, 31))
    width = height * {"material3": 1.62, "square": rng.uniform(2, 3.6)}.get(style, rng.uniform(1.6, 2.05))
    accent = canvas.accent if canvas.is_chosen(0.9) else mix_colors(canvas.accent, background, 0.55)
    gray, outline_color = canvas.choose_shade(0.08, 0.42), canvas.choose_shade(0.4, 0.65)
    inset, track_height = rng.uniform(1, 4.5) * scale, height * rng.choice([0.7, 0.7, 0.7, 0.5, 0.2])
    light_thumb = (185, 185, 185) if is_dark(background) else rng.choice([(236, 236, 236), (250, 250, 250), WHITE])
    on_thumb = mix_colors(accent, BLACK, 0.65) if is_dark(background) and canvas.is_chosen(0.4) else WHITE
    off_thumb = rng.choice([WHITE, WHITE, light_thumb, canvas.choose_shade(0.55, 0.8)])
    has_mark, has_shadow = canvas.is_chosen(0.2), canvas.is_chosen(0.5)

    def paint(x: float, y: float, is_checked: bool) -> None:
        box = x - width / 2, y - height / 2, x + width / 2, y + height / 2
        direction = 1 if is_checked else -1
        thumb_x, radius = x + direction * (width - height) / 2, height / 2 - inset
        track_color, thumb_color = (accent, on_thumb) if is_checked else (gray, off_thumb)
        if style == "square":
            canvas.draw_box(box, gray, radius=2)
            thumb_box = x - width / 2 * (not is_checked), box[1], x + width / 2 * is_checked, box[3]
            canvas.draw_box(thumb_box, accent if is_checked else outline_color, radius=2)
            canvas.draw_text(x + direction * width / 4, y, "ON" if is_checked else "OFF", width / 5, WHITE, False, True)
            return
        if style == "thin":
            track_box = box[0] + 2, y - track_height / 2, box[2] - 2, y + track_height / 2
            track_color = mix_colors(accent, background, 0.55) if is_checked else mix_colors(gray, outline_color, 0.3)
            canvas.draw_box(track_box, track_color, radius=99)
            radius, thumb_color = height / 2, accent if is_checked else light_thumb
        elif style == "material3" and not is_checked:
            canvas.draw_box(box, mix_colors(background, gray, 0.4), outline_color, 99, 2 * scale)
            radius, thumb_color = height * (0.37 if has_mark else 0.25), outline_color
        elif style == "outlined":
            canvas.draw_box(box, background, accent if is_checked else gray, 99, 1.5)
            canvas.draw_circle(thumb_x, y, radius, None, accent if is_checked else gray, 2 if has_shadow else radius)
            return
        else:
            canvas.draw_box(box, track_color, radius=99)
        if style == "thin" or has_shadow:
            canvas.draw_circle(thumb_x, y + 0.6, radius + 0.7, mix_colors(background, BLACK, 0.22))
        canvas.draw_circle(thumb_x, y, radius, thumb_color)
        if has_mark and style == "material3":
            canvas.draw_icon(thumb_x, y, 16, accent if is_checked else background, "check" if is_checked else "close")

    return paint, width, height


def _draw_check_mark(canvas: Canvas, x: float, y: float, size: float, color) -> None:
    points = [(x + dx * size, y + dy * size) for dx, dy in ((-0.3, 0), (-0.1, 0.22), (0.31, -0.24))]
    canvas.draw_line(points, color, size * canvas.rng.uniform(0.08, 0.16))


def _create_checkbox(canvas: Canvas):
    rng = canvas.rng
    size = rng.uniform(12, 17) if canvas.is_web else rng.uniform(16, 24)
    radius = 99 if canvas.is_chosen(0.04 if canvas.is_web else 0.22) else rng.choice([0, 2, 2, 2, 3, 5])
    line_width = rng.choice([0.7, 1, 1] if canvas.is_web else [1, 1.5, 2, 2, 2])
    outline_color, is_filled = canvas.choose_shade(0.22, 0.9), canvas.is_chosen(0.78)
    fill = rng.choice([None, None, canvas.choose_shade(0, 0.12), WHITE if canvas.is_web else None])
    mark_color = rng.choice([WHITE, canvas.background, get_text_color(canvas.accent)])
    outlined_mark_color = rng.choice([canvas.accent, get_text_color(fill or canvas.background)])

    def paint(x: float, y: float, is_checked: bool) -> None:
        box = x - size / 2, y - size / 2, x + size / 2, y + size / 2
        if is_checked and is_filled:
            canvas.draw_box(box, canvas.accent, radius=radius)
        else:
            canvas.draw_box(box, fill, outline_color, radius, line_width)
        if is_checked:
            _draw_check_mark(
                canvas, x, y, size * (0.8 if radius > 9 else 1), mark_color if is_filled else outlined_mark_color
            )

    return paint, size, size


def _create_radio(canvas: Canvas):
    rng = canvas.rng
    size = rng.uniform(12, 17) if canvas.is_web else rng.uniform(17, 24)
    line_width = rng.choice([0.7, 1, 1] if canvas.is_web else [1, 1.5, 2, 2, 2])
    outline_color, is_filled = canvas.choose_shade(0.25, 0.9), canvas.is_chosen(0.25)
    dot_radius, fill = size * rng.uniform(0.2, 0.33), WHITE if canvas.is_web else None
    ring_color = canvas.accent if canvas.is_chosen(0.85) else outline_color

    def paint(x: float, y: float, is_checked: bool) -> None:
        canvas.draw_circle(x, y, size / 2, fill, ring_color if is_checked else outline_color, line_width)
        if is_checked and is_filled:
            canvas.draw_circle(x, y, size / 2, canvas.accent)
        if is_checked:
            canvas.draw_circle(x, y, dot_radius, WHITE if is_filled else canvas.accent)

    return paint, size, size


def draw_slider(canvas: Canvas, left: float, right: float, y: float, has_thumb: bool = True) -> None:
    """Draw a slider. Without a thumb it is a progress bar, which is not a control."""
    rng = canvas.rng
    thickness = rng.choice([2, 2, 3, 4, 4, 6, 8, 12, 16])
    thumb_x = left + (right - left) * rng.choice([0, 1, *(rng.random() for _ in range(6))])
    outline_color = canvas.choose_shade(0.2, 0.45) if canvas.is_web else None
    track_box = left, y - thickness / 2, right, y + thickness / 2
    canvas.draw_box(track_box, canvas.choose_shade(0 if canvas.is_web else 0.1, 0.3), outline_color, rng.choice([3, 9]))
    if not (canvas.is_web and has_thumb and canvas.is_chosen(0.5)):
        canvas.draw_box((left, track_box[1], thumb_x, track_box[3]), canvas.accent, radius=9)
    if not has_thumb:
        return
    radius = max(rng.uniform(6, 12), thickness / 2 + 2)
    fill, outline = rng.choice([(canvas.accent, None)] * 2 + [(WHITE, canvas.accent), ((246,) * 3, (190,) * 3)])
    half_width = 2 if thickness == 16 and not outline else radius
    corner_radius = 3 if canvas.is_web and canvas.is_chosen(0.6) else 99
    canvas.draw_box((thumb_x - half_width, y - radius, thumb_x + half_width, y + radius), fill, outline, corner_radius)
    canvas.add_label("slider", (left, y - radius, right, y + radius))
