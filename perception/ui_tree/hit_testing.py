"""Determines which node of a UI tree receives a touch at each point."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from perception.geometry import get_containment_ratio
from perception.scaled_image import ScaledImage
from perception.screen import Box, Element, Point
from perception.ui_tree.parser import Node

CELL_SIZE = 4  # dp


class HitTester:
    """A grid that stores, for each cell, the index of the topmost node that intercepts touches, or -1."""

    def __init__(self, screenshot: ScaledImage, nodes: Sequence[Node], overlay: Box | None) -> None:
        self._cell_size = CELL_SIZE * screenshot.density
        self._grid = np.full([int(length / self._cell_size) + 1 for length in screenshot.gray.shape], -1, np.int32)
        for node in nodes:
            # A clickable leaf that spans most of the screen is a transparent touch layer, and occludes nothing.
            is_touch_layer = node.is_leaf and node.box.area > screenshot.bounds.area / 2
            if "clickable" in node.states and not is_touch_layer:
                self._grid[self._get_cells(node.box)] = node.index
            elif overlay and _has_similar_bounds(node.box, overlay):
                # The panel of a pop-up in the page's window occludes the page, although it is not clickable.
                self._grid[self._get_cells(overlay)] = node.index

    def find_tap_point(self, node: Node) -> Point | None:
        """Return the center of `node` or, if that is occluded, the innermost point of its unoccluded area.

        Return None if the node is fully occluded.
        """
        rows, columns = self._get_cells(node.box)
        unoccluded_mask = self._grid[rows, columns] <= node.index
        if not unoccluded_mask.any():
            return None
        if unoccluded_mask.all():
            return node.box.center
        distances = cv2.distanceTransform(np.pad(unoccluded_mask, 1).view(np.uint8), cv2.DIST_C, 3)[1:-1, 1:-1]
        if distances[unoccluded_mask.shape[0] // 2, unoccluded_mask.shape[1] // 2] >= min(3, distances.max()):
            return node.box.center
        row, column = np.unravel_index(distances.argmax(), distances.shape)
        return int((columns.start + column + 0.5) * self._cell_size), int((rows.start + row + 0.5) * self._cell_size)

    def is_unoccluded(self, node: Node, point: Point) -> bool:
        return self._get_topmost_index(point) <= node.index

    def add_clickable_state(self, element: Element) -> Element:
        """Return `element` with the state `clickable` if a node intercepts touches at its tap point."""
        if self._get_topmost_index(element.point) < 0:
            return element
        return replace(element, states=element.states | {"clickable"})

    def _get_cells(self, box: Box) -> tuple[slice, slice]:
        left, top, right, bottom = (round(coordinate / self._cell_size) for coordinate in box)
        return slice(top, max(bottom, top + 1)), slice(left, max(right, left + 1))

    def _get_topmost_index(self, point: Point) -> int:
        return int(self._grid[int(point[1] / self._cell_size), int(point[0] / self._cell_size)])


def _has_similar_bounds(first: Box, second: Box) -> bool:
    return min(get_containment_ratio(first, second), get_containment_ratio(second, first)) > 0.7
