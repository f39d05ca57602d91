"""The action types that only a desktop supports. Their docstrings are sent to the model."""

import re
from typing import Annotated, Any

from pydantic import Field, field_validator

from controller.actions import Action, Target


class RightClick(Action, Target):
    """Click with the right button, which opens a context menu."""

    name = "right_click"


class Hotkey(Action):
    """Press keys together, such as ["ctrl", "s"]."""

    name = "hotkey"
    keys: list[Annotated[str, Field(pattern=r"^(?:[A-Za-z0-9_]{1,20}|[!-~])$")]] = Field(min_length=1, max_length=5)

    @field_validator("keys", mode="before")
    @classmethod
    def _split_keys(cls, keys: Any) -> Any:
        """Split "ctrl+s" and ["ctrl+s"], which models also return. In "ctrl++" the second plus is a key."""
        if isinstance(keys, list) and len(keys) == 1:
            keys = keys[0]
        return re.findall(r"[^\s+]+|\+$", keys.strip()) if isinstance(keys, str) else keys
