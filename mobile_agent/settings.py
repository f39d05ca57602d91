"""The settings schema and its loader. Arguments override MOBILE_AGENT_* variables, which override the settings file."""

import json
import os
import shutil
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict, SettingsError

from agents.llm.endpoint import Provider
from agents.llm.parameters import validate_parameters
from controller.registry import CaptureMode
from mobile_agent.errors import UsageError
from mobile_agent.setting_hints import get_setting_hint
from mobile_agent.text_files import parse_text_or_path, read_text

type StrPath = str | os.PathLike[str]

MAX_REPORTED_KEYS = 10
# The sources are merged key by key for these settings. For all others, the source of highest precedence is used.
MERGED_SETTINGS = ("variables", "model_parameters")
# An error message includes the input value only for these pydantic error types. Other inputs may contain an API key.
_SCALAR_ERROR_TYPES = ("literal_error", "greater_than", "int_parsing", "float_parsing", "bool_parsing")
_WRAP_SCALAR_IN_LIST = BeforeValidator(lambda value: [value] if isinstance(value, str | Path | int | float) else value)


def _validate_verbatim_text(value: Any) -> str:
    """Return `value` as a string, or raise ValueError if parsing may have changed its original text."""
    if not isinstance(value, str | int) or isinstance(value, bool):
        # TOML parses 1.50 as the float 1.5, and a date literal as a date object.
        raise ValueError("put the value in quotes, so that it is parsed as a string")
    return str(value)


def _convert_path_like(value: Any) -> Any:
    """Return `value` with each `os.PathLike`, alone or in a sequence, converted to a `Path`."""
    if isinstance(value, list | tuple):
        return [_convert_path_like(item) for item in value]
    return Path(os.fsdecode(value)) if isinstance(value, os.PathLike) else value


def _convert_path_to_text(value: Any) -> Any:
    """Make a path absolute, so that it is not mistaken for the name of a program or of a repository."""
    return os.path.abspath(os.path.expanduser(value)) if isinstance(value, Path) else value  # noqa: PTH100, PTH111


PathOrName = Annotated[str | None, BeforeValidator(_convert_path_to_text)]
VerbatimText = Annotated[str, BeforeValidator(_validate_verbatim_text)]
TextList = Annotated[tuple[VerbatimText, ...], NoDecode, _WRAP_SCALAR_IN_LIST]
# Path.expanduser raises for a user that does not exist.
UserPath = Annotated[Path, AfterValidator(lambda path: Path(os.path.expanduser(path)))]  # noqa: PTH111
RequestParameters = Annotated[dict[str, Any], AfterValidator(validate_parameters)]


class ModelChoice(BaseModel):
    """The model and server of one agent. Without `model`, it selects the main model with different `parameters`."""

    model_config = ConfigDict(extra="forbid", frozen=True)
    model: str | None = None
    provider: Provider | None = None
    base_url: str | None = None
    key_variable: str | None = None
    parameters: RequestParameters = {}

    @model_validator(mode="after")
    def _require_model(self) -> Self:
        if self.model is None and (self.provider or self.base_url or self.key_variable or not self.parameters):
            raise ValueError("the table needs a model, unless parameters is its only key")
        return self


def _parse_model_choice(value: Any) -> Any:
    """Parse `value` if it is a JSON object, which is how an environment variable or a flag passes a table."""
    return json.loads(value) if isinstance(value, str) and value.lstrip().startswith("{") else value


ModelSetting = Annotated[str | ModelChoice | None, NoDecode, BeforeValidator(_parse_model_choice)]


class Settings(BaseSettings):
    """The validated settings of a run. docs/settings.md describes each field."""

    model_config = SettingsConfigDict(
        env_prefix="MOBILE_AGENT_", env_ignore_empty=True, extra="forbid", frozen=True, coerce_numbers_to_str=True
    )

    device: str | None = None
    adb_path: PathOrName = None
    display: str | None = None
    adb_timeout: float = Field(20, gt=0)
    capture: CaptureMode = "auto"
    scrcpy_server: UserPath | None = None

    model: str | None = None
    provider: Provider | None = None
    base_url: str | None = None
    key_variable: str | None = None
    model_timeout: float = Field(120, gt=0)
    model_parameters: RequestParameters = {}
    planning_model: ModelSetting = None
    decision_model: ModelSetting = None
    reflection_model: ModelSetting = None
    dialect: Literal["json", "tools", "qwen", "autoglm", "ui-tars", "mai-ui"] | None = None
    coordinates: Annotated[Literal["pixels", "1000"], BeforeValidator(str)] | None = None
    images: bool | None = None

    planning_switch: bool = True
    reflection_switch: bool = True
    memory_switch: bool = True
    chains: bool = True
    repair: bool = True
    add_info: Annotated[tuple[str | Path, ...], NoDecode, _WRAP_SCALAR_IN_LIST] = ()
    knowledge: Annotated[tuple[UserPath, ...], NoDecode, _WRAP_SCALAR_IN_LIST] = ()

    perception: Literal["auto", "vision", "tree"] = "auto"
    ocr_models: UserPath | None = None
    icon_model: PathOrName = None
    caption_model: ModelSetting = None

    variables: dict[str, VerbatimText] = {}
    secrets: TextList = ()
    expect: TextList = ()
    yes: bool = False
    approve: TextList = ()
    apps: TextList = ()
    max_steps: int = Field(50, gt=0)
    max_tokens: int = Field(1_000_000, gt=0)
    max_seconds: float = Field(3600, gt=0)

    save_flow: UserPath | None = None
    runs_dir: UserPath = Path("runs")


