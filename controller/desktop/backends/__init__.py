"""The window, app and clipboard operations of each desktop platform."""
