"""Converts a screenshot and an optional UI tree into a `Screen` of numbered elements, and answers queries on it.

Lengths are in pixels, or in dp (Android's density-independent pixels) where a comment says so. The `__init__` modules
import nothing, so that importing `perception.screen` loads neither OpenCV nor ONNX Runtime.
"""

import os

# ONNX Runtime sends telemetry unless this variable is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
