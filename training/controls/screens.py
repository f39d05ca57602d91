"""Generates one labeled screen from a seed: a synthetic one, or an augmented real one."""

import random

import cv2
import numpy as np

from training.controls import buttons, sections
from training.controls.canvas import BLACK, WHITE, Assets, Canvas, is_dark, mix_colors
from training.controls.fields import choose_field_style, draw_field
from training.controls.targets import BACKGROUND_MASK, HEIGHT, WIDTH, Label, get_class_mask

REAL_SCREEN_FRACTION = 0.08
# A dump lists every text field, toggle and slider, but does not say what looks like a button, a tab or a key.
REAL_BACKGROUND_MASK = get_class_mask("background", "button", "tab", "key")


def generate_screen(assets: Assets, seed: int) -> tuple[np.ndarray, list[Label], int]:
    """Return a BGR image of HEIGHT x WIDTH, its labels, and the mask of the classes of its unlabeled areas."""
    rng = random.Random(seed)
    if rng.random() < REAL_SCREEN_FRACTION:
        image, labels = _transform_real_screen(*rng.choice(assets.screens), rng)
        return image, labels, REAL_BACKGROUND_MASK
    is_web = rng.random() < 0.38
    zoom = rng.choice([1, 1.01, 1.06, 1.155, rng.uniform(0.75, 1.3)])
    canvas = Canvas(assets, rng, rng.uniform(1.3, 2.7) if is_web and rng.random() < 0.4 else zoom, is_web)
    draw_screen(canvas)
    labels = [label._replace(box=tuple(value * canvas.zoom for value in label.box)) for label in canvas.labels]
    return _degrade_image(np.asarray(canvas.image), rng)[..., ::-1].copy(), labels, BACKGROUND_MASK


def draw_screen(canvas: Canvas) -> None:
    rng = canvas.rng
    has_system_bars = canvas.zoom <= 1.3 and canvas.is_chosen(0.85)
    bottom = canvas.height - (rng.choice([0, 16, 24, 48, 48]) if has_system_bars else 0)
    if canvas.is_chosen(0.06):
        canvas.draw_picture((0, 0, canvas.width, canvas.height), is_smooth=canvas.is_chosen(0.7))
    top = _draw_app_bar(canvas) if has_system_bars else rng.uniform(0, 40)
    margin = rng.uniform(2, 16) if canvas.is_web else rng.choice([8, 12, 16, 16, 20, 24, 32])
    content_bottom = bottom if canvas.is_chosen(0.85) else rng.uniform(top, bottom)
    has_keyboard = has_system_bars and canvas.is_chosen(0.12)
    if has_keyboard and canvas.is_chosen(0.15):
        _draw_editor(canvas, margin, top + 10)
    else:
        _draw_sections(canvas, margin, canvas.width - margin, top + rng.uniform(4, 24), content_bottom)
    keyboard_top = bottom - rng.uniform(240, 310) if has_keyboard else bottom
    if has_system_bars:
        _draw_bottom_bar(canvas, keyboard_top, has_keyboard)
    if canvas.is_chosen(0.16):
        _draw_dialog(canvas, keyboard_top)
    if has_keyboard:
        buttons.draw_keyboard(canvas, keyboard_top, bottom)
    if bottom < canvas.height:
        _draw_navigation_bar(canvas, bottom)


def _draw_sections(canvas: Canvas, left: float, right: float, top: float, bottom: float) -> float:
    while top < bottom:
        top = sections.draw_random_section(canvas, left, right, top) + canvas.rng.choice([4, 8, 12, 16, 24, 40])
    return top


