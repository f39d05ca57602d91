"""Resolves the everyday and Android names of permissions."""

import difflib
import re
import tomllib
from functools import cache
from importlib.resources import files

from controller.errors import ActionFailed

_PREFIX = "android.permission."


def resolve_permission(name: str) -> tuple[str, ...]:
    """Return the Android permissions that `name` stands for. Raise ActionFailed if it is unknown."""
    name, permissions_by_name = name.strip(), _load_permissions()
    everyday_name = re.sub(r"^the\s+|\s+(permissions?|access)$|权限$", "", name.casefold())
    if permissions := permissions_by_name.get(everyday_name):
        return permissions
    if re.fullmatch(r"\w+(\.\w+)+", name, re.ASCII):
        return (name,)
    if re.fullmatch(r"[A-Z][A-Z0-9_]*|[a-z0-9]+(_[a-z0-9]+)+", name):
        return (_PREFIX + name.upper(),)
    (suggestion,) = difflib.get_close_matches(everyday_name, permissions_by_name, n=1) or ["camera"]
    raise ActionFailed(
        f"The permission {name!r} is unknown. Use a name such as {suggestion!r}, "
        f"or Android's name, such as {permissions_by_name[suggestion][0]}."
    )


@cache
def _load_permissions() -> dict[str, tuple[str, ...]]:
    table = tomllib.loads(files("controller.android").joinpath("permissions.toml").read_text(encoding="utf-8"))
    return {
        name: tuple(_PREFIX + permission for permission in permissions.split())
        for names, permissions in table.items()
        for name in names.split(", ")
    }
