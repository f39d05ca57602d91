"""Replay on recordings of real apps, without a UI tree."""

from xml.etree import ElementTree

import pytest

from mobile_agent.flows.replay.errors import StepMismatchError
from mobile_agent.records.run_directory import read_run
from mobile_agent.virtual.replay import Replay
from perception.screen import Box
from tests.support.handset import parse_bounds
from tests.support.markers import requires_real_screens
from tests.support.real_screens import ANDROID_DATA_DIRECTORY
from tests.support.recorded_taps import (
    create_flow_line,
    iter_recorded_taps,
    parse_recorded_screen,
    replay_recorded_tap,
    resolve_flow_line,
)

pytestmark = requires_real_screens


def iter_row_boxes(dump_path, label):
    """Yield the box of the innermost clickable ancestor of each node whose text starts with `label`."""
    tree = ElementTree.parse(dump_path)
    parents = {child: node for node in tree.iter() for child in node}
    for node in tree.iter("node"):
        if node.get("text", "").casefold().startswith(label.casefold()):
            while node.get("clickable") != "true" and parents[node].tag == "node":
                node = parents[node]
            yield Box(*parse_bounds(node.attrib))


@pytest.mark.parametrize(
    ("trace_name", "screens", "labels"),
    [
        ("settings_network", ["01", "02", "03", "04"], ["Settings", "Network & internet", "Airplane mode"]),
        ("clock_graph", ["a4f57821", "023ed78a", "c2fe6fa3", "4195a55e"], ["9:00", "Timer", "Stopwatch"]),
    ],
)
def test_each_tap_hits_the_row_of_its_label(run_task, start_phone, trace_name, screens, labels):
    trace_directory = ANDROID_DATA_DIRECTORY / "traces" / trace_name
    replay = Replay(trace_directory, start=screens[0])
    result = run_task(start_phone(replay), "\n".join(f"Tap {label}" for label in labels), perception="vision")
    assert (result.message, replay.screen, len(read_run(result.run_dir).steps)) == ("", screens[-1], len(labels))
    for screen, label, point in zip(screens[:-1], labels, replay.taps, strict=True):
        rows = iter_row_boxes(trace_directory / f"{screen}.xml", label)
        assert any(row.contains(point) and row.height < replay.size[1] / 4 for row in rows), label


def test_saved_icon_matches_a_downscaled_jpeg_screen_but_not_another_app():
    taps = {tap.name: tap for tap in iter_recorded_taps()}
    line = create_flow_line(search_tap := taps["youtube_search/02"])
    assert replay_recorded_tap(search_tap, line, 0.67, 60)[0] == "found"
    assert isinstance(
        resolve_flow_line(line, parse_recorded_screen(taps["settings_network/02"].image)), StepMismatchError
    )
