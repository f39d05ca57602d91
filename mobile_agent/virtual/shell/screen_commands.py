"""Emulates the programs that read the screen: `screencap`, `uiautomator` and `wm`."""

import contextlib
import io
import struct
import time

from PIL import Image

from mobile_agent.virtual.phone_state import PhoneState
from mobile_agent.virtual.shell.program_io import CommandResult, get_option_value, make_error, make_output

COVER_DISPLAY_ID, MAIN_DISPLAY_ID = "4619827677550801152", "4619827677550801153"

_MULTIPLE_DISPLAYS_WARNING = make_output(
    "[Warning] Multiple displays were found, but no display id was specified! Defaulting to the first display found, "
    "however this default is not guaranteed to be consistent across captures.",
    "A display id should be specified.",
    'See "dumpsys SurfaceFlinger --display-id" for valid display IDs.',
).stdout
_RAW_MODE_BY_PIXEL_FORMAT = {1: "RGBX", 2: "RGBX", 3: "RGB"}
_PIXEL_FORMAT_RGB_565 = 4
_XML_DECLARATION = "<?xml version='1.0' encoding='UTF-8' standalone='yes' ?>"
_BLANK_NODE = '<node index="0" text="" class="android.widget.FrameLayout" bounds="[0,0][{},{}]" />'


def get_active_display_id(state: PhoneState) -> str:
    return COVER_DISPLAY_ID if state.conditions.foldable and state.conditions.folded else MAIN_DISPLAY_ID