def _draw_app_bar(canvas: Canvas) -> float:
    """Draw the status bar, and an app bar with a title, a search field or tabs."""
    rng, page_color, width = canvas.rng, canvas.background, canvas.width
    status_height, height = rng.uniform(24, 46), rng.uniform(48, 64)
    canvas.background = rng.choice([page_color, page_color, canvas.accent, canvas.choose_shade(0.03, 0.12)])
    canvas.draw_box((0, 0, width, status_height + height), canvas.background)
    canvas.draw_text(rng.uniform(10, 30), status_height / 2, f"{rng.randint(1, 23)}:{rng.randint(10, 59)}", 13)
    for index in range(rng.randint(2, 5)):
        canvas.draw_icon(width - 46 - 18 * index, status_height / 2, 15)
    battery_box = width - 34, status_height / 2 - 5, width - 13, status_height / 2 + 5
    canvas.draw_box(battery_box, None, canvas.choose_shade(0.6, 1), 3)
    canvas.draw_box(
        (*battery_box[:2], width - rng.uniform(13, 28), battery_box[3]), canvas.choose_shade(0.6, 1), radius=3
    )
    y, left, right = status_height + height / 2, 16, width - 12
    kind = rng.choices(["title", "search bar", "borderless search", "tabs"], [55, 27, 13, 5])[0]
    if kind != "tabs" and canvas.is_chosen(0.5 if kind == "search bar" else 0.8):
        canvas.draw_icon(26, y, 24, meaning=rng.choice(["back", "back", "back", "menu", "close", "home"]))
        left = rng.uniform(48, 72)
    for _ in range(0 if kind == "tabs" else rng.choice([0, 1, 1, 2, 3][: 5 if kind == "title" else 4])):
        canvas.draw_icon(right - 16, y, 24, meaning=rng.choice(["more", "search", "close", "microphone", None, None]))
        right -= 44
    if kind != "tabs" and right == width - 12 and canvas.is_chosen(0.4):
        style = buttons.choose_button_style(canvas)
        buttons.draw_button(canvas, (right - 64, y - 16, right, y + 16), style, canvas.choose_text("buttons")[:6])
        right -= 72
    if kind == "title":
        title = rng.choice([canvas.choose_phrase()] * 9 + [canvas.choose_text("buttons")])
        is_centered, size = canvas.is_chosen(0.3), rng.uniform(16, 22)
        canvas.draw_text(
            width / 2 if is_centered else left, y, title, size, None, canvas.is_chosen(0.6), is_centered, right
        )
    elif kind == "tabs":
        buttons.draw_tabs(canvas, 0, width, status_height)
    else:
        kinds = (
            ["flat", "flat", "flat", "outlined", "raised"]
            if kind == "search bar"
            else ["borderless"] * 4 + ["underlined"]
        )
        style = choose_field_style(canvas, rng.choice(kinds))
        style, half_height = style._replace(radius=rng.choice([99, 99, 8, 4])), rng.uniform(16, height / 2 - 3)
        draw_field(canvas, (left, y - half_height, right, y + half_height), style, "search_hints", 0.45)
    canvas.background = page_color
    if canvas.is_chosen(0.35):
        canvas.draw_line([(0, y + height / 2), (width, y + height / 2)], canvas.choose_shade(0.08, 0.25))
    return y + height / 2 + 14 * (kind == "tabs")


def _draw_editor(canvas: Canvas, margin: float, top: float) -> None:
    """Draw a borderless note editor, whose only signs are the cursor and the keyboard."""
    size, right = canvas.font_size, canvas.width - margin
    if canvas.is_chosen(0.5):
        draw_field(canvas, (margin, top, right, top + 48), choose_field_style(canvas, "borderless"))
        top += 56
    line_count = canvas.rng.randint(1, 5)
    for index in range(line_count):
        y = top + (index + 0.7) * size * 1.5
        x = canvas.draw_text(
            margin, y, canvas.choose_phrase(*(1, 5) if index == line_count - 1 else (12, 16)), max_x=right
        )
    canvas.draw_line([(x + 1, y - size * 0.65), (x + 1, y + size * 0.65)], canvas.accent, 2)
    canvas.add_label("text_field", (margin, top, right, y + size))


def _draw_bottom_bar(canvas: Canvas, bottom: float, has_keyboard: bool) -> None:
    rng, width = canvas.rng, canvas.width
    kind = rng.choices(["", "tabs", "message bar", "action button"], [5, 0, 4, 0] if has_keyboard else [9, 5, 3, 3])[0]
    if kind == "action button":
        box = width - 76, bottom - 76, width - 20, bottom - 20
        canvas.cover_labels(box)
        style = buttons.ButtonStyle(canvas.accent, None, WHITE, rng.choice([16, 99]), False, False)
        buttons.draw_button(canvas, box, style, "", has_icon=True)
    elif kind:
        top = bottom - 68
        canvas.cover_labels((0, top, width, canvas.height))
        canvas.draw_box((0, top, width, canvas.height), rng.choice([canvas.background, canvas.choose_shade(0, 0.04)]))
        if kind == "tabs":
            buttons.draw_tabs(canvas, 0, width, top, is_bottom_bar=True)
            return
        left_count, right_count = rng.choice([0, 0, 1, 1, 2]), rng.choice([0, 1, 1, 2])
        for x in [26 + 40 * index for index in range(left_count)] + [
            width - 26 - 40 * index for index in range(right_count)
        ]:
            canvas.draw_icon(x, top + 34, 25, rng.choice([None, canvas.accent]), rng.choice(["send", "add", None]))
        style = choose_field_style(canvas, rng.choice(["flat", "flat", "flat", "outlined", "underlined", "borderless"]))
        style, half_height = style._replace(radius=rng.choice([99, 99, 6])), rng.uniform(18, 27)
        box = 10 + 42 * left_count, top + 34 - half_height, width - 10 - 42 * right_count, top + 34 + half_height
        draw_field(canvas, box, style, "message_hints", 0.8 if has_keyboard else 0.2)


