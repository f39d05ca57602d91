"""Looks up a model's capabilities and default parameters by its name, in model_profiles.toml."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

Coordinates = Literal["pixels", "1000"]
_PROFILE_DATA = tomllib.loads(Path(__file__).with_name("model_profiles.toml").read_text(encoding="utf-8"))


@dataclass(frozen=True)
class ModelProfile:
    pattern: str
    vendor: str = ""  # the service to call when no base URL is set
    coordinates: Coordinates = "pixels"
    # Image sides are multiples of this size. Otherwise the server would resize them, and shift pixel coordinates.
    patch_size: int = 28
    dialect: str = "json"
    supports_images: bool = True
    thinking_switch: str = ""  # empty if the model does not reason by default, or if that cannot be disabled
    options: Mapping[str, Any] = field(default_factory=lambda: {"temperature": 0})

    @property
    def is_action_only(self) -> bool:
        """Whether the model was trained only to output actions, and so cannot plan or reflect."""
        return self.dialect != "json"

    def get_default_parameters(self, vendor: str) -> dict[str, Any]:
        """Return the request parameters for the service `vendor`, which is empty for a gateway or a private server."""
        if not self.thinking_switch:
            return dict(self.options)
        switches = _PROFILE_DATA["thinking_switches"]
        return {**self.options, **switches["by_vendor"].get(vendor, switches["by_model"][self.thinking_switch])}


MODEL_PROFILES = tuple(ModelProfile(**fields) for fields in _PROFILE_DATA["profile"])


def get_model_profile(model: str) -> ModelProfile:
    """Return the first profile whose pattern matches the name `model`. The last profile matches every name."""
    return next(profile for profile in MODEL_PROFILES if re.search(profile.pattern, model.lower()))
