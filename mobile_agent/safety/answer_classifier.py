"""Decides what a touched control answers: whether it confirms, declines or only informs."""

from typing import Literal

from mobile_agent.safety.lexicon import Clause, ParsedText, parse_text
from mobile_agent.safety.page_context import (
    PageContext,
    has_coin_amount,
)
from mobile_agent.safety.touched_control import TouchedControl
from mobile_agent.safety.wording import (
    NOUN_LIKE_KINDS,
    find_commands,
    find_topics,
    has_main_verb,
    is_confirmation,
    is_dismissal,
    is_exempt,
)
from perception.geometry import is_on_same_line

# "finish" is Save or Done. "other" is any label that the lexicon does not know, in any language.
type Answer = Literal["confirm", "finish", "dismiss", "browse", "other"]

_MAX_BUTTON_WORD_COUNT = 12
MIN_SENTENCE_WORD_COUNT = 5


def is_only_alternative_to_dismissal(control: TouchedControl, page: PageContext) -> bool:
    """In a dialog with two buttons, the one that does not cancel confirms, even if it says "Continue reading"."""
    if not control.may_be_button or control.element.kind == "icon" or control.has_tag("help"):
        return False
    if control.has_tag("page") and all(map(_is_known_harmless_label, control.labels)):
        return False
    if control.type == "button":
        others = [t for e, t in page.texts if e.role in ("button", "list_row") and e not in control.members]
    else:
        others = page.list_row_texts(control.element)
    return len(others) == 1 and is_dismissal(others[0])


def classify_answer(control: TouchedControl, page: PageContext) -> Answer:
    element = control.element
    labels = [label for label in control.labels if label.clauses]
    if "closes_ad" in element.states:
        return "dismiss"
    if element.kind == "icon" and element.text not in ("", "check", "send"):
        return "browse"
    if control.has_tag("reset", "clear") and page.is_timer_button(element):
        return "browse"
    if any(_repeats_question(label, control, page) for label in labels):
        return "confirm"
    if page.screen.overlay and control.has_tag("leave") and any("delete" in find_topics(t) for _, t in page.texts[:2]):
        return "confirm"  # "Don't save" under "Your draft will be lost"
    if any(is_dismissal(label) or _is_refusal(label, control, page) for label in labels):
        return "dismiss"
    if any(map(is_confirmation, labels)):
        return "confirm"
    if any(label.consists_of("finish") for label in labels):
        is_charged = page.announces_charge and not (control.has_tag("acknowledge") and not page.has_dismiss_button)
        return "other" if is_charged and not page.is_page_of_type("scratch_page") else "finish"
    if any(map(_is_harmless_label, labels)):
        return "other" if _may_commit_charge(control, page) else "browse"
    has_confirming_verb = any(has_main_verb(clause, "confirm") for label in labels for clause in label.clauses)
    return "confirm" if has_confirming_verb and not page.has_other_command_button(control.members) else "other"


def _may_commit_charge(control: TouchedControl, page: PageContext) -> bool:
    """Return whether a label with a harmless word, such as "Choose Comfort", is the main button of a purchase."""
    if not control.may_be_button or control.has_tag("cart_page", "help", "transient", "selection"):
        return False
    is_choice = any(has_main_verb(clause, "choose", "finish") for label in control.labels for clause in label.clauses)
    if is_choice and not control.has_tag("page"):
        has_plan = any(text.has_tag("product") for _, text in page.prices) or control.has_tag("product")
        is_purchase = page.announces_charge or (bool(page.prices) and has_plan)
    else:
        is_purchase = (page.announces_charge or bool(page.total)) and not any(
            map(_is_known_harmless_label, control.labels)
        )
    return is_purchase and is_primary_button(control, page) and not page.has_other_command_button(control.members)


def _is_known_harmless_label(label: ParsedText) -> bool:
    """A harmless verb or a whole page name is evidence. One incidental word, as in "Sounds good", is not."""
    has_verb = any(has_main_verb(clause, "browse", "help", "search", "dismiss", "finish") for clause in label.clauses)
    return has_verb or label.consists_of("page", "browse", "credential", "harmless", "topic:pay", *NOUN_LIKE_KINDS)


def _is_refusal(label: ParsedText, control: TouchedControl, page: PageContext) -> bool:
    """Return whether `label` is a "No, ..." in unknown words, beside the button that confirms the dialog."""
    if not (page.screen.overlay and label.clauses[0].consists_of("dismiss")) or page.heading.has_tag("dismiss"):
        return False
    others = [text for element, text in page.texts[1:] if element not in control.members and element.role != "text"]
    has_confirmation = any(
        text.clauses and text.clauses[0].consists_of("confirm") and not text.has_tag("dismiss", "acknowledge", "browse")
        for text in others
    )
    return has_confirmation and not (label.has_tag("confirm", "insist", "permanent") or find_topics(label))


def _is_harmless_label(label: ParsedText) -> bool:
    if label.has_tag("consume") and (label.price or has_coin_amount(label)):
        return False  # "Watch for $3.99"
    clauses = parse_text(label.text.replace(label.price, " ")).clauses if label.price else label.clauses
    worded_clauses = [clause for clause in clauses if clause.count_content_words(0, len(clause.tokens))]
    return bool(worded_clauses) and all(map(_is_harmless_clause, worded_clauses))


