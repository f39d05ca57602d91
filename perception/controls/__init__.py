"""Detects controls from pixels, and combines them with the detected text and icons."""
