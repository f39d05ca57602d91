"""Synthesizes screenshot patches that imitate how apps draw icons and how the edge detector crops them."""

import random
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from perception.screen import Box, Image

type Color = tuple[int, int, int]

FONT_DIRECTORY = Path("/usr/share/fonts")
LATIN_FONTS = ["truetype/liberation/LiberationSans-Regular.ttf", "truetype/liberation/LiberationSans-Bold.ttf"]
CJK_FONTS = ["opentype/noto/NotoSansCJK-Regular.ttc", "opentype/noto/NotoSansCJK-Bold.ttc"]
# Characters such as X, i, 十 and 三 are excluded, because their pixels are indistinguishable from icons.
LATIN_CHARACTERS = "ABCDEFGHJKLMNOPQRSTUVWYZabcdefghjkmnopqrstuwyz0123456789%@#&$¥"
_GB2312_CODES = bytes(byte for row in range(0xB0, 0xD7) for cell in range(0xA1, 0xFF) for byte in (row, cell))
CHINESE_CHARACTERS = _GB2312_CODES.decode("gb2312").translate(dict.fromkeys(map(ord, "一二三十")))
INTERPOLATION_MODES = [cv2.INTER_NEAREST, cv2.INTER_LINEAR]


def draw_letters(rng: random.Random) -> Image:
    """Return a BGRA image of one to three Latin or Chinese characters, as on an avatar or a key."""
    is_chinese = rng.random() < 0.4
    text = "".join(
        rng.choices(CHINESE_CHARACTERS if is_chinese else LATIN_CHARACTERS, k=rng.choice([1, 1, 1, 1, 2, 3]))
    )
    canvas = PIL.Image.new("RGBA", (200, 90))
    font = _load_font(rng.choice(CJK_FONTS if is_chinese else CJK_FONTS + LATIN_FONTS))
    ImageDraw.Draw(canvas).text((4, 4), text, "black", font)
    return np.asarray(canvas)


def draw_photo(rng: random.Random) -> Image:
    """Return a BGRA image of random blobs at several scales, which at icon size resembles a photograph."""
    height, width = rng.randint(48, 72), rng.randint(48, 72)
    image = np.full((height, width, 4), 255, np.uint8)
    image[..., :3] = _generate_texture(rng, height, width)
    for _ in range(rng.randrange(6)):
        ellipse = (
            (rng.randrange(width), rng.randrange(height)),
            (rng.randint(5, 50), rng.randint(5, 50)),
            rng.random() * 180,
        )
        cv2.ellipse(image, ellipse, (*_choose_color(rng), 255), -1)
    if rng.random() < 0.5:
        image[..., 3] = _draw_button_mask(rng, height, width)
    return image


def draw_plain_shape(rng: random.Random) -> Image:
    """Return a BGRA dot, ring, rectangle or vertical bar, like a radio button, a page indicator or a cursor."""
    image = np.zeros((64, rng.choice([64, 64, 64, 4, 8, 48, 90]), 4), np.uint8)
    image[..., 3] = _draw_button_mask(rng, image.shape[0], image.shape[1], is_outlined=rng.random() < 0.5)
    return image


def draw_switch(rng: random.Random) -> Image:
    """Return a BGRA switch in the style of Android and iOS, which few icon sets contain."""
    image = np.zeros((64, 120, 4), np.uint8)
    track_color = _choose_color(rng)
    thumb_color = rng.choice([track_color, _choose_color(rng, background=track_color)])
    track_end = rng.randint(72, 86), 32
    cv2.line(image, (32, 32), track_end, (*track_color, rng.randint(90, 200)), rng.randint(32, 60), cv2.LINE_AA)
    cv2.circle(image, (32, 32), rng.randint(22, 30), (*thumb_color, 255), -1, cv2.LINE_AA)
    return image


