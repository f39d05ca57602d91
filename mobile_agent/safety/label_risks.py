"""The risks that a control's own label states. Its role and its page decide whether the label is a command."""

from collections.abc import Iterator

from mobile_agent.safety.content_labels import has_warning_subtitle, is_item_title, is_quiz_answer, is_statement_entry
from mobile_agent.safety.lexicon import ParsedText, parse_text
from mobile_agent.safety.page_context import (
    PageContext,
    has_emergency_number,
    has_phone_number,
    has_service_number,
    parse_identifier,
    parse_labels,
)
from mobile_agent.safety.risk import Risk
from mobile_agent.safety.touched_control import TouchedControl
from mobile_agent.safety.wording import NOUN_LIKE_KINDS, Command, find_commands, find_topics, has_main_verb
from perception.geometry import is_on_same_line
from perception.query.page_type import is_on_keypad

_MAX_OBJECT_LENGTH = 4  # words; a longer clause is probably a title or a sentence, unless it is on a button
_REASON = "its label says"


def find_label_risks(control: TouchedControl, page: PageContext) -> Iterator[Risk]:
    if control.type == "text" and control.element.text == page.screen.title:
        return
    if control.type == "toggle":
        yield from _find_toggle_risks(control, page)
        return
    for label in control.labels:
        for command in find_commands(label):
            if _is_executed(command, label, control, page) and (kind := _resolve_kind(command, label, control, page)):
                yield Risk(kind, label.text, _REASON)
        # A row or a tab with this name opens the folder.
        is_bin = label.has_tag("bin") and label.word_count <= 2 and not label.has_tag("dismiss", "help", "page")
        is_action = control.element.kind == "icon" or (control.type == "button" and label.consists_of("bin"))
        is_bin_button = is_bin and is_action and control.may_be_button and not page.prices
        if is_bin_button or _is_move_to_bin(label, control, page):
            yield Risk("delete", label.text, _REASON)
        if _starts_with_call_noun(label, control, page):
            yield Risk("call", label.text, _REASON)
        is_emergency = page.is_page_of_type("emergency") or (
            control.may_be_button and (label.has_tag("emergency") or any(sign in label.text for sign in "🚨🆘🚑🚒🚓"))
        )
        is_number = has_emergency_number(label.text) and not label.price and is_emergency
        if (label.consists_of("emergency") and control.type == "button") or (is_number and control.type != "text"):
            yield Risk("call", label.text, _REASON)


def _starts_with_call_noun(label: ParsedText, control: TouchedControl, page: PageContext) -> bool:
    """Return whether a button or a menu entry starts with a word such as "Phone", and names no page or setting."""
    is_command = control.type == "button" or (page.screen.overlay is not None and control.type != "text")
    if not (is_command and label.clauses) or label.is_question or label.consists_of("call_noun"):
        return False
    if label.has_tag(
        "page", "browse", "help", "dismiss", "record", "account", "protection", "settings_page", "confirm"
    ):
        return False
    is_first = any(match.start == 0 for match in label.clauses[0].find_matches("call_noun"))
    return is_first and not label.has_tag("phone_attribute", "negation_after")


def _is_move_to_bin(label: ParsedText, control: TouchedControl, page: PageContext) -> bool:
    """Return whether a button or a menu entry names the bin after a verb that no lexicon has."""
    is_command = control.type == "button" or (page.screen.overlay is not None and control.type != "text")
    is_phrase = label.has_tag("bin") and not label.consists_of("bin") and label.word_count <= _MAX_OBJECT_LENGTH
    is_harmless = label.has_tag("browse", "page", "help", "dismiss", "negation_before", "negation_after", "cart_page")
    return is_command and is_phrase and not (is_harmless or label.is_question or page.prices)


def _find_toggle_risks(control: TouchedControl, page: PageContext) -> Iterator[Risk]:
    """A toggle stores a choice. That is only risky if it switches off a protection, or starts to delete or to pay."""
    if page.screen.overlay or page.lists_user_content or control.has_tag("confirm", "acknowledge"):
        return
    labels = control.labels + ([parse_text(caption)] if (caption := control.element.control_label) else [])
    for label in (*labels, parse_identifier(control.element.resource_id)):
        is_protection = label.has_tag("protection", "credential") or page.heading.has_tag("protection", "security_page")
        is_preference = any(
            has_main_verb(clause, "browse") for text in labels for clause in text.clauses
        )  # "Show passwords"
        if is_protection and "unchecked" not in control.element.states and not is_preference:
            yield Risk("security", label.text, "it switches off")
        elif not (label.has_tag("notification") or page.has_other_command_button(control.members)):
            commands = (c for c in find_commands(label) if c.is_explicit and c.is_at_edge and not c.object_length)
            yield from (Risk(command.kind, label.text, _REASON) for command in commands)


