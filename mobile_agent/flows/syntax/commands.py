"""`Command`, the parsed form of one flow step, and the classification of its text."""

import re
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from controller.actions import Direction
from mobile_agent.flows.syntax.hints import Hints
from mobile_agent.flows.syntax.targets import Selector, is_bare_field
from perception.query.role_words import split_role_word

TOUCH_VERBS = ("tap", "double_tap", "long_press", "right_click")
GESTURE_VERBS = ("swipe", "drag")
TYPING_VERBS = ("type", "paste")
CLIPBOARD_VERBS = ("select_all", "copy", "paste")
# Their target must be quoted or have a role word, because "Paste into the chat with Tom" is a task for the agents.
STRICT_TARGET_VERBS = (*CLIPBOARD_VERBS, "set_slider", "pinch", "scroll", "scroll_area_to")
ASSERTION_VERBS = ("assert", "wait_for")
CHECK_VERBS = (*ASSERTION_VERBS, "compare", "check")
LOOP_VERBS = ("repeat", "repeat_until", "repeat_while", "for_each")
BLOCK_VERBS = (*LOOP_VERBS, "if", "otherwise_if", "otherwise", "finally")
APP_STATE_VERBS = ("clear_app_data", "restart_app", "grant_permission", "revoke_permission")
TESTING_VERBS = (*APP_STATE_VERBS, "install_app", "rotate")
# These steps name no element, so the agents never repair them.
DIRECT_VERBS = (*TESTING_VERBS, "set", "call", "screenshot", "erase")
ORDERING_OPERATORS = (">", ">=", "<", "<=")
SCROLL_TO_END_COUNT = 50
OPPOSITE_DIRECTIONS: dict[Direction, Direction] = {"up": "down", "down": "up", "left": "right", "right": "left"}
_DESCRIPTION_PATTERN = re.compile(
    r"^(?:the|an?|my|me|all|any|each|every|some|what\w*|which\w*|how|who|whether|if|that|it)\b"
    r"|最[^近新]|第.{1,2}[个条项张篇]|[一那这某每][个条些下]|是否|多少|什么|怎么|所有的"
)
_COMPOUND_PATTERN = re.compile(r"[,;]\s*\D|\b(?:and|then)\b|然后|并|..(?:给|发送|发消息|搜索|查看|帮我|[里中上]的)..")
_QUESTION_PATTERN = re.compile(
    r"[?？]\s*$|^(?:what|which|who|when|where|how|is|are|does|answer)\b|\b(?:tell me|find out|report|look up)\b"
    r"|^(?:summari[sz]e|count|list|check|read|work out|calculate)\b|总结|统计|计算(?!器)"
    r"|多少|什么|哪|几|吗|告诉我|查[看询一]",
    re.IGNORECASE,
)


def is_question(text: str) -> bool:
    """Return whether `text` requests an answer."""
    return bool(_QUESTION_PATTERN.search(text))


