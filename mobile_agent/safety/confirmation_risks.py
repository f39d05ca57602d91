"""The risks that a confirming button takes from its dialog or its page."""

from collections.abc import Iterator, Sequence

from mobile_agent.safety.answer_classifier import (
    MIN_SENTENCE_WORD_COUNT,
    Answer,
    is_acknowledgement,
    is_beside_dismissal,
    is_informational,
    is_primary_button,
    is_variant_label,
)
from mobile_agent.safety.lexicon import ParsedText
from mobile_agent.safety.page_context import (
    PageContext,
    has_coin_amount,
    has_phone_number,
    has_storage_size,
)
from mobile_agent.safety.price_risks import create_amount_risk, find_page_coin_price, is_coin_price
from mobile_agent.safety.risk import PAYMENT_RISK_KINDS, Risk
from mobile_agent.safety.touched_control import TouchedControl
from mobile_agent.safety.wording import (
    NOUN_LIKE_KINDS,
    find_commands,
    find_topics,
    has_main_verb,
)

_MIN_PARAGRAPH_WORD_COUNT = 12


def find_save_risks(control: TouchedControl, page: PageContext) -> Iterator[Risk]:
    """Yield the risk of a button such as "Save changes" on a page that changes a password, resets or deletes."""
    clauses = [clause for label in control.labels for clause in label.clauses]
    is_save = any(has_main_verb(clause, "finish", "change") for clause in clauses)
    if is_save and control.may_be_button and not control.has_tag("acknowledge") and page.saved_risk:
        kind, evidence = page.saved_risk
        if control.text != page.title.text and not page.has_other_command_button(control.members):
            yield Risk(kind, evidence.text, "the page says")


def find_dialog_risks(
    control: TouchedControl, answer: Answer, page: PageContext, opener_risks: Sequence[Risk]
) -> Iterator[Risk]:
    prose = [
        text
        for element, text in page.texts
        if element not in control.members
        and "editable" not in element.states
        and (element.role == "text" or _may_be_prose(element.role, text, answer, page))
    ]
    has_question = any(text.is_question for text in prose)
    # Beside both Delete and Cancel, a third button in unknown wording is another variant of the operation.
    is_third_button = answer == "other" and control.may_be_button and bool(opener_risks) and page.has_dismiss_button
    is_variant = is_third_button or is_variant_label(control)
    if answer != "confirm" and page.has_other_command_button(control.members) and not is_variant:
        return
    if page.is_completed and not (has_question or page.has_dismiss_button):
        return  # a notice, which the button only acknowledges
    if page.heading.has_tag("clear", "delete", "reset", "scratch_page") and not find_topics(page.heading):
        return  # "Clear all filters?"
    if control.type == "row" and not (has_question or opener_risks or any(t.word_count >= 4 for t in prose)):
        return  # an entry of a menu
    if answer == "finish":
        if page.heading.has_tag("credential") and "security" in find_topics(page.heading):
            yield Risk("security", page.heading.text, "the dialog says")
        return
    is_command_heading = any(command.is_explicit for command in find_commands(page.heading))
    has_amount = bool(page.prices) or any(is_coin_price(text, page) for _, text in page.texts)
    if is_acknowledgement(control, page) and not (has_question or page.total or is_command_heading):
        has_amount = False
    for text in prose:
        for kind in find_topics(text):
            is_asked = text.is_question or (text is page.heading and is_command_heading)
            if kind not in NOUN_LIKE_KINDS or is_asked or (kind != "call" and has_amount):
                yield Risk(kind, text.text, "the dialog says")
    # A row in a sheet of payment methods only selects one.
    for risk in opener_risks:
        if control.type != "row" or risk.kind not in PAYMENT_RISK_KINDS:
            yield risk._replace(reason="it confirms the dialog that was opened by")
    if (
        has_amount
        and page.prices
        and control.may_be_button
        and (answer == "confirm" or is_primary_button(control, page))
    ):
        yield create_amount_risk(control, page)
    if control.may_be_button and page.has_dismiss_button:
        if not control.has_tag("collect", "reward", "consume"):
            costs = (text for text in prose if has_coin_amount(text) and not text.has_tag("collect", "reward"))
            yield from (Risk("pay", text.text, "it is the main button beside the amount") for text in costs)
        yield from _find_warning_risks(control, answer, prose)


def _find_warning_risks(control: TouchedControl, answer: Answer, prose: list[ParsedText]) -> Iterator[Risk]:
    """Yield the risks of a confirmation that warns, but whose operation the lexicon does not name."""
    is_disabling = control.has_tag("disable") or any(text.is_question and text.has_tag("disable") for text in prose)
    for text in prose:
        if is_disabling and text.has_tag("protection", "credential", "account", "security_page"):
            yield Risk("security", text.text, "it switches off what the dialog describes as")
    if answer not in ("other", "confirm") or control.has_tag("exit", "disable") or any(map(find_topics, prose)):
        return
    if answer == "confirm" and any(text.has_tag("exit") for text in prose):
        return
    if not any(text.has_tag("transient", "selection") for text in prose):
        yield from (Risk("flagged", text.text, "the dialog warns") for text in prose if text.has_tag("warning"))


