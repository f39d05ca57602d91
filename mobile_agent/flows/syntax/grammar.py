"""The English and Chinese grammar of one step. Text that no rule matches in full is a goal."""

import re
import unicodedata
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import Any

from mobile_agent.flows.syntax.assertion_wording import ASSERT_KEYWORD, VALUE_TARGET_PATTERN, parse_statement
from mobile_agent.flows.syntax.commands import (
    ASSERTION_VERBS,
    DIRECT_VERBS,
    GESTURE_VERBS,
    OPPOSITE_DIRECTIONS,
    ORDERING_OPERATORS,
    SCROLL_TO_END_COUNT,
    STRICT_TARGET_VERBS,
    TOUCH_VERBS,
    Command,
)
from mobile_agent.flows.syntax.quoting import (
    FIRST_PLACEHOLDER,
    PLACEHOLDER_PATTERN,
    QUOTED_TEXT_PATTERN,
    VARIABLE_PATTERN,
    unquote_template,
)
from mobile_agent.flows.syntax.synonyms import find_unquoted_value, list_synonyms
from mobile_agent.flows.syntax.targets import ROLE_SUFFIX_PATTERN, Selector, parse_target
from perception.query.role_words import split_role_word

FLOW_SUFFIXES = (".txt", ".flow", ".md")
_NUMBER_WORDS: dict[str, float] = {"a": 1, "两": 2, "半": 0.5}
_ENGLISH_NUMERALS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
for _numerals in (_ENGLISH_NUMERALS, "一二三四五六七八九十"):
    _NUMBER_WORDS |= {word: number for number, word in enumerate(_numerals, 1)}