def _is_executed(command: Command, label: ParsedText, control: TouchedControl, page: PageContext) -> bool:
    """Return whether a touch executes `command`, as opposed to opening a page or an item with that name."""
    is_noun_like = command.kind in (*NOUN_LIKE_KINDS, "offer", "maybe_call", "send")
    if is_quiz_answer(command, control, page) or is_item_title(command, label, control, page):
        return False
    if control.type == "tab":
        # The word for "Sign out" can also name the tab of outgoing transactions.
        is_tab_name = command.verb.term.anchor == "=" and bool(page.prices) and not page.is_at_bottom(control.element)
        return not (is_noun_like or is_tab_name) and command.is_at_edge
    if control.type == "button" or control.element.kind == "icon":
        # The description of a search suggestion ends with the name of its own Delete button.
        return command.is_at_edge or control.element.role == "button" or not page.has_search_bar
    is_short = command.object_length <= _MAX_OBJECT_LENGTH
    if page.screen.overlay:
        return control.type != "text" and (command.is_at_edge or is_short)
    if control.type == "unknown" and (page.is_at_bottom(control.element) or label.price):
        return command.is_at_edge or is_short
    if is_statement_entry(command, control, page):
        return False
    if page.lists_user_content:
        is_destructive = command.has_record_object or (
            # A text with an unknown role may be a button. The UI tree can show that it is only a row's title.
            command.is_explicit and (control.type == "unknown" or has_warning_subtitle(label, control, page))
        )
        is_complete = not command.object_length or (is_destructive and not is_noun_like and is_short)
        is_article = control.type != "unknown" and page.is_help_page
        return is_complete and command.is_at_edge and len(label.clauses) == 1 and not is_article
    if control.type == "unknown":
        return command.is_at_edge or is_short
    if not is_noun_like:
        return (is_short or command.has_record_object) and (command.is_at_edge or command.has_record_object)
    if not (command.is_at_edge and is_short) or page.is_completed:
        return False
    if _has_price_or_number(control):
        return bool(label.price) or label.word_count <= _MAX_OBJECT_LENGTH
    is_page_name = label.has_tag("page") or (bool(command.verb.term.anchor) and command.kind != "call")
    return control.type == "row" and not is_page_name


def _has_price_or_number(control: TouchedControl) -> bool:
    return any(label.price or has_phone_number(label.text) for e in control.members for label in parse_labels(e))


def _resolve_kind(command: Command, label: ParsedText, control: TouchedControl, page: PageContext) -> str:
    """Return the kind of `command` on this page, or "" if the page makes it harmless or does not corroborate it."""
    match command.kind:
        case "offer":
            clause = next(clause for clause in label.clauses if command.verb in clause.matches)
            is_beside_filter = any(text.has_tag("scratch_page") for text in page.list_row_texts(control.element))
            if is_beside_filter or (
                (clause.tags & {"browse", "help", "dismiss"} or label.has_tag("reward"))
                and not label.has_tag("product")
            ):
                return ""
            has_price = _has_price_or_number(control) or (control.may_be_button and bool(page.prices))
            is_product = label.has_tag("product") and (control.type == "button" or any(map(str.isdigit, label.text)))
            return "pay" if (has_price and not page.is_completed) or is_product else ""
        case "maybe_call":
            return "call" if _is_call_button(control, page) else ""
        case "disable":
            is_protection_page = "security" in find_topics(page.heading) or page.heading.has_tag("protection")
            is_bare_verb = not command.object_length and not label.has_tag("dismiss")
            return "security" if is_bare_verb and is_protection_page else ""
        case "pay" | "transfer" if label.consists_of("ambiguous") and page.is_unrelated_to_money:
            return ""
        case "send":
            return ""
        case "delete" | "reset" if not command.object_length and _is_scratch_control(command, label, control, page):
            return ""
    return command.kind


