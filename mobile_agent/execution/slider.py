"""Executes `SetSlider`: moves the thumb and, for a value, reads the shown number back and corrects the position."""

from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal

from controller.actions import Action, Drag, SetSlider, Tap, Target
from controller.errors import ActionFailed
from mobile_agent.execution.device_input import InputSender
from mobile_agent.execution.effect import HandlerResult
from mobile_agent.execution.grounding import resolve_target
from mobile_agent.observation.models import Observation
from mobile_agent.observation.observer import ScreenObserver
from mobile_agent.safety.staleness import is_same_page
from perception.geometry import intersects_any
from perception.query.sliders import ShownNumber, Slider, find_slider, find_slider_numbers
from perception.screen import Box, Point

MAX_MOVES = 10
_FRACTION_TOLERANCE = 0.01
_END_MARGIN = 0.05
_PROBE_DISTANCE = 0.2  # of the track; moves a slider that has five steps


@dataclass
class _Adjustment:
    slider: Slider
    observation: Observation
    thumb: Point  # if the thumb is not distinguishable, a point on the track


class SliderSetter:
    def __init__(self, sender: InputSender, observer: ScreenObserver, device_actions: Collection[type[Action]]) -> None:
        self._sender = sender
        self._observer = observer
        self._can_drag = Drag in device_actions

    def set_slider(self, action: SetSlider, observation: Observation) -> HandlerResult:
        observation = self._observer.merge_ui_tree(observation)
        point, element = resolve_target(observation.screen, action)
        is_on_element = element is not None and element.box.contains(point)
        slider = find_slider(observation.screen, element.box if element and is_on_element else Box(*point, *point))
        if slider is None:
            raise ActionFailed("There is no slider at that target. Target its thumb, or use drag.")
        adjustment = _Adjustment(
            slider, observation, slider.get_point(0.5 if slider.fraction is None else slider.fraction)
        )
        if action.value is not None:
            return self._set_value(adjustment, Decimal(str(action.value)))
        assert action.fraction is not None
        if slider.fraction is not None and abs(slider.fraction - action.fraction) <= _FRACTION_TOLERANCE:
            return HandlerResult("It is at that position already.", observation)
        self._move_thumb(adjustment, action.fraction)
        return HandlerResult(after=adjustment.observation)

    def _set_value(self, adjustment: _Adjustment, expected: Decimal) -> HandlerResult:
        initial_numbers = find_slider_numbers(adjustment.observation.screen, adjustment.slider)
        if [number.value for number in initial_numbers] == [expected]:
            return HandlerResult(f"It shows {expected.normalize():f} already.", adjustment.observation)
        initial_fraction = adjustment.slider.fraction
        fraction: float | None = _guess_fraction(initial_numbers, initial_fraction, expected)
        samples: dict[float, Decimal] = {}  # the value shown at each position
        value_box: Box | None = None
        for move_count in range(MAX_MOVES):
            if fraction is None:
                break
            self._move_thumb(adjustment, fraction)
            shown = self._read_value(adjustment, initial_numbers, value_box)
            if shown is None:
                if move_count >= 2 and not samples:
                    break
                fraction = _get_probe_fraction(fraction, 2 * _PROBE_DISTANCE if not samples else 0.02)
                continue
            if shown.value == expected:
                return HandlerResult(f"It now shows {expected.normalize():f}.", adjustment.observation)
            replaced_numbers = [number for number in initial_numbers if intersects_any(number.box, [shown.box])]
            if not samples and initial_fraction is not None and len(replaced_numbers) == 1:
                samples[initial_fraction] = replaced_numbers[0].value
            samples[fraction], value_box = shown.value, shown.box
            fraction = _estimate_fraction(samples, expected, adjustment.slider)
        if not samples:
            raise ActionFailed("The slider was moved, but no number near it changed. Give fraction instead of value.")
        shown = self._read_value(adjustment, initial_numbers, value_box)
        nearest_fraction = min(samples, key=lambda position: abs(samples[position] - expected))
        nearest_error = abs(samples[nearest_fraction] - expected)
        if shown is None or abs(shown.value - expected) > nearest_error:
            self._move_thumb(adjustment, nearest_fraction)
            shown = self._read_value(adjustment, initial_numbers, value_box)
        actual = f"It now shows {shown.value:f}" if shown else "Its number is unreadable now"
        if shown and abs(shown.value - expected) <= nearest_error:
            actual += ", the nearest value found"
        raise ActionFailed(f"The slider did not reach value={expected.normalize():f}. {actual}.")

    def _move_thumb(self, adjustment: _Adjustment, fraction: float) -> None:
        """Drag the thumb. If that changes nothing, tap the track, which also moves most sliders."""
        slider, before = adjustment.slider, adjustment.observation
        end = slider.get_point(fraction)
        start = adjustment.thumb
        gestures: list[Action] = [Tap(point=end)]
        if self._can_drag and start != end:
            # The ends of the track are estimates, so a drag to either goes beyond it.
            x, y = slider.get_point(fraction + _END_MARGIN * ((fraction == 1) - (fraction == 0)))
            width, height = before.screen.size
            gestures.insert(
                0, Drag(point=start, to=Target(point=(min(max(x, 0), width - 1), min(max(y, 0), height - 1))))
            )
        for gesture in gestures:
            after = self._sender.send_input_and_observe(gesture, before)
            if self._observer.find_changes(before, after.frame):
                break
        adjustment.observation = self._observer.merge_ui_tree(after)
        moved_slider = find_slider(after.screen, slider.box)
        # The gate authorized touches on this slider only.
        if after.state.app != before.state.app or (after.screen.overlay is not None and before.screen.overlay is None):
            raise ActionFailed("The slider was moved, and then a pop-up or another app covered it.")
        if moved_slider is None and not is_same_page(before, after):
            raise ActionFailed("The slider was moved, and then its page closed.")
        adjustment.thumb = end
        if moved_slider and moved_slider.fraction is not None:
            adjustment.thumb = moved_slider.get_point(moved_slider.fraction)

    def _read_value(
        self, adjustment: _Adjustment, initial_numbers: list[ShownNumber], value_box: Box | None
    ) -> ShownNumber | None:
        """Return the number that has changed. Unchanged ones are the labels of the range, or belong to other rows."""
        for tree_timeout in (0, None):
            adjustment.observation = self._observer.merge_ui_tree(adjustment.observation, tree_timeout)
            numbers = find_slider_numbers(adjustment.observation.screen, adjustment.slider)
            changed_numbers = [
                number
                for number in numbers
                if not any(
                    number.value == old.value and intersects_any(number.box, [old.box]) for old in initial_numbers
                )
            ]
            # The slider may have returned to its initial value.
            numbers_at_box = [number for number in numbers if value_box and intersects_any(number.box, [value_box])]
            if candidates := changed_numbers or numbers_at_box:
                return candidates[0]
        return None


