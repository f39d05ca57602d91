"""The exception type of the perception package."""


class PerceptionError(Exception):
    """An image or a model cannot be used. The message states the cause and the remedy."""
