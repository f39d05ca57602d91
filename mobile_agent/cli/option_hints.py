"""Adds a hint to the error for an unknown command-line option."""

import click

from mobile_agent.setting_hints import get_replacement_hint, resolve_synonym
from mobile_agent.settings import Settings


def add_option_hint(error: click.NoSuchOption) -> click.UsageError:
    """Return an error that suggests the equivalent option or setting, or `error` itself if there is none.

    Click's built-in suggestion compares only the spelling, so it misses synonyms such as --task for --instruction.
    """
    assert error.ctx is not None
    options = [parameter for parameter in error.ctx.command.params if isinstance(parameter, click.Option)]
    flag_by_setting = {
        resolve_synonym(name): option.opts[0] for option in options for name in (option.name or "", *option.opts)
    }
    setting = resolve_synonym(error.option_name)
    hint = None
    if setting in flag_by_setting:
        hint = f"Did you mean {flag_by_setting[setting]!r}?"
    elif "config" in flag_by_setting and setting in Settings.model_fields:
        hint = f"Set {setting} in the --config file, or set MOBILE_AGENT_{setting.upper()}."
    elif "config" in flag_by_setting:
        hint = get_replacement_hint(setting)
    return click.UsageError(f"{error.message} {hint}", error.ctx) if hint else error
