"""Implements approvals, questions and takeovers as MCP elicitation forms, which only the user sees."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mcp import types

from mobile_agent.errors import RunAbortedError
from mobile_agent.runtime.user_interaction import Approval, UserCallbacks


@dataclass(frozen=True)
class ElicitationForm:
    """A form with a single field, which is named "answer"."""

    message: str
    field_schema: dict[str, Any]
    fallback_message: str  # the tool error for a client that does not support forms

    @property
    def params(self) -> types.ElicitRequestFormParams:
        schema = {"type": "object", "properties": {"answer": self.field_schema}, "required": ["answer"]}
        return types.ElicitRequestFormParams(message=self.message, requested_schema=schema)


def extract_answer(response: object) -> Any:
    """Return the value of the form's field in `response`, or None if the user did not submit the form."""
    content = isinstance(response, types.ElicitResult) and response.action == "accept" and response.content
    return content.get("answer") if content else None


def can_show_forms(capabilities: types.ClientCapabilities | None) -> bool:
    modes = capabilities.elicitation if capabilities else None
    # In protocol versions without elicitation modes, an empty capability declares support for forms.
    return modes is not None and (modes.form is not None or modes.url is None)


def create_user_callbacks(show_form: Callable[[ElicitationForm], Any]) -> UserCallbacks:
    """Return callbacks that use `show_form`, which returns the user's answer, or None if there is no answer."""

    def request_approval(approval: Approval) -> bool:
        fallback_message = (
            f"Not done: {approval} needs the user's approval, and this client cannot ask for it. The user can do this "
            f'step on the device, or restart the server with the setting approve = ["{approval.kind}"].'
        )
        field_schema = {"type": "boolean", "title": "Allow", "default": False}
        details = "".join(f"\n{caption}: {value}" for caption, value in approval.list_details())
        message = f"Allow {approval.action} ({approval.kind})?{details}"
        return show_form(ElicitationForm(message, field_schema, fallback_message)) is True

    def ask_question(question: str) -> str:
        fallback_message = (
            f"The agent asks: {question} Ask the user, and run the task again with the answer in the instruction."
        )
        answer = show_form(ElicitationForm(question, {"type": "string", "title": "Answer"}, fallback_message))
        if answer is None:
            raise RunAbortedError("needs_person", f"The user did not answer: {question}")
        return str(answer)

    def request_takeover(reason: str) -> None:
        message = f"{reason} Complete this step on the device."
        fallback_message = f"{reason} Ask the user to deal with it on the device, then try again."
        if show_form(ElicitationForm(message, {"type": "boolean", "title": "Done"}, fallback_message)) is not True:
            raise RunAbortedError("needs_person", fallback_message)

    return UserCallbacks(request_approval, ask_question, request_takeover)
