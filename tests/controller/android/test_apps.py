"""Resolving app names, and opening and closing apps and links."""

import pytest

from controller.actions import CloseApp, OpenApp, OpenLink
from controller.errors import ActionFailed, UnknownAppError
from tests.support.notepad import LAUNCHER_PACKAGE, Notepad
from tests.support.phones import perform_actions

PACKAGES = [
    "com.android.settings",
    "com.samsung.android.dialer",
    "com.miui.notes",
    "org.acme.chat",
    "com.tencent.mm",
    "com.instagram.android",
    "net.acme.shopping.list",
    "com.one.reader",
    "com.two.reader",
]
NAMES_BY_PACKAGE = {
    "com.android.settings": ["Settings", "设置", " settings ", "the Settings app", "设置应用", "com.android.settings"],
    "com.samsung.android.dialer": ["Phone", "电话"],
    "com.miui.notes": ["便签", "Notes", "“备忘录”"],
    "org.acme.chat": ["Acme Chat"],
    "com.tencent.mm": ["微信", "WeChat", "微信App", "ＷｅＣｈａｔ"],
    "com.instagram.android": ["Instagram"],
    "net.acme.shopping.list": ["Shopping list"],
    None: ["蓝牙", "Set", "WeChat Pay", "Settings and turn on Wi-Fi", "android", "acme", "reader", "淘宝", " ", "app"],
}


@pytest.mark.parametrize("terse", [False, True])
def test_find_app_matches_only_whole_names(start_phone, terse):
    device = start_phone(Notepad(packages=PACKAGES), terse=terse).connect()
    resolved_ids = {
        name: getattr(device.find_app(name), "id", None) for names in NAMES_BY_PACKAGE.values() for name in names
    }
    assert resolved_ids == {name: package for package, names in NAMES_BY_PACKAGE.items() for name in names}


def test_every_listed_name_resolves_to_its_app(start_phone):
    device = start_phone(Notepad(packages=PACKAGES[:-1])).connect()
    apps = device.apps()
    assert [app.id for app in apps] == PACKAGES[:-1]
    assert all(app.names and device.find_app(name) == app for app in apps for name in app.names)


def test_app_installed_after_connecting_is_found(start_phone):
    phone = start_phone()
    device = phone.connect()
    assert device.find_app("淘宝") is None
    phone.display.activities.append("com.taobao.taobao/.Main")
    assert device.find_app("淘宝").id == "com.taobao.taobao"


@pytest.mark.parametrize("conditions", [{}, {"sdk": 24}, {"terse": True}], ids=str)
def test_open_app_starts_activity_without_enabling_auto_rotate(start_phone, conditions):
    phone = start_phone(**conditions)
    assert perform_actions(phone, OpenApp(app="微信")).state().app == "com.tencent.mm"
    assert phone.settings["accelerometer_rotation"] == "0"
    assert any(line.endswith("-n 'com.tencent.mm/.Main$Entry'") for line in phone.events("command"))


@pytest.mark.parametrize(
    ("fault", "message"), [("error", "did not start"), ("silent", f"{LAUNCHER_PACKAGE} is in front")]
)
def test_open_app_fails_if_app_does_not_reach_foreground(start_phone, fault, message):
    with pytest.raises(ActionFailed, match=message):
        perform_actions(start_phone(launch_fault=fault), OpenApp(app="Chat"), timeout=1)


@pytest.mark.parametrize("action", [OpenApp, CloseApp])
def test_unknown_app_name_is_not_sent_to_shell(start_phone, action):
    phone = start_phone()
    with pytest.raises(UnknownAppError):
        perform_actions(phone, action(app="com.example.chat; input keyevent 3"))
    assert not any("keyevent 3" in line for line in phone.events("command"))


def test_close_app_resolves_name(start_phone):
    phone = start_phone()
    perform_actions(phone, CloseApp(app="便签"))
    assert phone.events("stop") == ["com.example.notes"]


