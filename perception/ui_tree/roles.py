"""Derives the role and the region of a UI tree node from its class, package and resource ID."""

import re

from perception.screen import Region, Role, State

LIST_CLASS = re.compile(r"(RecyclerView|ListView|GridView)$")
_ROLES_BY_CLASS: dict[re.Pattern[str], Role] = {
    re.compile(r"(SeekBar|Slider|RatingBar)$"): "slider",
    re.compile(r"(\$Tab|TabView)$"): "tab",
    re.compile(r"(Switch|SwitchCompat|CheckBox|RadioButton|ToggleButton)$"): "toggle",
    re.compile(r"Button$"): "button",
}
_KEYBOARD_PACKAGE = re.compile(r"\.inputmethod\b|\.honeyboard$|\.swiftkey$|^com\.baidu\.input|^com\.tencent\.wetype$")
_NAVIGATION_BUTTON_IDS = frozenset({"back", "home", "recent_apps", "ime_switcher", "home_handle"})
_APP_BAR_ID = re.compile(r"toolbar|action_bar|app_?bar(_layout)?")


def infer_role(class_name: str, parent_class_name: str, states: frozenset[State], *, has_text: bool) -> Role | None:
    """Return None for a container, and for a custom view that is not clickable and has no text."""
    if "editable" in states:
        return "text_field"
    if "checked" in states or "unchecked" in states:
        return "toggle"
    if role := next((role for pattern, role in _ROLES_BY_CLASS.items() if pattern.search(class_name)), None):
        return role
    if parent_class_name.endswith("TabWidget"):
        return "tab"
    if "clickable" in states and LIST_CLASS.search(parent_class_name):
        return "list_row"
    is_image = class_name.endswith(("ImageView", "Image"))
    if "clickable" in states and (has_text or is_image):
        return "button"
    return "text" if has_text else "image" if is_image else None


def infer_region(package: str, resource_id: str, parent_region: Region) -> Region:
    if _KEYBOARD_PACKAGE.search(package):
        return "keyboard"
    if package == "com.android.systemui" and resource_id in _NAVIGATION_BUTTON_IDS:
        return "navigation_bar"
    return "app_bar" if _APP_BAR_ID.fullmatch(resource_id) else parent_region
