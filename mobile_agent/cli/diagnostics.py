"""The checks of `mobile-agent doctor`: the driver's device checks, then OCR, then each model."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from agents.llm.endpoint import Endpoint
from controller.device import Device
from controller.diagnostics import CheckOutcome, CheckResult, DiagnosticsContext
from mobile_agent.errors import HANDLED_ERRORS, UsageError, classify_error
from mobile_agent.runtime.device_lease import acquire_device_lease
from mobile_agent.runtime.drivers import create_device_options, get_driver
from mobile_agent.runtime.factory import create_perceiver, resolve_endpoint
from mobile_agent.settings import Settings
from perception.perceiver import Perceiver

_SAMPLE_TEXT = "Airplane"
_COORDINATE_UNITS = {"pixels": "pixels", "1000": "thousandths of the screen"}


def run_diagnostics(settings: Settings, should_restore_keyboard: bool = False) -> Iterator[CheckResult]:
    """Yield the result of each check as soon as it has run."""
    context = DiagnosticsContext(
        requires_tree=settings.perception == "tree",
        should_restore_keyboard=should_restore_keyboard,
        run_check=_run_check,
        check_screenshot=_check_screenshot,
        try_acquire_lease=_try_acquire_lease,
    )
    yield from get_driver(settings.device).run_diagnostics(create_device_options(settings), context)
    yield _run_check("OCR", lambda: _check_ocr(settings))
    yield from _check_models(settings)


def _run_check(name: str, check: Callable[[], CheckOutcome]) -> CheckResult:
    try:
        return CheckResult(name, *check())
    except KeyboardInterrupt:
        raise
    except HANDLED_ERRORS as error:
        return CheckResult(name, "fail", classify_error(error)[1])


@contextmanager
def _try_acquire_lease(device: Device) -> Iterator[bool]:
    """Hold the lease of `device` and yield True, or yield False if a run holds it."""
    with ExitStack() as stack:
        try:
            stack.enter_context(acquire_device_lease(device))
            has_lease = True
        except UsageError:
            has_lease = False
        yield has_lease


def _check_screenshot(device: Device) -> CheckOutcome:
    # Imports OpenCV, or raises an error that names the missing system libraries.
    Perceiver().create_parser()
    start_time = time.monotonic()
    height, width = device.capture().image.shape[:2]
    return "ok", f"{width}x{height} in {time.monotonic() - start_time:.2f} s"


def _check_ocr(settings: Settings) -> CheckOutcome:
    if settings.perception == "tree":
        return "ok", "not needed with --perception tree"
    notices: list[str] = []
    perceiver = create_perceiver(settings.model_copy(update={"caption_model": None}), notices.append)
    if not perceiver.has_ocr:
        return "warn", notices[-1]
    import cv2
    import numpy as np

    image = np.full((1170, 540, 3), 255, np.uint8)
    cv2.putText(image, _SAMPLE_TEXT, (60, 400), cv2.FONT_HERSHEY_SIMPLEX, 1, (0, 0, 0), 2, cv2.LINE_AA)
    if _SAMPLE_TEXT not in perceiver.create_parser().parse_screen(image).text:
        return "fail", f"The weights load, but do not recognize the sample text {_SAMPLE_TEXT!r}. Download them again."
    return "ok", "the weights load and recognize text"


def _check_models(settings: Settings) -> Iterator[CheckResult]:
    """Check each distinct endpoint that an enabled agent uses."""
    model_choices = [
        settings.decision_model,
        *[settings.planning_model] * settings.planning_switch,
        *[settings.reflection_model] * settings.reflection_switch,
    ]
    decision_endpoint, *other_endpoints = (resolve_endpoint(settings, choice) for choice in model_choices)
    if decision_endpoint is None:
        yield CheckResult("Model", "warn", "No model is set, so only flows of plain steps run. Set one with --model.")
        return
    yield from _check_model(decision_endpoint, settings, is_decision_model=True)
    for endpoint in dict.fromkeys(other_endpoints):
        if endpoint and endpoint != decision_endpoint:
            yield from _check_model(endpoint, settings, is_decision_model=False)


def _check_model(endpoint: Endpoint, settings: Settings, is_decision_model: bool) -> Iterator[CheckResult]:
    from agents.llm.probe import probe_model

    images = settings.images if is_decision_model else False
    probe_result = probe_model(endpoint, coordinates=settings.coordinates, images=images)
    if probe_result.error:
        yield CheckResult("Model", "fail", probe_result.error)
        return
    yield CheckResult("Model", "ok", f"{endpoint.model} responds at {endpoint.resolve_address().host}")
    if probe_result.supports_images is False:
        yield CheckResult("Vision", "fail", probe_result.advice)
    elif probe_result.supports_images:
        yield CheckResult("Vision", "ok", "the model supports image input")
        if probe_result.advice:
            yield CheckResult("Coordinates", "warn", probe_result.advice)
        else:
            units = _COORDINATE_UNITS[probe_result.assumed_coordinates]
            yield CheckResult("Coordinates", "ok", f"the model returns points in {units}")
