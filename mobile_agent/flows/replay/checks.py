"""The flow steps that are evaluated once and never repaired: comparisons, and `Check:`, which asks a model."""

from collections.abc import Callable, Mapping

from agents.screen_check import CheckResult
from mobile_agent.errors import RunAbortedError
from mobile_agent.flows.replay.comparisons import check_comparison
from mobile_agent.flows.replay.flow_screen import FlowScreen
from mobile_agent.flows.replay.record_actions import Check
from mobile_agent.flows.syntax.commands import Command
from mobile_agent.observation.models import Observation
from mobile_agent.records.models import StepContext
from mobile_agent.variables import expand_variables


class CheckStepRunner:
    def __init__(
        self,
        flow_screen: FlowScreen,
        variables: Mapping[str, str],
        ask_model: Callable[[str, Observation], CheckResult],
    ) -> None:
        self._flow_screen = flow_screen
        self._variables = variables
        self._ask_model = ask_model

    def can_run(self, command: Command) -> bool:
        return command.verb in ("compare", "check")

    def run_command(self, command: Command, context: StepContext) -> tuple[str, ...]:
        """Return the run's `checked_by`, or raise `RunAbortedError` with the status failed_check."""
        if command.verb == "compare":
            statement = check_comparison(command, self._variables)
            self._flow_screen.record_step(Check(that=statement), context, summary=f"assert {statement}")
            return ("assertion",)
        statement = expand_variables(command.subject, self._variables)
        self._flow_screen.wait_for_content()
        is_true, reason = self._ask_model(statement, self._flow_screen.merge_ui_tree(timeout=None))
        if not is_true:
            answer = "gave no clear answer" if is_true is None else "answered no"
            raise RunAbortedError("failed_check", f"The model {answer}: {reason or 'no reason was given.'}")
        self._flow_screen.record_step(Check(that=statement), context, summary=f'check "{statement}"', result=reason)
        return ("model",)