def _draw_dialog(canvas: Canvas, max_bottom: float) -> None:
    rng = canvas.rng
    canvas.dim(rng.uniform(0.25, 0.7))
    canvas.background = (
        canvas.choose_shade(0.08, 0.2) if is_dark(canvas.background) else mix_colors(canvas.background, WHITE, 0.7)
    )
    margin, height = canvas.width * rng.choice([0, 0.06, 0.08, 0.12]), min(rng.uniform(170, 420), max_bottom - 20)
    top = (max_bottom - height) / 2 if margin else max_bottom - height
    left, right, bottom = margin, canvas.width - margin, top + height
    backdrop = canvas.image.copy()
    canvas.cover_labels((left, top, right, bottom))
    canvas.draw_box((left, top, right, bottom), canvas.background, radius=rng.choice([2, 4, 12, 28]))
    canvas.draw_text(left + 22, top + 30, canvas.choose_phrase(), canvas.font_size * 1.25, is_bold=True, max_x=right)
    _draw_sections(canvas, left + 22, right - 22, top + 56, bottom - 90)
    canvas.cover_labels((left, bottom - 56, right, canvas.height * 2))
    canvas.draw_box((left + 12, bottom - 56, right - 12, bottom), canvas.background)
    cut_y = round(bottom * backdrop.height / canvas.height)
    canvas.image.paste(backdrop.crop((0, min(cut_y, backdrop.height), *backdrop.size)), (0, cut_y))
    buttons.draw_button_row(canvas, left + 16, right - 16, bottom - 52, has_frames=canvas.is_chosen(0.4))


def _draw_navigation_bar(canvas: Canvas, top: float) -> None:
    color = canvas.rng.choice([BLACK, WHITE, canvas.background])
    x, y, glyph_color = canvas.width / 2, (top + canvas.height) / 2, canvas.choose_shade(0.5, 1, color)
    canvas.cover_labels((0, top, canvas.width, canvas.height * 2))
    canvas.draw_box((0, top, canvas.width, canvas.height), color)
    if canvas.height - top < 40:
        canvas.draw_box((x - 54, y - 2, x + 54, y + 2), glyph_color, radius=2)
        return
    fill, offset = (
        canvas.rng.choice([None, None, glyph_color]),
        canvas.rng.uniform(75, 115) * canvas.rng.choice([1, 1, -1]),
    )
    canvas.draw_circle(x, y, 8, fill, glyph_color, 2)
    canvas.draw_box((x + offset - 7, y - 7, x + offset + 7, y + 7), fill, glyph_color, 2, 2)
    canvas.draw_line([(x - offset + dx, y + dy) for dx, dy in ((6, -7), (-7, 0), (6, 7), (6, -7))], glyph_color, 2)


def _degrade_image(image: np.ndarray, rng: random.Random) -> np.ndarray:
    """Scale `image` to the training size, with the artifacts of JPEG files and of a video stream."""
    image = cv2.resize(image, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
    if rng.random() < 0.4:
        image = cv2.GaussianBlur(image, (3, 3), rng.uniform(0.3, 0.7))
    if rng.random() < 0.2:
        image = cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, rng.randint(75, 98)])[1], 1)
    return image


def _transform_real_screen(
    image: np.ndarray, labels: list[Label], rng: random.Random
) -> tuple[np.ndarray, list[Label]]:
    scale = rng.uniform(0.88, 1.12)
    x = rng.uniform(-6, 6) + (WIDTH - image.shape[1] * scale) * rng.random()
    y = rng.uniform(-6, 6) + min(HEIGHT - image.shape[0] * scale, 0) * rng.random()
    matrix = np.array([[scale, 0, x], [0, scale, y]])
    image = cv2.warpAffine(image, matrix, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REPLICATE)
    boxes = (tuple(np.array(label.box) * scale + (x, y, x, y)) for label in labels)
    return image, [label._replace(box=box) for label, box in zip(labels, boxes, strict=True)]