@dataclass(frozen=True)
class Command:
    """One step of a flow. Its text fields are templates, whose `$name` is expanded when the step runs."""

    # An action name; one of CHECK_VERBS, BLOCK_VERBS or DIRECT_VERBS; or one of: open, visit, back_to, scroll_area_to,
    # read, pause, answer, run, goal.
    verb: str
    subject: str = ""  # a label, an app, a URL, a key combination, a left operand, or the text of a goal or a check
    is_quoted: bool = False  # the subject, or an operand, was quoted, so it is literal text
    selector: Selector = Selector()  # noqa: RUF009 - it is immutable
    text: str = ""  # the text to type, to scroll to or to return as the answer; a slider's value; a right operand
    operator: str = ""  # one of ORDERING_OPERATORS, or one of: =, !=, contains, does not contain, matches
    replaces_text: bool = False  # clear the field before typing
    destination: str = ""  # the label at which a swipe or a drag ends
    destination_selector: Selector = Selector()  # noqa: RUF009
    direction: Direction | None = None
    amount: float = 0  # a duration in seconds, a count of scrolls, characters or iterations, or the scale of a pinch
    variable: str = ""  # receives the value that is read
    can_read_body: bool = False  # a read may return the page body if its subject is the page title
    reads_number: bool = False  # a read returns only the number in the value
    number_prefix: str = ""  # the text before that number, if the value contains several numbers
    keeps_decimal_comma: bool = False  # the number is typed later, into a field of the locale that displayed it
    neighbor: str = ""  # a text next to the target, which selects one of several matches
    page: str = ""  # the required page title
    state: Literal["", "on", "off", "gone", "enabled", "disabled"] = ""
    is_optional: bool = False
    hints: Hints | None = None
    is_text_quoted: bool = False  # the value that a label is compared with was quoted, so it is no number
    repeat_count: int = 0  # of a tap or a key press, if the step gives one
    condition: Command | None = None  # the assertion or comparison in the header of a block
    arguments: tuple[tuple[str, str], ...] = ()  # the names and values after "with"
    items: tuple[str, ...] = ()  # the list of a "For each", unless that is the variable in `text`
    # The unquoted words of the step as one label, which takes precedence: "Delete", "Wi-Fi is enabled", "Ring 3 times".
    literal_text: str = field(default="", compare=False)
    # An unquoted assertion such as "Verify my order", which does not by itself make an instruction a flow.
    is_tentative: bool = field(default=False, compare=False)

    @property
    def has_target(self) -> bool:
        """Whether a step whose target is optional has one. An unnamed icon has an empty, quoted subject."""
        return bool(self.subject) or self.is_quoted

    @property
    def has_destination(self) -> bool:
        return bool(self.destination or self.destination_selector)

    @property
    def is_description(self) -> bool:
        """Whether only the agents can resolve the subject. That never applies to an assertion, which code evaluates."""
        return self.verb not in CHECK_VERBS and self.has_descriptive_subject

    @property
    def has_descriptive_subject(self) -> bool:
        """Whether the subject is a description, such as "the cheapest item", rather than a name."""
        if self.is_quoted or self.is_compound:
            return self.is_compound
        if self.verb == "type" and is_bare_field(self.subject):
            return False
        # "the Save button" has a label, but "the red button" has none.
        target = split_role_word(self.subject) if self.subject.startswith("the ") else None
        is_named = target and target.role and not target.label[0].islower() and not re.match(r"\d+[a-z]", target.label)
        return bool(_DESCRIPTION_PATTERN.search(self.subject)) and not is_named

    @property
    def is_compound(self) -> bool:
        """Whether the subject continues with another clause, as in "open Settings and turn on Wi-Fi"."""
        # Other verbs are excluded because a button or a message may be labeled "Terms and conditions".
        names_app_or_value = self.verb in ("open", "open_app", "read")
        return not self.is_quoted and names_app_or_value and bool(_COMPOUND_PATTERN.search(self.subject))

    @property
    def templates(self) -> tuple[str, ...]:
        """Every field that can contain a variable."""
        resource_ids = self.selector.resource_id, self.destination_selector.resource_id
        texts = self.subject, self.text, self.destination, self.number_prefix, self.neighbor, self.page
        values = (*self.items, *(value for _, value in self.arguments))
        return *texts, *resource_ids, *values, *(self.condition.templates if self.condition else ())

    @property
    def hinted_target(self) -> str:
        """The part of the step that its hints describe. A role is omitted, because `#v1` checksums never had one."""
        selector = self.selector
        return self.subject + "".join(f"|{v}" for v in (selector.ordinal, selector.resource_id, selector.position) if v)

    def with_hints(self, **hints: Any) -> Self:
        """Return a copy in which `hints` are merged into the existing hints."""
        return replace(self, hints=(self.hints or Hints()).model_copy(update=hints))
