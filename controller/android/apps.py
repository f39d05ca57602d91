"""Listing the phone's apps, resolving a name to an app, and opening and closing apps."""

import re
import shlex
import tomllib
import unicodedata
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from controller.android.adb.connection import AdbConnection
from controller.android.app_labels import AppLabels
from controller.android.system_state import SystemState
from controller.concurrency import wait_until
from controller.device import App
from controller.errors import ActionFailed, UnknownAppError

_LAUNCHER_INTENT = "-a android.intent.action.MAIN -c android.intent.category.LAUNCHER"
_COMPONENT_PATTERN = re.compile(r"^\s*(\w+(?:\.\w+)+)/([\w.$]+)\s*$", re.MULTILINE)
_PACKAGE_NAME = re.compile(r"android|[a-z]\w*(\.\w+)+", re.ASCII)
# Segments of package names that do not identify an app.
_GENERIC_SEGMENTS = {
    "android", "app", "apps", "beta", "client", "debug", "free", "global", "main", "mobile", "phone", "pro", "ui",
}  # fmt: skip
# An app's first screen can be the system's permission dialog.
_PERMISSION_DIALOG_PACKAGE = re.compile(r"permissioncontroller|packageinstaller|lbe\.security")
# Debug builds add launcher activities for their tools, and the phone may list those first.
_DEBUG_ACTIVITY = re.compile(r"(leak|block)canary|chucker|(Debug|Developer|DevSettings|DevTools|DevMenu)[\w$]*$")
_LAUNCH_TIMEOUT = 6


class _LauncherEntry(NamedTuple):
    """One launcher icon. A package can have several."""

    package: str
    activity: str  # empty if the phone lists only packages


class _PackageWords(NamedTuple):
    """The lists in package_words.toml."""

    vendor_namespaces: frozenset[str]
    placeholder_namespaces: frozenset[str]
    category_words: frozenset[str]


class _Alias(NamedTuple):
    """One row of aliases.toml, which also describes the pattern syntax."""

    names: tuple[str, ...]
    patterns: tuple[str, ...]  # the most likely first

    def find_entries(self, entries: list[_LauncherEntry]) -> list[_LauncherEntry]:
        """Return the `entries` that match the first pattern with any match, one for each package."""
        for pattern in self.patterns:
            if matches := [entry for entry in entries if _matches_pattern(entry, pattern)]:
                return _select_default_entries(matches)
        return []


def _read_table(file_name: str) -> dict[str, str]:
    return tomllib.loads(files("controller.android").joinpath(file_name).read_text(encoding="utf-8"))


@cache
def _load_aliases() -> list[_Alias]:
    table = _read_table("aliases.toml")
    return [_Alias(tuple(names.split(", ")), tuple(patterns.split())) for names, patterns in table.items()]


@cache
def _load_package_words() -> _PackageWords:
    return _PackageWords(**{key: frozenset(words.split()) for key, words in _read_table("package_words.toml").items()})


@cache
def _load_reserved_names() -> frozenset[str]:
    """Return the normalized names that must not match the last segment of a branded package."""
    alias_names = {_normalize_name(name) for alias in _load_aliases() for name in alias.names}
    return _load_package_words().category_words | alias_names


def _normalize_name(name: str) -> str:
    return re.sub(r"""[\s_\-"'“”‘’「」《》]""", "", unicodedata.normalize("NFKC", name).casefold())


def _get_namespace(package: str) -> str:
    return ".".join(package.split(".")[:2])


def _matches_pattern(entry: _LauncherEntry, pattern: str) -> bool:
    package_pattern, _, activity_pattern = pattern.partition("/")
    if package_pattern != entry.package:
        if not (package_pattern[0] == "*" and entry.package.endswith(package_pattern[1:])):
            return False
        package_words, namespace = _load_package_words(), _get_namespace(entry.package)
        if namespace not in package_words.vendor_namespaces and namespace not in package_words.placeholder_namespaces:
            return False
    return not activity_pattern or fnmatchcase(entry.activity, activity_pattern)


