"""Tests of `Replay` and of the validation of recordings."""

import json

import pytest
from PIL import Image

from controller.actions import Tap
from mobile_agent.errors import UsageError
from mobile_agent.virtual.phone import VirtualPhone
from mobile_agent.virtual.recording import Recording
from mobile_agent.virtual.replay import Replay
from mobile_agent.virtual.ui.keycodes import KEYCODE_BACK, KEYCODE_ENTER, KEYCODE_HOME
from tests.support.handset import FakeClock, get_texts
from tests.support.markers import requires_real_screens
from tests.support.real_screens import ANDROID_DATA_DIRECTORY

COLORS = {"home": (255, 0, 0), "list": (0, 255, 0), "item": (0, 0, 255), "results": (9, 9, 9)}
EDGES = [
    ("home", "list", {"type": "tap", "bounds": [0, 0, 200, 100]}),
    ("home", "item", {"type": "tap", "bounds": [150, 0, 200, 50]}),
    ("home", "results", {"type": "open", "text": "Keep Notes"}),
    ("list", "item", {"type": "long_press", "point": [100, 200]}),
    ("list", "results", {"type": "swipe", "point": [100, 300], "to_point": [100, 50]}),
    ("list", "home", {"type": "back"}),
    ("item", "results", {"type": "type", "point": [100, 20], "text": "咖啡 beans", "enter": True}),
    ("results", "home", {"type": "home"}),
]


@pytest.fixture
def recording_directory(tmp_path):
    for name, color in COLORS.items():
        Image.new("RGB", (200, 400), color).save(tmp_path / f"{name}.png")
    (tmp_path / "list.xml").write_text('<hierarchy><node text="列表" package="org.lists"/></hierarchy>', "utf-8")
    screens = {name: {"image": f"{name}.png", "xml": "list.xml" if name == "list" else None} for name in COLORS}
    edges = [{"from": source, "to": target, "action": action} for source, target, action in EDGES]
    (tmp_path / "graph.json").write_text(json.dumps({"start": "home", "screens": screens, "edges": edges}))
    return tmp_path


@pytest.mark.parametrize(("point", "expected_screen"), [((10, 10), "list"), ((160, 10), "item"), ((10, 100), "home")])
def test_tap_follows_the_edge_with_the_smallest_target(recording_directory, point, expected_screen):
    replay = Replay(recording_directory)
    replay.tap(*point)
    assert (replay.screen, replay.taps) == (expected_screen, [point])
    assert replay.render_screen().getpixel((0, 0)) == COLORS[expected_screen]


@pytest.mark.parametrize(
    ("start", "end", "seconds", "expected_screen"),
    [
        ((50, 350), (60, 100), 0.3, "results"),
        ((50, 100), (50, 350), 0.3, "list"),
        ((104, 204), (104, 204), 1, "item"),
        ((104, 204), (104, 204), 0.1, "list"),
        ((10, 10), (10, 10), 1, "list"),
    ],
)
def test_swipe_matches_by_direction_and_long_press_by_duration_and_distance(
    recording_directory, start, end, seconds, expected_screen
):
    replay = Replay(recording_directory, start="list")
    replay.swipe(start, end, seconds)
    assert replay.screen == expected_screen


def test_type_edge_requires_focus_exact_text_and_enter(recording_directory):
    replay = Replay(recording_directory, start="item")
    assert not replay.is_keyboard_shown
    replay.tap(100, 22)
    replay.type_text("tea")
    replay.press_key(KEYCODE_ENTER)
    replay.clear_text()
    replay.type_text("咖啡 ")
    replay.type_text("beans")
    assert (replay.screen, replay.is_keyboard_shown) == ("item", True)
    replay.press_key(KEYCODE_ENTER)
    assert replay.screen == "results"


def test_foreground_activity_comes_from_the_dump_or_the_launched_app(recording_directory):
    replay = Replay(recording_directory, start="list")
    assert (replay.foreground_activity, get_texts(replay)) == ("org.lists/.Main", ["列表"])
    replay.press_key(KEYCODE_BACK)
    replay.launch_app("recorded.keepnotes")
    assert (replay.screen, [replay.foreground_activity], get_texts(replay)) == ("results", replay.activities, [])
    replay.press_key(KEYCODE_HOME)
    assert replay.screen == "home"
    assert replay.foreground_activity not in replay.activities


