"""One page of headless Chromium, with mobile emulation, behind a blocking interface that any thread may call."""

import asyncio
import base64
import io
import shlex
import shutil
import tempfile
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

from PIL import Image
from playwright.async_api import Dialog, Error, async_playwright

from benchmarks.harness.errors import BenchmarkError
from benchmarks.web_display.network import CommandPrefix

PIXELS_PER_DP = 3
CALL_TIMEOUT = 10
LOAD_TIMEOUT = 120

# Playwright already disables background networking, sync and component updates. No host name resolves either.
_CHROMIUM_FLAGS = (
    "--disable-gpu",
    # With only an emulated scale factor, each screenshot resizes the surface, which looks like a change of the page.
    f"--force-device-scale-factor={PIXELS_PER_DP}",
    "--disable-quic",
    "--disable-lcd-text",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
_USER_AGENT = "Mozilla/5.0 (Linux; Android 15; wv) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/156.0.0.0 Mobile"
_HOOKS_SCRIPT = Path(__file__).with_name("page_hooks.js").read_text(encoding="utf-8")

type TouchPoints = Sequence[tuple[float, float]]  # one position for each finger, in dp


class BrowserPage:
    """A context manager. `init_script` runs in every document, and `command_prefix` precedes Chromium's command.

    A call returns None if a JavaScript dialog blocks the page, or if a navigation interrupts the call.
    """

    def __init__(self, init_script: str = "", command_prefix: CommandPrefix = ()) -> None:
        self._init_script = init_script
        self._command_prefix = command_prefix
        self._loop = asyncio.new_event_loop()
        self._dialog_opened = asyncio.Event()
        self._last_thumbnail = ""
        self.dialog: Dialog | None = None
        self.change_count = 0  # increases whenever the page's pixels may have changed

    def __enter__(self) -> Self:
        if not (executable := shutil.which("chromium")):
            raise BenchmarkError("chromium is not on PATH. Install it, or add a link with that name.")
        with ExitStack() as stack:
            # Playwright communicates with Chromium through pipes, which work across network namespaces.
            launcher_path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "chromium")
            launcher_path.write_text(f'#!/bin/sh\nexec {shlex.join([*self._command_prefix, executable])} "$@"\n')
            launcher_path.chmod(0o700)
            thread = threading.Thread(target=self._loop.run_forever, daemon=True)
            thread.start()
            stack.callback(self._loop.close)
            stack.callback(thread.join)
            stack.callback(self._loop.call_soon_threadsafe, self._loop.stop)
            playwright = self._run(async_playwright().start())
            stack.callback(lambda: self._run(playwright.stop()))
            self._browser = self._run(playwright.chromium.launch(executable_path=launcher_path, args=_CHROMIUM_FLAGS))
            stack.callback(lambda: self._run(self._browser.close()))
            self._run(self._open_page())
            self._exit_stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exit_stack.close()

    def load_url(self, url: str, ready_condition: str = "true") -> None:
        """Load `url` as the only history entry, and wait until the JavaScript expression `ready_condition` is true."""
        self._run(self._page.goto(url, timeout=LOAD_TIMEOUT * 1000))
        self._run(self._page.wait_for_function(ready_condition, timeout=LOAD_TIMEOUT * 1000))
        self.send_command("Page.resetNavigationHistory")
        self.change_count += 1

    def evaluate(self, expression: str, argument: Any = None) -> Any:
        return self._call(lambda: self._page.evaluate(expression, argument))

    def call_hook(self, name: str, *arguments: Any) -> Any:
        """Call a method of `webViewHooks` in page_hooks.js."""
        return self.evaluate("([name, values]) => webViewHooks[name](...values)", [name, list(arguments)])

    def send_command(self, method: str, **parameters: Any) -> Any:
        """Send a command of the Chrome DevTools Protocol."""
        return self._call(lambda: self._session.send(method, parameters))

    def set_viewport_size(self, width: int, height: int) -> None:
        """`width` and `height` are in dp."""
        self.send_command(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=PIXELS_PER_DP,
            mobile=True,
            screenOrientation={"type": "portraitPrimary", "angle": 0},
        )

    def capture_screenshot(self) -> Image.Image | None:
        response = self.send_command("Page.captureScreenshot", optimizeForSpeed=True)
        return response and Image.open(io.BytesIO(base64.b64decode(response["data"]))).convert("RGB")

    def perform_touch(self, path: Sequence[tuple[float, TouchPoints]], *, is_sequential: bool = False) -> None:
        """Touch, move and release. Each entry of `path` is a time, in seconds from the start, and the positions.

        With `is_sequential`, each event is acknowledged before the next, so that CPU load cannot coalesce the moves.
        """
        scale = self.evaluate("visualViewport.scale") or 1
        timeout = LOAD_TIMEOUT if is_sequential else CALL_TIMEOUT
        self._call(lambda: self._send_touch_events(path, scale, is_sequential), timeout)
        self.wait_for_frame()

    def press_key(self, key: str) -> None:
        """`key` is a Playwright key name, such as "Enter" or "Control+a"."""
        self._call(lambda: self._page.keyboard.press(key))
        self.wait_for_frame()

    def type_text(self, text: str) -> None:
        for character in text:
            self._call(lambda character=character: self._page.keyboard.type(character))
        self.wait_for_frame()

    def insert_text(self, text: str) -> None:
        """Insert `text` without key events, as a paste does."""
        self._call(lambda: self._page.keyboard.insert_text(text))
        self.wait_for_frame()

    def go_back(self) -> bool:
        """Start the navigation to the previous history entry. Return False if there is none."""
        history = self.send_command("Page.getNavigationHistory")
        if not history or not history["currentIndex"]:
            return False
        self.send_command("Page.navigateToHistoryEntry", entryId=history["entries"][history["currentIndex"] - 1]["id"])
        return True

    def close_dialog(self, is_accepted: bool, text: str = "") -> None:
        dialog, self.dialog = self.dialog, None
        self._loop.call_soon_threadsafe(self._dialog_opened.clear)
        self._run(dialog.accept(text) if is_accepted else dialog.dismiss())
        self.wait_for_frame()

    def wait_for_frame(self) -> None:
        self.call_hook("waitForFrame")
        self.change_count += 1

    def _run[T](self, coroutine: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def _call[T](self, start_call: Callable[[], Awaitable[T]], timeout: float = CALL_TIMEOUT) -> T | None:
        return None if self.dialog else self._run(self._call_until_dialog(start_call, timeout))

    async def _call_until_dialog[T](self, start_call: Callable[[], Awaitable[T]], timeout: float) -> T | None:
        call, dialog_wait = asyncio.ensure_future(start_call()), asyncio.ensure_future(self._dialog_opened.wait())
        done, pending = await asyncio.wait((call, dialog_wait), timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        for task in pending:
            task.cancel()
        with suppress(Error):
            return call.result() if call in done else None
        return None

    async def _send_touch_events(
        self, path: Sequence[tuple[float, TouchPoints]], scale: float, is_sequential: bool
    ) -> None:
        """By default no event waits for an acknowledgement: under CPU load, a tap would become a long press."""
        start_time, requests = time.time(), []
        event_types = ["touchStart", *["touchMove"] * (len(path) - 1), "touchEnd"]
        for event_type, (offset, points) in zip(event_types, [*path, (path[-1][0], ())], strict=True):
            await asyncio.sleep(start_time + offset - time.time())
            touch_points = [{"x": x / scale, "y": y / scale, "id": index} for index, (x, y) in enumerate(points)]
            # Chromium computes the fling velocity from the timestamps.
            parameters = {"type": event_type, "touchPoints": touch_points, "timestamp": start_time + offset}
            requests.append(asyncio.create_task(self._session.send("Input.dispatchTouchEvent", parameters)))
            if is_sequential:
                await requests[-1]
        await asyncio.gather(*requests, return_exceptions=True)

    async def _open_page(self) -> None:
        context = await self._browser.new_context(
            no_viewport=True, has_touch=True, user_agent=_USER_AGENT, locale="en-US", timezone_id="UTC"
        )
        await context.add_init_script(_HOOKS_SCRIPT + self._init_script)
        self._page = await context.new_page()
        self._page.on("dialog", self._handle_dialog)
        self._session = await context.new_cdp_session(self._page)
        # The screencast is silent while the page is still, and its small frames serve only to detect a change.
        self._session.on("Page.screencastFrame", self._handle_thumbnail)
        await self._session.send("Page.startScreencast", {"format": "jpeg", "quality": 80, "maxWidth": 360})

    def _handle_dialog(self, dialog: Dialog) -> None:
        self.dialog = dialog
        self._dialog_opened.set()

    async def _handle_thumbnail(self, event: dict[str, Any]) -> None:
        # A screenshot also produces a frame, which equals the previous one.
        if event["data"] != self._last_thumbnail:
            self._last_thumbnail = event["data"]
            self.change_count += 1
        with suppress(Error):
            await self._session.send("Page.screencastFrameAck", {"sessionId": event["sessionId"]})
