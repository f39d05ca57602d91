"""Finds and expands `$name` and `${name}` references in text from users and models."""

import re
from collections.abc import Iterable, Mapping


def expand_variables(text: str, values: Mapping[str, str]) -> str:
    """Replace each reference in `text` with its entry in `values`. An unknown name, as in "$5", is left unchanged.

    The substitution is a single pass, so a `$` inside a value is never expanded.
    """
    return re.sub(_build_reference_pattern(values), lambda match: values[match[1] or match[2]], text)


def find_variable_names(text: str, names: Iterable[str]) -> list[str]:
    """Return the name of each reference in `text` to one of `names`, in order of occurrence."""
    return [match[1] or match[2] for match in re.finditer(_build_reference_pattern(names), text)]


def _build_reference_pattern(names: Iterable[str]) -> str:
    alternatives = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
    return rf"\$(?:\{{({alternatives})\}}|({alternatives})(?![A-Za-z0-9_]))"