def test_link_with_shell_metacharacters_is_passed_unchanged(start_phone):
    phone, url = start_phone(), "https://example.com/Error?a=1&b='$(input)';input#中"
    perform_actions(phone, OpenLink(url=url))
    assert phone.events("link") == [url]


@pytest.mark.parametrize("sdk", [31, 36])
def test_unresolved_link_fails_regardless_of_exit_code(start_phone, sdk):
    with pytest.raises(ActionFailed, match="no app on the phone takes it"):
        perform_actions(start_phone(sdk=sdk), OpenLink(url="nothing://here"))


@pytest.mark.parametrize(
    ("package", "category", "full_name"),
    [
        ("com.deepseek.chat", "Chat", "DeepSeek"),
        ("org.acme.chat", "聊天", "Acme Chat"),
        ("com.xiaomi.shop", "Shop", "Xiaomi Shop"),
        ("com.spotify.music", "Music", "Spotify"),
        ("com.qiyi.video", "Video", "iQIYI"),
        ("com.tencent.news", "News", "Tencent News"),
        ("com.acme.android.weather", "Weather", "Acme Weather"),
        ("com.acme.notes", "便签", "Acme Notes"),
    ],
)
def test_category_word_does_not_open_branded_app(start_phone, package, category, full_name):
    phone = start_phone(Notepad(packages=[package]))
    with pytest.raises(UnknownAppError):
        perform_actions(phone, OpenApp(app=category))
    assert phone.events("launch") == []
    assert perform_actions(phone, OpenApp(app=full_name)).state().app == package


@pytest.mark.parametrize(
    ("name", "package"),
    [("ChatGPT", "com.openai.chatgpt"), ("Weather", "com.coloros.weather2"), ("Wallet", "com.example.wallet")],
)
def test_product_vendor_and_unbranded_apps_match_by_last_segment(start_phone, name, package):
    assert start_phone(Notepad(packages=["com.acme.wallet", package])).connect().find_app(name).id == package


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("package", "dialer", "contacts"),
    [
        ("com.android.contacts", ".activities.TwelveKeyDialer", ".activities.PeopleActivity"),
        ("com.android.contacts", ".DialtactsActivityAlias", ".PeopleActivityAlias"),
        ("com.huawei.contacts", "com.android.contacts.activities.DialtactsActivity", "com.android.contacts.People"),
    ],
)
def test_each_launcher_entry_of_package_is_separate_app(start_phone, package, dialer, contacts, order):
    phone = start_phone()
    phone.display.activities = [f"{package}/{dialer}", f"{package}/{contacts}"][::order]
    device = perform_actions(phone, *(OpenApp(app=name) for name in ("Phone", "Contacts", "电话", "联系人")))
    assert phone.events("activity") == [f"{package}/{dialer}", f"{package}/{contacts}"] * 2
    assert [(app.id, app.names[0]) for app in device.apps()] == [(package, "Contacts"), (package, "Phone")]


@pytest.mark.parametrize(
    ("main_activity", "tool_activity"),
    [
        (".MainActivity", "leakcanary.internal.activity.LeakLauncherActivity"),
        ("org.other.Splash", "com.squareup.leakcanary.internal.DisplayLeakActivity"),
        ("com.acme.zebra.ui.Home", "io.inspector.ToolActivity"),
        (".MainActivity", ".tools.DebugMenuActivity"),
    ],
)
def test_debug_build_opens_main_activity(start_phone, main_activity, tool_activity):
    phone, package = start_phone(), "com.acme.zebra.debug"
    tool_component, main_component = phone.display.activities = [
        f"{package}/{activity}" for activity in (tool_activity, main_activity)
    ]
    device = perform_actions(phone, OpenApp(app="Zebra"), OpenApp(app=package), OpenApp(app=tool_component))
    assert phone.events("activity") == [main_component, main_component, tool_component]
    assert [app.names for app in device.apps()] == [("zebra",), (tool_component,)]
