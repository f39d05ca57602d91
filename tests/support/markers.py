"""Pytest markers for tests that need data from outside the repository."""

import pytest

from tests.support.real_screens import ANDROID_DATA_DIRECTORY

requires_real_screens = pytest.mark.skipif(
    not ANDROID_DATA_DIRECTORY.is_dir(), reason="the directory ../shared/android does not exist"
)
