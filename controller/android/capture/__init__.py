"""Screenshots of an Android phone."""