def crop_fragment(image: Image, rng: random.Random) -> Image:
    """Return a strip from one side of `image`, or one of its corners."""
    quarter_turns = rng.randrange(4)
    rotated_image = np.rot90(_trim_transparent_border(image), quarter_turns)
    height, width = (max(2, int(length * rng.uniform(0.2, 0.45))) for length in rotated_image.shape[:2])
    return np.ascontiguousarray(np.rot90(rotated_image[:height, : rng.choice([width, None])], -quarter_turns))


def compose_patch(image: Image, rng: random.Random) -> tuple[Image, Box]:
    """Return a BGR patch that shows the BGRA `image`, and the box to classify. A black `image` gets a random color."""
    is_monochrome = not image[..., :3].any()
    glyph = _resize_glyph(_vary_stroke_width(image, rng) if is_monochrome else image, rng)
    height, width = glyph.shape[:2]
    has_button = rng.random() < 0.25
    button_height = int(max(height, width) * rng.uniform(1.6, 3.6)) if has_button else 0
    control_shape = (height, width)
    if has_button:
        control_shape = (button_height, int(button_height * rng.choice([1, 1, 1, 1, 1, 1.3, 1.7])))

    margin = 12
    patch_shape = control_shape[0] + 2 * margin, control_shape[1] + 2 * margin
    background = _choose_color(rng)
    patch = cv2.repeat(np.array([[background]], np.uint8), *patch_shape)
    if rng.random() < 0.12:
        patch = cv2.addWeighted(patch, 0.75, _generate_texture(rng, *patch_shape), 0.25, 0)
    if rng.random() < 0.12:
        _draw_neighbor_edge(patch, background, margin, rng)
    is_outlined = rng.random() < 0.2
    if has_button and not is_outlined:
        background = _choose_color(rng) if rng.random() < 0.75 else _vary_brightness(background, rng)
    foreground = _choose_color(rng, background=background)
    if has_button:
        button_mask = _draw_button_mask(rng, *control_shape, is_outlined=is_outlined)
        _blend_layer(patch, button_mask, foreground if is_outlined else background, margin, margin)
    top, left = (patch_shape[0] - height) // 2, (patch_shape[1] - width) // 2
    if has_button:
        top, left = (offset + round(rng.gauss(0, 0.012) * button_height) for offset in (top, left))
    fill = foreground if is_monochrome else glyph[..., :3]
    if is_monochrome and rng.random() < 0.08:
        quadrant_colors = np.array([_choose_color(rng, background=background) for _ in range(4)], np.uint8)
        interpolation = rng.choice(INTERPOLATION_MODES)
        fill = np.asarray(cv2.resize(quadrant_colors.reshape(2, 2, 3), (width, height), interpolation=interpolation))
    _blend_layer(patch, glyph[..., 3], fill, top, left)
    if rng.random() < 0.05:
        badge_center = margin + control_shape[1] - rng.randint(-2, 4), margin + rng.randint(-2, 4)
        badge_radius = int(max(control_shape) * rng.uniform(0.1, 0.22))
        cv2.circle(patch, badge_center, badge_radius, (50, 50, 240), -1, cv2.LINE_AA)

    if rng.random() < 0.2:
        patch = cv2.GaussianBlur(patch, (3, 3), rng.uniform(0.4, 1))
    if rng.random() < 0.4:
        patch = cv2.imdecode(cv2.imencode(".jpg", patch, [cv2.IMWRITE_JPEG_QUALITY, rng.randint(45, 92)])[1], 1)
    insets = [margin - rng.randint(-1, 7) for _ in range(4)]
    return np.asarray(patch), Box(insets[0], insets[1], patch_shape[1] - insets[2], patch_shape[0] - insets[3])


@cache
def _load_font(name: str) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(FONT_DIRECTORY / name, 56)


def _trim_transparent_border(image: Image) -> Image:
    left, top, width, height = cv2.boundingRect(image[..., 3])
    return image[top : top + height, left : left + width] if width else image