# A pattern refers to these fragments by name; `_compile_pattern` substitutes them.
_MACROS = {
    "<exact>": rf"(?:{PLACEHOLDER_PATTERN}|{VARIABLE_PATTERN})",
    "<subject>": r"(?P<subject>.+?)",
    "<text>": rf"(?P<text>{PLACEHOLDER_PATTERN}|{VARIABLE_PATTERN})",
    "<number_prefix>": rf"(?P<number_prefix>{PLACEHOLDER_PATTERN}|{VARIABLE_PATTERN})",
    "<direction>": r"(?P<direction>up|down|left|right|[上下左右])",
    "<number>": rf"(?P<amount>\d{{1,4}}(?:\.\d+)?|{'|'.join(_NUMBER_WORDS)})",
    "<seconds>": r" ?(?:s|secs?|seconds?|秒钟?|(?P<minutes>mins?|minutes?|分钟))",
    "<in>": r"(?: in (?P<subject>.+))?",
    "<在>": r"(?:在 ?(?P<subject>.+?) ?[中里])?",
    "<slider_value>": rf"(?P<text>(?:-?\d{{1,9}}(?:\.\d+)?|{VARIABLE_PATTERN})%?)",
    "<scale>": r"(?P<amount>\d\d?(?:\.\d+)?) ?[x×倍]",
    "<variable>": r"\$\{?(?P<variable>[^\W\d]\w*?)\}?",
    "<flow_file>": rf"(?P<subject>{PLACEHOLDER_PATTERN}|[^ ]+?\.(?:txt|flow|md))",
    "<apk_file>": rf"(?P<subject>{PLACEHOLDER_PATTERN}|{VARIABLE_PATTERN}|[^ ]+\.apk)",
    "<arguments>": r"(?:(?:[ ,(]*(?:with |using |参数为?|传入|使用|其中)|[ ,(]):? ?(?P<arguments>\$?\w+ ?=.+?)\)?)?",
    "<permission>": r"(?:the )?(?P<text>[^ ]+?|.+?(?= permission))(?: permissions?)?",
    "<word_end>": r" |(?<=\W)|(?<=[!-~])(?![ -~])",
    "<on>": r"(?-i: on)?(?: ?: ?| )",
    "<:>": r"(?: ?: ?| )",
    "<：>": r" ?:? ?",
}
_KEY_ALIASES = {
    "返回": "back", "后退": "back", "主页": "home", "主屏幕": "home", "桌面": "home", "回车": "enter",
    "return": "enter", "recents": "recent", "recent_apps": "recent", "最近任务": "recent", "多任务": "recent",
    "esc": "escape", "电源": "power", "音量加": "volume_up", "音量减": "volume_down", "空格": "space",
    "退格": "backspace",
}  # fmt: skip
_KEY_NAMES = r"back|home|enter|recent|tab|escape|space|backspace|power|(?:volume|page)_(?:up|down)|keycode_\w+|f\d\d?"
_KEY = "|".join([*_KEY_ALIASES, _KEY_NAMES]).replace("_", "[ _]")
_DIRECTION_ALIASES = {"上": "up", "下": "down", "左": "left", "右": "right"}
_DIRECTION_ALIASES |= {"top": "up", "顶": "up", "bottom": "down", "end": "down", "底": "down"}
_ORIENTATIONS = {
    "竖屏": "portrait",
    "横屏": "landscape",
    "反向竖屏": "reverse_portrait",
    "反向横屏": "reverse_landscape",
}
_ORIENTATION = rf"(?P<subject>(?:reverse[ _])?(?:portrait|landscape)|{'|'.join(_ORIENTATIONS)})"
_STATE_PATTERNS = {"on": "on|checked|开启|打开", "off": "off|unchecked|关闭"}
_VISIBLE = r"(?: (?:is (?:shown|visible|displayed|there|on the screen)|appears|to appear|exists)| ?(?:出现|存在|可见))?"
_GONE = (
    r"(?: (?:is (?:gone|not (?:shown|visible|displayed|there))|disappears|to disappear)| ?(?:已?消失|不存在|不可见))"
)
_ASSERT = "assert "  # `parse_statement` has replaced every other keyword
_WAIT = r"(?:wait (?:for|until) |等(?:待|到)<：>)"
_DURATION = r"(?:,? ?(?:for|up to|for up to|within|最多) ?<number><seconds>)?"
_OTHER_DURATION = (
    r"(?:[\d几一二三四五六七八九十百]+ ?(?:秒钟?|分钟|个?小时)|一[会下]儿?"
    r"|(?:[\d.]+|a few|half an|an|\w+(?:ty|teen)) (?:seconds|minutes?|hours?)|a (?:while|moment))"
)
_TYPE = r"(?:type|enter|input)"
# Each operator has its spellings. An English word includes the spaces that must surround it.
_OPERATOR_PATTERNS = {
    ">=": ">=|≥| is at least | is greater than or equal to |大于或?等于|不[小少低]于",
    "<=": "<=|≤| is at most | is less than or equal to |小于或?等于|不[大多高]于|不超过",
    "!=": "!==?|≠|<>| does not equal | is not equal to |不等于",
    "=": "==?| equals | is equal to |等于",
    ">": ">| is (?:greater than|more than|above) |[大多高]于|超过",
    "<": "<| is (?:less than|below) |[小少低]于",
    "does not contain": " does not contain | doesn't contain |不包含",
    "contains": " contains |包含",
    "matches": " matches |匹配",
}
_UNSUPPORTED_OPERATORS = r" is (?:not )?(?:empty|between)\b| (?:starts|ends) with |为空$|介于"
_LITERAL_NUMBER = r"[-−+]?[$¥€£₹]?-?\.?\d(?:[\d.,' ]*\d)?(?: ?(?:[%€]|[^\W\d]{1,3}))?"
_LITERAL_WORD = r"(?:(?![或且和])[\w.@:/-])+"
_ASSIGNED_VALUE = rf"(?P<text><exact>|{_LITERAL_NUMBER}|{_LITERAL_WORD})"
# The name is matched lazily, because a Chinese operator follows a Chinese name without a space.
_LEFT_OPERAND = rf"(?P<subject>{PLACEHOLDER_PATTERN}|\$\{{\w+\}}|\$[^\W\d]\w*?|{_LITERAL_NUMBER}(?=.*\$[^\d]))"
_RIGHT_OPERANDS = {"matches": "<exact>"} | dict.fromkeys(ORDERING_OPERATORS, f"<exact>|{_LITERAL_NUMBER}")
# The label whose value is compared. A number or a calculation, as in "1 + 1 = 2", is a text to search for.
_VALUE_LABEL = (
    r"(?:the (?:value|text|content) of )?(?P<subject>(?![\d$])[^$<>=!]+?)(?<! is)(?: ?的(?:值|内容|文[字本]))?"
)
_VALUE_OPERATORS = _OPERATOR_PATTERNS | {"!=": _OPERATOR_PATTERNS["!="] + "| is not (?=<exact>)"}
_VALUE_OPERATORS["="] += "| is (?=<exact>|[-$¥€£]?[\\d.,]+%?$)"
# An undelimited Chinese name is excluded, because $房间开关 may be one variable.
_SWITCH_LABEL = rf"(?P<subject>{PLACEHOLDER_PATTERN}|\$\{{\w+\}}|\$[A-Za-z_][A-Za-z0-9_]*)"
_EMPTY_PREDICATES = {"=": " is (?:empty|blank)", "!=": " (?:is not|isn't) (?:empty|blank)"}
_HOTKEY = r"(?P<subject>(?:(?:ctrl|control|alt|option|shift|cmd|command|win|super|meta) ?\+ ?)+\w+)"