def test_slide_transition_ends_with_a_cached_image(recording_directory):
    clock = FakeClock()
    replay = Replay(recording_directory, slide=1.0, clock=clock)
    replay.tap(10, 10)
    clock.now = 0.3
    assert [replay.render_screen().getpixel((x, 200)) for x in (0, 199)] == [COLORS["home"], COLORS["list"]]
    clock.now = 1.0
    assert replay.render_screen() is replay.render_screen()
    assert replay.render_screen().getcolors() == [(200 * 400, COLORS["list"])]


def test_replay_accepts_input_over_adb(recording_directory):
    with VirtualPhone(Replay(recording_directory)) as phone:
        device = phone.connect()
        device.perform(Tap(point=(10, 10)), device.capture())
        assert tuple(device.capture().image[5, 5]) == COLORS["list"]


@pytest.mark.parametrize(
    ("file_name", "old_bytes", "new_bytes", "expected_message"),
    [
        ("graph.json", None, None, "graph.json is missing"),
        ("item.png", None, None, "item.png is missing"),
        ("item.png", b"PNG", b"???", "screen 'item' cannot be read"),
        ("item.png", b"IDATx", b"IDAT?", "screen 'item' cannot be read"),
        ("list.xml", b"</hierarchy>", b"", "screen 'list' cannot be read"),
        ("graph.json", b"{", b"", "Invalid JSON"),
        ("graph.json", b"home", b"\xff", "UTF-8"),
        ("graph.json", b'"start": "home"', b'"start": "hall"', "no screen 'hall', only home, list"),
        ("graph.json", b'"to": "item"', b'"to": "gone"', "no screen 'gone'"),
        ("graph.json", b'"bounds"', b'"box"', "edges.0.action: .*requires `bounds` or `point`"),
        ("graph.json", b'"to_point"', b'"end"', "type='swipe' requires `direction`"),
        ("graph.json", b"item.png", b"../item.png", "outside the directory"),
    ],
)
def test_malformed_recording_raises_usage_error_with_the_cause(
    recording_directory, file_name, old_bytes, new_bytes, expected_message
):
    path = recording_directory / file_name
    if old_bytes:
        path.write_bytes(path.read_bytes().replace(old_bytes, new_bytes))
    else:
        path.unlink()
    with pytest.raises(UsageError, match=expected_message):
        Replay(recording_directory)


@requires_real_screens
def test_every_real_episode_replays_to_its_end():
    graph_paths = ANDROID_DATA_DIRECTORY.glob("traces/*/graph.json")
    episode_directories = [
        graph_path.parent for graph_path in graph_paths if json.loads(graph_path.read_bytes())["kind"] == "episode"
    ]
    assert episode_directories
    for recording_directory in episode_directories:
        replay = Replay(recording_directory)
        for edge in Recording(recording_directory).edges:
            perform_recorded_action(replay, edge.action)
            assert replay.screen == edge.to, recording_directory.name


def perform_recorded_action(replay, action):
    x, y = action.point or (action.bounds or (0, 0))[:2]
    if action.type == "swipe":
        replay.swipe((x, y), (x, y + {"up": -300, "down": 300}[action.direction]), 0.3)
    elif action.point or action.bounds:
        replay.tap(x, y)
    if action.type == "type":
        replay.type_text(action.text)
    if action.type == "open":
        replay.launch_app("recorded." + action.text.replace(" ", "").lower())
    if keycode := KEYCODE_ENTER if action.enter else {"back": KEYCODE_BACK, "home": KEYCODE_HOME}.get(action.type):
        replay.press_key(keycode)


@requires_real_screens
def test_real_graphs_can_be_traversed_from_a_custom_start_screen():
    clock_replay = Replay(ANDROID_DATA_DIRECTORY / "traces/clock_graph", start="a4f57821")
    for point in (540, 800), (600, 240), (850, 240):
        clock_replay.tap(*point)
    assert (clock_replay.screen, clock_replay.foreground_activity.partition("/")[0]) == (
        "4195a55e",
        "com.google.android.deskclock",
    )
    album_replay = Replay(ANDROID_DATA_DIRECTORY / "traces/album", start="72eaed0a")
    album_replay.swipe((700, 2000), (700, 600), 0.3)
    assert (album_replay.screen, album_replay.render_screen().size) == ("1022c61f", album_replay.size)
