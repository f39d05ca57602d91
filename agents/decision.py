"""The Decision agent: chooses the next action from the current screen."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import get_args

from agents.agent_model import AgentModel
from agents.dialects.conversation import ConversationFormat
from agents.dialects.registry import Dialect
from agents.dialects.status_question import parse_status
from agents.dialects.validation import DecisionValidator
from agents.errors import InvalidResponseError, NoUsableResponseError, SetupError
from agents.llm.messages import Prompt
from agents.llm.model_profiles import Coordinates
from agents.prompts.builder import PromptBuilder
from agents.prompts.images import THOUSANDTHS
from agents.types import AgentContext, Decision, FinishStatus
from controller.space import Space

MAX_ATTEMPTS = 3


class DecisionAgent:
    def __init__(
        self, model: AgentModel, dialect: Dialect, *, coordinates: str, allows_chains: bool, has_planning: bool
    ) -> None:
        """`coordinates` is "pixels" or "1000". Unless `has_planning` is set, prompts do not mention a plan."""
        if coordinates not in get_args(Coordinates):
            raise SetupError(f"Invalid coordinates={coordinates!r}. Use pixels or 1000.")
        if dialect.is_native and not model.supports_images:
            raise SetupError(f"dialect={dialect.name!r} requires screenshots. Without images, use --dialect json.")
        self._model = model
        self._dialect = dialect
        self._uses_thousandths = coordinates == "1000"
        self._allows_chains = allows_chains
        self._has_planning = has_planning
        self._decision_ids = itertools.count(1)

    @property
    def supports_images(self) -> bool:
        return self._model.supports_images

    @property
    def conversation_format(self) -> ConversationFormat | None:
        """The dialect's multi-turn format, or None if each prompt is a single user message."""
        return self._dialect.conversation

    def choose_action(self, context: AgentContext) -> Decision:
        """Return the next action for `context.screen`.

        An invalid response is sent back to the model with the validation error, for up to MAX_ATTEMPTS requests.
        """
        model, dialect, screen = self._model, self._dialect, context.require_screen()
        if not self._has_planning:
            context = replace(context, plan=None)
        encode_screenshot = self._create_screenshot_encoder(context)
        # A native dialect's chain is a single action in its own syntax, such as typing and submitting.
        accepts_chain = self._allows_chains or dialect.is_native
        rejection: tuple[str, str] | None = None  # the previous response and its validation error
        decision_id = next(self._decision_ids)

        for _ in range(MAX_ATTEMPTS):
            build_prompt = partial(self._build_prompt, encode_screenshot=encode_screenshot, rejection=rejection)
            response, budget_scale = model.send_prompt("decision", context, build_prompt, decision_id)
            validator = DecisionValidator(context, screen, self._get_coordinate_space(context, budget_scale))
            try:
                decision = validator.validate_decision(dialect.parse_response(response), accepts_chain)
                decision = replace(decision, id=decision_id)
                if dialect.conversation is None:
                    return decision
                image = encode_screenshot(budget_scale)
                exchange = dialect.conversation.create_exchange(response, image, context.app_name, model.redact)
                return replace(decision, exchange=exchange)
            except InvalidResponseError as error:
                error_text = PromptBuilder(context, model.redact).format_line(str(error))
                rejection = str(replace(response, reasoning="")), error_text
        assert rejection
        raise NoUsableResponseError(
            f"{model.name} returned no usable action in {MAX_ATTEMPTS} attempts. The last error: {rejection[1]} "
            f"Check that the model supports --dialect {dialect.name}, or try another model."
        )

    def request_status(self, context: AgentContext, decision: Decision, message: str) -> FinishStatus | None:
        """Ask in one more turn whether `decision`, a finish with `message`, is a success. Return None if unclear."""
        if decision.exchange:
            context = replace(context, conversation=(*context.conversation, decision.exchange))
        encode_screenshot = self._create_screenshot_encoder(context)
        build_prompt = partial(self._build_prompt, encode_screenshot=encode_screenshot, finish_message=message)
        response, _ = self._model.send_prompt("finish_check", context, build_prompt)
        return parse_status(response, self._dialect.status_choices, self._dialect.parse_response)

    def _create_screenshot_encoder(self, context: AgentContext) -> Callable[[float], bytes | None]:
        """Return a cached function from a budget scale to the JPEG of the current screen."""
        screen = context.require_screen()
        screenshot = (screen if self._dialect.is_native else context.annotated_screen or screen).image
        return cache(partial(self._model.encode_image, screenshot))

    def _build_prompt(
        self,
        builder: PromptBuilder,
        encode_screenshot: Callable[[float], bytes | None],
        rejection: tuple[str, str] | None = None,
        finish_message: str | None = None,
    ) -> Prompt:
        dialect, context = self._dialect, builder.context
        includes_plan = self._has_planning and not context.task.goal
        render_prompt = dialect.conversation.build_prompt if dialect.conversation else PromptBuilder.render_prompt
        space = self._get_coordinate_space(context, builder.budget_scale)
        prompt = render_prompt(
            replace(builder, space=space),
            dialect.template,
            supports_images=self._model.supports_images,
            space=space,
            uses_thousandths=self._uses_thousandths,
            allows_chains=self._allows_chains,
            includes_plan=includes_plan,
            rejection=rejection,
            finish_message=finish_message,
            status_choices=dialect.status_choices,
        )
        return replace(
            prompt, image=encode_screenshot(builder.budget_scale), tools=dialect.build_tools(context, includes_plan)
        )

    def _get_coordinate_space(self, context: AgentContext, budget_scale: float) -> Space:
        """Return the space in which the prompt and the response express points."""
        if self._uses_thousandths:
            return THOUSANDTHS
        return self._model.compute_image_space(context.require_screen().image, budget_scale)