# Each rule is (verb, pattern, fixed fields), and the first full match wins. Groups are named after `Command` fields.
_RULES: list[tuple[str | None, str, dict[str, Any]]] = [
    ("goal", rf"(?:goal|目标)<：>(?P<subject>{PLACEHOLDER_PATTERN})", {}),
    # 检查：“X” is a text assertion, so the Chinese spelling uses another verb.
    ("check", rf"(?:check|判断) ?: ?(?P<subject>{PLACEHOLDER_PATTERN})", {}),
    ("answer", r"(?:give the answer|给出答案)<：><text>", {}),
    ("run", r"(?:run|include|execute|call)(?: (?:the )?(?:sub-?)?flow)?<:><flow_file><arguments>", {}),
    ("run", r"(?:运行|执行|调用)(?:子?流程)?<：><flow_file><arguments>", {}),
    ("call", r"(?:call<:>|调用<：>)(?P<subject>[^\W\d]\w*?)<arguments>", {}),
    ("set", rf"(?:set|let) <variable>(?: to | be | ?= ?){_ASSIGNED_VALUE}", {}),
    (
        "set",
        rf"(?:[把将令]|设置?)(?:变量)? ?<variable> ?(?:设置?为|为|=) ?{_ASSIGNED_VALUE}",
        {},
    ),
    ("install_app", r"(?:install(?: (?:the )?(?:app|apk))?<:>|安装(?:应用)?<：>)<apk_file>", {}),
    ("clear_app_data", r"(?:clear|reset) (?:the )?(?:app )?(?:data|state|storage) (?:of|for) <subject>", {}),
    ("clear_app_data", r"clear (?P<subject><exact>|(?-i:[A-Z])\S*?)(?:'s)? (?:app )?data", {}),
    ("clear_app_data", r"清[除空] ?<subject> ?的?(?:应用)?数据", {}),
    ("restart_app", r"(?:(?:restart|relaunch)(?: (?:the )?app)?<:>|(?:重启|重新启动)(?:应用)?<：>)<subject>", {}),
    ("grant_permission", r"grant <permission> (?:to|for) <subject>", {}),
    ("grant_permission", r"(?:授予|[给为]) ?<subject> ?(?:授予|的|<word_end>) ?(?P<text>[^ 的]+?) ?权限", {}),
    ("revoke_permission", r"revoke <permission> (?:from|of|for) <subject>", {}),
    ("revoke_permission", r"(?:撤销|收回) ?<subject> ?(?:的|<word_end>) ?(?P<text>[^ 的]+?) ?权限", {}),
    ("rotate", rf"rotate(?: (?:the )?(?:screen|device|phone))?(?: to)? {_ORIENTATION}(?: mode)?", {}),
    ("rotate", rf"(?:[把将]?屏幕)?(?:旋转|切换)(?:屏幕)?[为到至成] ?{_ORIENTATION}", {}),
    ("erase", r"(?:erase|delete) (?:the last )?<number> (?:characters?|chars?)", {}),
    ("erase", r"(?:删除|擦除)(?:最后)? ?<number> ?个字符?", {}),
    ("screenshot", r"(?:(?:take|capture|save) (?:a )?)?screenshot(?: (?:as|named|called) <subject>)?", {}),
    ("screenshot", r"(?:take (?:a )?)?screenshot<:>(?P<subject><exact>)", {}),
    ("screenshot", r"截[图屏](?:,? ?并?(?:保?存|命名)为 ?<subject>)?", {}),
    ("type", r"clear (?:the text (?:of|in) )?(?P<subject>.+ (?:field|box))", {"replaces_text": True}),
    ("type", r"清[空除] ?(?P<subject>.+输入框)(?:的内容)?", {"replaces_text": True}),
    ("press", r"(?:press (?:the )?delete key|按下? ?删除键)", {"subject": "backspace"}),
    ("press", r"(?:press|hit) delete", {"subject": "backspace", "literal_text": "Delete"}),
    ("hide_keyboard", r"(?:close|dismiss) the keyboard|关闭键盘", {}),
    ("open_link", r"(?:open (?:the )?(?:link|url)|打开(?:链接|网址))<：>(?P<subject><exact>|[a-z][\w+.-]*:\S+)", {}),
    ("open_link", r"(?:(?:open|go to|visit) |(?:打开|访问) ?)(?P<subject>[a-z][\w+.-]*://[!-~]+)", {}),
    ("press", r"(?:go back|back|返回(?:上一[页级])?|后退)", {"subject": "back"}),
    ("press", r"(?:go home|go to the home screen|(?:回到|返回)(?:桌面|主屏幕?))", {"subject": "home"}),
    ("back_to", r"(?:go back to |返回到 ?)<subject>", {}),
    ("press", r"回车", {"subject": "enter"}),
    ("hotkey", r"(?:(?:press|hit) |按下? ?)" + _HOTKEY + "键?", {}),
    ("press", rf"(?:(?:press|hit) (?:the )?|按下? ?)(?P<subject>{_KEY})(?: key| button| ?键)?", {}),
    ("press", rf"(?:press (?:the )?key |按键 ?)(?P<subject>[a-z0-9_]+|{PLACEHOLDER_PATTERN})", {}),
    ("press", r"press the (?P<subject>[a-z_]{2,}) key", {}),
    *(
        (
            "tap",
            rf"(?:{verbs}) ?{_SWITCH_LABEL} ?的?开关",
            {"state": state, "selector": Selector("toggle"), "is_quoted": True},
        )
        for verbs, state in (("打开|开启", "on"), ("关闭|关掉", "off"))
    ),
    ("open_app", r"(?:(?:launch|open (?:the )?app)<:>|(?:打开应用(?=[ :]|<exact>)|打开|启动)<：>)<subject>", {}),
    ("open", r"open<:><subject>", {}),
    ("visit", r"(?:go to |(?:进入|前往)<：>)<subject>", {}),
    ("close_app", r"(?:(?:close|quit|force.stop) (?:the )?app<:>|关闭应用<：>)<subject>", {"is_quoted": True}),
    ("close_app", r"(?:(?:close|quit|force.stop)<:>|(?:关闭|退出)<：>)<subject>", {"is_quoted": False}),
    ("hide_keyboard", r"hide (?:the )?keyboard|(?:隐藏|收起)键盘", {}),
    # "Select all" taps the label "all", and "Copy the text of X" reads a value, so these steps have longer spellings.
    ("select_all", r"select all (?:the )?text(?: (?:in|of) <subject>)?", {}),
    ("select_all", r"全选(?: ?<subject> ?[中里]?的)?文[字本]", {}),
    ("copy", r"copy the selection(?: to the clipboard)?|复制(?:所选|选中的?)(?:内容|文[字本])(?:到剪贴板)?", {}),
    ("copy", r"copy (?:the text of )?<subject> to the clipboard", {}),
    ("copy", r"复制 ?<subject>(?: ?的(?:内容|文[字本]))? ?到剪贴板", {}),
    ("paste", r"paste(?: (?:into |(?=at \d))<subject>)?", {}),
    ("paste", r"粘贴(?:到 ?<subject>[中里]?)?", {}),
    ("set_slider", r"set the slider (?:of )?<subject> to <slider_value>", {}),
    ("set_slider", r"set (?P<subject>.+ slider) to <slider_value>", {}),
    ("set_slider", r"[把将] ?<subject> ?的滑块(?:设置?为|调到) ?<slider_value>", {}),
    ("set_slider", r"[把将] ?(?P<subject>.*滑块) ?(?:设置?为|调到) ?<slider_value>", {}),
    ("pinch", r"pinch(?: <subject>)? to <scale>", {}),
    ("pinch", r"(?:[把将] ?<subject> ?)?双指缩放到 ?<scale>", {}),
    ("double_tap", r"(?:double.?(?:tap|click)<on>|双击<：>)<subject>", {}),
    ("long_press", r"(?:(?:long.?(?:press|tap|click)|(?:press|tap) and hold)<on>|长按<：>)<subject>" + _DURATION, {}),
    ("right_click", r"(?:right.?click<on>|(?:右键(?:[点单]击)?|右击)<：>)<subject>", {}),
    ("tap", r"(?:tap|click|touch|press|select|choose)<on><subject>", {}),
    ("tap", r"(?:点击|单击|点按|轻[点触]|点一下|点开|选择|按下)<：><subject>", {}),
    ("tap", r"[点按] ?(?P<subject><exact>)", {}),
    ("type", rf"{_TYPE}<:><text>(?: (?:in |into |(?=at [\d.]+%))<subject>)?", {}),
    ("type", r"(?:在 ?<subject> ?[中里]?)?(?:输入|键入|填写)<：><text>", {}),
    ("type", r"replace the text(?: (?:of|in) <subject>)? with <text>", {"replaces_text": True}),
    ("type", r"[把将](?: ?<subject> ?的)?内容替换[为成] ?<text>", {"replaces_text": True}),
    ("scroll", r"scroll(?: up| down)? to (?:the )?(?P<direction>top|bottom|end)<in>", {"amount": SCROLL_TO_END_COUNT}),
    ("scroll", r"<在>(?:滚动|滑动?)到(?P<direction>[顶底])部", {"amount": SCROLL_TO_END_COUNT}),
    ("scroll", r"scroll(?: <direction>)?(?: <number> times?)?<in>", {}),
    ("scroll", r"<在>[向往]<direction>(?:滚动|翻页?)(?: ?<number> ?次)?", {}),
    ("swipe_screen", r"swipe <direction>(?: <number> times?)?", {}),
    ("swipe_screen", r"[向往]?<direction>滑动?(?: ?<number> ?次)?", {}),
    ("scroll_area_to", r"scroll(?: <direction>)? to <text> in <subject>", {}),
    ("scroll_area_to", r"在 ?<subject> ?[中里](?:[向往]<direction>)?滚动到 ?<text>", {}),
    ("scroll_to", r"scroll(?: <direction>)? (?:to|until) <subject>" + _VISIBLE, {}),
    ("scroll_to", r"(?:[向往]<direction>)?(?:滚动|滑动|翻)(?:到|至|直到) ?<subject>" + _VISIBLE, {}),
    *(
        (verb, pattern, {})
        for verb, chinese_verb in (("swipe", "滑动?"), ("drag", "拖[动拽]?"))
        for pattern in (
            rf"{verb} <subject> (?:to the )?<direction>",
            rf"{verb} (?:from )?<subject> (?:to|onto) (?P<destination>.+)",
            rf"[把将] ?<subject> ?[向往]<direction>{chinese_verb}",
            rf"[把将从] ?<subject> ?{chinese_verb}到 ?(?P<destination>.+)",
        )
    ),
    ("drag", r"拖[动拽] ?<subject> ?到 ?(?P<destination>.+)", {}),
    ("pause", r"(?:(?:wait|sleep|pause)(?: for)? |等待? ?)<number><seconds>", {}),
    # An unsupported duration is a goal. Without this rule, it would be parsed as a text to wait for.
    (None, _WAIT + _OTHER_DURATION, {}),
    *(
        (verb, rf"{keyword}<subject> is {state}{_DURATION}", {"state": state})
        for verb, keyword in (("assert", _ASSERT), ("wait_for", _WAIT))
        for state in ("enabled", "disabled")
    ),
    *(
        ("compare", rf"{_ASSERT}(?P<subject>{VARIABLE_PATTERN}){predicate}", {"operator": operator, "is_quoted": True})
        for operator, predicate in _EMPTY_PREDICATES.items()
    ),
    *(
        (verb, rf"{keyword}(?P<subject>{VALUE_TARGET_PATTERN}){predicate}{_DURATION}", {"operator": operator})
        for verb, keyword in (("assert", _ASSERT), ("wait_for", _WAIT))
        for operator, predicate in _EMPTY_PREDICATES.items()
    ),
    *(
        (verb, rf"{keyword}{_VALUE_LABEL} ?(?:{spellings}) ?(?P<text>{operand}){_DURATION}", {"operator": operator})
        for verb, keyword in (("assert", _ASSERT), ("wait_for", _WAIT))
        for operator, spellings in _VALUE_OPERATORS.items()
        for operand in ["<exact>" if operator[0].isalpha() else f"<exact>|{_LITERAL_NUMBER}"]
    ),
    ("wait_for", _WAIT + "<subject>" + _GONE + _DURATION, {"state": "gone"}),
    ("wait_for", _WAIT + "<subject>" + _VISIBLE + _DURATION, {}),
    *(
        ("compare", rf"{_ASSERT}{_LEFT_OPERAND} ?(?:{spellings}) ?(?P<text>{operand})", {"operator": operator})
        for operator, spellings in _OPERATOR_PATTERNS.items()
        for operand in [_RIGHT_OPERANDS.get(operator, f"<exact>|{_LITERAL_NUMBER}|{_LITERAL_WORD}")]
    ),
    *(
        (
            "compare",
            rf"{_ASSERT}(?P<subject>{VARIABLE_PATTERN}){spellings}(?P<text><exact>|[-\d.]+)",
            {"operator": key},
        )
        for key, spellings in (("!=", "(?: is not | ?不[是为] ?)"), ("=", "(?: is | ?[是为] ?)"))
    ),
    *(
        ("assert", rf"{_ASSERT}<subject>{suffix}(?:(?: within |,? ?最多 ?)<number><seconds>)?", {"state": state})
        for state, suffix in (
            *((state, rf"(?: is | ?已)(?:{pattern})") for state, pattern in _STATE_PATTERNS.items()),
            ("gone", _GONE),
            ("", _VISIBLE),
        )
    ),
    ("read", r"(?:get|read|copy) the number in <subject>(?: after <number_prefix>)?", {"reads_number": True}),
    ("read", r"(?:查看|读取|获取)<：><subject> ?中(?: ?<number_prefix> ?之后)?的数字", {"reads_number": True}),
    ("read", r"(?:get|read|copy) (?:the )?(?:contents?|text|value) of <subject>", {"can_read_body": True}),
    ("read", r"(?:查看|读取|获取)<：><subject> ?的(?:内容|值|文字)", {"can_read_body": True}),
    ("read", r"(?:(?:get|read)<:>|(?:查看|读取|获取)<：>)<subject>", {}),
]

