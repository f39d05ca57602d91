"""Detects controls: classifies each proposed box with the small network that `training/controls` produces."""

from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import onnxruntime

from perception.controls.frames import compute_gradient, find_frames
from perception.controls.proposals import Proposal, extract_inputs, find_proposals
from perception.geometry import get_containment_ratio
from perception.image_processing import Plane
from perception.scaled_image import ScaledImage
from perception.screen import Box, Role, State

MODEL_PATH = Path(__file__).with_name("detector.onnx")
# An incorrect role or state misleads the guard and assertions more than a missing one does.
MIN_CONFIDENCE_BY_ROLE: dict[Role, float] = {
    "button": 0.8,
    "text_field": 0.94,
    "toggle": 0.975,
    "slider": 0.9,
    "tab": 0.9,
    "key": 0.9,
}
MIN_STATE_CONFIDENCE = 0.9


class Control(NamedTuple):
    role: Role
    box: Box
    confidence: float = 1
    state: State | None = None  # of a toggle; None if it is uncertain
    shape: str = ""  # of a toggle: "switch", "checkbox" or "radio"


class ControlLayout(NamedTuple):
    controls: list[Control]
    frames: list[Box]  # with or without a role


class ControlDetector:
    def __init__(self, model_path: Path = MODEL_PATH) -> None:
        options = onnxruntime.SessionOptions()
        # The network runs concurrently with OCR, which needs the other cores.
        options.intra_op_num_threads = 1
        model = model_path.read_bytes()
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        class_names = self._session.get_modelmeta().custom_metadata_map["classes"].split(",")
        self._classes = [name.split(":") for name in class_names]  # [role] or [role, state, shape]
        self._role_matrix = np.array([[parts[0] == role for parts in self._classes] for role in MIN_CONFIDENCE_BY_ROLE])

    def detect_controls(self, screenshot: ScaledImage) -> ControlLayout:
        """Return the controls whose role is certain, and the frames. All boxes are in pixels."""
        gradient = compute_gradient(screenshot.dp_image)
        frames = find_frames(gradient)
        controls: list[Control] = []
        for control in self._classify_proposals(
            screenshot, find_proposals(gradient, frames, screenshot.status_bar_height)
        ):
            if control.box.area and not any(_is_duplicate(control, other) for other in controls):
                controls.append(control)
        return ControlLayout(controls, [screenshot.to_pixels(frame) for frame in frames])

    def _classify_proposals(self, screenshot: ScaledImage, proposals: list[Proposal]) -> list[Control]:
        """Return the certain controls, in the order in which they take precedence over one that they overlap."""
        if not proposals:
            return []
        patches, geometry = extract_inputs(screenshot.dp_image, proposals)
        (probabilities,) = self._session.run(None, {"patches": patches, "geometry": geometry})
        candidates = []
        for proposal, row, role_scores in zip(
            proposals, probabilities, probabilities @ self._role_matrix.T, strict=True
        ):
            role, confidence = list(MIN_CONFIDENCE_BY_ROLE)[role_scores.argmax()], float(role_scores.max())
            if confidence >= MIN_CONFIDENCE_BY_ROLE[role]:
                control = Control(role, screenshot.to_pixels(proposal.box), confidence)
                # The box of an underline or an app bar is only an estimate. The thumb of a switch resembles a toggle.
                rank = (
                    proposal.kind in ("underline", "app_bar"),
                    -(control.box.area if role == "toggle" else confidence),
                )
                candidates.append((rank, self._add_toggle_state(control, row) if role == "toggle" else control))
        return [control for _, control in sorted(candidates, key=lambda candidate: candidate[0])]

    def _add_toggle_state(self, control: Control, probabilities: Plane) -> Control:
        toggle_classes = [(float(p), parts) for p, parts in zip(probabilities, self._classes, strict=True) if parts[1:]]
        _, (_, state, shape) = max(toggle_classes)
        state_probability = sum(probability for probability, parts in toggle_classes if parts[1] == state)
        is_certain = state_probability >= MIN_STATE_CONFIDENCE * control.confidence
        return control._replace(state=cast(State, state) if is_certain else None, shape=shape)


def _is_duplicate(first: Control, second: Control) -> bool:
    """Return whether two controls mostly overlap. A small control inside a large one of another role is distinct."""
    small, large = sorted((first.box, second.box), key=lambda box: box.area)
    is_nested = first.role != second.role and 3 * small.area < large.area and "slider" not in (first.role, second.role)
    return not is_nested and get_containment_ratio(small, large) > 0.5