def _get_probe_fraction(fraction: float, distance: float) -> float:
    return fraction + distance if fraction < 0.5 else fraction - distance


def _guess_fraction(numbers: list[ShownNumber], fraction: float | None, expected: Decimal) -> float:
    """Return the first position to try. Most scales start at 0, and a probe near the thumb avoids extreme settings."""
    if fraction is None:
        return 0.5
    guess = fraction * float(expected / numbers[0].value) if numbers and numbers[0].value else fraction
    is_useful = 0 <= guess <= 1 and abs(guess - fraction) > 2 * _FRACTION_TOLERANCE
    return guess if is_useful else _get_probe_fraction(fraction, _PROBE_DISTANCE)


def _estimate_fraction(samples: dict[float, Decimal], expected: Decimal, slider: Slider) -> float | None:
    """Interpolate the position of `expected` from `samples`. Return None if no untried position can show it."""
    below, above = (
        sorted(
            ((abs(value - expected), fraction) for fraction, value in samples.items() if (value < expected) == is_below)
        )
        for is_below in (True, False)
    )
    if below and above:
        nearest_below, nearest_above = ([f for error, f in side if error == side[0][0]] for side in (below, above))
        first, second = min(
            ((a, b) for a in nearest_below for b in nearest_above), key=lambda pair: abs(pair[0] - pair[1])
        )
    else:
        first, second = min(samples), max(samples)
    if samples[first] == samples[second]:
        estimate = _get_probe_fraction(first, 2 * _PROBE_DISTANCE)
    else:
        estimate = first + (second - first) * float((expected - samples[first]) / (samples[second] - samples[first]))
    tried_points = {slider.get_point(fraction) for fraction in samples}
    nearest = min(samples, key=lambda fraction: abs(samples[fraction] - expected))
    next_pixel = nearest + (1 if estimate > nearest else -1) / slider.length
    candidates = (min(max(fraction, 0), 1) for fraction in (estimate, next_pixel))
    return next((fraction for fraction in candidates if slider.get_point(fraction) not in tried_points), None)
