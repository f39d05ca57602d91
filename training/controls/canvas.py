"""A drawing surface in dp with a random theme, which records the label of each control that is drawn on it."""

import colorsys
import pickle
import random
import tomllib
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from training.controls.targets import ANY_CLASS_MASK, HEIGHT, WIDTH, Label, Rectangle, get_class_mask

type Color = tuple[int, int, int]

WHITE, BLACK = (255, 255, 255), (0, 0, 0)
SUPERSAMPLING = 2
# (regular, bold) file names. The repeated entries are sampled more often.
LATIN_FONTS = [
    *[("Roboto-Regular.ttf", "Roboto-Medium.ttf")] * 6,
    *[("Inter-Regular.otf", "Inter-SemiBold.otf"), ("LiberationSans-Regular.ttf", "LiberationSans-Bold.ttf")] * 2,
    ("OpenSans-Regular.ttf", "OpenSans-Semibold.ttf"),
    ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf"),
    ("LiberationSerif-Regular.ttf", "LiberationSerif-Bold.ttf"),
    ("LiberationMono-Regular.ttf", "LiberationMono-Bold.ttf"),
]
CHINESE_FONTS = ("NotoSansCJK-Regular.ttc", "NotoSansCJK-Bold.ttc")
VOCABULARY = {
    language: {kind: texts.split("|") for kind, texts in groups.items()}
    for language, groups in tomllib.loads(Path(__file__).with_name("vocabulary.toml").read_text("utf-8")).items()
}


class Assets:
    """The contents of the directory that `training.controls.assets` writes, and the fonts in its `fonts/`."""

    def __init__(self, directory: Path) -> None:
        data = pickle.loads((directory / "assets.pickle").read_bytes())
        self.font_directory = directory / "fonts"
        self.icons = {
            meaning: [PIL.Image.fromarray(cv2.imdecode(icon, cv2.IMREAD_GRAYSCALE)) for icon in icons]
            for meaning, icons in data["icons"].items()
        }
        self.meanings = sorted(self.icons)
        self.pictures = [cv2.imdecode(picture, cv2.IMREAD_COLOR)[..., ::-1] for picture in data["pictures"]]
        self.screens = [
            (cv2.imdecode(image, cv2.IMREAD_COLOR), [Label(*label) for label in labels])
            for image, labels in data["screens"]
        ]


def mix_colors(first: Color, second: Color, fraction: float) -> Color:
    return tuple(round(a + (b - a) * fraction) for a, b in zip(first, second, strict=True))


def is_dark(color: Color) -> bool:
    return 0.3 * color[0] + 0.59 * color[1] + 0.11 * color[2] < 140


def get_text_color(background: Color) -> Color:
    return (245, 245, 245) if is_dark(background) else (25, 25, 25)


@cache
def _load_font(path: Path, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)


