"""The life cycle of one run: construction, the device lease, limits, and the session."""
