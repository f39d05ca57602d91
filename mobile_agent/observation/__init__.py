"""Captures frames, waits until the screen is stable, and parses it into an `Observation`."""