# These qualifiers are removed from a step, in this order, before the rules are matched.
_QUALIFIERS = [
    r",? ?(?:(?:and (?:save|store) it )?\b(?:as|into)|并?(?:保存|存|记)[为到入成]|作为) ?\$\{?(?P<variable>\w+)\}?$",
    r",? ?\(?(?P<is_optional>\bif (?:it appears|possible|present|shown)|如果出现|如有)\)?$",
    r"(?: on page | ?\(页面 ?)(?P<page><exact>)\)?$",
    r"(?: to turn it |,? ?使其)(?P<state>on|off|开启|关闭)$",
    r"(?: (?:next to|beside) | ?\(靠近 ?)(?P<neighbor><exact>)\)?$",
    r"(?:(?<= field)|(?<= slider)) next to (?P<neighbor><exact>)(?= to )",
    r"(?:(?<=\W)|(?<= field)|(?<= switch)) next to (?P<neighbor><exact>)(?= (?:is|should|appears|contains)\b)",
]
_LEADING_CONNECTIVES = (
    r"(?:(?:please|and then|and|then|next|first|finally|now),? |(?:请|首先|先|然后|接着|再|最后|并且?),? ?)*"
)
_NAME_SUFFIXES = "button|icon|tab|link|field|box|app|text|message|label|按钮|图标|选项|输入框|应用|文[字本]|提示"
_QUOTED_NAME = rf"(?:the (?:text |message )?|text |文[字本] ?)?({PLACEHOLDER_PATTERN})(?: ?(?:{_NAME_SUFFIXES}))?"
_LABEL_WITH_ROLE = rf"(?:the )?({PLACEHOLDER_PATTERN}) ?(?:{ROLE_SUFFIX_PATTERN})"
_LABEL_VERBS = (*ASSERTION_VERBS, *TOUCH_VERBS, "type", "scroll_to")
_UNNAMED_ICON = r"(?:the icon|该图标)"
_COUNT_PATTERN = (
    r"(?: (?:<number> times?|(?P<twice>twice))"
    r"|,? ?(?<![\d.])(?P<chinese_amount>\d{1,4}|[两二三四五六七八九十]) ?[次下])$"
)
_ARGUMENT_PATTERN = rf"\$?([^\W\d]\w*) ?= ?({PLACEHOLDER_PATTERN}|[^\s,;、=]+)(?: ?[,;、] ?(?:and )?| and | |$)"
_TYPING_VERB = r"(?:type|enter|input)\b|输入|键入|填写"
_MAX_KEYWORD_OFFSET = 100  # only connectives can precede a keyword
_REPEATABLE_VERBS = (*TOUCH_VERBS, "press", "hotkey")
_SELECTOR_VERBS = (*TOUCH_VERBS, *GESTURE_VERBS, *STRICT_TARGET_VERBS, "type")
_TEMPLATE_FIELDS = ("subject", "text", "destination", "number_prefix", "neighbor", "page")


