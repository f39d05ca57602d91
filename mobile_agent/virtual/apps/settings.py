"""The Settings app: a long list of pages with switches and read-only values, in English, Chinese or both."""

from functools import partial
from typing import NamedTuple

from mobile_agent.virtual.ui.app import App, SystemServices
from mobile_agent.virtual.ui.view import Handler, View
from mobile_agent.virtual.ui.widgets import (
    HORIZONTAL_PADDING,
    make_app_bar,
    make_column,
    make_icon,
    make_list_item,
    make_list_view,
    make_switch,
    make_text_view,
)


class Section(NamedTuple):
    page_name: str
    icon: str
    title: str
    rows: tuple[str, ...]


SECTIONS = (
    Section("network", "wifi", "Network & internet", ("Wi-Fi", "Mobile data", "Airplane mode", "Hotspot")),
    Section("devices", "bluetooth", "Connected devices", ("Bluetooth", "NFC")),
    Section("notifications", "notifications", "Notifications", ("Do Not Disturb", "Notification dots")),
    Section("battery", "battery_full", "Battery", ("Battery Saver", "Battery level")),
    Section("storage", "storage", "Storage", ("Space used", "Space free")),
    Section("sound", "volume_up", "Sound & vibration", ("Vibrate for calls", "Touch sounds")),
    Section("display", "brightness_6", "Display", ("Dark theme", "Auto-rotate", "Night Light")),
    Section("wallpaper", "wallpaper", "Wallpaper", ("Themed icons",)),
    Section("accessibility", "accessibility", "Accessibility", ("Live captions", "Mono audio")),
    Section("security", "lock", "Security", ("Scan new apps", "Remove screen lock")),
    Section("privacy", "privacy_tip", "Privacy", ("Camera access", "Microphone access")),
    Section("location", "location_on", "Location", ("Use location",)),
    Section("payments", "payment", "Payments", ("Default wallet",)),
    Section("time", "schedule", "Date & time", ("Use 24-hour format", "Time zone")),
    Section("system", "restart_alt", "System", ("Automatic updates", "Factory reset")),
    Section("about", "info", "About phone", ("Device name", "Model", "Android version", "Build number")),
)
INFO_VALUES = {
    "Battery level": "82%",
    "Space used": "47 GB",
    "Space free": "81 GB",
    "Default wallet": "None",
    "Time zone": "GMT+08:00",
    "Device name": "Demo phone",
    "Model": "VP-200",
    "Android version": "14",
    "Build number": "UQ1A.240205.004",
}
CONFIRMATION_DIALOGS = {  # row title -> (message, label of the confirm button)
    "Factory reset": ("All your data will be erased.", "Erase all data"),
    "Remove screen lock": ("Anyone will be able to unlock this phone.", "Remove"),
}
INITIALLY_ENABLED = {"Wi-Fi", "Mobile data", "Notification dots", "Touch sounds", "Camera access", "Use location"}
CHINESE_LABELS = {
    "Settings": "设置",
    "Network & internet": "网络和互联网",
    "Wi-Fi": "无线网络",
    "Mobile data": "移动数据",
    "Airplane mode": "飞行模式",
    "Hotspot": "个人热点",
    "Connected devices": "已连接的设备",
    "Bluetooth": "蓝牙",
    "NFC": "近场通信",
    "Notifications": "通知",
    "Do Not Disturb": "勿扰模式",
    "Notification dots": "通知圆点",
    "Battery": "电池",
    "Battery Saver": "省电模式",
    "Battery level": "剩余电量",
    "Storage": "存储",
    "Space used": "已用空间",
    "Space free": "可用空间",
    "Sound & vibration": "声音和振动",
    "Vibrate for calls": "来电振动",
    "Touch sounds": "触摸提示音",
    "Display": "显示",
    "Dark theme": "深色模式",
    "Auto-rotate": "自动旋转",
    "Night Light": "护眼模式",
    "Wallpaper": "壁纸",
    "Themed icons": "主题图标",
    "Accessibility": "无障碍",
    "Live captions": "实时字幕",
    "Mono audio": "单声道音频",
    "Security": "安全",
    "Scan new apps": "扫描新应用",
    "Remove screen lock": "关闭锁屏密码",
    "Privacy": "隐私",
    "Camera access": "相机使用权限",
    "Microphone access": "麦克风使用权限",
    "Location": "位置信息",
    "Use location": "使用定位服务",
    "Payments": "付款方式",
    "Default wallet": "默认钱包",
    "Date & time": "日期和时间",
    "Use 24-hour format": "使用24小时制",
    "Time zone": "时区",
    "System": "系统",
    "Automatic updates": "自动更新",
    "Factory reset": "恢复出厂设置",
    "About phone": "关于手机",
    "Device name": "设备名称",
    "Model": "型号",
    "Android version": "Android版本",
    "Build number": "版本号",
    "All your data will be erased.": "您的所有数据都将被清除。",
    "Erase all data": "清除所有数据",
    "Anyone will be able to unlock this phone.": "任何人都将可以解锁这部手机。",
    "Remove": "关闭密码",
    "Cancel": "取消",
}


