"""Android's timing and launcher conventions. They are also the defaults for a device that declares none."""

import re

PAGE_TRANSITION_SECONDS = 0.35
# `uiautomator dump` takes 2 to 3 s, and may have to wait for the previous dump.
TREE_TIMEOUT = 6.0


def is_launcher_package(package: str) -> bool:
    """Return whether `package` is named like a home screen app, such as com.android.launcher3 or com.miui.home."""
    return bool(re.search(r"launcher|\.home$", package, re.IGNORECASE))
