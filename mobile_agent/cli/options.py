"""Option groups that the commands share. An omitted option is None or (), so that other settings sources apply."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click import Choice, option

from mobile_agent.errors import UsageError

if TYPE_CHECKING:
    from mobile_agent.settings import Settings

_PATH_TYPE = click.Path(path_type=Path)


def _combine_options[F: Callable[..., Any]](*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """Return one decorator that adds `options` to a command, in the order in which `--help` lists them."""

    def add_options(command: F) -> F:
        for add_option in reversed(options):
            command = add_option(command)
        return command

    return add_options


def _create_disable_flag(flag: str, setting: str, help_text: str) -> Callable[[Any], Any]:
    """Return an option that sets `setting` to False if `flag` is passed, and to None otherwise."""
    return option(flag, setting, is_flag=True, callback=lambda _, __, is_set: False if is_set else None, help=help_text)


def _handle_verbose_flag(ctx: click.Context, _: click.Parameter, is_verbose: bool) -> None:
    if is_verbose:
        from mobile_agent.cli.verbose_logging import enable_debug_logging

        ctx.with_resource(enable_debug_logging())


VERBOSE_OPTION = option(
    "--verbose", is_flag=True, expose_value=False, callback=_handle_verbose_flag, help="Write a debug log to stderr."
)
COMMON_OPTIONS = _combine_options(
    option("--config", type=_PATH_TYPE, metavar="FILE", help="A TOML or JSON settings file."), VERBOSE_OPTION
)
DEVICE_OPTIONS = _combine_options(
    option("--device", metavar="SERIAL|HOST:PORT|demo|desktop", help="Default: the only attached phone."),
    option("--display", metavar="ID", help="The display of a foldable to capture. Default: the active display."),
)
ADB_OPTIONS = _combine_options(
    option("--adb-path", "--adb_path", metavar="FILE", help="The adb executable."),
    option("--capture", type=Choice(["auto", "stream", "screencap"]), help="Default: auto, a stream if it works."),
    option("--scrcpy-server", type=_PATH_TYPE, metavar="FILE", help="Default: scrcpy's own file, or a download."),
)
ENDPOINT_OPTIONS = _combine_options(
    option("--provider", type=Choice(["openai", "dashscope"]), help="Default: inferred from the model and key."),
    option("--base-url", metavar="URL", help="Any OpenAI-compatible server, or a DashScope region."),
    option("--key-variable", metavar="NAME", help="The environment variable that contains the API key."),
    option(
        "--model-parameter",
        "model_parameters",
        multiple=True,
        metavar="NAME=VALUE",
        help="An extra request parameter. VALUE is JSON or plain text.",
    ),
)
MODEL_OPTIONS = _combine_options(
    option("--model", metavar="NAME", help="The model of all three agents. Without a model, only flows run."),
    ENDPOINT_OPTIONS,
    option("--planning-model", metavar="NAME", help="Default: --model."),
    option("--decision-model", metavar="NAME", help="Default: --model."),
    option("--reflection-model", metavar="NAME", help="Default: --model."),
    option(
        "--dialect",
        type=Choice(["json", "tools", "qwen", "autoglm", "ui-tars", "mai-ui"]),
        help="Default: depends on the model.",
    ),
    option("--coordinates", type=Choice(["pixels", "1000"]), help="Default: depends on the model."),
    _create_disable_flag("--no-images", "images", "Send only the element list, for text-only models."),
)
AGENT_OPTIONS = _combine_options(
    option("--add-info", "--add_info", multiple=True, metavar="TEXT_OR_FILE", help="Text to add to every prompt."),
    option("--knowledge", multiple=True, type=_PATH_TYPE, metavar="DIR", help="Markdown app cards and tips."),
    _create_disable_flag("--no-planning", "planning_switch", "Disable the Planning agent."),
    _create_disable_flag("--no-reflection", "reflection_switch", "Disable the Reflection agent."),
    _create_disable_flag("--no-memory", "memory_switch", "Disable the memory unit."),
    _create_disable_flag("--no-chains", "chains", "Execute only one action per model response."),
    _create_disable_flag("--no-repair", "repair", "Fail a flow step that does not fit, even with a model."),
)
PERCEPTION_OPTIONS = _combine_options(
    option("--perception", type=Choice(["auto", "vision", "tree"]), help="Default: auto."),
    option("--ocr-models", type=_PATH_TYPE, metavar="DIR", help="A directory with det/ and rec/. Default: download."),
    option("--icon-model", metavar="FILE_OR_REPO", help="An ultralytics icon detector."),
    option("--caption-model", metavar="NAME", help="A vision model that captions unlabeled icons."),
)
SAFETY_OPTIONS = _combine_options(
    option("--var", "variables", multiple=True, metavar="NAME=VALUE", help="A value for $NAME."),
    option(
        "--secret",
        "secrets",
        multiple=True,
        metavar="NAME[@APP]",
        help="An environment variable to type as $NAME. Its value is redacted.",
    ),
    option("--yes", is_flag=True, callback=lambda _, __, is_set: is_set or None, help="Approve every guarded action."),
    option("--max-steps", type=int, metavar="N", help="Default: 50."),
    option("--max-tokens", type=int, metavar="N", help="Default: 1000000."),
    option("--max-seconds", type=float, metavar="N", help="Default: 3600."),
    option("--runs-dir", type=_PATH_TYPE, metavar="DIR", help="The parent of the run directories. Default: runs."),
)
TASK_OPTIONS = _combine_options(
    option("--expect", multiple=True, metavar="TEXT", help="Text that the final screen must contain."),
    option("--save-flow", type=_PATH_TYPE, metavar="FILE", help="Write a successful run as a flow."),
)
DEVICE_INDEPENDENT_OPTIONS = _combine_options(
    ADB_OPTIONS, MODEL_OPTIONS, AGENT_OPTIONS, PERCEPTION_OPTIONS, SAFETY_OPTIONS, COMMON_OPTIONS
)
RUN_OPTIONS = _combine_options(DEVICE_OPTIONS, DEVICE_INDEPENDENT_OPTIONS)


def load_settings_from_flags(flags: dict[str, Any]) -> Settings:
    """Return the settings, with the parsed option values in `flags` overriding the other sources."""
    from mobile_agent.settings import load_settings
    from mobile_agent.text_files import parse_text_or_path

    overrides: dict[str, Any] = flags | {
        "variables": dict(map(_parse_variable, flags.get("variables", ()))) or None,
        "add_info": tuple(map(parse_text_or_path, flags.get("add_info", ()))),
        "model_parameters": dict(map(_parse_model_parameter, flags.get("model_parameters", ()))),
    }
    return load_settings(**overrides)


def _parse_variable(argument: str) -> tuple[str, str]:
    name, separator, value = argument.partition("=")
    if not (name and separator):
        raise UsageError(f"--var takes NAME=VALUE, with an ASCII = sign, and got {argument!r}.")
    return name.removeprefix("$"), value


def _parse_model_parameter(argument: str) -> tuple[str, Any]:
    """Parse NAME=VALUE. VALUE is decoded as JSON if possible, and is a string otherwise."""
    name, separator, text = (part.strip() for part in argument.partition("="))
    if not (name and separator):
        raise UsageError(f"--model-parameter takes NAME=VALUE, such as temperature=0.2, and got {argument!r}.")
    try:
        return name, json.loads(text.lower() if text in ("True", "False") else text)
    except ValueError:
        if text.startswith(("{", "[")):
            raise UsageError(
                f"--model-parameter {name} has the value {text}, which is not valid JSON. "
                "Put the argument in single quotes, so that the shell preserves its double quotes."
            ) from None
        return name, text
