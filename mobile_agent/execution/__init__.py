"""Grounds an action on the screen, executes it on the device, and detects its effect."""
