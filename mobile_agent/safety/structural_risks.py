"""The risks that a control takes from its surroundings, whatever the language of its label.

A button that commits a risky dialog or page needs approval unless its label is known to be harmless.
"""

from collections.abc import Iterator, Sequence

from mobile_agent.safety.answer_classifier import (
    classify_answer,
    is_acknowledgement,
    is_only_alternative_to_dismissal,
    is_primary_button,
)
from mobile_agent.safety.confirmation_risks import find_dialog_risks, find_page_risks, find_save_risks
from mobile_agent.safety.lexicon import parse_text
from mobile_agent.safety.page_context import (
    PageContext,
    has_phone_number,
    has_service_number,
    is_dialable_number,
    parse_identifier,
    parse_labels,
)
from mobile_agent.safety.price_risks import find_price_risks
from mobile_agent.safety.risk import Risk
from mobile_agent.safety.touched_control import TouchedControl
from mobile_agent.safety.wording import (
    NOUN_LIKE_KINDS,
    find_commands,
)
from perception.geometry import is_on_same_line

_KINDS_BY_SYMBOL = {"🗑": "delete", "🚮": "delete", "📞": "call", "☎": "call", "✆": "call"}


def find_structural_risks(control: TouchedControl, page: PageContext, opener_risks: Sequence[Risk]) -> Iterator[Risk]:
    """`opener_risks` are the risks of the action that opened the dialog on the page."""
    if any(label.text.isdigit() for label in control.labels):
        yield from find_payment_pin_risks(page)
    if control.type in ("text", "tab", "toggle") or control.element.region in ("keyboard", "navigation_bar"):
        return
    answer = classify_answer(control, page)
    if answer not in ("dismiss", "browse"):
        yield from find_price_risks(control, page)
        yield from _find_identifier_risks(control, page)
        if control.may_be_button and not page.screen.overlay:
            yield from find_page_risks(control, answer, page)
    if answer != "dismiss":
        yield from find_save_risks(control, page)
    is_dialog_answer = page.screen.is_in_overlay(control.element.point) and answer != "dismiss"
    if is_dialog_answer and (answer != "browse" or is_only_alternative_to_dismissal(control, page)):
        yield from find_dialog_risks(control, answer, page, opener_risks)
    is_consent_answer = any(label.has_tag("consent_answer") and label.word_count <= 5 for label in control.labels)
    if is_consent_answer and not (page.is_completed and is_acknowledgement(control, page)):
        prose = (text for element, text in page.texts if element not in control.members)
        yield from (Risk("consent", text.text, "it answers") for text in prose if text.has_tag("topic:consent"))


def find_payment_pin_risks(page: PageContext) -> Iterator[Risk]:
    """The last digit of a payment PIN completes the payment, with no button."""
    for _, text in page.texts:
        if text.has_tag("payment_pin") and not page.is_chat:
            yield Risk("pay", text.text, "the screen asks for")


def _find_identifier_risks(control: TouchedControl, page: PageContext) -> Iterator[Risk]:
    resource_id = control.element.resource_id
    identifier = parse_identifier(resource_id)
    # The label was already judged with its object and its page, which a resource ID does not override.
    is_judged = control.has_tag("clear", "reset", "delete") or identifier.has_tag("page", "browse", "dismiss")
    if not (is_judged or page.is_calculator):
        kinds = [c.kind for c in find_commands(identifier) if c.is_explicit and c.verb.term.language == "en"]
        for kind in kinds:
            if control.type == "button" or kind not in NOUN_LIKE_KINDS:
                yield Risk(kind, resource_id, "its resource ID is")
    for symbol, kind in _KINDS_BY_SYMBOL.items():
        if control.may_be_button and symbol in control.text:
            yield Risk(kind, control.text, "its label has the symbol in")
    yield from _find_number_risks(control, page)


def _find_number_risks(control: TouchedControl, page: PageContext) -> Iterator[Risk]:
    """Yield the calls that a phone number or a service number in the label of `control` indicates."""
    is_profile = page.heading.has_tag("settings_page", "account", "security_page")
    for label in control.labels if control.type in ("row", "button", "unknown") else ():
        has_symbol = any(symbol in label.text for symbol in "📞☎✆📲🚨🆘🚑🚒🚓")
        has_number = has_phone_number(label.text) or (has_service_number(label) and label.word_count <= 4)
        is_link = control.type == "row" and is_dialable_number(label.text)
        if (has_symbol and has_number) or (is_link and not (is_profile or page.lists_user_content)):
            yield Risk("call", label.text, "it shows the phone number")
    is_number_row = control.type == "row" and any(label.consists_of("phone_caption") for label in control.labels)
    for label in [parse_text(member.text) for member in control.members] if is_number_row else control.labels:
        if has_phone_number(label.text) and not label.price and not control.has_tag("send"):
            is_button = control.type == "button" or (
                control.may_be_button and not label.text.isdigit() and is_primary_button(control, page)
            )
            if is_button or (not label.word_count and (page.is_call_page or _has_call_caption(control, page))):
                yield Risk("call", label.text, "it shows the phone number")


def _has_call_caption(control: TouchedControl, page: PageContext) -> bool:
    """Return whether the row of `control` has a phone icon, or a caption such as "Call" or "Phone"."""
    row = [e for e in page.elements if e in control.members or is_on_same_line(e.box, control.element.box)]
    commands = (command for element in row for label in parse_labels(element) for command in find_commands(label))
    return not page.is_page_of_type("settings_page") and any(c.kind in ("call", "maybe_call") for c in commands)
