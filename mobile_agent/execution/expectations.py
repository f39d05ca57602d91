"""Checks the `expect` setting against the final screen."""

from collections.abc import Mapping, Sequence

from mobile_agent.errors import RunAbortedError
from mobile_agent.observation.models import Observation
from mobile_agent.observation.observer import ScreenObserver
from mobile_agent.safety.typed_texts import TypedTextTracker
from mobile_agent.variables import expand_variables, find_variable_names
from perception.query.text_assertions import check_text_present


class ExpectedTexts:
    def __init__(
        self,
        templates: Sequence[str],
        variables: Mapping[str, str],
        observer: ScreenObserver,
        typed_texts: TypedTextTracker,
    ) -> None:
        self._templates = templates
        self._variables = variables
        self._observer = observer
        self._typed_texts = typed_texts

    def find_failure(self, observation: Observation) -> str:
        """Return why the first missing text does not count as shown, or an empty string if all are shown."""
        for template in self._templates:
            if reason := describe_empty_value(template, self._variables):
                raise RunAbortedError("failed_check", f'expect="{template}" cannot be checked: {reason}.')
        # Only the UI tree shows whether a text that this run did not type is in a field.
        observation = self._observer.merge_ui_tree(observation, timeout=None)
        typed_elements = self._typed_texts.find_typed_elements(observation)
        texts = (expand_variables(template, self._variables) for template in self._templates)
        failures = (check_text_present(observation.screen, text, typed_elements=typed_elements) for text in texts)
        return next(filter(None, failures), "")


def describe_empty_value(template: str, variables: Mapping[str, str]) -> str:
    """Return why `template` cannot be asserted, or an empty string if it and each variable in it have a value."""
    is_blank = not expand_variables(template, variables).strip()
    for name in find_variable_names(template, variables):
        if is_blank or not variables[name]:
            return f"the value of ${name} is empty, so the check would prove nothing"
    return "the text is empty" if is_blank else ""
