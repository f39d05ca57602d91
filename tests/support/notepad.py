"""A minimal `Display` for the virtual phone: a solid color and one focused text field."""

from xml.sax.saxutils import quoteattr

from PIL import Image

LAUNCHER_PACKAGE = "com.android.launcher3"
DEFAULT_PACKAGES = ["com.android.settings", "com.example.notes", "com.example.chat", "com.tencent.mm"]
KEYCODE_DEL = 67
SELECT_ALL_KEYS = [113, 29]


class Notepad:
    def __init__(self, size=(108, 234), packages=DEFAULT_PACKAGES):
        self.size = size
        self.activities = [f"{package}/.Main$Entry" for package in packages]
        self.foreground_activity = f"{LAUNCHER_PACKAGE}/.Launcher"
        self.is_keyboard_shown = True
        self.is_secure = False
        self.image = Image.new("RGB", size, (200, 120, 40))
        self.text = ""
        self.max_text_length = None
        self.is_text_selected = False
        self.clipboard = ""

    def render_screen(self):
        return self.image

    def dump_ui_tree(self):
        quoted_text = quoteattr("".join(character if character.isprintable() else "." for character in self.text))
        field = f'<node class="android.widget.EditText" text={quoted_text} focused="true" bounds="[10,20][90,40]" />'
        return f"<?xml version='1.0' encoding='UTF-8' ?><hierarchy rotation=\"0\">{field}</hierarchy>"

    def tap(self, x, y):
        pass

    def swipe(self, start, end, seconds):
        pass

    def drag(self, path):
        self.drag_path = path

    def press_key(self, code):
        if code == KEYCODE_DEL:
            self.text, self.is_text_selected = "" if self.is_text_selected else self.text[:-1], False

    def press_key_combination(self, codes):
        self.is_text_selected = list(codes) == SELECT_ALL_KEYS

    def type_text(self, text):
        self.text = (self.text + text)[: self.max_text_length]

    def clear_text(self):
        self.text = ""

    def launch_app(self, package):
        self.foreground_activity = f"{package}/.Main"

    def stop_app(self, package):
        self.launch_app(LAUNCHER_PACKAGE)

    def open_link(self, url):
        return url.startswith("https:")
