"""`DesktopDevice` on Xvfb, with real programs."""

import signal
import threading

import pytest

from controller.actions import DoubleTap, Drag, OpenApp, OpenLink, Press, Scroll, Tap, Target, Type
from controller.contract import DeviceContract
from controller.desktop.actions import Hotkey, RightClick
from controller.device import Frame
from controller.errors import ActionFailed, UnknownAppError, UserAbortError
from controller.space import Space
from tests.support.desktop import SCREEN_SIZE, wait_for_value

pytestmark = pytest.mark.extra


def perform_actions(device, *actions):
    for action in actions:
        device.perform(action, device.capture())


@pytest.fixture
def editor(desktop):
    (desktop.home / "note.txt").touch()
    return desktop.open_window("mousepad", "note.txt")


@pytest.fixture
def field_text(desktop, editor):
    def save_and_read_file():
        desktop.run_command("xdotool", "key", "ctrl+s")
        return (desktop.home / "note.txt").read_text(encoding="utf-8")

    return save_and_read_file


class TestContract(DeviceContract):
    @pytest.fixture
    def app_name(self):
        return "Mousepad"


def test_mouse_actions_reach_page_at_their_points(desktop, device):
    desktop.set_home_page("""<title>ready</title><body style="height: 5000px; width: 5000px"><script>
        const reportEvent = e => { e.preventDefault(); document.title = `${e.type} ${e.screenX},${e.screenY};` }
        onclick = ondblclick = oncontextmenu = reportEvent
        onwheel = e => document.title = `wheel ${e.screenX},${e.screenY} ${Math.sign(e.deltaX)},${Math.sign(e.deltaY)};`
        requestAnimationFrame(() => requestAnimationFrame(() => document.title = "drawn"))
    </script>""")
    perform_actions(device, OpenApp(app="chromium"))
    assert wait_for_value(lambda: "drawn" in desktop.get_active_title())
    assert not device.state().runs_commands
    for action, expected_title in (
        (Scroll(point=(300, 500)), "wheel 300,500 0,1;"),
        (Tap(point=(200, 300)), "click 200,300;"),
        (DoubleTap(point=(400, 350)), "dblclick 400,350;"),
        (RightClick(point=(500, 450)), "contextmenu 500,450;"),
        (Scroll(point=(700, 500), direction="up"), "wheel 700,500 0,-1;"),
        (Scroll(point=(800, 600), direction="right"), "wheel 800,600 1,0;"),
    ):
        perform_actions(device, action)
        assert wait_for_value(
            lambda expected_title=expected_title: desktop.get_active_title().startswith(expected_title), 20
        ), (action, desktop.get_active_title())


def test_drag_moves_window_by_title_bar(desktop, device):
    desktop.open_window("xterm", "-geometry", "40x10+100+100")
    perform_actions(device, Drag(point=(220, 108), to=Target(point=(620, 408))))
    window_id = desktop.run_command("xprop", "-root", "_NET_ACTIVE_WINDOW").split()[-1]
    assert b"Absolute upper-left X:  501" in desktop.run_command("xwininfo", "-id", window_id)


def test_high_dpi_frame_is_clicked_in_points(desktop, device):
    frame = device.capture()
    high_dpi_frame = Frame(frame.image.repeat(2, 0).repeat(2, 1), frame.space)
    device.perform(Tap(point=(2000, 1000)), high_dpi_frame)
    assert desktop.run_command("xdotool", "getmouselocation").startswith(b"x:1000 y:500 ")


def test_monitor_with_focused_window_is_captured_and_clicked(desktop, device):
    desktop.run_command("xrandr", "--setmonitor", "left", "680/170x800/200+0+0", "screen")
    desktop.run_command("xrandr", "--setmonitor", "right", "600/150x500/125+680+100", "none")
    try:
        desktop.open_window("xterm", "-bg", "#ff0000", "-geometry", "40x10+800+200")
        frame = device.capture()
        assert (frame.space, frame.image.shape) == (Space(600, 500, 680, 100), (500, 600, 3))
        assert wait_for_value(lambda: tuple(device.capture().image[200, 250]) == (0, 0, 255))
        device.perform(Tap(point=(250, 200)), frame)
        assert desktop.run_command("xdotool", "getmouselocation").startswith(b"x:930 y:300 ")
    finally:
        for name in ("left", "right"):
            desktop.run_command("xrandr", "--delmonitor", name)


@pytest.mark.parametrize(
    ("content", "target"), [("mine 我的".encode(), "UTF8_STRING"), (b"\x89PNG\0\xff", "image/png")]
)
def test_typing_restores_clipboard(desktop, device, field_text, content, target):
    desktop.set_clipboard(content, target)
    perform_actions(device, Type(text="第一行\nline two"))
    assert desktop.read_clipboard(target) == content
    assert wait_for_value(lambda: field_text() == "第一行\nline two")


