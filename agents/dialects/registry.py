"""The table of dialects. A new dialect consists of a response parser, a prompt template and a row here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from agents.dialects import autoglm, json_object, mai_ui, qwen, tools, ui_tars
from agents.dialects.conversation import ConversationFormat
from agents.dialects.status_question import StatusChoices
from agents.dialects.validation import RawDecision
from agents.errors import SetupError
from agents.llm.messages import ModelResponse
from agents.types import AgentContext


@dataclass(frozen=True)
class Dialect:
    name: str  # the value of the `dialect` setting
    template: str
    parse_response: Callable[[ModelResponse], RawDecision]
    conversation: ConversationFormat | None = None  # None: one user message that lists the latest steps
    is_action_only: bool = False  # models that use it cannot plan or reflect, regardless of their name
    uses_thousandths: bool = False  # coordinates range from 0 to 1000, regardless of the model's profile
    build_tools: Callable[[AgentContext, bool], tuple[dict[str, Any], ...]] = lambda context, includes_plan: ()
    # Only used after a finish without a status, which in the json dialect is a Qwen model's `answer` call.
    status_choices: StatusChoices = qwen.STATUS_CHOICES

    @property
    def is_native(self) -> bool:
        """Whether the model was trained on conversations of plain screenshots, without element numbers or a list."""
        return self.conversation is not None


# The message structure and the image counts are those of each model's official client.
_DIALECTS = (
    Dialect("json", "decision_json", json_object.parse_response),
    Dialect("tools", "decision_tools", tools.parse_response, build_tools=tools.build_tool_schemas),
    Dialect(
        "qwen",
        "decision_qwen",
        qwen.parse_response,
        ConversationFormat(qwen.format_response, max_images=4, max_turns=4),
    ),
    Dialect(
        "autoglm",
        "decision_autoglm",
        autoglm.parse_response,
        ConversationFormat(autoglm.format_response, max_images=0, image_first=True, includes_app_name=True),
        status_choices=autoglm.STATUS_CHOICES,
        is_action_only=True,
        uses_thousandths=True,
    ),
    Dialect(
        "ui-tars",
        "decision_ui_tars",
        ui_tars.parse_response,
        ConversationFormat(ui_tars.format_response, max_images=4),
        status_choices=ui_tars.STATUS_CHOICES,
        is_action_only=True,
    ),
    Dialect(
        "mai-ui",
        "decision_mai_ui",
        mai_ui.parse_response,
        ConversationFormat(mai_ui.format_response, max_images=2),
        status_choices=mai_ui.STATUS_CHOICES,
        is_action_only=True,
        uses_thousandths=True,
    ),
)
DIALECTS = {dialect.name: dialect for dialect in _DIALECTS}


def get_dialect(name: str) -> Dialect:
    if name not in DIALECTS:
        raise SetupError(f"Unknown dialect={name!r}. Choose from: {', '.join(DIALECTS)}.")
    return DIALECTS[name]
