"""Turns a frame into an `Observation`, on one background thread, because OCR uses every core."""

import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, wait
from dataclasses import replace

from controller.concurrency import TaskScope, create_completed_future, start_daemon_thread, wait_for_result
from controller.device import DeviceState, Frame
from mobile_agent.observation.models import Observation
from mobile_agent.observation.tree_fetcher import TreeFetcher
from perception.diff import find_changed_regions
from perception.perceiver import Perceiver
from perception.screen import MaskedScreen, Screen


class FrameParser:
    def __init__(
        self,
        perceiver: Perceiver,
        get_device_state: Callable[[], DeviceState],
        tree_fetcher: TreeFetcher,
        mask_screen: Callable[[Screen, str], MaskedScreen],
        scope: TaskScope,
        check_cancelled: Callable[[], None],
        *,
        use_tree: bool,
    ) -> None:
        """`mask_screen` receives a screen and its app's ID, and returns the screen with secrets masked."""
        self._perceiver = perceiver
        self._screen_parser = perceiver.create_parser()
        self._get_device_state = get_device_state
        self._tree_fetcher = tree_fetcher
        self._mask_screen = mask_screen
        self._scope = scope
        self._check_cancelled = check_cancelled
        self._use_tree = use_tree
        self._skip_slow_tree = False
        self._executor = scope.create_serial_executor()
        self._model_loading: Future[object] | None = None

    @property
    def has_ocr(self) -> bool:
        return self._perceiver.has_ocr

    @property
    def is_loading_ocr(self) -> bool:
        return self._perceiver.mode != "tree" and not self._perceiver.has_loaded_models

    def start_model_loading(self, delay: float = 0) -> Future[object]:
        """Load the models in the background after `delay` seconds, unless that has been started already."""

        def load_models() -> object:
            time.sleep(delay)
            return self._perceiver.load_models()

        # The models are shared between runs, so a run that ends early does not cancel or await their download.
        self._model_loading = self._model_loading or start_daemon_thread(load_models)
        return self._model_loading

    def warm_up_models(self, frame: Frame, delay: float) -> None:
        """Load the models after `delay` seconds and run them on `frame`, because their first run is the slowest."""

        model_loading = self.start_model_loading(delay)

        def analyze_frame() -> None:
            wait_for_result(model_loading, self._check_scope)
            self._screen_parser.analyze_pixels(frame.image)

        self._executor.submit(analyze_frame)

    def get_device_state(self) -> DeviceState:
        return self._get_device_state()

    def set_tree_policy(self, *, skip_slow_tree: bool) -> None:
        """With `skip_slow_tree`, a device with slow dumps is asked for a UI tree only by `merge_ui_tree`."""
        self._skip_slow_tree = skip_slow_tree

    def start_parsing(self, frame: Frame, previous: Observation | None = None) -> Future[Observation]:
        """Parse `frame` in the background. If its pixels equal those of `previous`, reuse that screen."""
        if previous and not find_changed_regions(previous.frame.image, frame.image):
            return self._scope.submit(lambda: replace(previous, state=self._get_device_state()))
        wait_for_result(self.start_model_loading(), self._check_cancelled)
        return self._executor.submit(self._create_observation, frame)

    def parse_frame(self, frame: Frame) -> Observation:
        return wait_for_result(self.start_parsing(frame), self._check_cancelled)

    def create_unparsed_observation(self, frame: Frame) -> Observation:
        no_tree: Future[str | None] = create_completed_future(None)
        return Observation(
            frame, Screen(frame.image, ()), self._get_device_state(), no_tree, self._mask_screen, is_parsed=False
        )

    def request_fresh_tree(self, observation: Observation) -> Observation:
        """Return `observation` with the current device state, and with a new UI tree request instead of its tree."""
        request = self._tree_fetcher.request_tree()
        screen = replace(observation.screen, tree=None)
        return replace(observation, screen=screen, state=self._get_device_state(), tree=request)

    def prefetch_ui_tree(self) -> Future[str | None] | None:
        return self._tree_fetcher.prefetch_tree() if self._use_tree and self.has_ocr else None

    def merge_ui_tree(self, observation: Observation, timeout: float | None) -> Observation:
        """See `ScreenObserver.merge_ui_tree`."""
        if observation.screen.tree:
            return observation
        if timeout and not self._tree_fetcher.has_last_dump_failed:
            pending_request = observation.tree or self._tree_fetcher.request_tree()
            observation = observation if observation.tree else replace(observation, tree=pending_request)
            wait([pending_request], timeout)
        if timeout is not None and not (observation.tree and observation.tree.done()):
            return observation
        request, screen = observation.tree or self._tree_fetcher.request_tree(), observation.screen
        if tree := wait_for_result(request, self._check_cancelled):
            parsing = self._executor.submit(self.parse_screen, observation.frame, observation.state, tree)
            screen = wait_for_result(parsing, self._check_cancelled)
        elif observation.tree:
            return observation
        return replace(observation, screen=screen, tree=request)

    def parse_screen(self, frame: Frame, state: DeviceState, tree: str | None) -> Screen:
        """Parse `frame` on the calling thread."""
        screen = self._screen_parser.parse_screen(
            frame.image, tree, lambda screen: self._mask_screen(screen, state.app)
        )
        # A message may quote a screen that is never recorded, so redaction must learn how OCR has read each secret.
        self._mask_screen(screen, state.app)
        return screen

    def _check_scope(self) -> None:
        if self._scope.cancelled.is_set():
            raise CancelledError

    def _create_observation(self, frame: Frame) -> Observation:
        state_request, tree_request = self._scope.submit(self._get_device_state), self._request_tree_if_useful()
        if self.has_ocr:
            self._screen_parser.analyze_pixels(frame.image)
        tree = tree_request.result() if tree_request and (tree_request.done() or not self.has_ocr) else None
        state = state_request.result()
        return Observation(frame, self.parse_screen(frame, state, tree), state, tree_request, self._mask_screen)

    def _request_tree_if_useful(self) -> Future[str | None] | None:
        if not self._use_tree:
            return create_completed_future(None)
        # Merging validates a tree against the OCR text. Without OCR, each frame needs its own tree.
        if not self.has_ocr:
            return self._tree_fetcher.request_tree()
        if self._skip_slow_tree and (self._tree_fetcher.is_slow or self._tree_fetcher.is_prefetching):
            return None
        return self._tree_fetcher.get_or_request_tree()
