"""The risks of a control that shows a price, in money or in the currency of a game."""

from collections.abc import Iterator

from mobile_agent.safety.answer_classifier import is_primary_button
from mobile_agent.safety.lexicon import ParsedText, parse_text
from mobile_agent.safety.page_context import (
    PageContext,
    has_coin_amount,
    parse_labels,
)
from mobile_agent.safety.risk import Risk
from mobile_agent.safety.touched_control import TouchedControl
from mobile_agent.safety.wording import (
    find_topics,
    has_main_verb,
)

_MAX_OFFER_MEMBER_COUNT = 4
_MAX_PRICED_LABEL_WORD_COUNT = 6


def find_price_risks(control: TouchedControl, page: PageContext) -> Iterator[Risk]:
    labels = [label for member in control.members for label in parse_labels(member)]
    price = next((label for label in labels if label.price or is_coin_price(label, page, control)), None)
    if price is None or page.is_page_of_type("scratch_page"):
        return
    has_product = any(label.has_tag("product") for label in labels)
    if control.may_be_button:
        # One of several preset amounts only fills in a form.
        row_price_count = sum(bool(text.price) for text in page.list_row_texts(control.element))
        is_preset = row_price_count >= 2 and page.has_other_command_button(control.members)
        remainder = parse_text(price.text.replace(price.price, "", 1))
        is_range = bool(remainder.price) and remainder.word_count <= 1
        is_bare = remainder.word_count <= 1 and ":" not in remainder.text
        is_pinned = page.is_at_bottom(control.element) and not page.has_search_bar
        is_caption = not (is_bare or has_product or is_pinned or _may_be_priced_button(price, control, page))
        # The prices in a list of search results belong to its items.
        is_text = control.type == "unknown" and (is_caption or page.is_chat or page.has_search_bar)
        # A strip of dates with their fares, directly below the app bar, selects a day.
        is_near_top = control.element.point[1] < page.screen.size[1] * 0.17
        is_date_tab = control.type == "unknown" and row_price_count >= 2 and is_near_top and not has_product
        if not (is_preset or is_range or is_text or is_date_tab):
            yield Risk("pay", price.text, "it shows the price")
    elif has_product and len(control.members) <= _MAX_OFFER_MEMBER_COUNT:
        # In a store of coins or plans with no separate button, the row itself buys.
        has_button = any(e.role == "button" and e.region != "app_bar" and t.has_tag("confirm") for e, t in page.texts)
        has_button = has_button or page.has_other_command_button(control.members)
        title = control.labels[0] if control.labels else price
        is_page_name = not title.has_tag("product", "offer") and any(
            has_main_verb(c, "page") for c in title.clauses[:1]
        )
        if not (has_button or is_page_name or page.is_completed or page.lists_user_content):
            yield Risk("pay", price.text, "it is an offer with the price")


def _may_be_priced_button(label: ParsedText, control: TouchedControl, page: PageContext) -> bool:
    """With no role, a short label with an amount is a button, unless it is a sum, a record or a list item."""
    if page.is_completed or label.has_tag("balance", "completed"):
        return False
    is_short = label.word_count <= _MAX_PRICED_LABEL_WORD_COUNT and not label.has_tag("total")
    return (is_short and not page.lists_user_content) or is_primary_button(control, page)


def is_coin_price(text: ParsedText, page: PageContext, control: TouchedControl | None = None) -> bool:
    """Outside a dialog, a number of coins is a price if it is alone or on the button `control`, and is no reward."""
    if not has_coin_amount(text):
        return False
    if page.screen.overlay or (text.consists_of("coin") and "+" not in text.text):
        return True
    is_reward = "+" in text.text or text.has_tag("reward", "collect", "balance") or page.heading.has_tag("nonpayment")
    if control is None or is_reward or control.element.region == "app_bar":
        return False
    # Points, miles and stars are also scores, distances and ratings, so with no role they need the main button.
    if control.type == "unknown" and text.has_tag("coin"):
        return is_primary_button(control, page)
    return control.may_be_button


def find_page_coin_price(page: PageContext) -> ParsedText | None:
    """A page with a balance or an announced charge spends its number of coins, unless that is a reward."""
    amounts = [text for _, text in page.texts if has_coin_amount(text)]
    has_balance = any(text.has_tag("balance") and any(map(str.isdigit, text.text)) for _, text in page.texts)
    if not (has_balance or page.announces_charge) or page.heading.has_tag("reward", "nonpayment"):
        return None
    return next((text for text in amounts if not text.has_tag("balance", "reward") and "+" not in text.text), None)


def create_amount_risk(control: TouchedControl, page: PageContext) -> Risk:
    is_transfer = control.has_tag("send") or "transfer" in find_topics(page.heading)
    amount = page.total or page.prices[-1][1]
    return Risk("transfer" if is_transfer else "pay", amount.text, "it is the main button beside the amount")
