"""Other wordings of steps. They are tried only if no rule of the grammar matches. Quoted texts are masked."""

import re
from collections.abc import Iterator

from mobile_agent.flows.syntax.quoting import PLACEHOLDER_PATTERN, VARIABLE_PATTERN

_EXACT = rf"(?:{PLACEHOLDER_PATTERN}|{VARIABLE_PATTERN})"
_SWITCH = r"(?:switch|toggle|checkbox)"
# The commands of Maestro, each with the start of the equivalent step.
_MAESTRO_COMMANDS = {
    "launchApp": "launch", "stopApp": "close app", "killApp": "close app", "clearState": "clear data of",
    "tapOn": "tap", "doubleTapOn": "double tap", "longPressOn": "long press", "inputText": "type",
    "assertVisible": "assert", "pressKey": "press key", "openLink": "open link", "runFlow": "run",
    "scrollUntilVisible": "scroll to", "takeScreenshot": "take screenshot as", "setOrientation": "rotate to",
}  # fmt: skip
_SYNONYMS = [
    *((rf"{name} ?:? (.+)", rf"{step} \1") for name, step in _MAESTRO_COMMANDS.items()),
    (r"assertNotVisible ?:? (.+)", r"assert \1 is gone"),
    (r"eraseText ?:? (\d+)", r"erase \1 characters"),
    (r"hideKeyboard|(?:close|dismiss) (?:the )?keyboard", "hide keyboard"),
    (r"pasteText", "paste"),
    (r"start (?:the )?app (.+)|start (?:the )?(.+) app", r"launch \1\2"),
    (r"(?:stop|kill|terminate) (?:the )?app (.+)|(?:stop|kill|terminate) (?:the )?(.+) app", r"close app \1\2"),
    (r"(?:navigate|go) (?:back|to the previous (?:page|screen))", "go back"),
    (r"return to the home screen|go to home screen|(?:回到|返回到?)主界面", "go home"),
    (rf"navigate to ({_EXACT})", r"go to \1"),
    (rf"(?:hit|push) ({_EXACT}|.+ button)", r"tap \1"),
    (rf"(?:type|enter|input|write) (?:the )?text:? ({_EXACT}.*)", r"type \1"),
    (rf"(?:type|enter|input|write|put) (?:in )?({_EXACT})(?: (?:on|as|for|to|in|into)( .+))", r"type \1 into\2"),
    (rf"type in ({_EXACT})", r"type \1"),
    (rf"in (.+?),? (?:type|enter|input) ({_EXACT})", r"type \2 into \1"),
    (rf"fill (?:in |out )?(.+?) with ({_EXACT})", r"replace the text of \1 with \2"),
    (rf"(?:set|change) ((?:the )?.+ field) to ({_EXACT})", r"replace the text of \1 with \2"),
    (rf"((?:在.+)?)(?:输入|键入|填写|填入)(?:文[本字]|内容)? ?:? ?({_EXACT})", r"\1输入\2"),
    (rf"(?:输入|填写)(?:文[本字])? ?({_EXACT}) ?到 ?(.+?)[中里]?", r"在\2中输入\1"),
    (r"swipe (up|down|left|right) on (.+)", r"swipe \2 \1"),
    (r"在 ?(.+?) ?上[向往]?([上下左右])滑动?", r"把\1向\2滑动"),
    (r"((?:[向往][上下左右])?(?:滚动|滑动)),? ?直到(?:看到|出现|找到|显示) ?(.+?)(?:为止)?", r"\1到\2"),
    (rf"tick ({_EXACT})|check (.+ checkbox)|勾选 ?({_EXACT}|.+复选框)", r"tap \1\2\3 to turn it on"),
    (rf"(?:(?:uncheck|untick) |取消勾选 ?)({_EXACT}|.+(?: checkbox|复选框))", r"tap \1 to turn it off"),
    (rf"(?:turn|switch) (on|off) (.+ {_SWITCH})", r"tap \2 to turn it \1"),
    (rf"(?:turn|switch) (.+ {_SWITCH}) (on|off)", r"tap \1 to turn it \2"),
    (rf"(?:turn|switch) (on|off) ({PLACEHOLDER_PATTERN})", r"tap \2 to turn it \1"),
    (rf"(?:turn|switch) ({PLACEHOLDER_PATTERN}) (on|off)", r"tap \1 to turn it \2"),
    (rf"开启 ?({PLACEHOLDER_PATTERN})", r"tap \1 to turn it on"),
    # The role word is added because a label alone, as in Clear "History", may name a button.
    (rf"(?:clear |清空 ?)({PLACEHOLDER_PATTERN})(?: ?的内容)?", r"clear the \1 field"),
    (rf"change ({PLACEHOLDER_PATTERN}) to ({_EXACT})", r"replace the text of the \1 field with \2"),
    (
        rf"[把将] ?({PLACEHOLDER_PATTERN}) ?(?:的内容)?[修更]?改[为成] ?({_EXACT})",
        r"replace the text of the \1 field with \2",
    ),
    (r"(?:re-?open(?: (?:the )?app)? |重新打开(?:应用)? ?)(.+)", r"restart \1"),
    (rf"enable (the {_EXACT} {_SWITCH})", r"tap \1 to turn it on"),
    (rf"disable (the {_EXACT} {_SWITCH})", r"tap \1 to turn it off"),
    (rf"(?:toggle|flip) (the {_EXACT} {_SWITCH})|切换 ?({_EXACT} ?开关)", r"tap \1\2"),
    (rf"[把将] ?({_EXACT} ?的?开关) ?(打开|开启|关闭|关掉)", r"\2\1"),
    (
        rf"scroll((?: up| down| left| right)?) (?:until (?:you|i|we) (?:can )?(?:see|find)|to find) ({_EXACT})",
        r"scroll\1 to \2",
    ),
    (rf"((?:[向往][上下左右])?(?:滚动|滑动)),? ?(?:找到|查找) ?({_EXACT})", r"\1到\2"),
    (r"(?:[向往]?下(?:滑动?|滚动))到(?:页面|最)?底部?", "滚动到底部"),
    (r"(?:返回|回到)(?:上一?个(?:页面|界面)|上一级页面)", "go back"),
    (rf"点击 ?({_EXACT}) ?(?:旁边|同一行|[这那]一?行)的 ?({_EXACT}(?:按钮|图标|开关)?)", r"点击\2(靠近\1)"),
    (rf"[把将] ?({_EXACT} ?输入框)(?:的内容)?修?改[为成] ?({_EXACT})", r"把\1的内容替换为\2"),
    (rf"(?:save|store|remember) (?:the )?(?:text|value|content) of (.+ as {VARIABLE_PATTERN})", r"get content of \1"),
]
# The subject of a sentence in the style of Given, When and Then. "Then" and "And" are connectives of any step.
_NARRATION_PATTERN = (
    r"(?:(?:given|when|but) )?(?:(?:i|we) (\w+)|(?:the )?user (\w+?)(?:(?<=ss|ch|sh|go)es|s))((?: [^,;]+)?)"
    r"|(?:假如|假设|当|那么|而且)? ?(?:我|用户) ?([^,;]+)"
)
# An unquoted word may be a description, as in "Enter password". One with a digit or an @ is a value.
_UNQUOTED_VALUE_PATTERN = (
    r"(?:(?:type|enter|input) |(?:在.+?)?输入(?:文[本字])? ?:? ?)"
    r"(?P<value>(?=[!-~]*[\d@])[A-Za-z0-9@._+-]+)(?= (?:in|into) |$)"
    r"|(?:inputText|(?:在.+?)?输入文[本字]) ?: ?(?P<text>[^$]+)$"
)


def list_synonyms(masked_text: str) -> Iterator[str]:
    """Yield the wordings of `masked_text` that the grammar may have a rule for."""
    if narration := re.fullmatch(_NARRATION_PATTERN, masked_text, re.IGNORECASE):
        masked_text = narration.expand(r"\1\2\3\4")
        yield masked_text
    for pattern, replacement in _SYNONYMS:
        if match := re.fullmatch(pattern, masked_text, re.IGNORECASE):
            yield match.expand(replacement)


def find_unquoted_value(masked_text: str) -> tuple[int, int] | None:
    """Return the span of the text that a typing step has without quotes, if it can only be literal."""
    match = re.match(_UNQUOTED_VALUE_PATTERN, masked_text, re.IGNORECASE)
    if match is None or re.search(PLACEHOLDER_PATTERN, match["value"] or match["text"]):
        return None
    return match.span("value" if match["value"] else "text")