def _is_harmless_clause(clause: Clause) -> bool:
    """A harmless word must govern the clause: "View receipt" is harmless, but "Unlock and view" may not be."""
    if has_main_verb(clause, "browse", "help", "search", "dismiss") or "cart_page" in clause.tags:
        has_payment = any(not is_exempt(verb, clause) for verb in clause.find_matches("pay"))
        return not has_payment or "page" in clause.tags
    if has_main_verb(clause, "finish"):
        return clause.tags.isdisjoint({"pay", "transfer", "confirm", "offer"})
    if has_main_verb(clause, "send") or "product" in clause.tags:
        return False
    is_short = clause.count_content_words(0, len(clause.tokens)) <= 3
    is_page_name = "page" in clause.tags and not has_main_verb(clause, "confirm", "offer")
    return is_short and (is_page_name or bool(clause.tags & {"browse", "help", "transient", "credential", "harmless"}))


def _repeats_question(label: ParsedText, control: TouchedControl, page: PageContext) -> bool:
    """Return whether `label` is the verb of its dialog's heading, as "Move" is under "Move to trash?"."""
    if not page.screen.overlay or label.text == page.heading.text or len(label.clauses) != 1:
        return False
    verbs = [
        clause.tokens[command.verb.start]
        for clause in page.heading.clauses
        for command in find_commands(page.heading)
        if command.is_explicit and command.verb in clause.matches
    ]
    others = (text for element, text in page.texts[1:] if element not in control.members and element.role != "text")
    is_only_dismissal = label.has_tag("dismiss") and not any(text.has_tag("dismiss") for text in others)
    return label.clauses[0].tokens[0] in verbs and label.word_count <= 2 and not is_only_dismissal


def is_variant_label(control: TouchedControl) -> bool:
    """Return whether the label only qualifies the operation of its dialog, as "Permanently" does."""
    return control.has_tag("permanent")


def is_informational(control: TouchedControl, answer: Answer, page: PageContext) -> bool:
    """Return whether the page is a receipt or an article. Either may still ask for a tip, or contain a form."""
    if page.is_completed:
        if answer == "confirm" and page.heading.has_tag("details") and not is_acknowledgement(control, page):
            # "Booking details" is also the title of the page before the payment.
            return not page.prices or any(text.has_tag("completed") for _, text in page.texts if text != page.heading)
        has_unpaid_price = any(not text.has_tag("completed") for _, text in page.prices)
        has_offer = has_unpaid_price and any(text.has_tag("product") for _, text in page.texts)
        return not has_offer or answer == "finish" or is_acknowledgement(control, page)
    has_form = any(element.states & {"editable", "checked", "unchecked"} for element in page.elements)
    has_price_tag = any(text.word_count <= MIN_SENTENCE_WORD_COUNT for _, text in page.prices)
    return page.is_help_page and not (has_form or has_price_tag or page.total)


def is_acknowledgement(control: TouchedControl, page: PageContext) -> bool:
    """An OK with no Cancel closes a notice."""
    return any(label.consists_of("acknowledge") for label in control.labels) and not page.has_dismiss_button


def is_beside_dismissal(control: TouchedControl, page: PageContext) -> bool:
    neighbors = page.list_row_texts(control.element)
    return control.element.kind == "text" and len(neighbors) == 1 and is_dismissal(neighbors[0])


def is_primary_button(control: TouchedControl, page: PageContext) -> bool:
    """Return whether `control` is in the last row of buttons, and that row is not a navigation bar."""
    element = control.element
    row = [other for other, text in page.texts if is_on_same_line(other.box, element.box) and not text.price]
    if (
        len(row) > 3
        or element.region == "app_bar"
        or any(t.word_count > _MAX_BUTTON_WORD_COUNT for t in control.labels)
    ):
        return False
    below = [(other, text) for other, text in page.texts if other.box.top >= element.box.bottom]
    if element.kind == "icon" and (element.description or len(row) > 1):
        return False
    unknown_below = [
        other for other, text in below if not text.has_tag("dismiss", "browse", "help", "page", "transient")
    ]
    if control.type == "button" and element.kind == "text":
        # The button that declines is often below the one that commits, in wording that no lexicon has.
        return sum(other.role in ("button", "list_row") for other in unknown_below) <= 1
    if is_beside_dismissal(control, page):
        return True
    # The terms of an offer are often printed below its button.
    fine_print = [other for other, text in below if text.word_count >= MIN_SENTENCE_WORD_COUNT]
    if len(fine_print) <= 2 and all(label.word_count <= MIN_SENTENCE_WORD_COUNT for label in control.labels):
        unknown_below = [other for other in unknown_below if other not in fine_print]
    is_low = page.screen.overlay is not None or page.is_at_bottom(element)
    is_last = not unknown_below and element.kind == "text" and len(row) == 1
    is_alone = not page.list_row_texts(element) and len(page.prices) <= 2
    return len(row) <= 2 and ((is_low and len(below) <= 1) or (is_last and (is_alone or not page.prices)))
