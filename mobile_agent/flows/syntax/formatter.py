"""Formatting of a `Command` as text that the grammar parses back into the same command."""

import re

from mobile_agent.flows.syntax.commands import BLOCK_VERBS, CLIPBOARD_VERBS, Command
from mobile_agent.flows.syntax.quoting import VARIABLE_PATTERN, quote_template
from mobile_agent.flows.syntax.targets import format_target

# Each entry is an (English, Chinese) pair of format strings.
_STEP_FORMATS = {
    "goal": ("Goal: {subject}", "目标：{subject}"),
    "answer": ("Give the answer {text}", "给出答案 {text}"),
    "open": ("Open {subject}", "打开 {subject}"),
    "open_app": ("Open app {subject}", "打开 {subject}"),
    "visit": ("Go to {subject}", "进入 {subject}"),
    "back_to": ("Go back to {subject}", "返回到 {subject}"),
    "close_app": ("Close app {subject}", "关闭应用 {subject}"),
    "open_link": ("Open link {subject}", "打开链接 {subject}"),
    "tap": ("Tap {subject}", "点击 {subject}"),
    "double_tap": ("Double tap {subject}", "双击 {subject}"),
    "long_press": ("Long press {subject}", "长按 {subject}"),
    "right_click": ("Right click {subject}", "右击 {subject}"),
    "press": ("Press key {key}", "按键 {key}"),
    "press named": ("Press {key}", "按 {key} 键"),
    "hotkey": ("Press {key}", "按 {key}"),
    "type": ("Type {text}", "输入 {text}"),
    "type into": ("Type {text} into {subject}", "在 {subject} 中输入 {text}"),
    "replace": ("Replace the text with {text}", "把内容替换为 {text}"),
    "replace into": ("Replace the text of {subject} with {text}", "把 {subject} 的内容替换为 {text}"),
    "scroll": ("Scroll {direction}{count}", "向{direction}滚动{count}"),
    "scroll target": ("Scroll {direction}{count} in {subject}", "在 {subject} 中向{direction}滚动{count}"),
    "scroll_area_to": ("Scroll {direction} to {text} in {subject}", "在 {subject} 中向{direction}滚动到 {text}"),
    "hide_keyboard": ("Hide keyboard", "隐藏键盘"),
    "select_all": ("Select all text", "全选文字"),
    "select_all target": ("Select all text in {subject}", "全选 {subject} 的文字"),
    "copy": ("Copy the selection", "复制所选内容"),
    "copy target": ("Copy {subject} to the clipboard", "复制 {subject} 到剪贴板"),
    "paste": ("Paste", "粘贴"),
    "paste target": ("Paste into {subject}", "粘贴到 {subject}"),
    "set_slider": ("Set {subject} to {value}", "把 {subject} 设为 {value}"),
    "set_slider of": ("Set the slider of {subject} to {value}", "把 {subject} 的滑块设为 {value}"),
    "pinch": ("Pinch to {amount:g}x", "双指缩放到 {amount:g} 倍"),
    "pinch target": ("Pinch {subject} to {amount:g}x", "把 {subject} 双指缩放到 {amount:g} 倍"),
    "scroll_to": ("Scroll {direction} to {subject}", "向{direction}滚动到 {subject}"),
    "swipe": ("Swipe {subject} {direction}", "把 {subject} 向{direction}滑动"),
    "swipe to": ("Swipe {subject} to {destination}", "把 {subject} 滑动到 {destination}"),
    "drag": ("Drag {subject} {direction}", "把 {subject} 向{direction}拖动"),
    "drag to": ("Drag {subject} to {destination}", "把 {subject} 拖动到 {destination}"),
    "pause": ("Wait", "等待"),
    "wait_for": ("Wait for {subject}", "等待 {subject}"),
    "assert": ("Assert {subject}", "断言 {subject}"),
    "check": ("Check: {subject}", "判断：{subject}"),
    "run": ("Run {subject}{arguments}", "运行 {subject}{arguments}"),
    "call": ("Call {key}{arguments}", "调用 {key}{arguments}"),
    "set": ("Set {variable} to {text}", "把 {variable} 设为 {text}"),
    "install_app": ("Install {subject}", "安装 {subject}"),
    "clear_app_data": ("Clear data of {subject}", "清除 {subject} 的数据"),
    "restart_app": ("Restart {subject}", "重启 {subject}"),
    "grant_permission": ("Grant {text} to {subject}", "授予 {subject} 的 {text} 权限"),
    "revoke_permission": ("Revoke {text} from {subject}", "撤销 {subject} 的 {text} 权限"),
    "rotate": ("Rotate to {key}", "旋转到 {key}"),
    "erase": ("Erase {amount:g} characters", "删除 {amount:g} 个字符"),
    "screenshot": ("Take screenshot", "截图"),
    "screenshot target": ("Take screenshot as {subject}", "截图保存为 {subject}"),
    "read": ("Get content of {subject}", "读取 {subject} 的内容"),
    "read number": ("Get the number in {subject}", "读取 {subject} 中的数字"),
    "read number after": (
        "Get the number in {subject} after {number_prefix}",
        "读取 {subject} 中 {number_prefix} 之后的数字",
    ),
}
_SUFFIX_FORMATS = {
    "on": (" is on", " 已开启"),
    "off": (" is off", " 已关闭"),
    "gone": (" is gone", " 已消失"),
    "enabled": (" is enabled", " 可用"),
    "disabled": (" is disabled", " 不可用"),
    "operator": (" {operator} {operand}", " {operator} {operand}"),
    "timeout": (" within {amount:g} seconds", " 最多 {amount:g} 秒"),
    "count": (" {repeat_count} times", " {repeat_count} 次"),
    "seconds": (" for {amount:g} seconds", " 最多 {amount:g} 秒"),
    "pause": (" {amount:g} seconds", " {amount:g} 秒"),
    "neighbor": (" next to {neighbor}", "（靠近 {neighbor}）"),
    "tap on": (" to turn it on", " 使其开启"),
    "tap off": (" to turn it off", " 使其关闭"),
    "page": (" on page {page}", "（页面 {page}）"),
    "optional": (" if it appears", "（如果出现）"),
    "variable": (" as {variable}", " 存为 {variable}"),
}
_HEADER_FORMATS = {
    "repeat": ("Repeat {count} times:", "重复 {count} 次："),
    "repeat_until": ("Repeat until {condition}{limit}:", "重复直到 {condition}{limit}："),
    "repeat_while": ("Repeat while {condition}{limit}:", "只要 {condition}{limit}："),
    "for_each": ("For each {variable} in {items}:", "对于 {items} 中的每个 {variable}："),
    "if": ("If {condition}:", "如果 {condition}："),
    "otherwise_if": ("Otherwise, if {condition}:", "否则如果 {condition}："),
    "otherwise": ("Otherwise:", "否则："),
    "finally": ("Finally:", "最后："),
}
_CHINESE_DIRECTIONS = {"up": "上", "down": "下", "left": "左", "right": "右"}
_CHINESE_OPERATORS = {"contains": "包含", "does not contain": "不包含", "matches": "匹配"}
_COUNTED_VERBS = ("scroll", "pinch", "erase")  # their amount is no duration
_SCROLL_COUNT_FORMATS = (" {:g} times", " {:g} 次")


