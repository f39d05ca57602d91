"""Converts a typed Python function to an action that the model can call."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, get_type_hints

from pydantic import PydanticUserError, create_model
from pydantic.alias_generators import to_snake
from pydantic_core import to_json

from agents.dialects.json_object import ACTION_ALIASES, FIELD_ALIASES, KEY_ACTIONS, WRAPPER_FIELDS
from agents.dialects.registry import DIALECTS
from agents.dialects.tools import METADATA_TOOL
from agents.dialects.validation import METADATA_FIELDS
from agents.llm.model_profiles import get_model_profile
from controller.actions import TESTING_ACTIONS, Action, list_built_in_actions
from mobile_agent.errors import UsageError
from mobile_agent.runtime.factory import resolve_endpoint
from mobile_agent.settings import Settings

# Programs may define these names, which are common in their own code. Their function replaces the built-in action.
_REPLACEABLE_ACTION_NAMES = {"select_all", "copy", "paste", "hide_keyboard", "pinch", "set_slider", "read_screen"}
_RESERVED_ACTION_NAMES = {
    *(action_type.name for action_type in list_built_in_actions() if action_type not in TESTING_ACTIONS),
    *ACTION_ALIASES,
    *KEY_ACTIONS,
    METADATA_TOOL,
} - _REPLACEABLE_ACTION_NAMES
_RESERVED_FIELD_NAMES = {"name", "x", "y", *WRAPPER_FIELDS, *FIELD_ALIASES, *METADATA_FIELDS}


class CustomAction:
    """Derives `action_type`, which the prompt describes, from a function's name, docstring and parameters."""

    def __init__(self, function: Callable[..., Any]) -> None:
        name = getattr(function, "__name__", "")
        if not (inspect.isroutine(function) and name.isidentifier()):
            raise UsageError(f"Each item of actions must be a function or method defined with `def`, got {function!r}.")
        # The response parser converts action names to lower case.
        name = to_snake(name) if name != name.lower() else name
        if name in _RESERVED_ACTION_NAMES:
            raise UsageError(f"The action name {name!r} is reserved for a built-in action. Rename the function.")
        self._function = function
        self._parameter_by_field = {
            _get_field_name(parameter.name): parameter for parameter in inspect.signature(function).parameters.values()
        }
        try:
            type_hints = get_type_hints(function, include_extras=True)
            fields: dict[str, Any] = {
                field_name: _create_field_definition(name, parameter, type_hints)
                for field_name, parameter in self._parameter_by_field.items()
            }
            docstring = inspect.getdoc(function) or name.replace("_", " ")
            self.action_type: type[Action] = create_model(name, __base__=Action, __doc__=docstring, **fields)
            self.action_type.model_json_schema()
        except (NameError, PydanticUserError) as error:
            reason = str(error).partition(". ")[0].partition("\n")[0]
            raise UsageError(f"The parameters of {name} must have JSON-serializable types: {reason}.") from None
        self.action_type.name, self.action_type.changes_screen = name, False

    def bind_arguments(self, action: Action) -> Callable[[], Any]:
        """Return the function with the field values of `action` bound as keyword arguments."""
        arguments = {self._parameter_by_field[field_name].name: value for field_name, value in action}
        return partial(self._function, **arguments)


def check_dialect_supports_custom_actions(settings: Settings) -> None:
    """Raise UsageError for a native dialect, whose prompt lists only the actions that its model was trained on."""
    if endpoint := resolve_endpoint(settings, settings.decision_model):
        dialect = settings.dialect or get_model_profile(endpoint.model).dialect
        if DIALECTS[dialect].is_native:
            raise UsageError(
                f'The {dialect} dialect has a fixed set of actions. To use custom actions, pass dialect="json".'
            )


def format_return_value(value: Any) -> str:
    """Return a custom action's return value as text for the model: "" for None, and JSON for any non-string."""
    if value is None:
        return ""
    return value if isinstance(value, str) else to_json(value, fallback=str).decode()


def _get_field_name(parameter_name: str) -> str:
    """Return `parameter_name`, with "_" appended if it is private or collides with a response key or an attribute."""
    is_reserved = (
        parameter_name in _RESERVED_FIELD_NAMES or hasattr(Action, parameter_name) or parameter_name.startswith("_")
    )
    return f"{parameter_name.lstrip('_')}_" if is_reserved else parameter_name


def _create_field_definition(
    action_name: str, parameter: inspect.Parameter, type_hints: dict[str, Any]
) -> tuple[Any, Any]:
    """Return the (type, default) pair that pydantic's `create_model` takes for `parameter`."""
    accepts_keyword = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
    if not accepts_keyword or parameter.name not in type_hints:
        raise UsageError(
            f"Each parameter of {action_name} must accept a keyword argument and have a type annotation, "
            f"such as `{parameter.name}: str`."
        )
    return type_hints[parameter.name], ... if parameter.default is parameter.empty else parameter.default
