"""Touch, key and text input on an Android phone."""
