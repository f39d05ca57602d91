"""Parses a target that ends with a role word, such as "the Save button" or 保存按钮."""

import re
from typing import NamedTuple

from perception.query.elements import find_elements_by_label
from perception.screen import Element, Screen

_WORDS_BY_ROLE = {
    "button": "button|btn|按[钮鈕]",
    "icon": "icon|图标|圖標",
    "text_field": "(?:text |input )?field|text ?box|输入框|輸入框|文本框",
    "toggle": "switch|toggle|check ?box|开关|開關|复选框",
    "slider": "slider|滑块",
    "tab": "tab|标签页|选项卡",
    "key": "key|按?键",
    # No role confirms these words, and they often belong to the label: "Share link" is not the button "Share".
    "": "link|option|menu|item|row|box|text|label|title|message|toast|banner|dialog|pop-?up|page|screen"
    "|链接|选项|菜单|文[字本]|标[签题]|提示|消息|弹窗|对话框|[页界]面",
}
_PATTERNS_BY_ROLE = {
    role: re.compile(rf"(?:the )?(.+?)(?:\s+|(?![a-z])|(?<![ -~]))(?:{words})", re.IGNORECASE)
    for role, words in _WORDS_BY_ROLE.items()
}


class RoleTarget(NamedTuple):
    label: str
    role: str  # a key of _WORDS_BY_ROLE


def split_role_word(target: str) -> RoleTarget | None:
    matches = ((role, pattern.fullmatch(target.strip())) for role, pattern in _PATTERNS_BY_ROLE.items())
    return next((RoleTarget(match[1], role) for role, match in matches if match), None)


def find_elements_by_role_word(screen: Screen, target: str) -> list[Element]:
    """Return the elements that have the label and the role in `target`. The list is empty without a role word."""
    if not (role_target := split_role_word(target)):
        return []
    label, role = role_target
    return [element for element in find_elements_by_label(screen, label) if has_role(element, role)]


def has_role(element: Element, role: str) -> bool:
    if role == "icon":
        return element.kind == "icon"
    if role == "button":
        # Pixels do not distinguish a button from a text, so only the UI tree can rule one out.
        return element.role in (None, "button", "key") or (
            "clickable" in element.states and element.role != "text_field"
        )
    return element.role == role or (role == "toggle" and bool(element.states & {"checked", "unchecked"}))