def is_chinese(text: str) -> bool:
    """Return whether the first letter of `text` is a Chinese character."""
    return bool(re.match(r"[\W\d]*[\u4e00-\u9fff]", text))


def format_line(command: Command, use_chinese: bool = False) -> str:
    """Return the text of `command`, followed by its hints."""
    text = format_command(command, use_chinese)
    return f"{text}  {command.hints.with_checksum(command.hinted_target)}" if command.hints else text


def format_command(command: Command, use_chinese: bool = False) -> str:
    """Return the text of `command` without its hints."""
    if command.verb == "compare":
        return _format_comparison(command, use_chinese)
    if command.verb in BLOCK_VERBS:
        return _format_header(command, use_chinese)
    arguments = ", ".join(f"{name}={quote_template(value)}" for name, value in command.arguments)
    operand = quote_template(command.text)
    if command.is_text_quoted != operand.startswith('"'):
        operand = f'"{command.text}"' if command.is_text_quoted else command.text
    formats = [_STEP_FORMATS[_select_format_key(command)], *(_SUFFIX_FORMATS[k] for k in _select_suffix_keys(command))]
    direction = command.direction or "down"
    format_string = "".join(translations[use_chinese] for translations in formats)
    if command.selector.position:
        format_string = format_string.replace(" into {subject}", " {subject}")
    return format_string.format(
        subject=format_target(command.subject, command.selector, use_chinese),
        key=command.subject,
        text=quote_template(command.text),
        value=command.text,
        count=_SCROLL_COUNT_FORMATS[use_chinese].format(command.amount) if command.amount else "",
        destination=format_target(command.destination, command.destination_selector, use_chinese),
        direction=_CHINESE_DIRECTIONS[direction] if use_chinese else direction,
        amount=command.amount,
        number_prefix=quote_template(command.number_prefix),
        neighbor=quote_template(command.neighbor),
        page=quote_template(command.page),
        variable=_format_variable(command.variable),
        arguments=arguments and ("，参数 " if use_chinese else " with ") + arguments,
        operator=_CHINESE_OPERATORS.get(command.operator, command.operator) if use_chinese else command.operator,
        operand=operand,
        repeat_count=command.repeat_count,
    )