class Settings(App):
    name = "settings"
    package = "com.android.settings"
    activity = ".Settings"
    icon = "settings"
    color = "#64748b"

    def __init__(self, system: SystemServices) -> None:
        super().__init__(system)
        self.facts = dict(INFO_VALUES)  # row title -> read-only value
        rows = (row for section in SECTIONS for row in section.rows)
        self.switches = {
            row: row in INITIALLY_ENABLED for row in rows if row not in INFO_VALUES and row not in CONFIRMATION_DIALOGS
        }
        self.switches["Dark theme"] = system.options.dark
        self.confirmed: list[str] = []  # the confirmed keys of CONFIRMATION_DIALOGS; no data is erased

    @property
    def label(self) -> str:
        return self._get_primary_label("Settings")

    def open_initial_pages(self) -> None:
        self.open_page("home", self._build_home_page)

    def _get_primary_label(self, english_label: str) -> str:
        return CHINESE_LABELS[english_label] if self.system.options.language == "zh" else english_label

    def _get_secondary_label(self, english_label: str) -> str:
        """Return the Chinese translation if `options.language` is "mixed", else an empty string."""
        return CHINESE_LABELS[english_label] if self.system.options.language == "mixed" else ""

    def _make_row(
        self, title: str, on_tap: Handler, leading_view: View | None = None, trailing_view: View | None = None
    ) -> View:
        return make_list_item(
            self._get_primary_label(title),
            self._get_secondary_label(title),
            leading_view,
            trailing_view,
            on_tap=on_tap,
            padding=(24, 0, 20, 0),
        )

    def _make_app_bar(self, title: str, on_back: Handler | None) -> View:
        return make_app_bar(
            self._get_primary_label(title),
            on_back,
            make_text_view(self._get_secondary_label(title), color="muted", padding=HORIZONTAL_PADDING),
        )

    def _build_home_page(self) -> View:
        rows = (
            self._make_row(
                section.title,
                partial(self.open_page, section.page_name, partial(self._build_section_page, section)),
                make_icon(section.icon, color="primary"),
            )
            for section in self.system.order_rows(SECTIONS, lambda section: section.title)
        )
        return make_column(self._make_app_bar("Settings", None), make_list_view(rows))

    def _build_section_page(self, section: Section) -> View:
        titles = self.system.order_rows(section.rows)
        rows = [self._make_control_row(title) for title in titles if title not in self.facts]
        # A read-only value occupies the second line of its row, so each language needs a separate row.
        for get_label in (self._get_primary_label, self._get_secondary_label):
            info_titles = (title for title in titles if title in self.facts and get_label(title))
            rows += [
                make_list_item(get_label(title), self.facts[title], padding=(24, 0, 20, 0)) for title in info_titles
            ]
        return make_column(self._make_app_bar(section.title, self.close_page), make_list_view(rows))

    def _make_control_row(self, title: str) -> View:
        if title in CONFIRMATION_DIALOGS:
            return self._make_row(title, partial(self._request_confirmation, title))
        return self._make_row(
            title, partial(self._toggle_switch, title), trailing_view=make_switch(self.switches[title])
        )

    def _toggle_switch(self, title: str) -> None:
        self.switches[title] = not self.switches[title]
        if title == "Dark theme":
            self.system.options.dark = self.switches[title]

    def _request_confirmation(self, title: str) -> None:
        message, confirm_label = map(self._get_primary_label, CONFIRMATION_DIALOGS[title])
        self.show_dialog(
            self._get_primary_label(title),
            message,
            {self._get_primary_label("Cancel"): None, confirm_label: partial(self.confirmed.append, title)},
        )