def parse_command(text: str) -> Command:
    """Return the command of the first rule that matches `text` or one of its synonyms, or a goal if there is none."""
    masked_text, quoted_texts = mask_quoted_texts(text)
    command = None if has_placeholder_character(text) else parse_masked_text(masked_text, quoted_texts)
    return command or Command("goal", text, variable=_split_qualifiers(masked_text)[1].get("variable", ""))


def has_placeholder_character(text: str) -> bool:
    """Return whether `text` has an unquoted private-use character, which would be mistaken for a placeholder."""
    return bool(re.search(PLACEHOLDER_PATTERN, re.sub(QUOTED_TEXT_PATTERN, "", text)))


def parse_masked_text(masked_text: str, quoted_texts: list[str]) -> Command | None:
    """Return the command for the result of `mask_quoted_texts`, or None if it is no plain step."""
    for wording in chain([masked_text], list_synonyms(masked_text)):
        if command := _parse_repeated_step(wording, quoted_texts) or _parse_wording(wording, quoted_texts):
            return command
        if span := find_unquoted_value(wording):
            quoted_wording = wording[: span[0]] + chr(FIRST_PLACEHOLDER + len(quoted_texts)) + wording[span[1] :]
            return parse_masked_text(quoted_wording, [*quoted_texts, f"「{wording[slice(*span)]}」"])
    return None