@cache
def _render_glyph(path: Path, size: int, character: str) -> tuple[PIL.Image.Image, float]:
    """Return the glyph's mask, which is vertically centered and has a left margin of 2 pixels, and its advance."""
    font = _load_font(path, size)
    advance = font.getlength(character)
    mask = PIL.Image.new("L", (int(advance) + 6, size * 3 // 2))
    ImageDraw.Draw(mask).text((2, mask.height // 2), character, 255, font, anchor="lm")
    return mask, advance


class Canvas:
    def __init__(self, assets: Assets, rng: random.Random, zoom: float, is_web: bool) -> None:
        """`zoom` is the number of image pixels per dp."""
        self.assets, self.rng, self.zoom, self.is_web = assets, rng, zoom, is_web
        self.width, self.height = WIDTH / zoom, HEIGHT / zoom
        self.labels: list[Label] = []
        self.language = "chinese" if rng.random() < (0.1 if is_web else 0.28) else "latin"
        self._fonts = CHINESE_FONTS if self.language == "chinese" else rng.choice(LATIN_FONTS[5 * is_web :])
        self._scale = zoom * SUPERSAMPLING
        self.accent = self.choose_color()
        gray = rng.choice([0, 18, 32, 48, 66] if rng.random() < 0.27 else [255, 255, 255, 255, 250, 245, 238])
        self.background = mix_colors((gray,) * 3, self.accent, rng.choice([0, 0, 0, 0.04, 0.1]))
        if rng.random() < 0.06:
            self.background, self.accent = self.accent, self.choose_color()
        if is_dark(self.background):
            self.accent = mix_colors(self.accent, WHITE, rng.uniform(0.1, 0.55))
        self.font_size = rng.uniform(10, 15) if is_web else rng.uniform(13.5, 18)
        self.image = PIL.Image.new("RGB", (WIDTH * SUPERSAMPLING, HEIGHT * SUPERSAMPLING), self.background)
        self._draw = ImageDraw.Draw(self.image)

    def is_chosen(self, probability: float) -> bool:
        return self.rng.random() < probability

    def choose_color(self) -> Color:
        hue = self.rng.choice([self.rng.random(), self.rng.uniform(0.55, 0.65)])
        saturation = self.rng.uniform(0.4, 1) if self.is_chosen(0.93) else 0
        value = self.rng.uniform(0.5, 1) if saturation else self.rng.uniform(0.1, 0.4)
        return tuple(round(255 * channel) for channel in colorsys.hsv_to_rgb(hue, saturation, value))

    def choose_shade(self, min_contrast: float, max_contrast: float, background: Color | None = None) -> Color:
        """Return a color between `background` (contrast 0) and the color of text on it (contrast 1)."""
        background = background or self.background
        return mix_colors(background, get_text_color(background), self.rng.uniform(min_contrast, max_contrast))

    def choose_text(self, kind: str) -> str:
        return self.rng.choice(VOCABULARY[self.language][kind])

    def choose_phrase(self, min_word_count: int = 1, max_word_count: int = 3) -> str:
        words = [self.choose_text("words") for _ in range(self.rng.randint(min_word_count, max_word_count))]
        phrase = ("" if self.language == "chinese" else " ").join(words)
        return phrase[0].upper() + phrase[1:]

    def add_label(self, class_prefix: str, box: Rectangle) -> None:
        """Record a control. An empty `class_prefix` marks an ambiguous area, in which any prediction is accepted."""
        self.labels.append(Label(box, get_class_mask(class_prefix)))
        if box[0] < -4 or box[2] > self.width + 4 or box[3] > self.height + 4:
            self.labels[-1] = Label(box, ANY_CLASS_MASK)

    def cover_labels(self, cover: Rectangle) -> None:
        """Remove the labels inside `cover`, and make those that it partly hides ambiguous."""
        labels, self.labels = self.labels, []
        for label in labels:
            left, top, right, bottom = label.box
            width, height = min(right, cover[2]) - max(left, cover[0]), min(bottom, cover[3]) - max(top, cover[1])
            hidden_fraction = max(width, 0) * max(height, 0) / max((right - left) * (bottom - top), 1)
            if hidden_fraction < 0.95:
                self.labels.append(label if hidden_fraction < 0.2 else Label(label.box, ANY_CLASS_MASK))

    def draw_box(self, box: Rectangle, fill=None, outline=None, radius: float = 0, line_width: float = 1) -> None:
        left, top, right, bottom = (round(value * self._scale) for value in box)
        right, bottom = max(left, right - 1), max(top, bottom - 1)
        radius = int(min(radius * self._scale, (right - left) / 2 - 1, (bottom - top) / 2 - 1))
        width = max(1, round(line_width * self._scale))
        self._draw.rounded_rectangle((left, top, right, bottom), max(radius, 0), fill, outline, width)

    def draw_shadow(self, box: Rectangle, radius: float) -> None:
        strength = self.rng.uniform(0.03, 0.09)
        for step, margin in enumerate((2.5, 1.5, 0.7), 1):
            shadow_box = box[0] - margin, box[1] - margin + 0.7, box[2] + margin, box[3] + margin + 0.7
            self.draw_box(shadow_box, mix_colors(self.background, BLACK, strength * step), radius=radius + margin)

    def draw_circle(self, x: float, y: float, radius: float, fill=None, outline=None, line_width: float = 1) -> None:
        bounds = [value * self._scale for value in (x - radius, y - radius, x + radius, y + radius)]
        self._draw.ellipse(bounds, fill, outline, max(1, round(line_width * self._scale)))

    def draw_line(self, points: list[tuple[float, float]], color: Color, line_width: float = 1) -> None:
        scaled_points = [(x * self._scale, y * self._scale) for x, y in points]
        self._draw.line(scaled_points, color, max(1, round(line_width * self._scale)), "curve")

    def measure_text(self, text: str, size: float, is_bold: bool = False) -> float:
        return sum(advance for _, advance in self._get_glyphs(text, size, is_bold)) / self._scale

    def draw_text(self, x, y, text, size=None, color=None, is_bold=False, is_centered=False, max_x=None) -> float:
        """Draw one line whose vertical center is `y`, clipped at `max_x`. Return the x coordinate of its end."""
        size, color = size or self.font_size, color or self.choose_shade(0.85, 1)
        position = (x - is_centered * self.measure_text(text, size, is_bold) / 2) * self._scale
        for mask, advance in self._get_glyphs(text, size, is_bold):
            if position + advance > (max_x or self.width) * self._scale:
                break
            self._draw.bitmap((round(position) - 2, round(y * self._scale) - mask.height // 2), mask, color)
            position += advance
        return position / self._scale

    def draw_icon(self, x: float, y: float, size: float = 24, color=None, meaning: str | None = None) -> None:
        if meaning is None:
            meaning = self.rng.choice(self.assets.meanings) if self.is_chosen(0.6) else ""
        length = max(4, round(size * self._scale))
        mask = self.rng.choice(self.assets.icons[meaning]).resize((length, length), PIL.Image.Resampling.BILINEAR)
        origin = round(x * self._scale - length / 2), round(y * self._scale - length / 2)
        self._draw.bitmap(origin, mask, color or self.choose_shade(0.55, 1))

    def draw_picture(self, box: Rectangle, radius: float = 0, is_smooth: bool = False) -> None:
        """Fill `box` with a crop of a real picture, or with random blobs."""
        left, top, right, bottom = (round(value * self._scale) for value in box)
        size = max(right - left, 2), max(bottom - top, 2)
        if is_smooth or self.is_chosen(0.15):
            side = 2 if is_smooth else self.rng.randint(3, 24)
            pixels = np.frombuffer(self.rng.randbytes(3 * side**2), np.uint8).reshape(side, side, 3)
            pixels = (pixels * 0.4 + np.array(self.choose_color()) * 0.6).astype(np.uint8)
        else:
            pixels = self.rng.choice(self.assets.pictures)
            pixels = pixels[self.rng.randrange(len(pixels) // 4) :, :: self.rng.choice([1, -1])]
        mask = PIL.Image.new("L", size)
        ImageDraw.Draw(mask).rounded_rectangle((0, 0, *size), int(min(radius * self._scale, min(size) / 2 - 1)), 255)
        self.image.paste(PIL.Image.fromarray(cv2.resize(np.ascontiguousarray(pixels), size)), (left, top), mask)

    def dim(self, opacity: float) -> None:
        """Draw a scrim. The controls behind it cannot be operated, so their labels become ambiguous."""
        self.image.paste(PIL.Image.fromarray(cv2.convertScaleAbs(np.asarray(self.image), alpha=1 - opacity)))
        self.labels = [Label(label.box, ANY_CLASS_MASK) for label in self.labels]

    def _get_glyphs(self, text: str, size: float, is_bold: bool) -> list[tuple[PIL.Image.Image, float]]:
        path, pixel_size = self.assets.font_directory / self._fonts[is_bold], max(6, round(size * self._scale))
        return [_render_glyph(path, pixel_size, character) for character in text]
