"""Listing the apps of a Linux desktop from its freedesktop.org desktop entries."""

import configparser
import os
from pathlib import Path

from controller.desktop.backends.interface import Program
from controller.device import App


def load_desktop_entries() -> list[Program]:
    """Return a program for each visible application entry in the XDG data directories."""
    user_directory = os.environ.get("XDG_DATA_HOME") or str(Path.home() / ".local/share")
    system_directories = (os.environ.get("XDG_DATA_DIRS") or "/usr/local/share:/usr/share").split(":")
    paths_by_id: dict[str, Path] = {}
    for directory in (Path(root, "applications") for root in (user_directory, *system_directories) if root):
        for path in sorted(directory.rglob("*.desktop")):
            # The user's entry overrides a system entry with the same ID.
            paths_by_id.setdefault("-".join(path.relative_to(directory).with_suffix("").parts), path)
    return [program for entry_id, path in paths_by_id.items() if (program := _parse_entry(entry_id, path))]


def _parse_entry(entry_id: str, path: Path) -> Program | None:
    """Return the program in the file `path`, or None if the entry is invalid, hidden or runs in a terminal."""
    parser = configparser.ConfigParser(interpolation=None, strict=False, delimiters="=")
    try:
        parser.read(path, encoding="utf-8")
        entry = parser["Desktop Entry"]
    except configparser.Error, KeyError, UnicodeDecodeError:
        return None
    is_excluded = any(entry.get(key) == "true" for key in ("Hidden", "NoDisplay", "Terminal"))
    if is_excluded or entry.get("Type") != "Application" or not entry.get("Name"):
        return None
    locale = (os.environ.get("LC_ALL") or os.environ.get("LANG", "")).partition(".")[0]
    locale_suffixes = ("", f"[{locale}]", f"[{locale.partition('_')[0]}]", "[zh_CN]")

    def get_localized_values(key: str) -> list[str]:
        return list(dict.fromkeys(filter(None, (entry.get(key + suffix) for suffix in locale_suffixes))))

    aliases = (entry_id, entry_id.rpartition(".")[2], entry.get("StartupWMClass", ""))
    return Program(
        App(entry_id, tuple(get_localized_values("Name"))),
        ("gio", "launch", str(path)),
        frozenset(alias.lower() for alias in aliases if alias),
        frozenset(name.lower() for name in get_localized_values("GenericName")),
        "TerminalEmulator" in entry.get("Categories", ""),
    )
