"""Lists the screenshots and recorded traces of real apps. They are stored beside the checkout and may be missing."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

SHARED_DIRECTORY = Path(__file__).resolve().parents[3] / "shared"
ANDROID_DATA_DIRECTORY = SHARED_DIRECTORY / "android"
SCREENS_DIRECTORY = ANDROID_DATA_DIRECTORY / "screens"
TRACES_DIRECTORY = ANDROID_DATA_DIRECTORY / "traces"
# (trace, source screen) pairs. The dataset's README excludes these: the screenshot changed but the UI tree did not.
EXCLUDED_TRANSITIONS = {("clock_timer", "04"), ("clock_timer", "05"), ("youtube_search", "17")}
# This action left the screen unchanged, but its edge has no `same_hierarchy` flag.
_UNFLAGGED_NO_OP = ("maps_korean_food", "14")


def list_screenshots() -> list[Path]:
    return sorted(path for path in SCREENS_DIRECTORY.glob("*/*") if path.suffix != ".xml")


def list_episode_screenshots() -> list[list[Path]]:
    """Return the screenshots of each episode in capture order."""
    return [list(screenshots.values()) for _, screenshots, _ in _iter_episodes()]


def iter_transitions() -> Iterator[tuple[Path, Path, bool]]:
    """Yield (screenshot before, screenshot after, is_unchanged) for each action of the episodes."""
    for trace_name, screenshots, edges in _iter_episodes():
        for edge in edges:
            key = trace_name, edge["from"]
            if not edge.get("suspect") and key not in EXCLUDED_TRANSITIONS:
                is_unchanged = bool(edge.get("same_hierarchy")) or key == _UNFLAGGED_NO_OP
                yield screenshots[edge["from"]], screenshots[edge["to"]], is_unchanged


def _iter_episodes() -> Iterator[tuple[str, dict[str, Path], list[dict[str, Any]]]]:
    """Yield (trace name, screenshot path by screen ID, edges) for each trace whose kind is "episode"."""
    for graph_path in sorted(TRACES_DIRECTORY.glob("*/graph.json")):
        graph = json.loads(graph_path.read_text(encoding="utf-8"))
        if graph["kind"] == "episode":
            screenshots = {name: graph_path.with_name(screen["image"]) for name, screen in graph["screens"].items()}
            yield graph_path.parent.name, screenshots, graph["edges"]
