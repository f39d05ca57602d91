"""Adapts an agent's requests to one model: prompts to its context window, and images to its patch size."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from agents.errors import ContextOverflowError
from agents.llm.client import ModelClient
from agents.llm.messages import ModelResponse, Prompt
from agents.prompts.builder import PromptBuilder
from agents.prompts.images import SCREENSHOT_TOKENS, compute_model_image_size, encode_model_image
from agents.types import AgentContext
from controller.space import Space
from perception.screen import Image

MIN_BUDGET_SCALE = 0.25


class AgentModel:
    """Agents with the same endpoint share one instance, so a context overflow shrinks the prompts of all of them."""

    def __init__(self, client: ModelClient, images: bool | None = None) -> None:
        """`images` overrides the model profile's `supports_images`, unless it is None."""
        self.name = client.endpoint.model
        self.supports_images = client.profile.supports_images if images is None else images
        self._client = client
        self._patch_size = client.profile.patch_size
        self._budget_scale = 1.0

    def initialize_client(self) -> None:
        self._client.initialize_sdk()

    def redact(self, text: str) -> str:
        return self._client.redact(text)

    def send_image_prompt(
        self,
        name: str,
        context: AgentContext,
        image: Image,
        values: Mapping[str, Any],
        token_budget: int = SCREENSHOT_TOKENS,
    ) -> ModelResponse:
        """Send the template `name`, rendered with `values`, with `image` in about `token_budget` tokens."""

        def build_prompt(builder: PromptBuilder) -> Prompt:
            prompt = builder.render_prompt(name, supports_images=self.supports_images, **values)
            return replace(prompt, image=self.encode_image(image, builder.budget_scale, token_budget))

        return self.send_prompt(name, context, build_prompt)[0]

    def send_prompt(
        self,
        agent: str,
        context: AgentContext,
        build_prompt: Callable[[PromptBuilder], Prompt],
        decision_id: int | None = None,
    ) -> tuple[ModelResponse, float]:
        """Send the result of `build_prompt`, and return the response and the budget scale of the accepted prompt.

        Each context overflow halves the scale, for later calls too, down to MIN_BUDGET_SCALE.
        """
        while True:
            budget_scale = self._budget_scale
            try:
                prompt = build_prompt(PromptBuilder(context, self.redact, budget_scale))
                return self._client.send_request(agent, prompt, decision_id), budget_scale
            except ContextOverflowError:
                if budget_scale <= MIN_BUDGET_SCALE:
                    raise
                self._budget_scale = budget_scale / 2

    def encode_image(self, image: Image, budget_scale: float, token_budget: int = SCREENSHOT_TOKENS) -> bytes | None:
        """Return `image` as a JPEG of about `token_budget * budget_scale` tokens, or None for a text-only model."""
        if not self.supports_images:
            return None
        return encode_model_image(image, self._patch_size, round(token_budget * budget_scale)).jpeg

    def compute_image_space(self, image: Image, budget_scale: float) -> Space:
        """Return the pixel dimensions that `encode_image` gives a screenshot at `budget_scale`."""
        return compute_model_image_size(image, self._patch_size, round(SCREENSHOT_TOKENS * budget_scale))