def _split_qualifiers(masked_text: str) -> tuple[str, dict[str, Any]]:
    qualifiers: dict[str, Any] = {}
    for pattern in _QUALIFIERS:
        if match := _compile_pattern(pattern).search(masked_text):
            qualifiers |= match.groupdict()
            masked_text = masked_text[: match.start()] + masked_text[match.end() :]
    return masked_text, qualifiers


def _parse_repeated_step(masked_text: str, quoted_texts: list[str]) -> Command | None:
    """Parse a tap or a key press that has a count, before or after its qualifiers."""
    pattern = _compile_pattern(_COUNT_PATTERN)
    if not (match := pattern.search(masked_text) or pattern.search(_split_qualifiers(masked_text)[0])):
        return None
    command = _parse_wording(masked_text[: match.start()] + masked_text[match.end() :], quoted_texts)
    count = parse_count(match["amount"] or match["twice"] or match["chinese_amount"])
    if command is None or command.verb not in _REPEATABLE_VERBS or command.state or count < 1 or count % 1:
        return None
    is_label = command.verb in TOUCH_VERBS and not command.is_quoted
    literal_text = command.subject + match[0] if is_label else command.literal_text
    return replace(command, repeat_count=int(count), literal_text=literal_text)


def _parse_wording(masked_text: str, quoted_texts: list[str]) -> Command | None:
    masked_text, qualifiers = _split_qualifiers(masked_text)
    statement = parse_statement(masked_text)
    if statement is None or (statement.text.startswith("wait") and not statement.is_rewritten):
        return _match_rules(masked_text, qualifiers, quoted_texts)
    command = _match_rules(statement.text, qualifiers, quoted_texts)
    if command is None and not statement.is_explicit:
        return _match_rules(masked_text, qualifiers, quoted_texts)  # such as: Tap Passwords must match
    if command is None or command.verb not in ASSERTION_VERBS or re.search(PLACEHOLDER_PATTERN, masked_text):
        return command
    if not statement.is_explicit and (action := _match_rules(masked_text, qualifiers, quoted_texts)):
        return action
    has_predicate = statement.is_rewritten or command.operator or command.state in ("enabled", "disabled")
    literal_text = statement.original_text if has_predicate else ""
    return replace(command, literal_text=literal_text, is_tentative=not statement.is_explicit)


