"""Detects and recognizes text, and obtains the OCR weights."""
