"""The display names of the phone's apps, which only a program that runs on the phone can read."""

import logging
import threading
from collections.abc import Collection

from controller.android.scrcpy.errors import ScrcpyError
from controller.android.scrcpy.server import ScrcpyServer

_logger = logging.getLogger(__name__)


class AppLabels:
    def __init__(self, server: ScrcpyServer) -> None:
        self.labels: dict[str, str] = {}  # by package; empty until `load_labels` has succeeded
        self._server = server
        self._lock = threading.Lock()
        self._queried_packages: set[str] = set()

    def load_labels(self, packages: Collection[str]) -> None:
        """Query the phone, unless that was already tried for all of `packages`."""
        with self._lock:
            if self._queried_packages.issuperset(packages):
                return
            try:
                labels = self._server.list_app_labels()
                # Android returns the package name for an app without a label.
                self.labels = {package: label for package, label in labels.items() if label != package}
            except ScrcpyError as error:
                _logger.debug("App labels are unavailable: %s", error)
            if not self._server.is_downloading:
                self._queried_packages.update(packages)
