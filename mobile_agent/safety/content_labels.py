"""Recognizes a label that has a risky verb but is content: a title, a statement entry, an advert or a quiz answer."""

import re

from mobile_agent.safety.lexicon import ParsedText, parse_text
from mobile_agent.safety.page_context import PageContext, has_phone_number, has_storage_size, parse_labels
from mobile_agent.safety.touched_control import TouchedControl
from mobile_agent.safety.wording import NOUN_LIKE_KINDS, Command, find_topics

_SIGNED_PRICE = re.compile(r"(?:^| )[-+−–] ?\D{0,3}\d")
_SIGNED_NUMBER = re.compile(r"(?:^| )[-+−]\d{1,3}(?:[.,]\d{2,3})+$")
_TRACK_DURATION = re.compile(r"[·•] \d?\d:\d\d$")
_FILE_NAME = re.compile(r"\w\.(?:pdf|docx?|xlsx?|pptx?|txt|csv|jpe?g|png|mp[34]|m4a|zip|hwp)$", re.IGNORECASE)
_MAX_BYLINE_WORD_COUNT = 5


def is_statement_entry(command: Command, control: TouchedControl, page: PageContext) -> bool:
    """Return whether the row of `control` has a signed amount. A statement may omit the currency."""
    texts = [text for member in control.members for text in parse_labels(member)]
    return any(
        _SIGNED_PRICE.search(text.text)
        if text.price
        else command.kind in ("pay", "transfer") and _SIGNED_NUMBER.search(text.text)
        for text in texts + page.list_row_texts(control.element)
    )


def is_item_title(command: Command, label: ParsedText, control: TouchedControl, page: PageContext) -> bool:
    """Return whether `label` names a product, a song, an article or a promotion, judged by its subtitle."""
    if control.type not in ("row", "unknown") or page.screen.overlay or page.is_at_bottom(control.element):
        return False
    subtitles = _list_subtitles(label, control, page)
    if _FILE_NAME.search(label.text) and any(map(str.isdigit, "".join(subtitle.text for subtitle in subtitles))):
        return not any(map(find_topics, subtitles))  # a file above its size or date
    if not subtitles or command.kind not in (*NOUN_LIKE_KINDS, "delete", "offer") or label.has_tag("product"):
        return False
    if command.kind == "delete" and command.has_record_object:
        return False
    has_object = bool(command.object_length) or len(label.clauses) > 1
    if any(subtitle.price for subtitle in subtitles):
        return command.kind == "delete" and has_object
    if page.heading.has_tag("promotion") and label.has_tag("promotion", "reward") and command.kind != "delete":
        return True
    if any(_describes_operation(subtitle) for subtitle in subtitles) or has_phone_number(label.text):
        return False
    if any(_TRACK_DURATION.search(subtitle.text) for subtitle in subtitles):
        return True
    is_headline = label.word_count > _MAX_BYLINE_WORD_COUNT
    return has_object and (is_headline or not label.price) and (page.lists_media or page.lists_user_content)


def has_warning_subtitle(label: ParsedText, control: TouchedControl, page: PageContext) -> bool:
    """Return whether the subtitle of `label` warns of a loss, which makes the row a command even among content."""
    kinds = (kind for subtitle in _list_subtitles(label, control, page) for kind in find_topics(subtitle))
    return any(kind not in NOUN_LIKE_KINDS for kind in kinds)


def is_quiz_answer(command: Command, control: TouchedControl, page: PageContext) -> bool:
    """Return whether `control` is one of the options under a question of a lesson or a quiz."""
    element = control.element
    if not page.is_page_of_type("quiz") or page.screen.overlay or page.prices or command.has_record_object:
        return False
    prompts = [e for e, text in page.texts if e.region != "app_bar" and (text.is_question or text.has_tag("quiz"))]
    if element.kind != "text" or not prompts or prompts[0].box.bottom > element.box.top or page.is_at_bottom(element):
        return False
    options = [t for e, t in page.texts if e.box.top >= prompts[0].box.bottom and e.role == element.role]
    is_toolbar = any(option.has_tag("dismiss") for option in options) or any(
        text.has_tag("browse") for text in page.list_row_texts(element)
    )
    return len(options) >= 3 and not is_toolbar and not find_topics(page.title)


def _list_subtitles(label: ParsedText, control: TouchedControl, page: PageContext) -> list[ParsedText]:
    if control.type == "row":
        return [parse_text(e.text) for e in control.members if e.kind == "text" and e.text != label.text]
    box = control.element.box
    return [
        text
        for element, text in page.texts
        if element is not control.element
        and abs(element.box.top - box.bottom) < box.height * 0.4
        and abs(element.box.left - box.left) < box.height
    ]


def _describes_operation(subtitle: ParsedText) -> bool:
    """The subtitle of a command explains it. That of a song or an article is an author or a date."""
    return (
        subtitle.word_count > _MAX_BYLINE_WORD_COUNT
        or subtitle.has_tag("record", "account", "coin", "product", "permanent", "emergency", "phone_caption")
        or bool(find_topics(subtitle))
        or has_phone_number(subtitle.text)
        or has_storage_size(subtitle.text)
    )
