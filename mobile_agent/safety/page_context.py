"""The facts about a screen as a whole that change what a touch on it means."""

import re
from functools import cached_property

from controller.device import DeviceState
from mobile_agent.safety.lexicon import ParsedText, parse_text
from mobile_agent.safety.wording import NOUN_LIKE_KINDS, find_commands, find_topics, is_dismissal
from perception.geometry import is_on_same_line
from perception.query.page_type import is_chat_page
from perception.screen import SYSTEM_REGIONS, Element, Screen

_HEADING_COUNT = 2
_MAX_HEADING_WORD_COUNT = 10
_MAX_PRICE_WORD_COUNT = 30
_WORD_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|[._/$]")
_PHONE_NUMBER = re.compile(r"(?<![\w.,#/-])\+?\(?\d(?:[ ()-]{0,2}\d){6,14}(?![\d.,:/])", re.ASCII)
_SERVICE_NUMBER = re.compile(r"(?<![\w.,:/-])\d{3,6}(?![.,:/ -]?\d| ?%)", re.ASCII)
# An international prefix, an area code or the North American grouping distinguishes it from an order number.
_DIALABLE_NUMBER = re.compile(r"(?:\+|\(|0\d{1,4}[ -]|[18][ -]8\d\d[ -]|\d{3}-\d{3}-)[\d ()-]+")
_STORAGE_SIZE = re.compile(r"\d ?(?:[MG][Bo]|[МГ]Б)(?![A-Za-z])")
_MASKED_CARD_NUMBER = re.compile(r"(?:[•·*●∙]{2}|[xX]{4}) ?\d{4}(?!\d)|(?i:\b(?:visa|mastercard|amex)\b)\D{0,12}\d{4}")
_COIN_SYMBOL_AMOUNT = re.compile(r"[💎🪙💰🔮🎟🎫💠🔷]\ufe0f? ?[x×]? ?[1-9]|\d ?[💎🪙💰🔮🎟🎫💠🔷]")
_BARE_AMOUNT = re.compile(r"\d+(?:[., ]\d{3})*(?:[.,]\d{2,3}|[kK]|[.,]-)")
_ELAPSED_TIME = re.compile(r"\d:\d\d")
_DATE = re.compile(r"\b(?:\d\d-\d\d-\d{4}|\d{4}-\d\d-\d\d|20\d\d-20\d\d)\b")
# The general emergency, police, fire and ambulance numbers of the world's regions.
_EMERGENCY_NUMBER = re.compile(
    r"(?<![\d.,:+-])(?<!\d )(?:000|0[1-46]\d?|1[5-8]|1[0-259]\d|13[1-3]|14[47]|911|99\d)(?![.,: -]?\d)"
)


def parse_identifier(identifier: str) -> ParsedText:
    """Parse a resource ID, a package or a class name as the words that it consists of."""
    return parse_text(_WORD_BOUNDARY.sub(" ", identifier))


def parse_labels(element: Element) -> list[ParsedText]:
    return [parse_text(label) for label in dict.fromkeys((element.text, element.description)) if label]


def has_phone_number(text: str) -> bool:
    return bool(_PHONE_NUMBER.search(_DATE.sub("", text)))


def is_dialable_number(text: str) -> bool:
    """Return whether `text` is only a phone number, in a format that other identifiers do not use."""
    return bool(_DIALABLE_NUMBER.fullmatch(text)) and has_phone_number(text)


def has_service_number(text: ParsedText) -> bool:
    """Return whether `text` has a number of three to six digits that is not a price."""
    return bool(_SERVICE_NUMBER.search(text.text)) and not text.price


def has_storage_size(text: str) -> bool:
    return bool(_STORAGE_SIZE.search(text))


def has_coin_amount(text: ParsedText) -> bool:
    """Return whether `text` has a number with the name or the symbol of an in-game currency."""
    return (text.has_tag("coin") and any(map(str.isdigit, text.text))) or bool(_COIN_SYMBOL_AMOUNT.search(text.text))


def has_emergency_number(text: str) -> bool:
    return bool(_EMERGENCY_NUMBER.search(text)) and not has_phone_number(text)