def run_screencap(state: PhoneState, arguments: list[str], stdin: bytes) -> CommandResult:
    conditions = state.conditions
    requested_id = get_option_value(arguments, "-d")
    path = next((argument for argument in arguments if argument.startswith("/")), None)
    is_png = "-p" in arguments or (path or "").endswith(".png")
    display_id = requested_id or (COVER_DISPLAY_ID if conditions.foldable else MAIN_DISPLAY_ID)
    with state.capture_lock if conditions.queue_captures else contextlib.nullcontext():
        end_time = time.monotonic() + max(conditions.raw_seconds, conditions.png_seconds if is_png else 0)
        with state.lock:
            state.record_event("capture", "png" if is_png else "raw")
            image = _capture_display(state, display_id)
        data = _encode_image(state, image, is_png) if image else b""
        if (remaining_seconds := end_time - time.monotonic()) > 0:
            time.sleep(remaining_seconds)
    if not data:
        return make_error("Capturing failed.") if conditions.secure_capture == "error" else CommandResult()
    if state.consume_fault("cut_captures"):
        data = data[: len(data) // 2]
    if path:
        state.files[path], data = data, b""
    return CommandResult(data, _MULTIPLE_DISPLAYS_WARNING if conditions.foldable and not requested_id else b"")


def _capture_display(state: PhoneState, display_id: str) -> Image.Image | None:
    """Return the content of `display_id`, or None if a secure window makes the capture fail."""
    conditions, size = state.conditions, state.display.size
    if conditions.asleep or display_id != get_active_display_id(state) or state.consume_fault("black_frames"):
        return Image.new("RGB", size)
    if conditions.locked:
        return Image.new("RGB", size, "midnightblue")
    if not (state.is_secure or state.is_secure_keyboard_shown):
        return state.display.render_screen()
    if conditions.secure_capture in ("empty", "error"):
        return None
    image = Image.new("RGB", size)
    if conditions.secure_capture == "bars":
        image.paste(state.display.render_screen().crop((0, 0, size[0], size[1] // 30)))
    return image


def _encode_image(state: PhoneState, image: Image.Image, is_png: bool) -> bytes:
    """Return `image` in the output format of screencap.

    The last result is cached, because the virtual phone shares the CPU with the agent that a benchmark measures.
    """
    conditions = state.conditions
    size = image.size
    if conditions.captures_physical_size and conditions.physical_size:
        size = conditions.physical_size[::-1] if image.width > image.height else conditions.physical_size
    cache_key = (is_png, size, conditions.pixel_format, conditions.sdk)
    cached_image, data = state.capture_cache.get(cache_key, (None, b""))
    if cached_image is not image:
        scaled_image = image if size == image.size else image.resize(size)
        if is_png:
            data = _encode_png(scaled_image)
        else:
            data = _encode_raw(scaled_image, conditions.pixel_format, conditions.sdk)
        state.capture_cache[cache_key] = image, data
    return data


def _encode_png(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def _encode_raw(image: Image.Image, pixel_format: int, sdk: int) -> bytes:
    header = struct.pack("<IIII", *image.size, pixel_format, 1)[: 16 if sdk >= 28 else 12]
    if pixel_format in _RAW_MODE_BY_PIXEL_FORMAT:
        return header + image.tobytes("raw", _RAW_MODE_BY_PIXEL_FORMAT[pixel_format])
    if pixel_format == _PIXEL_FORMAT_RGB_565:
        import numpy as np

        red, green, blue = np.moveaxis(np.asarray(image, np.uint16), 2, 0)
        return header + bytes((red >> 3 << 11 | green >> 2 << 5 | blue >> 3).astype("<u2").tobytes())
    return header + image.convert("RGBA").tobytes("raw", "BGRA")


def run_uiautomator(state: PhoneState, arguments: list[str], stdin: bytes) -> CommandResult:
    conditions = state.conditions
    if arguments[0] != "dump":
        return make_error(f"Unknown command: {arguments[0]}")
    path = next((argument for argument in arguments if argument.startswith("/")), "/sdcard/window_dump.xml")
    fault = "null_root" if state.consume_fault("null_roots") else conditions.dump_fault
    if fault == "killed" or not state.dump_lock.acquire(blocking=False):
        return make_error("Killed", exit_code=137)
    try:
        settings, initial_rotation = state.settings, state.rotation
        if services := settings.get("enabled_accessibility_services"):
            state.record_event("accessibility_suspended", services)
        # The delay comes first: uiautomator starts and waits for an idle UI before it reads the tree.
        time.sleep(conditions.dump_seconds)
        with state.lock:
            state.record_event("dump")
            xml, size = state.display.dump_ui_tree(), state.display.size
            if settings["accelerometer_rotation"] == "0":
                settings["user_rotation"] = str(initial_rotation)
    finally:
        state.dump_lock.release()
    if fault == "busy":
        return make_output("ERROR: could not get idle state.")
    if fault == "null_root" or not state.is_interactive:
        return make_output("ERROR: null root node returned by UiTestAutomationBridge.")
    if fault == "empty":
        xml = f'{_XML_DECLARATION}<hierarchy rotation="0" />'
    if fault == "blank":
        xml = f'{_XML_DECLARATION}<hierarchy rotation="0">{_BLANK_NODE.format(*size)}</hierarchy>'
    trailer = f"UI hierchary dumped to: {path}"  # the misspelling is Android's
    if path == "/dev/tty":
        return make_output(trailer if conditions.terse else xml + trailer)
    state.files[path] = xml.encode(errors="replace")
    return make_output(trailer)


def run_wm(state: PhoneState, arguments: list[str], stdin: bytes) -> CommandResult:
    conditions = state.conditions
    if arguments == ["dismiss-keyguard"]:
        conditions.locked = conditions.locked and (conditions.pin or conditions.asleep)
        return CommandResult()
    if arguments == ["density"]:
        return make_output("Physical density: 420")
    if arguments != ["size"]:
        return make_error(f"Unknown command: {arguments[0]}", exit_code=255)
    with state.lock:
        size = "{}x{}".format(*sorted(state.display.size))
    if conditions.physical_size:
        return make_output("Physical size: {}x{}".format(*conditions.physical_size), f"Override size: {size}")
    return make_output(f"Physical size: {size}")
