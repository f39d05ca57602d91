"""Makes the virtual phone fixtures available to the Android tests."""

from tests.support.phones import adb_server, start_phone  # noqa: F401