def load_settings(config: StrPath | None = None, **overrides: Any) -> Settings:
    """Merge the settings file `config`, the environment and `overrides`. An override of None or () is ignored."""
    config = config or os.environ.get("MOBILE_AGENT_CONFIG")
    _reject_unknown_keys(overrides, "Unknown setting")
    try:
        file_values = _read_settings_file(Path(os.path.expanduser(os.fsdecode(config)))) if config else {}  # noqa: PTH111
        environment_values = _resolve_paths(EnvSettingsSource(Settings)(), Path())
        argument_values = {
            key: _convert_path_like(value) for key, value in overrides.items() if value not in (None, ())
        }
        merged_tables = merge_table_settings(file_values, environment_values, argument_values)
        values: dict[str, Any] = file_values | environment_values | argument_values | merged_tables
        return Settings(**values)
    except SettingsError as error:
        raise UsageError(f"Cannot parse a MOBILE_AGENT_* variable: {error}. Write a table as JSON.") from None
    except ValidationError as error:
        raise UsageError(_format_validation_error(error)) from None


def merge_table_settings(*sources: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Return each of MERGED_SETTINGS, merged from `sources`. A later source takes precedence."""
    merged_tables: dict[str, dict[str, Any]] = {setting: {} for setting in MERGED_SETTINGS}
    for source in sources:
        for setting, table in merged_tables.items():
            if not isinstance(values := source.get(setting) or {}, Mapping):
                raise UsageError(
                    f"The setting {setting} must be a table of names and values, got {type(values).__name__}."
                )
            table.update(values)
    return merged_tables


def _format_validation_error(error: ValidationError) -> str:
    details = error.errors()[-1]
    location = details["loc"]
    setting = ".".join(map(str, location[: 2 if location[0] == "variables" else 1]))
    reason = details["msg"].removeprefix("Value error, ")
    value_suffix = f", got {details['input']!r}" if details["type"] in _SCALAR_ERROR_TYPES else ""
    return f"The setting {setting} is invalid: {reason}{value_suffix}."


def _read_settings_file(path: Path) -> dict[str, Any]:
    """Return the values in the TOML or JSON file at `path`, with relative paths resolved against its directory."""
    text = read_text(path)
    is_json = path.suffix.lower() == ".json"
    try:
        values = json.loads(text) if is_json else tomllib.loads(text)
    except ValueError as error:
        raise UsageError(
            f"{path} is not valid {'JSON' if is_json else 'TOML'}: {error}. "
            "Check that position for non-ASCII quotes, spaces or punctuation, a single backslash inside double "
            "quotes, a pasted ``` line or, in JSON, a comment or a trailing comma."
        ) from None
    if not isinstance(values, dict):
        raise UsageError(f"{path} must contain one JSON object of settings, got {type(values).__name__}.")
    _reject_unknown_keys(values, f"{path} has the unknown key")
    # These two settings accept either a path or a name.
    for key, resolve_value in (("adb_path", _resolve_adb_path), ("icon_model", _resolve_icon_model)):
        if values.get(key) and isinstance(values[key], str):
            values[key] = resolve_value(values[key], path.parent)
    return _resolve_paths(values, path.parent)


def _reject_unknown_keys(values: dict[str, Any], message_prefix: str) -> None:
    """Raise one UsageError for all unknown keys in `values`, since a file from another program usually has several."""
    tables: list[tuple[str, dict[str, Any], type[BaseModel]]] = [("", values, Settings)]
    tables += [
        (f"{key}.", value, ModelChoice)
        for key, value in values.items()
        if key.endswith("_model") and isinstance(value, dict)
    ]
    messages = [
        f"{message_prefix} {key_prefix + key!r}. {get_setting_hint(key, schema.model_fields)}"
        for key_prefix, table, schema in tables
        for key in table
        if key not in schema.model_fields
    ]
    if messages:
        raise UsageError("\n".join(messages[:MAX_REPORTED_KEYS]))


def _resolve_adb_path(value: str, directory: Path) -> str:
    """Resolve `value` against `directory`, unless it is a program name to look up on PATH."""
    value = os.path.expanduser(value.strip().strip('"'))  # noqa: PTH111
    path = directory.absolute() / value
    is_program_name = not os.path.dirname(value) and (shutil.which(value) or not os.path.exists(path))  # noqa: PTH110, PTH120
    return value if is_program_name or not value else str(path)


def _resolve_icon_model(value: str, directory: Path) -> str:
    """Resolve `value` against `directory`, unless it is a Hugging Face repository name."""
    from perception.icons.yolo_detector import HUB_REFERENCE

    path = directory.absolute() / os.path.expanduser(value)  # noqa: PTH111
    hub_match = HUB_REFERENCE.fullmatch(value)
    is_hub_name = hub_match and not hub_match[1].endswith((".pt", ".onnx")) and not os.path.exists(path)  # noqa: PTH110
    return value if is_hub_name else str(path)


def _resolve_paths(values: dict[str, Any], directory: Path) -> dict[str, Any]:
    """Return `values` with each relative path resolved against `directory`."""

    def resolve_value(key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [resolve_value(key, item) for item in value]
        if isinstance(value, str) and key == "add_info":
            return parse_text_or_path(value, directory)
        if isinstance(value, str) and key in ("knowledge", "ocr_models", "save_flow", "runs_dir", "scrcpy_server"):
            return directory / os.path.expanduser(value)  # noqa: PTH111
        return value

    return {key: resolve_value(key, value) for key, value in values.items()}
