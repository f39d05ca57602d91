"""Computes the pixel bounds of each view in a view tree."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from mobile_agent.virtual.ui.glyphs import LINE_HEIGHT, measure_text, wrap_text
from mobile_agent.virtual.ui.view import View

type Rect = tuple[int, int, int, int]  # left, top, right, bottom


def intersect_rects(rect: Rect, clip: Rect) -> Rect | None:
    """Return the intersection of `rect` and `clip`, or None if it is empty."""
    left, top = max(rect[0], clip[0]), max(rect[1], clip[1])
    right, bottom = min(rect[2], clip[2]), min(rect[3], clip[3])
    return (left, top, right, bottom) if left < right and top < bottom else None


@dataclass(frozen=True, slots=True)
class LayoutNode:
    view: View
    bounds: Rect
    visible_bounds: Rect  # `bounds`, clipped by the ancestors
    children: tuple[LayoutNode, ...]
    max_scroll_offset: int

    def iter_nodes(self) -> Iterator[LayoutNode]:
        """Yield this node and its descendants in drawing order."""
        yield self
        for child in self.children:
            yield from child.iter_nodes()

    def find_nodes_at(self, x: int, y: int) -> list[LayoutNode]:
        """Return the nodes whose visible bounds contain (`x`, `y`), topmost first."""
        return [node for node in self.iter_nodes() if intersect_rects(node.visible_bounds, (x, y, x + 1, y + 1))][::-1]


@dataclass(frozen=True)
class LayoutEngine:
    pixels_per_dp: float
    scroll_offset: int = 0

    def to_pixels(self, dp: float) -> int:
        return round(dp * self.pixels_per_dp)

    def get_content_bounds(self, view: View, bounds: Rect) -> Rect:
        """Return `bounds` without the padding of `view`."""
        left, top, right, bottom = map(self.to_pixels, view.padding)
        return bounds[0] + left, bounds[1] + top, bounds[2] - right, bounds[3] - bottom

    def get_visible_lines(self, view: View, width: int) -> tuple[str, ...]:
        """Return at most `view.max_lines` wrapped lines: the last for a text field, else the first, ellipsized."""
        font_size = self.to_pixels(view.font_size)
        lines = wrap_text(view.text, font_size, width)
        if len(lines) <= view.max_lines:
            return lines
        if view.field_state:
            return lines[-view.max_lines :]
        last_line = lines[view.max_lines - 1].rstrip()
        while last_line and measure_text(last_line + "…", font_size) > width:
            last_line = last_line[:-1].rstrip()
        return (*lines[: view.max_lines - 1], last_line + "…")

    def compute_layout(self, view: View, bounds: Rect, visible_bounds: Rect) -> LayoutNode:
        """Return the layout tree of `view` within `bounds`, without the children that are outside `visible_bounds`."""
        content_bounds = self.get_content_bounds(view, bounds)
        child_rects = self._arrange_children(view, content_bounds)
        max_scroll_offset = max(child_rects[-1][3] - content_bounds[3], 0) if view.is_scrollable and child_rects else 0
        scroll_offset = min(self.scroll_offset, max_scroll_offset)
        children = []
        for child, (left, top, right, bottom) in zip(view.children, child_rects, strict=True):
            child_bounds = (left, top - scroll_offset, right, bottom - scroll_offset)
            if clipped_bounds := intersect_rects(child_bounds, visible_bounds):
                children.append(self.compute_layout(child, child_bounds, clipped_bounds))
        return LayoutNode(view, bounds, visible_bounds, tuple(children), max_scroll_offset)

    def _arrange_children(self, view: View, content_bounds: Rect) -> list[Rect]:
        """Return the bounds of each child of `view`, before scrolling."""
        left, top, right, bottom = content_bounds
        width, height, spacing = right - left, bottom - top, self.to_pixels(view.spacing)
        child_rects: list[Rect] = []
        if view.axis == "stack":
            for child in view.children:
                child_width, child_height = self._measure_view(child, width) if child.anchor else (width, height)
                anchor_x, anchor_y = child.anchor or (0, 0)
                x = left + round((width - child_width) * anchor_x)
                y = top + round((height - child_height) * anchor_y)
                child_rects.append((x, y, x + child_width, y + child_height))
        elif view.axis == "row":
            for child, child_width in zip(view.children, self._compute_child_widths(view, width), strict=True):
                child_height = min(self._measure_view(child, child_width)[1], height)
                y = top + (height - child_height) // 2
                child_rects.append((left, y, left + child_width, y + child_height))
                left += child_width + spacing
        else:
            heights = [0 if child.weight else self._measure_view(child, width)[1] for child in view.children]
            for child, child_height in zip(view.children, self._distribute_space(view, heights, height), strict=True):
                child_width = self.to_pixels(child.width) if child.width else width
                child_rects.append((left, top, left + child_width, top + child_height))
                top += child_height + spacing
        return child_rects

    def _distribute_space(self, view: View, lengths: list[int], available_length: int) -> list[int]:
        """Return the children's `lengths`, with the rest of `available_length` added in proportion to their weights."""
        free_space = max(available_length - sum(lengths) - self.to_pixels(view.spacing) * (len(lengths) - 1), 0)
        total_weight = sum(child.weight for child in view.children) or 1
        return [
            length + int(free_space * child.weight / total_weight)
            for child, length in zip(view.children, lengths, strict=True)
        ]

    def _compute_child_widths(self, row: View, available_width: int) -> list[int]:
        widths = [0 if child.weight else self._measure_view(child, available_width)[0] for child in row.children]
        return self._distribute_space(row, widths, available_width)

    def _measure_view(self, view: View, available_width: int) -> tuple[int, int]:
        """Return the preferred width and height of `view` in pixels, given `available_width`."""
        if view.width is not None and view.height is not None:
            return self.to_pixels(view.width), self.to_pixels(view.height)
        left, top, right, bottom = map(self.to_pixels, view.padding)
        content_width = (available_width if view.width is None else self.to_pixels(view.width)) - left - right
        font_size = self.to_pixels(view.font_size)
        total_spacing = self.to_pixels(view.spacing) * max(len(view.children) - 1, 0)
        if view.text:
            lines = self.get_visible_lines(view, content_width)
            width = min(math.ceil(max(measure_text(line, font_size) for line in lines)) + 1, content_width)
            height = round(font_size * LINE_HEIGHT) * len(lines)
        elif view.icon:
            width = height = font_size
        elif view.axis == "row":
            widths = self._compute_child_widths(view, content_width)
            width = sum(widths) + total_spacing
            height = max((size[1] for size in map(self._measure_view, view.children, widths, strict=True)), default=0)
        else:
            sizes = [self._measure_view(child, content_width) for child in view.children] or [(0, 0)]
            width, heights = max(size[0] for size in sizes), [size[1] for size in sizes]
            height = max(heights) if view.axis == "stack" else sum(heights) + total_spacing
        return (
            width + left + right if view.width is None else self.to_pixels(view.width),
            height + top + bottom if view.height is None else self.to_pixels(view.height),
        )
