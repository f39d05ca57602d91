"""Detects, classifies and matches icons."""
