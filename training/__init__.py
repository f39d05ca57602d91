"""Generates synthetic samples and trains the icon classifier. This package is not part of the wheel."""
