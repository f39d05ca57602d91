"""Communication with a phone through the adb server."""
