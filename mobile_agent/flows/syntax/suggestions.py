"""Suggests the plain step that the author of a goal may have meant."""

import difflib
import re

from mobile_agent.flows.syntax.grammar import has_leading_verb
from mobile_agent.flows.syntax.parser import parse_step_text

_KEYWORDS = (
    "Tap", "Click", "Type", "Open", "Launch", "Close", "Press", "Scroll", "Swipe", "Wait", "Assert", "Verify", "Repeat",
    "Install", "Restart", "Rotate", "Erase", "Grant", "Clear", "Paste", "Select", "Otherwise:", "Finally:",
)  # fmt: skip
# The first pattern that matches the whole step applies. Its advice may refer to its groups.
_ADVICE = [
    (r"(?:type|enter|input) ([^\"“]+?) (?:in|into) (.+)", r'To type literal text, quote it: Type "\1" into \2'),
    (r"(?:type|enter|input) ([^\"“]+)", r'To type literal text, quote it: Type "\1"'),
    (r"(?:在.+?)?输入[^\"“]+", "To type literal text, quote it: 在“用户名”中输入“demo”"),
    (r"(?:type|enter|input|输入).*", 'To type literal text, quote it, and write one step on each line: Type "hello".'),
    (r"(?:turn|switch) (on|off) \"?(.+?)\"?", r'For a switch on the screen, write: Tap "\2" to turn it \1'),
    (r"(?:enable|check) \"?(.+?)\"?", r'Write Tap "\1" to turn it on for a switch, or Assert "\1" for a text.'),
    (r"(?:disable|uncheck) \"?(.+?)\"?", r'For a switch on the screen, write: Tap "\1" to turn it off'),
    (r"(开启|关闭)“?(.+?)”?", r"For a switch on the screen, write: 点击“\2”使其\1"),
    (r"(?:ensure|make sure|confirm)(?: that)? (.+)", r"To check it, write Assert and a quoted text of the screen."),
    (r"(?:确认|确保).+", "To check it, write 断言 and a quoted text of the screen."),
    (
        r"(?:if|when|如果|若).*",
        'Write a condition as a block: If "Rate us" appears: and its steps, indented, below it.',
    ),
    (r"(?:run|include|运行|执行).*", 'To run a sub-flow, write: Run "sign-in.txt" with user="ann"'),
    (r"(?:set|let|设置?|[把将] ?\$).*", 'To set a variable, write: Set $name to "value". It takes no calculation.'),
    (r"(?:install|安装).*", 'To install an app, name its file: Install "build/app.apk"'),
    (r"(?:clear|reset|清[除空]).*", "Write Clear data of APP for an app, or Clear the Name field for a field."),
    (r"(?:restart|relaunch|重启).*", "Name the app: Restart Notes"),
    (r"(?:grant|allow|授[予权]).*", "To grant a permission, write: Grant camera to Notes, or 授予“备忘录”相机权限"),
    (r"(?:select|choose) (.+) (?:from|in) (.+)", r"Write two steps: Tap \2, and then Tap \1"),
    (r"(?:rotate|旋转).*", "Write Rotate to landscape, or Rotate to portrait."),
    (r"(?:wait|sleep|等待?).*", 'Write Wait 20 seconds, with digits, or Wait for "Done".'),
    (r"(?:search(?: for)?|搜索) ?\"?(.+?)\"?", r'Write its steps: Type "\1" into Search, and Press enter.'),
]


def suggest_step(text: str) -> str:
    """Return a sentence that says how to write `text` as a plain step."""
    if "\n" in text:
        return "It continues over several lines. Inside quotes, a line break is written ${newline}."
    text = text[:200]
    first_word, _, remainder = text.partition(" ")
    for keyword in difflib.get_close_matches(first_word.capitalize(), _KEYWORDS, 1, 0.65):
        corrected = f"{keyword} {remainder}".strip()
        if abs(len(keyword) - len(first_word)) < 2 and parse_step_text(corrected).verb != "goal":
            return f"Did you mean: {corrected}"
    clauses = re.split(r",? (?:and then|and|then) |，?(?:然后|并且?)", text)
    if len(clauses) > 1 and all(map(has_leading_verb, clauses)):
        return "Write each step on a line of its own."
    for pattern, advice in _ADVICE:
        if match := re.fullmatch(pattern, text, re.IGNORECASE):
            return match.expand(advice)
    return "An example of a plain step is: Tap Send."
