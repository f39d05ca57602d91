"""Reads a field back after typing, and compares it with the typed text."""
