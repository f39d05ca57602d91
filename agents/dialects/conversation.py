"""Multi-turn Decision prompts, for models that were trained on one conversation format."""

import base64
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from agents.llm.messages import ModelResponse, Prompt, Turn
from agents.llm.tokens import take_within_budget
from agents.prompts.builder import PromptBuilder
from agents.types import Exchange

MAX_TURNS = 30
CONVERSATION_TOKENS = 6000


@dataclass(frozen=True)
class ConversationFormat:
    format_response: Callable[[ModelResponse], str]
    max_images: int  # earlier screenshots; the current one is not counted
    max_turns: int = MAX_TURNS
    image_first: bool = False
    includes_app_name: bool = False

    def create_exchange(
        self, response: ModelResponse, jpeg: bytes | None, app_name: str, redact: Callable[[str], str]
    ) -> Exchange:
        """Create the record of an accepted `response` to the screenshot `jpeg`. `redact` removes secrets from text."""
        image = base64.b64encode(jpeg).decode() if jpeg and self.max_images else ""
        return Exchange(redact(self.format_response(response)), image, redact(app_name))

    def build_prompt(self, builder: PromptBuilder, template_name: str, **values: Any) -> Prompt:
        """Build the prompt without the current screenshot. The template's `user` block is rendered once per turn."""
        context = builder.context
        exchanges = context.conversation[len(context.conversation) - self._count_turns(builder) :]
        # Steps that have no turn, from before this task or outside the window, are summarized in the first message.
        all_entries = [
            *context.history,
            *(entry for exchange in context.conversation for entry in exchange.history_entries),
        ]
        entries_by_number = {entry.number: entry for entry in all_entries}
        first_number = min(
            (entry.number for exchange in exchanges for entry in exchange.history_entries), default=float("inf")
        )
        earlier_entries = tuple(entry for number, entry in sorted(entries_by_number.items()) if number < first_number)
        builder = replace(builder, context=replace(context, history=earlier_entries))

        def render_turn(index: int, app_name: str, has_image: bool) -> Prompt:
            return builder.render_prompt(
                template_name,
                **values,
                is_first=index == 0,
                is_current=index == len(exchanges),
                feedback=builder.format_feedback(exchanges[index - 1]) if index else [],
                app_name=app_name,
                has_image=has_image,
            )

        # Screenshots cost the most tokens, so their count scales quadratically: 4, 1 and 0 at scales 1, 0.5 and 0.25.
        first_image_index = len(exchanges) - int(self.max_images * builder.budget_scale**2)
        turns = []
        for index, exchange in enumerate(exchanges):
            image = base64.b64decode(exchange.image) if exchange.image and index >= first_image_index else None
            turns.append(Turn(render_turn(index, exchange.app_name, image is not None).user, image, exchange.reply))
        prompt = render_turn(len(exchanges), context.app_name, True)
        return replace(prompt, history=tuple(turns), image_first=self.image_first)

    def _count_turns(self, builder: PromptBuilder) -> int:
        """Count the latest exchanges that are within both `max_turns` and the token budget."""
        newest_first = builder.context.conversation[::-1][: round(self.max_turns * builder.budget_scale)]
        texts = ("\n".join([exchange.reply, *builder.format_feedback(exchange)]) for exchange in newest_first)
        return len(take_within_budget(texts, round(CONVERSATION_TOKENS * builder.budget_scale)))