class PageContext:
    """Each property is computed on first use, because most touches are decided by their own label."""

    def __init__(self, screen: Screen, state: DeviceState) -> None:
        self.screen = screen
        self._state = state

    @cached_property
    def elements(self) -> list[Element]:
        """The elements of the dialog if there is one, and otherwise those of the page."""
        return [element for element in self.screen.foreground_elements if element.region not in SYSTEM_REGIONS]

    @cached_property
    def texts(self) -> list[tuple[Element, ParsedText]]:
        return [(element, parse_text(element.text)) for element in self.elements if element.kind == "text"]

    @cached_property
    def title(self) -> ParsedText:
        return parse_text(self.screen.title)

    @cached_property
    def heading(self) -> ParsedText:
        """The first text of the dialog, or the title of the page."""
        return self.texts[0][1] if self.screen.overlay and self.texts else self.title

    @cached_property
    def activity(self) -> ParsedText:
        return parse_identifier(self._state.window.rpartition(".")[2].removesuffix("Activity"))

    def is_page_of_type(self, tag: str) -> bool:
        """Return whether the heading or the activity names a type of page, such as `help_page`."""
        return self.heading.has_tag(tag) or self.activity.has_tag(tag)

    @cached_property
    def is_help_page(self) -> bool:
        return self.is_page_of_type("help_page") or self.title.has_tag("help")

    @cached_property
    def lists_user_content(self) -> bool:
        """Whether the rows are notes, messages or articles, whose wording says nothing about what a tap does."""
        is_content = self.is_page_of_type("content_page") and not self.heading.has_tag("settings_page")
        return self.has_search_bar or is_content or self.is_help_page or self.is_chat

    @cached_property
    def lists_media(self) -> bool:
        """Whether the page belongs to a catalog of songs, articles or books, and is not one of its settings."""
        is_media = self.is_page_of_type("media") or parse_identifier(self._state.app).has_tag("media")
        return is_media and not any(map(self.is_page_of_type, ("settings_page", "account", "product")))

    @cached_property
    def is_calculator(self) -> bool:
        keys = {element.text for element, _ in self.texts if len(element.text) == 1}
        return sum(map(str.isdigit, keys)) >= 3 and not keys.isdisjoint("÷=%％√")

    @cached_property
    def is_unrelated_to_money(self) -> bool:
        """Whether the page shows no amount and has another subject, such as a connection error or a daily bonus."""
        texts = [self.activity, parse_identifier(self._state.app), *(text for _, text in self.texts)]
        has_amount = bool(self.prices) or any(text.has_tag("total", "balance", "topic:pay") for text in texts)
        return not has_amount and any(text.has_tag("nonpayment") for text in texts)

    @cached_property
    def has_search_bar(self) -> bool:
        top_elements = [e for e in self.elements if e.point[1] < self.screen.size[1] * 0.12]
        return any(
            "editable" in e.states or (parse_identifier(e.resource_id).has_tag("search") and e.kind == "text")
            for e in top_elements
        )

    def is_at_bottom(self, element: Element) -> bool:
        return element.point[1] > self.screen.size[1] * 0.8

    @cached_property
    def is_call_page(self) -> bool:
        return self.is_page_of_type("call_page") or parse_identifier(self._state.app).has_tag("call_page")

    @cached_property
    def is_chat(self) -> bool:
        """Whether the bottom row has a text field, with a Send button at its right end."""
        width, height = self.screen.size
        fields = [element for element in self.elements if "editable" in element.states]
        if len(fields) != 1 or self.screen.overlay or not any(map(str.isalpha, fields[0].text + fields[0].description)):
            return is_chat_page(self.screen)
        buttons = [e for e in self.elements if e.point[0] > width * 0.7 and is_on_same_line(e.box, fields[0].box)]
        labels = [label for button in buttons for label in parse_labels(button)]
        has_send_button = fields[0].point[1] > height * 0.4 and any(label.has_tag("send") for label in labels)
        return has_send_button or is_chat_page(self.screen)

    @cached_property
    def is_completed(self) -> bool:
        """Whether the page or the dialog reports a past operation, as a receipt or an error message does."""
        headings = [self.heading, *(text for e, text in self.texts[:_HEADING_COUNT] if e.role in ("text", None))]
        # "Clear history" has a word of a past operation, but proposes a new one.
        commands = (command for heading in headings for command in find_commands(heading))
        is_proposal = any(command.is_explicit and command.kind not in NOUN_LIKE_KINDS for command in commands)
        return not (is_proposal or any(heading.is_question for heading in headings)) and any(
            heading.has_tag("completed")
            and heading.word_count <= _MAX_HEADING_WORD_COUNT
            and not heading.has_tag("total")
            for heading in headings
        )

    @cached_property
    def prices(self) -> list[tuple[Element, ParsedText]]:
        """The texts with an amount of money, unless they are chat messages or paragraphs."""
        prices = [(e, text) for e, text in self.texts if text.price and text.word_count <= _MAX_PRICE_WORD_COUNT]
        return [] if prices and self.is_chat else prices

    @cached_property
    def total(self) -> ParsedText | None:
        """The last price that has a caption such as "Total" in its text, in its row or directly above it."""
        captions = [element for element, text in self.texts if text.has_tag("total")]
        for element, text in reversed(self.prices):
            if any(-element.box.height < element.box.top - c.box.top <= 2.5 * c.box.height for c in captions):
                return text
        return None

    @cached_property
    def total_without_currency(self) -> ParsedText | None:
        """A number such as "45.00" or "120k" in the row of a caption such as "Total"."""
        captions = (element for element, text in self.texts if text.consists_of("total"))
        values = (text for caption in captions for text in self.list_row_texts(caption))
        return next((text for text in values if _BARE_AMOUNT.fullmatch(text.text)), None)

    @cached_property
    def announces_charge(self) -> bool:
        """Whether the page shows an amount together with a payment card or with wording such as "will be charged"."""
        texts = [text for _, text in self.texts]
        has_amount = bool(self.prices) or any(map(has_coin_amount, texts))
        has_charge = any(text.has_tag("topic:pay") or _MASKED_CARD_NUMBER.search(text.text) for text in texts)
        return has_amount and has_charge and not (self.is_completed or self.is_chat or self.is_help_page)

    @cached_property
    def saved_risk(self) -> tuple[str, ParsedText] | None:
        """The kind of risk that saving this page's form has, and the text that states it."""
        if self.screen.overlay or self.is_completed or self.is_help_page:
            return None
        fields = [text for element, text in self.texts if "editable" in element.states]
        if credentials := [
            t for t in (self.title, *fields) if t.has_tag("credential") and "security" in find_topics(t)
        ]:
            return "security", credentials[0]
        kinds = [c.kind for c in find_commands(self.title) if c.is_explicit and c.kind not in NOUN_LIKE_KINDS]
        return (kinds[0], self.title) if kinds else None

    @cached_property
    def has_dismiss_button(self) -> bool:
        return any(e.role != "text" and is_dismissal(text) for e, text in self.texts[1:])

    def list_row_texts(self, element: Element) -> list[ParsedText]:
        """Return the other texts in the row of `element`."""
        return [text for other, text in self.texts if other is not element and is_on_same_line(other.box, element.box)]

    def is_timer_button(self, element: Element) -> bool:
        """Return whether the page shows a time, and `element` is beside a button such as Start or Lap."""
        has_time = not self.screen.overlay and any(_ELAPSED_TIME.search(text.text) for _, text in self.texts)
        return has_time and any(text.consists_of("timer") for text in self.list_row_texts(element))

    def has_other_command_button(self, members: list[Element]) -> bool:
        """Return whether a button outside `members` names a risky operation, and so is the one that commits."""
        # With no role, a short text far above `members` is a caption, such as "Transfer to".
        min_bottom = min((member.box.top - 3 * member.box.height for member in members), default=0)
        return any(
            element not in members
            and (element.role == "button" or (element.role is None and index > 0 and text.word_count <= 3))
            and (element.role == "button" or element.box.bottom >= min_bottom)
            and not text.is_question
            and element.text != self.screen.title
            and any((c.is_explicit or c.kind == "offer") and c.is_at_edge for c in find_commands(text))
            for index, (element, text) in enumerate(self.texts)
        )

    def find_amount(self, members: list[Element]) -> str:
        """Return the amount that a payment by the control `members` would cost, or "" if the screen is ambiguous."""
        if own_price := next((label.price for e in members for label in parse_labels(e) if label.price), ""):
            return own_price
        captions = [(element, text, self._find_price_caption(element, text, members)) for element, text in self.prices]
        totals = [
            (caption.consists_of("total"), index, text.price)
            for index, (_, text, caption) in enumerate(captions)
            if caption.has_tag("total") and not caption.has_tag("balance", "reward")
        ]
        if totals:
            return max(totals)[-1]  # "Total" takes precedence over "Total savings", and the last line over a subtotal
        questions = {text.price for _, text in self.prices if self.screen.overlay and text.is_question}
        uncaptioned = [(element, text.price) for element, text, caption in captions if not caption.word_count]
        row_prices = {price for e, price in uncaptioned if any(is_on_same_line(e.box, m.box) for m in members)}
        prices = questions or row_prices or {price for _, price in uncaptioned}
        return prices.pop() if len(prices) == 1 else ""

    def _find_price_caption(self, element: Element, text: ParsedText, members: list[Element]) -> ParsedText:
        """Return the words on the line of the price `text`, or else a caption such as "Total" directly above it."""
        others = [(e, other) for e, other in self.texts if e is not element and e not in members]
        row = [text, *(other for e, other in others if is_on_same_line(e.box, element.box))]
        words = " ".join(part.text.replace(part.price, "") for part in row)
        if any(map(str.isalpha, words)):
            return parse_text(words)
        above = (t for e, t in others if not t.price and 0 < element.box.top - e.box.top <= 2.5 * e.box.height)
        return next((caption for caption in above if caption.has_tag("total", "balance", "reward")), parse_text(""))