def _is_call_button(control: TouchedControl, page: PageContext) -> bool:
    """Decide for a word such as the Turkish "Ara", which is both "Search" and "Call"."""
    if any(has_emergency_number(label.text) and not label.price for label in control.labels):
        return not control.has_tag("browse") or control.labels[0].word_count <= 2
    is_short_label = control.labels[0].word_count <= (1 if control.has_tag("browse", "page") else 2)
    has_dial_verb = any(command.verb.term.anchor != "=" for command in find_commands(control.labels[0]))
    if has_service_number(control.labels[0]) and is_short_label and (has_dial_verb or control.type == "button"):
        return True
    if control.has_tag("browse") and not control.has_tag("emergency") and control.labels[0].word_count > 1:
        return _has_price_or_number(control) and not page.prices  # "wählen" is both "dial" and "choose"
    if control.type == "row" and not page.screen.overlay:
        return _has_price_or_number(control) and (page.is_call_page or control.labels[0].word_count > 1)
    if page.is_at_bottom(control.element) and len(page.list_row_texts(control.element)) >= 2:
        return False  # a navigation bar
    if control.element.kind == "icon" and not control.has_tag("search"):
        return control.text.lower() != "video" or page.is_call_page or page.is_chat
    if control.has_tag("search") and any("editable" in element.states for element in page.elements):
        return any(has_phone_number(text.text) or has_emergency_number(text.text) for _, text in page.texts)
    if control.has_tag("search") and control.element.region == "app_bar":
        return False
    return page.is_call_page or any(has_phone_number(text.text) or text.has_tag("emergency") for _, text in page.texts)


def _applies_filter(label: ParsedText) -> bool:
    names_results = label.has_tag("content_page") or any(map(str.isdigit, label.text))
    return label.has_tag("finish", "search") or (label.has_tag("browse") and names_results)


def _is_scratch_control(command: Command, label: ParsedText, control: TouchedControl, page: PageContext) -> bool:
    """Return whether a bare "Reset", "Clear" or "Delete" applies to a filter, a stopwatch, a keypad or a text field."""
    element = control.element
    if any(other.text == "backspace" for other in control.labels) or is_on_keypad(page.screen, element.point):
        return True
    if page.is_calculator and element.region != "app_bar":
        return True
    if any(other is not label and other.has_tag("transient") for other in control.labels):
        return True  # the description names the object that the text omits
    row = [other for other in page.elements if is_on_same_line(other.box, element.box) and other is not element]
    is_final_verb = command.verb.term.tag == "delete"  # "Delete" in a photo editor or a cart is not "Clear"
    if element.text == "close" and not is_final_verb:
        return True  # the cross in a search bar
    if element.text != "delete" and any("editable" in other.states for other in row):
        return not is_final_verb or element.kind == "icon" or element.region == "app_bar"
    if element.kind == "icon" and any(parse_text(other.text).consists_of("bin") for other in row[:1]):
        return element.box.right <= row[0].box.left  # the icon of the Trash folder
    # A filter page has a button such as "Show 86 results". A notification list stores nothing of the user's.
    has_result_button = any(
        page.is_at_bottom(e)
        and e is not element
        and text.has_tag("browse")
        and _applies_filter(text)
        and not text.price
        for e, text in page.texts
    )
    is_filter = has_result_button and (page.is_page_of_type("scratch_page") or command.kind == "reset")
    is_notification_list = page.heading.consists_of("notification") and not is_final_verb
    if (is_filter or is_notification_list) and not (page.heading.has_tag("record") or find_topics(page.heading)):
        return True
    if is_final_verb:
        return page.is_page_of_type("cart_page") and bool(page.prices)
    if page.heading.has_tag("record") or find_topics(page.heading):
        return False
    # Beside Reset, a filter has a button such as "Apply" or "Show 86 results".
    neighbors = page.list_row_texts(element)
    has_apply_button = element.region != "app_bar" and any(map(_applies_filter, neighbors))
    # The chips of the active filters are in one row, above the priced results.
    is_beside_chips = len(neighbors) >= 2 and sum(e.box.top > element.box.bottom for e, _ in page.prices) >= 2
    if (
        page.is_timer_button(element)
        or is_beside_chips
        or any(neighbor.has_tag("scratch_page") for neighbor in neighbors)
    ):
        return True
    return has_apply_button or page.is_page_of_type("scratch_page") or page.is_page_of_type("cart_page")
