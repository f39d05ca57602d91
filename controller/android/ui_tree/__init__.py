"""The UI tree of an Android phone."""