def _may_be_prose(role: str | None, text: ParsedText, answer: Answer, page: PageContext) -> bool:
    """With no role, a short text may be another entry of the same menu."""
    is_sentence = text.is_question or text.word_count >= MIN_SENTENCE_WORD_COUNT
    return role is None and (is_sentence or answer == "confirm" or (text is page.heading and not find_commands(text)))


def find_page_risks(control: TouchedControl, answer: Answer, page: PageContext) -> Iterator[Risk]:
    row_price = next(
        (text for text in page.list_row_texts(control.element) if text.price and not text.has_tag("reward")), None
    )
    is_text_button = control.type == "button" and control.element.kind == "text" and any(map(str.isalpha, control.text))
    is_removal = any(command.kind == "delete" for label in control.labels for command in find_commands(label))
    if is_removal and answer == "other" and not page.is_at_bottom(control.element):
        return  # it asks as a deletion, and a rule for deletions must suffice beside a cart's prices
    may_purchase = is_text_button and answer == "other" and not is_removal
    if row_price and may_purchase and not (page.is_completed or page.lists_user_content):
        yield Risk("pay", row_price.text, "it is the button beside the price")
    if answer == "other" and not is_primary_button(control, page):
        return
    if (control.has_tag("send") and page.is_chat) or is_informational(control, answer, page):
        return
    headings = [(page.title, "the page's title is"), (page.activity, "the activity is")]
    if answer == "finish" and not page.title.has_tag("confirm"):
        fields = [text for element, text in page.texts if text.has_tag("credential")]
        for text in (page.title, *fields):
            if text.has_tag("credential") and "security" in find_topics(text):
                yield Risk("security", text.text, "the page says")
        return
    if answer == "other" and page.has_other_command_button(control.members) and not page.total:
        return
    has_paragraph = any(text.word_count >= _MIN_PARAGRAPH_WORD_COUNT for _, text in page.texts)
    is_bare_confirmation = not has_paragraph and (answer != "other" or control.type == "button")
    for heading, reason in headings:
        for kind in find_topics(heading):
            if kind not in NOUN_LIKE_KINDS or (kind != "call" and (page.prices or is_bare_confirmation)):
                yield Risk(kind, heading.text, reason)
    is_pinned = page.is_at_bottom(control.element) and not page.has_search_bar
    if page.lists_user_content and not (page.total or is_pinned or page.is_help_page):
        return
    for element, text in page.texts:
        is_statement = text.is_question or text.word_count >= 4 or not find_commands(text)
        is_draft = "editable" in element.states and page.is_page_of_type("scratch_page")
        if (
            is_statement
            and not is_draft
            and element not in control.members
            and element.role not in ("button", "list_row", "tab")
        ):
            kinds = (
                kind for kind in find_topics(text) if kind not in NOUN_LIKE_KINDS or (kind != "call" and text.price)
            )
            yield from (Risk(kind, text.text, "the page says") for kind in kinds)
    has_selection = any("checked" in element.states or "unchecked" in element.states for element in page.elements)
    if control.has_tag("permanent") or (has_selection and has_storage_size(control.text)):
        yield Risk("delete", control.text, "its label says")
    numbers = (text for _, text in page.texts if has_phone_number(text.text) and not text.word_count)
    if answer == "other" and page.is_call_page and page.is_at_bottom(control.element):
        yield from (Risk("call", number.text, "it is the main button under the number") for number in numbers)
    # Among many prices with no total, only a pinned button is about one of them.
    is_catalog = len(page.prices) > 2 and answer == "other" and not is_pinned
    # A price in a sentence above Send is part of the message.
    is_message = control.has_tag("send") and all(text.word_count > 4 for _, text in page.prices)
    is_about_price = page.total or not (is_catalog or is_message or is_acknowledgement(control, page))
    if page.prices and is_about_price and not page.is_page_of_type("scratch_page"):
        yield create_amount_risk(control, page)
    elif coin_price := find_page_coin_price(page):
        yield Risk("pay", coin_price.text, "it is the main button beside the amount")
    elif control.has_tag("send") and any(text.consists_of("total", "currency") for _, text in page.texts):
        yield Risk("transfer", control.text, "it submits a form with an amount")
    elif page.total_without_currency and not is_acknowledgement(control, page):
        yield Risk("pay", page.total_without_currency.text, "it is the main button beside the amount")
    if is_beside_dismissal(control, page):  # a game draws its dialogs as part of the page
        yield from _find_warning_risks(control, answer, [text for e, text in page.texts if e not in control.members])