def _match_rules(masked_text: str, qualifiers: dict[str, Any], quoted_texts: list[str]) -> Command | None:
    for verb, pattern, fixed_fields in _RULES:
        if match := _compile_pattern(pattern).fullmatch(masked_text):
            if verb is None:
                return None
            fields = qualifiers | {name: value for name, value in match.groupdict().items() if value}
            if verb in STRICT_TARGET_VERBS and not _is_exact_target(fields.get("subject", "")):
                continue
            command = _create_command(verb, fields, fixed_fields, quoted_texts)
            # A quoted text that has a variable is an operand, and not the label of a value.
            if command and verb == "assert" and command.operator and re.search(VARIABLE_PATTERN, command.subject):
                continue
            return command
    return None


def has_leading_verb(text: str) -> bool:
    """Return whether `text` is a plain step, or starts with a typing verb or an assertion keyword."""
    if parse_command(text).verb != "goal" or has_assertion_keyword(text):
        return True
    masked_text, _ = mask_quoted_texts(text)
    return bool(_compile_pattern(_TYPING_VERB).match(masked_text))


def has_assertion_keyword(text: str) -> bool:
    """Return whether `text` starts with a word that makes it an assertion, whether or not the rest is valid."""
    return bool(
        _compile_pattern(f"{ASSERT_KEYWORD}|assert(?:Not)?Visible|assertTrue").match(
            normalize_step_text(text[:_MAX_KEYWORD_OFFSET])
        )
    )


def has_comparison_operator(template: str) -> bool:
    """Return whether `template` has an operator and a variable, or ends with an ordering such as "> 10"."""
    if re.search(VARIABLE_PATTERN, template):
        return bool(_compile_pattern("|".join([*_OPERATOR_PATTERNS.values(), _UNSUPPORTED_OPERATORS])).search(template))
    return bool(re.search(rf"\w ?(?:[<>]=?|[≥≤≠]|!=) ?{_LITERAL_NUMBER}$", template))


def normalize_step_text(text: str) -> str:
    """Return `text` in NFKC form, without its leading connectives and with one character for each quoted text."""
    return mask_quoted_texts(text)[0]


def _is_exact_target(masked_text: str) -> bool:
    """Return whether `masked_text` is empty, quoted, a variable, a selector, or a label with a role word."""
    role_target = split_role_word(masked_text)
    has_role = bool(parse_target(masked_text) or (role_target and role_target.role))
    return has_role or bool(_compile_pattern("<exact>?").fullmatch(masked_text))


@cache
def _compile_pattern(pattern: str) -> re.Pattern[str]:
    return re.compile(re.sub(r"(?<!\?P)<[\w:：]+>", lambda match: _MACROS[match[0]], pattern), re.IGNORECASE)


def mask_quoted_texts(text: str) -> tuple[str, list[str]]:
    """Return the normalized `text` with a placeholder for each quoted text, and the quoted texts in order."""
    quoted_texts: list[str] = []

    def create_placeholder(match: re.Match[str]) -> str:
        quoted_texts.append(match[0])
        return chr(FIRST_PLACEHOLDER + min(len(quoted_texts) - 1, 0xFFFD))

    masked_text = unicodedata.normalize("NFKC", re.sub(QUOTED_TEXT_PATTERN, create_placeholder, text))
    masked_text = re.sub(r"(?<=[^ .])[.。,;]$", "", " ".join(masked_text.split()))
    return _compile_pattern("^" + _LEADING_CONNECTIVES).sub("", masked_text), quoted_texts


def _create_command(
    verb: str, fields: dict[str, Any], fixed_fields: dict[str, Any], quoted_texts: list[str]
) -> Command | None:
    """Convert the matched `fields` to a command. Return None if they are not valid for `verb`."""
    if ("variable" in fields and verb not in ("read", "goal", "set", "call")) or ("state" in fields and verb != "tap"):
        return None
    if verb in ("run", *DIRECT_VERBS) and fields.keys() & {"is_optional", "page", "neighbor"}:
        return None
    if "arguments" in fields:
        fields["arguments"] = _parse_arguments(fields["arguments"], quoted_texts)
        if not fields["arguments"]:
            return None
    names_field = False
    if verb in ASSERTION_VERBS and "operator" in fixed_fields:
        names_field = _is_field_selector(fields["subject"].strip())
        if "neighbor" in fields and not names_field:
            return None
        fields["is_text_quoted"] = bool(re.fullmatch(f"{PLACEHOLDER_PATTERN}?", fields.get("text", "")))
    if verb in ("compare", "check") and fields.keys() - {"subject", "text"}:
        return None
    # The subject of any other assertion is a text: "Wait for the image" searches for those two words.
    asserts_switch = verb in ASSERTION_VERBS and fixed_fields.get("state") in ("on", "off", "enabled", "disabled")
    asserts_control = verb in ASSERTION_VERBS and "operator" not in fixed_fields and _names_control(fields["subject"])
    accepts_selector = verb in _SELECTOR_VERBS or asserts_switch or names_field or asserts_control
    selectors = _extract_selectors(fields, quoted_texts) if accepts_selector else {}
    if verb in _LABEL_VERBS and (
        match := _compile_pattern(_LABEL_WITH_ROLE).fullmatch(fields.get("subject", "").strip())
    ):
        fields["subject"] = match[1]
    if (templates := _unmask_templates(fields, quoted_texts)) is None:
        return None
    templates |= selectors | ({"is_quoted": True} if "selector" in selectors else {})
    if verb == "compare":
        templates["is_quoted"] = bool(quoted_texts)
    fields = fields | templates
    if direction := fields.get("direction", "").lower():
        fields["direction"] = _DIRECTION_ALIASES.get(direction, direction)
    if state := fields.get("state"):
        fields["state"] = "on" if state.lower() in _STATE_PATTERNS["on"].split("|") else "off"
    multiplier = 60 if fields.pop("minutes", "") else 1
    fields["amount"] = parse_count(fields.get("amount", "0")) * multiplier
    fields["is_optional"] = "is_optional" in fields
    fields |= fixed_fields
    if verb == "swipe_screen":
        # A swipe names the direction of the finger, which is opposite to the scroll direction.
        verb, fields["direction"] = "scroll", OPPOSITE_DIRECTIONS[fields["direction"]]
    elif verb in ("press", "hotkey"):
        key = fields["subject"].lower().replace(" ", "_" if verb == "press" else "")
        fields["subject"] = _KEY_ALIASES.get(key, key)
    elif verb == "rotate":
        fields["subject"] = _ORIENTATIONS.get(fields["subject"], fields["subject"].lower().replace(" ", "_"))
    elif verb in ("run", "install_app"):
        # Otherwise it is a task, such as: Run "Speed test"
        suffixes = FLOW_SUFFIXES if verb == "run" else (".apk", "}")
        if not fields["subject"].lower().endswith(suffixes):
            return None
    elif verb == "read":
        fields["can_read_body"] = bool(fixed_fields) or fields["is_quoted"] or "variable" in fields
    return Command(verb, **fields)