def test_slow_program_receives_text_instead_of_original_clipboard(desktop, device, editor, field_text):
    desktop.set_clipboard(b"private")
    editor.send_signal(signal.SIGSTOP)
    threading.Timer(1.2, editor.send_signal, [signal.SIGCONT]).start()
    perform_actions(device, Type(text="meant"))
    assert wait_for_value(field_text) == "meant"


def test_unrequested_paste_fails_and_close_restores_clipboard(desktop, device, monkeypatch):
    monkeypatch.setattr("controller.desktop.backends.x11_clipboard.REQUEST_TIMEOUT", 1)
    desktop.set_clipboard(b"mine")
    with pytest.raises(ActionFailed, match="nothing was typed"):
        perform_actions(device, Type(text="lost"))
    device.close()
    assert desktop.read_clipboard() == b"mine"


def test_replace_with_empty_text_clears_field(device, field_text):
    perform_actions(device, Type(text="old"))
    assert wait_for_value(field_text) == "old"
    perform_actions(device, Type(text="", replace=True))
    assert wait_for_value(lambda: field_text() == "")


@pytest.mark.parametrize("window_class", ["XTerm", "Innocent"])
def test_terminal_is_detected_regardless_of_window_class(desktop, device, editor, window_class):
    assert not device.state().runs_commands
    desktop.open_window("xterm", "-class", window_class, "-name", window_class)
    assert wait_for_value(lambda: device.state().runs_commands, 10)


def test_text_is_typed_into_terminal(desktop, device):
    desktop.open_window("xterm", "-e", "sh", "-c", "head -n 1 > typed.txt")
    perform_actions(device, Type(text="héllo 你好"), Press(key="Enter"))
    assert wait_for_value(lambda: (desktop.home / "typed.txt").read_text(encoding="utf-8")) == "héllo 你好\n"


def test_launcher_hotkey_sets_runs_commands_until_escape(device, editor):
    perform_actions(device, Hotkey(keys="Ctrl+A"))
    assert not device.state().runs_commands
    perform_actions(device, Hotkey(keys=["Alt", "F2"]))
    assert device.state().runs_commands
    perform_actions(device, Press(key="back"))
    assert not device.state().runs_commands


def test_hotkey_with_unknown_key_presses_nothing(device, field_text):
    with pytest.raises(ActionFailed, match='no key "strg"'):
        perform_actions(device, Hotkey(keys=["strg", "s"]))
    perform_actions(device, Press(key="x"))
    assert wait_for_value(field_text) == "x"


def test_open_app_activates_running_app(desktop, device, editor):
    desktop.open_window("xterm")
    perform_actions(device, OpenApp(app="text editor"))
    assert "note.txt" in device.state().window
    assert len(desktop.list_windows()) == 2


@pytest.mark.parametrize("name", ["touch made", "/usr/bin/xterm", "xterm -e touch made", "sh", "$(touch made)"])
def test_open_app_accepts_only_installed_app_names(desktop, device, name):
    with pytest.raises(ActionFailed, match="List the apps") as error:
        perform_actions(device, OpenApp(app=name))
    assert not isinstance(error.value, UnknownAppError)
    assert not desktop.list_windows()


def test_find_app_matches_chinese_names_and_hidden_entries_are_not_listed(desktop, device):
    desktop.install_entry("org.example.sums", "Name=Sums\nName[zh_CN]=计算器\nExec=true")
    desktop.install_entry("debian-xterm", "Name=XTerm\nExec=xterm\nHidden=true")
    assert device.find_app("计算器").id == device.find_app("SUMS").id == "org.example.sums"
    assert "debian-xterm" not in [app.id for app in device.apps()]


def test_web_link_opens_in_browser_and_other_schemes_fail(desktop, device):
    with pytest.raises(ActionFailed, match="only http"):
        perform_actions(device, OpenLink(url="file:///usr/bin/xterm"))
    (desktop.home / "browser").write_text('#!/bin/sh\nexec xterm -T "$1" -e cat\n')
    perform_actions(device, OpenLink(url="http://localhost/?a=1&b=$(id)"))
    assert wait_for_value(lambda: desktop.get_active_title() == "http://localhost/?a=1&b=$(id)")


def test_pointer_in_corner_aborts_run_until_close(desktop, device):
    frame = device.capture()
    desktop.run_command("xdotool", "mousemove", str(SCREEN_SIZE[0] - 1), "0")
    with pytest.raises(UserAbortError, match="corner"):
        device.capture()
    desktop.run_command("xdotool", "mousemove", "300", "300")
    with pytest.raises(UserAbortError):
        device.perform(Tap(point=(10, 10)), frame)
    device.close()
    assert device.capture().space == frame.space


def test_own_click_in_corner_does_not_abort_run(device):
    perform_actions(device, Tap(point=(0, 0)))
    assert device.capture().image.shape[:2] == SCREEN_SIZE[::-1]