def _rank_entry(entry: _LauncherEntry) -> tuple[bool, bool, bool]:
    """Return a sort key that orders the main activity of a package first."""
    activity_patterns = (pattern for alias in _load_aliases() for pattern in alias.patterns if "/" in pattern)
    is_separate_app = any(_matches_pattern(entry, pattern) for pattern in activity_patterns)
    is_library = not entry.activity.startswith((".", f"{_get_namespace(entry.package)}."))
    return bool(_DEBUG_ACTIVITY.search(entry.activity)), is_separate_app, is_library


def _select_default_entries(entries: list[_LauncherEntry]) -> list[_LauncherEntry]:
    """Return the first of `entries` for each package. `AppManager` lists the main activity first."""
    default_entries: dict[str, _LauncherEntry] = {}
    for entry in entries:
        default_entries.setdefault(entry.package, entry)
    return list(default_entries.values())


def _resolve_name(name: str, entries: list[_LauncherEntry], labels: Mapping[str, str]) -> _LauncherEntry | None:
    """Return the entry that matches all of `name`, or None if no entry or several entries match.

    An alias takes precedence over one of `labels`, because any app can choose the label of a well-known one.
    """
    if exact_match := next((entry for entry in entries if name.strip() in (entry.package, "/".join(entry))), None):
        return exact_match
    base_name = re.sub(r"^the\s+|\s+app(lication)?$|(?<![a-z])(app|应用|软件)$", "", name.strip(), flags=re.IGNORECASE)
    for query in dict.fromkeys([_normalize_name(name), _normalize_name(base_name)]):
        alias_matches = (
            alias.find_entries(entries) for alias in _load_aliases() if query in map(_normalize_name, alias.names)
        )
        label_matches = [
            entry
            for entry in _select_default_entries(entries)
            if query and query == _normalize_name(labels.get(entry.package, ""))
        ]
        package_matches = [
            entry
            for entry in _select_default_entries(entries)
            if query in map(_normalize_name, (entry.package, *_derive_names(entry.package)))
        ]
        if matches := next(filter(None, alias_matches), label_matches or package_matches):
            return matches[0] if len(matches) == 1 else None
    return None


def _derive_names(package: str) -> list[str]:
    """Return the names that the trailing segments of `package` form, the longest first.

    `net.acme.shopping.list` has the name "shopping list", but neither the brand "acme" nor the category "list".
    """
    segments = [_normalize_name(segment) for segment in package.split(".")[1:] if segment not in _GENERIC_SEGMENTS]
    names = [" ".join(segments[start:]) for start in range(len(segments))]
    if _get_namespace(package) in _load_package_words().placeholder_namespaces:
        return names
    return names[:1] + [name for name in names[1:] if _normalize_name(name) not in _load_reserved_names()]