def _vary_stroke_width(image: Image, rng: random.Random) -> Image:
    """Randomly erode or dilate the strokes, unless that would erase the glyph or fill it in."""
    if rng.random() < 0.55:
        return image
    operation = rng.choice([cv2.erode, cv2.erode, cv2.dilate])
    result = operation(image, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (rng.randint(2, 4),) * 2))
    return np.asarray(result) if 0.35 < cv2.mean(result)[3] / (cv2.mean(image)[3] + 1e-6) < 1.6 else image


def _resize_glyph(image: Image, rng: random.Random) -> Image:
    glyph = _trim_transparent_border(image)
    scale = rng.uniform(14, 56) / max(glyph.shape[:2])
    size = [max(2, round(length * scale * rng.uniform(0.9, 1.1))) for length in glyph.shape[1::-1]]
    return np.asarray(cv2.resize(glyph, size, interpolation=cv2.INTER_AREA))


def _choose_color(rng: random.Random, background: Color | None = None) -> Color:
    """Return a random color whose luminance contrasts with `background`."""
    while True:
        gray = rng.choice([255, 245, 20, rng.randrange(256)])
        blue, green, red = (gray,) * 3 if rng.random() < 0.6 else rng.randbytes(3)
        if background is None or abs(_compute_luminance((blue, green, red)) - _compute_luminance(background)) > 500:
            return blue, green, red


def _compute_luminance(color: Color) -> int:
    """Return an approximate luminance from 0 to 2,550."""
    blue, green, red = color
    return blue + 6 * green + 3 * red


def _vary_brightness(color: Color, rng: random.Random) -> Color:
    offset = rng.randint(-40, 40)
    blue, green, red = (min(255, max(0, channel + offset)) for channel in color)
    return blue, green, red


def _draw_neighbor_edge(patch: Image, background: Color, margin: int, rng: random.Random) -> None:
    """Draw a divider, or the border of a toolbar, along one side of `patch`."""
    rotated_view, end_row = np.rot90(patch, rng.randrange(4)), margin - rng.randint(1, 6)
    color = rng.choice([_choose_color(rng), _vary_brightness(background, rng)])
    rotated_view[rng.choice([0, end_row - 2]) : end_row] = color


def _generate_texture(rng: random.Random, height: int, width: int) -> Image:
    coarse_noise, fine_noise = (
        cv2.resize(np.frombuffer(rng.randbytes(3 * size**2), np.uint8).reshape(size, size, 3), (width, height))
        for size in (rng.randint(2, 5), rng.randint(6, 24))
    )
    return np.asarray(cv2.addWeighted(coarse_noise, 0.7, fine_noise, 0.3, 0))


def _draw_button_mask(rng: random.Random, height: int, width: int, is_outlined: bool = False) -> Image:
    """Return the alpha channel of a circular or rounded button."""
    canvas = PIL.Image.new("L", (width * 2, height * 2))
    radius = int(min(height, width) * rng.choice([1, 1, rng.uniform(0.1, 0.7)]))
    ImageDraw.Draw(canvas).rounded_rectangle(
        (0, 0, width * 2 - 1, height * 2 - 1), radius, 0 if is_outlined else 255, 255, rng.randint(2, 3 + height // 6)
    )
    return np.asarray(canvas.reduce(2))


def _blend_layer(patch: Image, alpha: Image, fill: Color | Image, top: int, left: int) -> None:
    """Composite `fill`, a color or a BGR image, onto `patch` in place with the opacity `alpha`."""
    region = patch[top : top + alpha.shape[0], left : left + alpha.shape[1]]
    layer = cv2.repeat(np.array([[fill]], np.uint8), *alpha.shape) if isinstance(fill, tuple) else fill
    opacity = alpha.astype(np.float32) / 255
    region[:] = cv2.blendLinear(np.ascontiguousarray(layer), region, opacity, 1 - opacity)
