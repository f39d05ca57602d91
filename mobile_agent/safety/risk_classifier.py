"""Classifies the risks of an action from the screen content, independently of the model's own assessment."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from controller.actions import (
    Action,
    Drag,
    OpenLink,
    Pinch,
    Press,
    Scroll,
    ScrollTo,
    SetSlider,
    SetSwitch,
    Swipe,
    Tap,
    Type,
)
from controller.device import DeviceState
from mobile_agent.safety.label_risks import find_label_risks
from mobile_agent.safety.lexicon import parse_text
from mobile_agent.safety.page_context import PageContext, has_emergency_number, parse_identifier, parse_labels
from mobile_agent.safety.risk import Risk
from mobile_agent.safety.structural_risks import find_payment_pin_risks, find_structural_risks
from mobile_agent.safety.touched_control import TouchedControl, find_touched_control
from mobile_agent.safety.wording import NOUN_LIKE_KINDS, find_commands, find_topics
from perception.query.elements import find_elements_at
from perception.query.page_type import is_search_page
from perception.query.switches import find_switch
from perception.screen import Point, Screen, State

# The numbers are Android key codes.
_ENTER_KEYS = {"enter", "return", "numpad_enter", "66", "160"}
# These keys activate the focused control.
_ACTIVATION_KEYS = _ENTER_KEYS | {"space", "dpad_center", "button_a", "button_select", "62", "23", "96", "109"}
_DELETE_KEYS = {"delete", "del", "backspace", "forward_del", "clear", "cut", "67", "112", "28", "277"}
_CALL_KEYS = {"call", "5"}
_NAVIGATION_KEYS = {"back", "home", "recent", "3", "4"}
_PAYMENT_LINK = re.compile(
    r"^(?:alipays?|upi|venmo|paypal|bitcoin|ethereum|weixin):|^https?://[^/]*(?:paypal\.me|qr\.alipay\.com)", re.I
)
_QUOTED_TEXT = re.compile(r"\"[^\"]*\"|“[^”]*”|「[^」]*」|«[^»]*»|(?<!\w)'[^']*'")


def is_enter_press(action: Action) -> bool:
    return bool(_get_pressed_keys(action) & _ENTER_KEYS)


def is_call_requested(instruction: str) -> bool:
    """Return whether `instruction` asks for a call. Quoted text is content to type or to look for."""
    return any(command.kind == "call" for command in find_commands(parse_text(_QUOTED_TEXT.sub(" ", instruction))))


def list_touch_points(action: Action, screen: Screen) -> list[Point]:
    """Return the points at which `action` may activate a control. Scrolling and pinching activate none."""
    if isinstance(action, Scroll | ScrollTo | Pinch) or _is_vertical_swipe(action, screen):
        return []
    points = [target.point for target in action.get_targets() if target.point]
    labels = find_elements_at(screen, points[0])[:1] if isinstance(action, SetSwitch) else []
    return points + [(find_switch(screen, label) or label).point for label in labels]


def classify_risks(
    action: Action,
    screen: Screen,
    state: DeviceState,
    last_field: Point | None = None,
    opener_risks: Sequence[Risk] = (),
    *,
    is_launcher: bool = False,
) -> list[Risk]:
    """Return one risk of `action` for each kind, the most direct first.

    The targets of `action` must be points on `screen`. `last_field` is the point that was last tapped or typed at.
    `opener_risks` are the risks of the action that opened the dialog on `screen`, if there is one.
    """
    page = PageContext(screen, state)
    risks_by_kind: dict[str, Risk] = {}
    for risk in _iterate_risks(action, page, state, last_field, opener_risks):
        # In the launcher, "Phone" and "Google Pay" are the names of apps, and a bare "Reset" is on a timer widget.
        is_bare_reset = risk.kind == "reset" and not page.screen.overlay and parse_text(risk.evidence).word_count == 1
        if not (is_launcher and (risk.kind in NOUN_LIKE_KINDS or is_bare_reset) and isinstance(action, Tap)):
            risks_by_kind.setdefault(risk.kind, risk)
    if (call := risks_by_kind.get("call")) and _is_emergency_call(call, action, page):
        risks_by_kind["call"] = call._replace(is_emergency=True)
    return list(risks_by_kind.values())


def find_amount(action: Action, screen: Screen, state: DeviceState) -> str:
    """Return the amount of money that `action` would spend or move, or "" if `screen` does not show exactly one."""
    controls = (find_touched_control(screen, point) for point in list_touch_points(action, screen))
    return PageContext(screen, state).find_amount([e for control in controls if control for e in control.members])


def _iterate_risks(
    action: Action, page: PageContext, state: DeviceState, last_field: Point | None, opener_risks: Sequence[Risk]
) -> Iterator[Risk]:
    keys = _get_pressed_keys(action)
    # A right click pastes in Windows consoles.
    if state.runs_commands and (isinstance(action, Type) or keys or action.name == "right_click"):
        yield Risk("command", "a terminal has the focus")
    if isinstance(action, OpenLink) and _PAYMENT_LINK.search(action.url):
        yield Risk("pay", action.url, "the link is")
    if isinstance(action, Type) or keys - _NAVIGATION_KEYS:
        yield from find_payment_pin_risks(page)
    if keys & _DELETE_KEYS and not state.keyboard:
        yield Risk("delete", "a key that deletes the selected item, outside a text field")
    if isinstance(action, Press) and keys & _CALL_KEYS:
        yield Risk("call", "the Call key")
    if keys & _ACTIVATION_KEYS and not (state.keyboard and _is_in_search_field(page, last_field)):
        yield from _find_activation_key_risks(page, opener_risks, is_typing=bool(state.keyboard))
    is_horizontal_scroll = isinstance(action, Scroll | ScrollTo) and action.direction in ("left", "right")
    if is_horizontal_scroll or (
        isinstance(action, Swipe | Drag | SetSlider) and list_touch_points(action, page.screen)
    ):
        yield from _find_slider_risks(page)
    for point in list_touch_points(action, page.screen):
        if control := find_touched_control(page.screen, point):
            if isinstance(action, SetSwitch) and control.type == "toggle":
                control = replace(control, element=replace(control.element, states=_get_prior_state(action)))
            yield from _find_control_risks(control, page, opener_risks)


def _get_prior_state(action: SetSwitch) -> frozenset[State]:
    return frozenset({"unchecked" if action.on else "checked"})


def _find_control_risks(control: TouchedControl, page: PageContext, opener_risks: Sequence[Risk]) -> list[Risk]:
    label_risks = list(find_label_risks(control, page))
    structural_risks = find_structural_risks(control, page, opener_risks)
    # A label that names its operation is the best evidence of the kind, and an `approve` rule for it must suffice.
    return label_risks + [risk for risk in structural_risks if not label_risks or _is_additional(risk, label_risks)]


def _is_additional(risk: Risk, label_risks: list[Risk]) -> bool:
    """Return whether `risk` is a graver operation behind the label, as "Delete" under "Delete your account?" is."""
    is_deletion = all(label_risk.kind == "delete" for label_risk in label_risks)
    return risk.kind == "consent" or (is_deletion and risk.kind in ("security", "reset", "uninstall"))


def _get_pressed_keys(action: Action) -> set[str]:
    """Return the normalized key of a `Press`, or the keys of any other action that has a `keys` field."""
    keys = [action.key] if isinstance(action, Press) else getattr(action, "keys", ())
    return {key.lower().removeprefix("keycode_").lstrip("0") for key in keys}


def _is_vertical_swipe(action: Action, screen: Screen) -> bool:
    """Return whether `action` is a swipe that is long and vertical enough to scroll without activating a control."""
    if not (isinstance(action, Swipe) and action.point and action.to.point):
        return False
    x_distance, y_distance = (abs(start - end) for start, end in zip(action.point, action.to.point, strict=True))
    return y_distance > max(2 * x_distance, screen.size[1] * 0.1)


def _is_in_search_field(page: PageContext, last_field: Point | None) -> bool:
    screen = page.screen
    fields = screen.focused_fields or (find_elements_at(screen, last_field)[:1] if last_field else [])
    labels = [
        label
        for field in fields
        for label in (*parse_labels(field), parse_text(field.control_label), parse_identifier(field.resource_id))
    ]
    return any(label.has_tag("search") for label in labels) or is_search_page(screen, last_field)


def _find_activation_key_risks(page: PageContext, opener_risks: Sequence[Risk], *, is_typing: bool) -> Iterator[Risk]:
    """Yield the risks of a key such as Enter, which may activate any control in the foreground."""
    if is_typing and page.is_chat:
        return
    is_form = is_typing and not page.screen.overlay
    for element in reversed(page.elements):  # the button that submits a page is usually its last element
        control = find_touched_control(page.screen, element.point)
        if control is None or (is_form and not control.may_be_button) or element.text == page.screen.title:
            continue
        for risk in _find_control_risks(control, page, opener_risks):
            # In a text field, Enter submits the form. It activates no bin or phone icon, and no price in a list.
            is_bare_price = control.text[:1].isdigit() or not any(map(str.isalpha, control.text))
            is_unrelated = risk.kind in ("delete", "call") or (control.type == "unknown" and is_bare_price)
            if not (is_form and is_unrelated and not control.has_tag("confirm")):
                yield risk


def _find_slider_risks(page: PageContext) -> Iterator[Risk]:
    """Yield the risks of each label such as "Slide to pay" on the screen."""
    for label in (label for element in page.elements for label in parse_labels(element) if label.has_tag("slide")):
        kinds = find_topics(label)
        if not kinds and (label.has_tag("confirm", "send", "offer") or label.price):
            kinds = [kind for _, text in page.texts for kind in find_topics(text)] or ["pay"] * bool(page.prices)
        yield from (Risk(kind, label.text, "it moves the slider") for kind in kinds)


def _is_emergency_call(risk: Risk, action: Action, page: PageContext) -> bool:
    """Return whether the control, the heading or the dialed number names an emergency service."""
    controls = (find_touched_control(page.screen, point) for point in list_touch_points(action, page.screen))
    labels = [label for control in controls if control for e in control.members for label in parse_labels(e)]
    labels += [parse_text(risk.evidence), page.heading, page.activity]
    dialed_numbers = (text.text.replace(" ", "") for _, text in page.texts if not text.word_count)
    return (
        risk.is_emergency
        or any(label.has_tag("emergency") or has_emergency_number(label.text) for label in labels)
        or any(len(number) == 3 and has_emergency_number(number) for number in dialed_numbers)
    )
