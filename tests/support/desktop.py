"""An isolated Linux desktop: Xvfb, a window manager, and a home directory whose Chromium has no network access."""

import os
import shlex
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.loopback import LOOPBACK_ONLY

SCREEN_SIZE = (1280, 800)
# Chromium runs as root in its network namespace, and as root it requires --no-sandbox.
_CHROMIUM_COMMAND = (
    *LOOPBACK_ONLY,
    *("chromium", "--no-sandbox", "--test-type", "--no-first-run", "--no-default-browser-check", "--disable-gpu"),
    *("--disable-background-networking", "--password-store=basic", "--disable-dev-shm-usage", "--start-maximized"),
)


def wait_for_value(read_value, timeout=60):
    """Poll `read_value` until its result is truthy or `timeout` expires, and return the last result."""
    deadline = time.monotonic() + timeout
    while not (value := read_value()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return value


class Desktop:
    def __init__(self, display, home):
        self.display = display
        self.set_home_directory(home)

    def set_home_directory(self, home: Path):
        """Use `home` for programs that start later, so that they have no settings, history or session to restore."""
        self.home = home
        (home / ".Xauthority").touch()
        self.environment = {
            "DISPLAY": self.display,
            "HOME": str(home),
            "XAUTHORITY": str(home / ".Xauthority"),
            "XDG_DATA_HOME": str(home / ".local/share"),
            "XDG_CONFIG_HOME": str(home / ".config"),
            "XDG_SESSION_TYPE": "x11",
            "WAYLAND_DISPLAY": "",
            "LANG": "C.UTF-8",
            # With no session bus, programs stay on this display, and store their settings in memory.
            "DBUS_SESSION_BUS_ADDRESS": "disabled:",
            "GSETTINGS_BACKEND": "memory",
            "NO_AT_BRIDGE": "1",
        }
        self.set_home_page("")

    def set_home_page(self, html):
        page, script = self.home / "page.html", self.home / "browser"
        page.write_text(f'<!doctype html><meta charset="utf-8">{html}', encoding="utf-8")
        profile = f"--user-data-dir={self.home / 'profile'}"
        script.write_text(f'#!/bin/sh\nexec {shlex.join([*_CHROMIUM_COMMAND, profile])} "${{1:-{page.as_uri()}}}"\n')
        script.chmod(0o755)
        self.install_entry("chromium", f"Name=Chromium\nExec={script} %U\nMimeType=x-scheme-handler/http;")
        (self.home / ".config").mkdir(exist_ok=True)
        (self.home / ".config/mimeapps.list").write_text(
            "[Default Applications]\nx-scheme-handler/http=chromium.desktop\n"
        )

    def install_entry(self, name, entry_lines):
        entry = self.home / f".local/share/applications/{name}.desktop"
        entry.parent.mkdir(parents=True, exist_ok=True)
        entry.write_text(f"[Desktop Entry]\nType=Application\n{entry_lines}\n", encoding="utf-8")

    def start_process(self, *command, **streams):
        default_streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        return subprocess.Popen(command, env=os.environ | self.environment, cwd=self.home, **default_streams | streams)

    def run_command(self, *command):
        """Run `command` on this desktop, and return its standard output."""
        return self.start_process(*command, stdout=subprocess.PIPE).communicate(timeout=30)[0]

    def open_window(self, *command):
        """Start a program, and wait until its window has the focus."""
        process = self.start_process(*command)
        assert wait_for_value(
            lambda: self.run_command("xdotool", "getactivewindow", "getwindowpid") == b"%d\n" % process.pid
        )
        return process

    def get_active_title(self):
        return self.run_command("xdotool", "getactivewindow", "getwindowname").decode().rstrip("\n")

    def set_clipboard(self, content, target="UTF8_STRING"):
        self.start_process("xclip", "-selection", "clipboard", "-t", target, stdin=subprocess.PIPE).communicate(content)
        assert wait_for_value(lambda: self.read_clipboard(target) == content)

    def read_clipboard(self, target="UTF8_STRING"):
        return self.run_command("xclip", "-o", "-selection", "clipboard", "-t", target)

    def list_windows(self):
        listing = self.run_command("xprop", "-root", "_NET_CLIENT_LIST").decode()
        return listing.partition("#")[2].replace(",", " ").split()

    def reset_session(self):
        """Close every window, and move the pointer away from the corners."""
        for window in self.list_windows():
            self.run_command("xdotool", "windowkill", window)
        assert wait_for_value(lambda: not self.list_windows())
        self.run_command("xdotool", "mousemove", "600", "400")


@contextmanager
def start_virtual_desktop(home):
    with ExitStack() as stack:
        screen = ["-screen", "0", "{}x{}x24".format(*SCREEN_SIZE), "-dpi", "96"]
        command = ["Xvfb", "-displayfd", "1", *screen, "-nolisten", "tcp", "-noreset"]
        server = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))
        # Every program on the display exits with the server.
        stack.callback(server.terminate)
        desktop = Desktop(f":{int(server.stdout.readline())}", home)
        desktop.start_process("openbox", "--sm-disable")
        assert wait_for_value(lambda: b"_NET_ACTIVE_WINDOW" in desktop.run_command("xprop", "-root", "_NET_SUPPORTED"))
        yield desktop
