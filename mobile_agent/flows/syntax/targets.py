"""The forms of a target that are more than a label: a role word, an ordinal, a resource ID or a position."""

import re
from dataclasses import dataclass

from mobile_agent.flows.syntax.quoting import PLACEHOLDER_PATTERN, VARIABLE_PATTERN, quote_template

# For each role: its English and its Chinese word, followed by other spellings.
_ROLE_WORDS = {
    "button": ("button", "按钮"),
    "icon": ("icon", "图标"),
    "image": ("image", "图片"),
    "text_field": ("field", "输入框", "text field", "text box"),
    "toggle": ("switch", "开关", "toggle", "checkbox", "复选框"),
    "slider": ("slider", "滑块"),
    "tab": ("tab", "标签页"),
    "text": ("text", "文字"),
    "date": ("date", "日期"),
    "time": ("time", "时间"),
    "status": ("status", "状态"),
}
_ROLES_BY_WORD = {word: role for role, words in _ROLE_WORDS.items() for word in words}
# Any word that may follow a quoted label. An assertion searches for the label alone.
ROLE_SUFFIX_PATTERN = "|".join([
    *_ROLES_BY_WORD, "(?:input|search) (?:field|box)|input|check box|radio button|link|box|message|label|option",
    "menu(?: item)?|item|row|card|title|heading|toast|banner|dialog|pop-?up|dropdown",
    "文本框?|搜索框|单选框|选项卡?|链接|菜单项?|标[签题]|提示|消息|弹窗|对话框|卡片|字段|(?:[这那]一?|所在的?)行",
])  # fmt: skip
BARE_FIELD_PATTERN = (
    r"(?:the |该)?(?:(?:(?:text|input|search) ?)?(?:field|box)|input|search bar|(?:文本)?输入框|文本框|搜索[框栏])"
)
_ORDINAL_WORDS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_CHINESE_NUMERALS = "一二三四五六七八九十"
_ORDINALS_BY_WORD = {word: n for words in (_ORDINAL_WORDS, _CHINESE_NUMERALS) for n, word in enumerate(words, 1)}
_ROLE = f"(?P<role>{'|'.join(_ROLES_BY_WORD)})"
_LABEL = f"(?P<label>{PLACEHOLDER_PATTERN}|{VARIABLE_PATTERN})"
_ORDINAL = (
    rf"(?:the )?(?:第 ?)?(?P<ordinal>[1-9]\d{{0,2}}(?=st|nd|rd|th| ?个)|{'|'.join(_ORDINALS_BY_WORD)})"
    r"(?:(?:st|nd|rd|th)? | ?个 ?)"
)
_PERCENT = r"(?:100|\d?\d(?:\.\d+)?)"
_TARGET_PATTERNS = [
    rf"(?:at |位置 ?)(?P<x>{_PERCENT}) ?%, ?(?P<y>{_PERCENT}) ?%",
    rf"(?:id|标识) ?:? ?(?P<resource_id>{PLACEHOLDER_PATTERN})",
    rf"{_ORDINAL}{_LABEL}(?: ?{_ROLE})?",
    rf"{_ORDINAL}{_ROLE}",
    rf"(?:the )?(?P<label>{PLACEHOLDER_PATTERN}) ?{_ROLE}",
    rf"the (?P<label>{VARIABLE_PATTERN}) {_ROLE}",
    rf"(?:the |该){_ROLE}",
]


@dataclass(frozen=True)
class Selector:
    """What identifies a target apart from its label."""

    role: str = ""  # a key of _ROLE_WORDS
    ordinal: int = 0  # 1-based, in reading order
    resource_id: str = ""
    position: tuple[float, float] | None = None  # in percent of the screen's width and height

    def __bool__(self) -> bool:
        return self != Selector()


def is_bare_field(label: str) -> bool:
    """Return whether the unquoted `label` is only a word for a text field, such as "the search box" or 输入框."""
    return bool(re.fullmatch(BARE_FIELD_PATTERN, label, re.IGNORECASE))


def parse_target(masked_text: str) -> tuple[str, Selector] | None:
    """Return the label and the selector in `masked_text`, or None if it is a label alone.

    Each quoted text is a placeholder, also in the returned label and resource ID.
    """
    matches = (re.fullmatch(pattern, masked_text, re.IGNORECASE) for pattern in _TARGET_PATTERNS)
    if (match := next(filter(None, matches), None)) is None:
        return None
    groups = {name: value for name, value in match.groupdict().items() if value}
    ordinal = groups.get("ordinal", "0").lower()
    return groups.get("label", ""), Selector(
        _ROLES_BY_WORD.get(groups.get("role", "").lower(), ""),
        int(_ORDINALS_BY_WORD.get(ordinal, ordinal)),
        groups.get("resource_id", ""),
        (float(groups["x"]), float(groups["y"])) if "x" in groups else None,
    )


def format_target(label: str, selector: Selector, use_chinese: bool = False) -> str:
    """Return the text that `parse_target` converts back to the template `label` and `selector`."""
    if selector.position:
        return "{} {:g}%, {:g}%".format("位置" if use_chinese else "at", *selector.position)
    if selector.resource_id:
        return f"{'标识' if use_chinese else 'id'} {_quote_always(selector.resource_id)}"
    if label and not selector:
        return quote_template(label)
    role = selector.role or ("" if label else "icon")
    quoted_label = label and (_quote_always(label) if use_chinese else quote_template(label))
    name = " ".join(filter(None, [quoted_label, role and _ROLE_WORDS[role][use_chinese]]))
    if not (ordinal := selector.ordinal):
        return f"the {name}" if not use_chinese else name if label else f"该{name}"
    suffix = "th" if ordinal % 100 // 10 == 1 else {1: "st", 2: "nd", 3: "rd"}.get(ordinal % 10, "th")
    return f"第{ordinal}个 {name}" if use_chinese else f"the {ordinal}{suffix} {name}"


def _quote_always(template: str) -> str:
    text = quote_template(template)
    return text if text.startswith('"') else f'"{template}"'