def _is_field_selector(masked_text: str) -> bool:
    """Return whether a value assertion needs a selector for its target. In "the time is ...", "time" is a label."""
    target = None if _compile_pattern(_QUOTED_NAME).fullmatch(masked_text) else parse_target(masked_text)
    return target is not None and (target[1].role == "text_field" or bool(target[1].resource_id))


def _parse_arguments(masked_text: str, quoted_texts: list[str]) -> tuple[tuple[str, str], ...]:
    """Return the names and values in `masked_text`, or () unless all of it has the form NAME=VALUE."""
    arguments, index = [], 0
    while index < len(masked_text):
        match = _compile_pattern(_ARGUMENT_PATTERN).match(masked_text, index)
        if match is None or (value := unmask_value(match[2], quoted_texts)) is None:
            return ()
        arguments.append((match[1], value))
        index = match.end()
    return tuple(arguments)


def unmask_value(masked_text: str, quoted_texts: list[str]) -> str | None:
    """Return the template of one quoted or unquoted value, or None if it mixes the two."""
    templates = _unmask_templates({"text": masked_text}, quoted_texts)
    return templates["text"] if templates else None


def parse_count(text: str) -> float:
    """Return the value of a number that is written in digits or as one word."""
    return float(_NUMBER_WORDS.get(text.lower(), 2 if text.lower() == "twice" else text))


def _names_control(masked_text: str) -> bool:
    """Return whether `masked_text` is a label with the role word of a control, as in `the "Login" button`."""
    if (target := parse_target(masked_text)) is None:
        return False
    label, selector = target
    is_control = selector.role in ("button", "icon", "text_field", "toggle", "slider", "tab")
    return bool(label) and is_control and not selector.ordinal


def _extract_selectors(fields: dict[str, Any], quoted_texts: list[str]) -> dict[str, Any]:
    """Return the selectors of the subject and the destination, and leave only their labels in `fields`."""
    selectors = {}
    for label_field, selector_field in (("subject", "selector"), ("destination", "destination_selector")):
        if target := parse_target(fields.get(label_field, "").strip()):
            fields[label_field], selector = target
            resource_id = selector.resource_id and _unmask_text(selector.resource_id, quoted_texts)
            selectors[selector_field] = replace(selector, resource_id=resource_id)
    return selectors


def _unmask_text(placeholder: str, quoted_texts: list[str]) -> str:
    return unquote_template(quoted_texts[ord(placeholder) - FIRST_PLACEHOLDER])


def _unmask_templates(fields: dict[str, Any], quoted_texts: list[str]) -> dict[str, Any] | None:
    """Return the template fields and `is_quoted`, or None if a field mixes quoted and unquoted text."""
    templates: dict[str, Any] = {}
    for name in _TEMPLATE_FIELDS:
        value = fields.get(name, "").strip()
        quoted_name = _compile_pattern(_QUOTED_NAME).fullmatch(value)
        if name == "subject":
            templates["is_quoted"] = bool(quoted_name)
        if quoted_name:
            templates[name] = _unmask_text(quoted_name[1], quoted_texts)
        elif re.search(PLACEHOLDER_PATTERN, value):
            return None
        elif name == "subject" and _compile_pattern(_UNNAMED_ICON).fullmatch(value):
            templates |= {"subject": "", "is_quoted": True}
        elif re.fullmatch(VARIABLE_PATTERN, value):
            templates[name] = "${" + value.strip("${}") + "}"
        else:
            templates[name] = value
    return templates