class AppManager:
    """Caches the phone's launcher entries, and starts and stops the apps that they belong to."""

    def __init__(self, connection: AdbConnection, system_state: SystemState, app_labels: AppLabels) -> None:
        self._connection = connection
        self._system_state = system_state
        self._app_labels = app_labels
        self._entries: list[_LauncherEntry] = []

    def list_apps(self) -> list[App]:
        entries = self._refresh_entries()
        self.load_labels()
        return [self._create_app(entry) for entry in entries]

    def load_labels(self) -> None:
        self._app_labels.load_labels([entry.package for entry in self._entries or self._refresh_entries()])

    def find_app(self, name: str) -> App | None:
        entry = self._find_entry(name)
        return self._create_app(entry) if entry and self._resolve_component(entry) else None

    def open_app(self, name: str) -> None:
        """Start the app `name`, and wait until it is in the foreground."""
        entry = self._require_entry(name)
        component = shlex.quote(self._resolve_component(entry))
        # `monkey` would be shorter, but it enables auto-rotate. The flags are those of a tap on the launcher icon.
        self._start_activity(f"{_LAUNCHER_INTENT} -f 0x10200000 -n {component}", f"{name} did not start")
        foreground_package = ""

        def is_in_foreground() -> bool:
            nonlocal foreground_package
            foreground_package = self._system_state.get_foreground_package()
            return foreground_package == entry.package or bool(_PERMISSION_DIALOG_PACKAGE.search(foreground_package))

        if not wait_until(is_in_foreground, min(_LAUNCH_TIMEOUT, self._connection.timeout)) and foreground_package:
            raise ActionFailed(f"{name} was started, but {foreground_package} is in front.")

    def close_app(self, name: str) -> None:
        output = self._connection.run_once(f"am force-stop {shlex.quote(self.require_package(name))}")
        if "Exception" in output:
            raise ActionFailed(f"The phone did not let adb stop {name}.")

    def require_package(self, name: str) -> str:
        """Return the package of the app `name`, or raise UnknownAppError."""
        return self._require_entry(name).package

    def clear_cache(self) -> None:
        """Discard the cached launcher entries, which an update of an app may change."""
        self._entries = []

    def open_link(self, url: str) -> None:
        if "\0" in url:
            raise ActionFailed("The link holds a NUL character.")
        self._start_activity(f"-a android.intent.action.VIEW -d {shlex.quote(url)}", "The link did not open")

    def _start_activity(self, intent: str, error_prefix: str) -> None:
        # Before Android 16, `am start` exits with 0 on failure. Its first line echoes the intent, which may contain
        # any word, so the patterns are anchored.
        output = self._connection.run_once(f"am start {intent}")
        if re.search(r"^Error: .*unable to resolve", output, re.MULTILINE):
            raise ActionFailed(f"{error_prefix}: no app on the phone takes it.")
        if re.search(r"^(Error|Exception|Security exception|java\.lang\.)", output, re.MULTILINE):
            self._entries = []
            raise ActionFailed(f"{error_prefix}: the app is missing, disabled, or closed to adb.")

    def _find_entry(self, name: str) -> _LauncherEntry | None:
        # The app may have been installed after the entries were cached.
        labels = self._app_labels.labels
        entry = _resolve_name(name, self._entries, labels) or _resolve_name(name, self._refresh_entries(), labels)
        # Reading the labels takes seconds, and each step looks up the foreground package, which may have no entry.
        if entry or _PACKAGE_NAME.fullmatch(name):
            return entry
        self.load_labels()
        return _resolve_name(name, self._entries, self._app_labels.labels)

    def _require_entry(self, name: str) -> _LauncherEntry:
        if (entry := self._find_entry(name)) and self._resolve_component(entry):
            return entry
        raise UnknownAppError(f"No app on the phone is known as {name!r}. List the apps, or look for its icon.")

    def _refresh_entries(self) -> list[_LauncherEntry]:
        output = self._connection.run_query(f"cmd package query-activities --brief {_LAUNCHER_INTENT}")
        components = _COMPONENT_PATTERN.findall(output)
        if not components:
            packages = re.findall(r"^package:([\w.]+)", self._connection.run_query("pm list packages"), re.MULTILINE)
            components = [(package, "") for package in packages]
        entries_by_package: dict[str, list[_LauncherEntry]] = {}
        for package, activity in dict.fromkeys(components):
            entries_by_package.setdefault(package, []).append(_LauncherEntry(package, activity))
        self._entries = [entry for entries in entries_by_package.values() for entry in sorted(entries, key=_rank_entry)]
        return self._entries

    def _resolve_component(self, entry: _LauncherEntry) -> str:
        """Return `package/activity` for `entry`, or an empty string if the package has no launcher activity."""
        if entry.activity:
            return "/".join(entry)
        output = self._connection.run_query(f"cmd package resolve-activity --brief {shlex.quote(entry.package)}")
        match = _COMPONENT_PATTERN.search(output)
        return match[0].strip() if match and match[1] == entry.package else ""

    def _create_app(self, entry: _LauncherEntry) -> App:
        entries = self._entries
        names = [
            name
            for alias in _load_aliases()
            if alias.find_entries([entry]) and alias.find_entries(entries) == [entry]
            for name in alias.names
        ]
        is_default = entry in _select_default_entries(entries)
        # A label that also belongs to another app would resolve to that app, or to none.
        labels = self._app_labels.labels
        if is_default and (label := labels.get(entry.package)) and _resolve_name(label, entries, labels) == entry:
            names = list(dict.fromkeys([label, *names]))
        if names:
            return App(entry.package, tuple(names))
        derived_names = _derive_names(entry.package)[-1:] if is_default else ["/".join(entry)]
        return App(entry.package, tuple(derived_names), has_derived_names=True)
