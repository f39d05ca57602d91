"""Parses a uiautomator dump and merges its nodes with the elements detected in the screenshot."""
