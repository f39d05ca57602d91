"""Validates the user's request parameters, and gives them precedence over a model's defaults."""

import json
from collections.abc import Mapping
from typing import Any

RESERVED_PARAMETERS = ("model", "messages", "stream", "tools")
THINKING_PARAMETERS = frozenset(
    {"thinking", "enable_thinking", "thinking_budget", "reasoning", "reasoning_effort", "chat_template_kwargs"}
)
# Servers reject a request that has conflicting members of one group.
_EXCLUSIVE_GROUPS = (THINKING_PARAMETERS, frozenset({"max_tokens", "max_completion_tokens"}))


def validate_parameters(parameters: dict[str, Any]) -> dict[str, Any]:
    """Return the user's `parameters`, or raise ValueError if one is reserved or is not a JSON value."""
    for name, value in parameters.items():
        if name in RESERVED_PARAMETERS:
            raise ValueError(f"the request parameter {name!r} is set by Mobile Agent and cannot be changed. Remove it")
        if name == "extra_body":
            raise ValueError("extra_body is an SDK argument, not a request parameter. Give its entries as parameters")
        if "." in name:
            table, _, key = name.partition(".")
            raise ValueError(f"the request parameter {name!r} is nested. Give it as JSON: {table}='{{\"{key}\": ...}}'")
        try:
            json.dumps(value, allow_nan=False)
        except TypeError, ValueError:
            raise ValueError(f"the request parameter {name} = {value!r} is not a JSON value. Quote it") from None
    return parameters


def remove_overridden_defaults(defaults: Mapping[str, Any], user_parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `defaults` that have neither the name nor the exclusive group of one of `user_parameters`."""
    overridden_groups = (group for group in _EXCLUSIVE_GROUPS if group & user_parameters.keys())
    overridden_names = set(user_parameters).union(*overridden_groups)
    return {name: value for name, value in defaults.items() if name not in overridden_names}


def format_parameters(parameters: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in parameters.items())
