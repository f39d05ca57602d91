"""Proposes the boxes that may be controls, and builds the network's input for training and inference. All in dp."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

import cv2
import numpy as np

from perception.controls.frames import BORDER_THRESHOLDS, MAX_FRAME_HEIGHT, is_convex_shape
from perception.geometry import get_overlap_ratio
from perception.image_processing import Plane, create_kernel, find_component_boxes, find_contours
from perception.screen import Box, Image

ProposalKind = Literal["frame", "outline", "underline", "app_bar"]

PATCH_WIDTH, PATCH_HEIGHT = 80, 32
END_WIDTH = 24  # of each end of a wide patch, which keeps its aspect ratio while the middle is compressed
MAX_PROPOSAL_COUNT = 200
MIN_UNDERLINE_LENGTH = 49
UNDERLINED_FIELD_HEIGHT = 34


class Proposal(NamedTuple):
    kind: ProposalKind
    box: Box


def find_proposals(gradient: Plane, frames: Sequence[Box], status_bar_height: int) -> list[Proposal]:
    """Return the proposals below the status bar. `status_bar_height` is 0 on a screen that is not a phone's."""
    candidates = [Proposal("frame", box) for box in frames if box.height >= 22 or box.width > 2 * box.height]
    for threshold in reversed(BORDER_THRESHOLDS):
        contours = find_contours(gradient > threshold + 2)
        candidates += [Proposal("outline", box) for box, contour in contours if _is_outline(box, contour)]
    proposals: list[Proposal] = []
    for candidate in candidates:
        box, center = candidate.box, candidate.box.center
        is_duplicate = any(p.box.contains(center) and get_overlap_ratio(p.box, box) > 0.7 for p in proposals)
        if center[1] > status_bar_height and not is_duplicate and len(proposals) < MAX_PROPOSAL_COUNT:
            proposals.append(candidate)
    proposals += _find_underlines(gradient, proposals)[: MAX_PROPOSAL_COUNT // 4]
    if status_bar_height and min(gradient.shape) > 200:  # a search field in an app bar often has no frame
        box = Box(48, status_bar_height + 8, gradient.shape[1] - 56, status_bar_height + 58)
        proposals.append(Proposal("app_bar", box))
    return proposals


def _is_outline(box: Box, contour: Plane) -> bool:
    """Return whether an edge component may be a toggle, a slider, or a frame that its content touches."""
    width, height = box.width, box.height
    if not 11 <= height <= MAX_FRAME_HEIGHT or width < 0.8 * height:
        return False
    is_slider = width > 100 and height < 48 and cv2.contourArea(contour) < 0.75 * box.area
    is_compact = width < 1.2 * height or (height >= 15 and cv2.contourArea(contour) > 0.68 * box.area)
    return is_slider or (is_compact and is_convex_shape(box, contour))


def _find_underlines(gradient: Plane, proposals: Sequence[Proposal]) -> list[Proposal]:
    """Return the area above each thin horizontal line that is not the border of one of `proposals`."""
    edges = (gradient > BORDER_THRESHOLDS[1]).view(np.uint8)
    lines = cv2.erode(edges, create_kernel(MIN_UNDERLINE_LENGTH, 1))
    boxes = [proposal.box.expand(4) for proposal in proposals if proposal.box.width > MIN_UNDERLINE_LENGTH]
    underlines = []
    for line in find_component_boxes(lines):
        left, right = max(line.left - MIN_UNDERLINE_LENGTH // 2, 0), line.right + MIN_UNDERLINE_LENGTH // 2
        is_border = any(
            box.contains(line.center)
            and min(line.top - box.top, box.bottom - line.bottom) < 6
            and box.width < right - left + 2 * box.height
            for box in boxes
        )
        if (
            line.height <= 5
            and line.top > UNDERLINED_FIELD_HEIGHT
            and not is_border
            and not _is_corner(edges, left, line)
        ):
            box = Box(left, line.top - UNDERLINED_FIELD_HEIGHT, min(right, gradient.shape[1]), line.bottom)
            underlines.append(Proposal("underline", box))
    return underlines


def _is_corner(edges: Plane, left: int, line: Box) -> bool:
    """Return whether a vertical edge meets `line` at its end `left`, as in a table or an incomplete frame."""
    columns = edges[:, max(left - 8, 0) : left + 3]
    # A cursor starts above the line, so the rows begin directly at it.
    sides = columns[line.top - 14 : line.top], columns[line.bottom : line.bottom + 14]
    return any(side.size and side.any(1).all() for side in sides)


def extract_inputs(dp_image: Image, proposals: Sequence[Proposal]) -> tuple[Plane, Plane]:
    """Return a patch that shows each proposal with its surroundings, and a vector of its kind, size and position."""
    height, width = dp_image.shape[:2]
    patches = np.empty((len(proposals), PATCH_HEIGHT, PATCH_WIDTH, 3), np.uint8)
    geometry = []
    for patch, (kind, box) in zip(patches, proposals, strict=True):
        margin_y = min(box.height // 4 + 2, 10)
        margin_x = margin_y if box.width > 2.2 * box.height else min(box.height, 28)  # shows the adjacent letters
        size = box.width + 2 * margin_x, box.height + 2 * margin_y
        crop = cv2.getRectSubPix(
            dp_image, size, (box.left - margin_x + (size[0] - 1) / 2, box.top - margin_y + (size[1] - 1) / 2)
        )
        end_width = min(size[1], 60) * END_WIDTH // PATCH_HEIGHT
        if size[0] < end_width * PATCH_WIDTH / END_WIDTH:
            patch[:] = _resize_crop(crop, PATCH_WIDTH)
        else:
            patch[:, :END_WIDTH] = _resize_crop(crop[:, :end_width], END_WIDTH)
            patch[:, END_WIDTH:-END_WIDTH] = _resize_crop(crop[:, end_width:-end_width], PATCH_WIDTH - 2 * END_WIDTH)
            patch[:, -END_WIDTH:] = _resize_crop(crop[:, -end_width:], END_WIDTH)
        sizes = np.log([box.width / 80, box.height / 32, box.width / box.height / 2]).tolist()
        edge_distances = box.left, width - box.right, box.top / 4, (height - box.bottom) / 4
        positions = [min(distance / 40, 1) * 2 - 1 for distance in edge_distances]
        geometry.append([*(kind == name for name in get_args(ProposalKind)), *sizes, *positions])
    return patches, np.array(geometry, np.float32)


def _resize_crop(crop: Plane, width: int) -> Plane:
    is_enlarged = crop.shape[0] <= PATCH_HEIGHT and crop.shape[1] <= width
    return cv2.resize(crop, (width, PATCH_HEIGHT), interpolation=cv2.INTER_LINEAR if is_enlarged else cv2.INTER_AREA)
