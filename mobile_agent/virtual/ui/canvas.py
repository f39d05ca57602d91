"""Rasterizes a layout tree."""

import math
from functools import lru_cache

from PIL import Image, ImageDraw

from mobile_agent.virtual.ui.glyphs import LINE_HEIGHT, measure_text, render_icon_mask, render_text_mask
from mobile_agent.virtual.ui.layout import LayoutEngine, LayoutNode, Rect, intersect_rects

PALETTE = {  # color role -> (light theme, dark theme)
    "page": ("#f9f9ff", "#111318"),
    "card": ("#ecedf6", "#23262d"),
    "raised": ("#ffffff", "#33363e"),
    "text": ("#191c20", "#e2e2e9"),
    "muted": ("#54575f", "#b4b6c0"),
    "line": ("#c4c6d0", "#44474e"),
    "primary": ("#2559b8", "#aac7ff"),
    "on_primary": ("#ffffff", "#0a305f"),
    "tint": ("#d6e3ff", "#284777"),
    "danger": ("#ba1a1a", "#ffb4ab"),
    "wallpaper": ("#31527f", "#141f33"),
    "scrim": ("#000000", "#000000"),
}
SCRIM_OPACITY = 140


@lru_cache(64)
def _render_rounded_mask(width: int, height: int, radius: int, border_width: int = 0) -> Image.Image:
    """Return the mask of a rounded rectangle, or of its border if `border_width` is positive."""
    radius = min(radius, width // 2, height // 2)
    # Pillow does not antialias shapes, so the corners are cropped from a supersampled circle.
    circle = Image.new("L", (radius * 8, radius * 8))
    ImageDraw.Draw(circle).ellipse((0, 0, radius * 8 - 1, radius * 8 - 1), 255)
    circle = circle.reduce(4)
    mask = Image.new("L", (width, height), 255)
    for x in (0, 1):
        for y in (0, 1):
            corner = circle.crop((x * radius, y * radius, (x + 1) * radius, (y + 1) * radius))
            mask.paste(corner, (x * (width - radius), y * (height - radius)))
    if border_width:
        inner_radius = max(radius - border_width, 1)
        inner_mask = _render_rounded_mask(width - 2 * border_width, height - 2 * border_width, inner_radius)
        mask.paste(0, (border_width, border_width), inner_mask)
    return mask


def _render_video_frame(width: int, height: int, frame_index: int) -> Image.Image:
    """Return one frame of an animated landscape: a sun and three layers of hills."""
    image = Image.new("RGB", (width, height), "#8ec9f0")
    draw = ImageDraw.Draw(image)
    draw.circle((frame_index * width // 90 % width, height // 4), height // 9, "#ffe28a")
    for layer, color in enumerate(("#6f9fb5", "#4b8a62", "#27603c"), 1):
        phase = frame_index * layer / 7
        contour = [
            (x, height * (0.35 + 0.15 * layer + 0.1 * math.sin(x / width * (5 + 2 * layer) + phase)))
            for x in range(0, width + 12, 12)
        ]
        draw.polygon([(0, height), *contour, (width, height)], color)
    return image


class Canvas:
    def __init__(
        self, size: tuple[int, int], layout_engine: LayoutEngine, is_dark: bool, is_cursor_visible: bool
    ) -> None:
        self._layout_engine, self._is_dark, self._is_cursor_visible = layout_engine, is_dark, is_cursor_visible
        self._image = Image.new("RGB", size, self._resolve_color("page"))

    def draw_tree(self, root: LayoutNode) -> Image.Image:
        """Draw `root` and its descendants, and return the image."""
        for node in root.iter_nodes():
            self._draw_background(node)
            if node.view.text:
                self._draw_text(node)
            elif node.view.icon:
                self._draw_icon(node)
        return self._image

    def _resolve_color(self, color: str) -> str:
        return color if color.startswith("#") else PALETTE[color][self._is_dark]

    def _draw_mask(self, mask: Image.Image, x: int, y: int, color: str, clip: Rect) -> None:
        if clipped_rect := intersect_rects((x, y, x + mask.width, y + mask.height), clip):
            left, top, right, bottom = clipped_rect
            clipped_mask = mask.crop((left - x, top - y, right - x, bottom - y))
            self._image.paste(self._resolve_color(color), clipped_rect, clipped_mask)

    def _draw_background(self, node: LayoutNode) -> None:
        view, (left, top, right, bottom), clip = node.view, node.bounds, node.visible_bounds
        width, height, radius = right - left, bottom - top, self._layout_engine.to_pixels(view.corner_radius)
        if view.video_frame is not None:
            self._image.paste(_render_video_frame(width, height, view.video_frame), (left, top))
        elif view.background == "scrim":
            self._draw_mask(Image.new("L", (width, height), SCRIM_OPACITY), left, top, "scrim", clip)
        elif view.background and radius:
            self._draw_mask(_render_rounded_mask(width, height, radius), left, top, view.background, clip)
        elif view.background:
            self._image.paste(self._resolve_color(view.background), clip)
        if view.border_color:
            border_mask = _render_rounded_mask(width, height, radius, self._layout_engine.to_pixels(1.5))
            self._draw_mask(border_mask, left, top, view.border_color, clip)

    def _draw_icon(self, node: LayoutNode) -> None:
        view = node.view
        left, top, right, bottom = self._layout_engine.get_content_bounds(view, node.bounds)
        size = self._layout_engine.to_pixels(view.font_size)
        x, y = (left + right - size) // 2, (top + bottom - size) // 2
        self._draw_mask(render_icon_mask(view.icon, size), x, y, view.color, node.visible_bounds)

    def _draw_text(self, node: LayoutNode) -> None:
        view, engine = node.view, self._layout_engine
        left, top, right, bottom = engine.get_content_bounds(view, node.bounds)
        font_size, lines = engine.to_pixels(view.font_size), engine.get_visible_lines(view, right - left)
        line_height = round(font_size * LINE_HEIGHT)
        y = top if view.max_lines > 1 else (top + bottom - line_height) // 2
        for line in lines:
            x = left + round((right - left - measure_text(line.rstrip(), font_size)) * view.text_align)
            self._draw_mask(render_text_mask(line, font_size, view.is_bold), x, y, view.color, node.visible_bounds)
            y += line_height
        if self._is_cursor_visible and view.cursor_index is not None:
            cursor_width = engine.to_pixels(2)
            x += round(measure_text(lines[-1], font_size)) + 1 if view.cursor_index else -cursor_width
            cursor_mask = Image.new("L", (cursor_width, line_height), 255)
            self._draw_mask(cursor_mask, x, y - line_height, "primary", node.visible_bounds)
