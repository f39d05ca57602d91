"""Infers reading order, title, overlay and keyboard from the positions of elements."""
