"""Creates the Planning, Decision and Reflection agents from their endpoints."""

import threading
from collections.abc import Callable

from agents.agent_model import AgentModel
from agents.decision import DecisionAgent
from agents.dialects.registry import get_dialect
from agents.llm.client import create_client
from agents.llm.endpoint import Endpoint
from agents.llm.model_profiles import get_model_profile
from agents.planning import PlanningAgent
from agents.reflection import ReflectionAgent
from agents.screen_check import ScreenChecker
from agents.types import ModelCallLog


class Team:
    """The agents of one run. Their methods block until the model responds, and may be called concurrently.

    `planning`, `reflection` and `checker` are None if they have no endpoint, or if their model can only output actions.
    Setting `cancel_event` cancels the requests in flight and prevents new ones.
    """

    def __init__(
        self,
        decision: Endpoint,
        planning: Endpoint | None = None,
        reflection: Endpoint | None = None,
        *,
        dialect: str | None = None,
        coordinates: str | None = None,
        images: bool | None = None,
        chains: bool = True,
        on_call: Callable[[ModelCallLog], None] = lambda call: None,
        redact: Callable[[str], str] = lambda text: text,
        cancel_event: threading.Event | None = None,
    ) -> None:
        profile = get_model_profile(decision.model)
        decision_dialect = get_dialect(dialect or profile.dialect)

        def is_action_only(endpoint: Endpoint) -> bool:
            uses_action_dialect = decision_dialect.is_action_only and endpoint.model == decision.model
            return uses_action_dialect or get_model_profile(endpoint.model).is_action_only

        if planning and is_action_only(planning):
            planning = None
        if reflection and is_action_only(reflection):
            reflection = None
        self._models = {
            endpoint: AgentModel(create_client(endpoint, on_call, redact, cancel_event), images)
            for endpoint in dict.fromkeys((decision, planning, reflection))
            if endpoint
        }
        self.planning = PlanningAgent(self._models[planning]) if planning else None
        self.reflection = ReflectionAgent(self._models[reflection]) if reflection else None
        check_endpoint = reflection or (None if is_action_only(decision) else decision)
        self.checker = ScreenChecker(self._models[check_endpoint]) if check_endpoint else None
        self.decision = DecisionAgent(
            self._models[decision],
            decision_dialect,
            coordinates=coordinates or ("1000" if decision_dialect.uses_thousandths else profile.coordinates),
            allows_chains=chains,
            has_planning=self.planning is not None,
        )

    def initialize_clients(self) -> None:
        """Import the SDKs before the first request, for example while the first screen is being captured."""
        for model in self._models.values():
            model.initialize_client()
