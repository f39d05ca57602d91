"""The exceptions that the agents and their model clients raise."""


class AgentError(Exception):
    """Base class. The message states the cause and the fix."""


class SetupError(AgentError):
    """The key, base URL, model name or knowledge directory is invalid, so a retry cannot succeed."""


class ModelUnavailableError(AgentError):
    """The service failed on every attempt or refused the content, or the request was cancelled."""


class RequestCancelledError(ModelUnavailableError):
    """The run ended before the response arrived."""

    def __init__(self, model: str) -> None:
        super().__init__(f"The request to {model} was cancelled because the run has ended.")


class NoUsableResponseError(AgentError):
    """The model returned an invalid response on every attempt."""


class ContextOverflowError(ModelUnavailableError):
    """The prompt exceeds the model's context window."""


class InvalidResponseError(AgentError):
    """A response failed parsing or validation. The message is prompt text: the next request includes it."""


class ImagesUnsupportedError(SetupError):
    """The model accepts only text."""
