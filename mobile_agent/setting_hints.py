"""Hints for an unknown setting or command-line option."""

import difflib
import re
import tomllib
from collections.abc import Collection
from pathlib import Path

from agents.llm.endpoint import VENDORS

_HINT_DATA = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_SETTING_BY_SYNONYM: dict[str, str] = {
    synonym: setting for setting, synonyms in _HINT_DATA["synonyms"].items() for synonym in synonyms
}
_API_KEY_NAME_PATTERN = re.compile(r"(\w+_)?(api_?key|key|token)|qwen_api")


def resolve_synonym(name: str) -> str:
    """Return the setting for which `name` is a synonym, or `name` in snake_case if it is not a synonym."""
    name = _normalize_name(name)
    return _SETTING_BY_SYNONYM.get(name, name)


def get_replacement_hint(name: str) -> str | None:
    """Return where to put the value of `name` if it has no dedicated setting (such as an API key), or None."""
    name = _normalize_name(name)
    if _API_KEY_NAME_PATTERN.fullmatch(name) and name != "max_token":
        prefix = name.replace("qwen", "dashscope").partition("_")[0]
        variable = next((vendor.key_variable for key, vendor in VENDORS.items() if prefix.startswith(key)), None)
        return (
            f"Put the API key in the environment variable {variable or 'OPENAI_API_KEY (or that of your provider)'}, "
            "or in the variable that key_variable specifies."
        )
    if name == "caption_call_method":
        return "Remove it. To caption icons on a local server, set caption_model to a table with model and base_url."
    if name in _HINT_DATA["request_parameters"]:
        return (
            f"It is a request parameter: use --model-parameter {name}=VALUE, or put it in model_parameters "
            "or in the parameters of one agent's model."
        )
    return None


def get_setting_hint(name: str, valid_names: Collection[str]) -> str:
    """Return the advice for the unknown setting `name`: a replacement, or the closest of `valid_names`."""
    if hint := get_replacement_hint(name):
        return hint
    setting = resolve_synonym(name)
    if setting == "instruction":
        return "The task is not a setting: pass it as --instruction, or to Agent.run()."
    matches = difflib.get_close_matches(setting, valid_names, n=1, cutoff=0.6)
    return f"Did you mean {matches[0]!r}?" if matches else "Remove it."


def _normalize_name(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name.lstrip("-")).lower()