def _format_variable(name: str) -> str:
    return quote_template(f"${{{name}}}")


def _format_header(command: Command, use_chinese: bool) -> str:
    condition = format_command(command.condition, use_chinese).partition(" ")[2] if command.condition else ""
    limit = (", at most {:g} times", "，最多 {:g} 次")[use_chinese].format(command.amount) if command.amount else ""
    # An unquoted variable that is the whole list is split into items.
    items = ", ".join(
        f'"{item}"' if re.fullmatch(VARIABLE_PATTERN, item) else quote_template(item) for item in command.items
    )
    return _HEADER_FORMATS[command.verb][use_chinese].format(
        count=quote_template(command.text) if command.text else f"{command.amount:g}",
        condition=condition,
        limit=limit,
        variable=_format_variable(command.variable),
        items=items or quote_template(command.text),
    )


def _format_comparison(command: Command, use_chinese: bool) -> str:
    left, right = (
        quote_template(operand) if command.is_quoted or re.fullmatch(VARIABLE_PATTERN, operand) else operand
        for operand in (command.subject, command.text)
    )
    if command.is_quoted and not (left + right).count('"'):
        right = f'"{right}"'  # quotes select text equality, so they are required even around a variable
    operator = _CHINESE_OPERATORS.get(command.operator, command.operator) if use_chinese else command.operator
    return f"{'断言' if use_chinese else 'Assert'} {left} {operator} {right}"


def _select_format_key(command: Command) -> str:
    verb = command.verb
    if verb == "type":
        key = "replace" if command.replaces_text else "type"
        return f"{key} into" if command.has_target else key
    if verb in (*CLIPBOARD_VERBS, "pinch", "scroll", "screenshot") and command.has_target:
        return f"{verb} target"
    if verb == "set_slider" and command.selector.role != "slider":
        return f"{verb} of"
    if command.reads_number:
        return f"{verb} number after" if command.number_prefix else f"{verb} number"
    if command.has_destination:
        return f"{verb} to"
    if verb == "press" and command.subject in ("back", "home", "enter", "recent"):
        return "press named"
    return verb


def _select_suffix_keys(command: Command) -> list[str]:
    """Return the keys of `_SUFFIX_FORMATS` that apply to `command`, in the order that the grammar requires."""
    verb = command.verb
    conditions = [
        (command.state, command.state and verb != "tap"),
        ("operator", command.operator),
        ({"pause": "pause", "assert": "timeout"}.get(verb, "seconds"), command.amount and verb not in _COUNTED_VERBS),
        ("neighbor", command.neighbor),
        (f"tap {command.state}", command.state and verb == "tap"),
        ("page", command.page),
        ("optional", command.is_optional),
        ("variable", command.variable and verb != "set"),
        ("count", command.repeat_count),
    ]
    return [key for key, condition in conditions if condition]
