"""Crash reports and app logs, from `logcat`."""
