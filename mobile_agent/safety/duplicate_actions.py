"""Detects duplicate sends, payments, texts and switch toggles.

A duplicate is the same irreversible action in the same context. An action without a visible effect may still have
succeeded, so a retry requires evidence that it failed.
"""

import re
import time
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from controller.actions import Action, DoubleTap, SetSwitch, Tap, Type
from mobile_agent.errors import ActionRejectedError, StaleScreenError
from mobile_agent.observation.models import Observation
from mobile_agent.observation.observer import ScreenObserver
from mobile_agent.safety.risk_classifier import is_enter_press
from mobile_agent.safety.send_context import (
    PageContent,
    SendContext,
    has_confirmation,
    has_confirmation_dialog,
    is_new_context,
)
from mobile_agent.safety.send_failures import has_failure_status, has_new_failure_word
from mobile_agent.safety.staleness import is_same_page
from mobile_agent.safety.typed_texts import TypedTextTracker, is_same_control, normalize_message
from perception.query import label_patterns
from perception.query.label_patterns import compile_alternatives
from perception.query.page_type import is_chat_page, is_search_page, remove_draft
from perception.query.text_matching import contains_text, get_normalized_labels
from perception.screen import TOGGLE_STATES, Element, Point, Screen, normalize_text

# If the screen is unchanged this many seconds after a send, the tap is assumed to be lost.
SEND_EFFECT_TIMEOUT = 15.0
_HISTORY_LENGTH = 50
_SEARCH_BAR_BOTTOM = 0.2  # of the screen height

# "Reply" and "Send a message" are excluded, because they may be the hint of a text field.
_SEND_BUTTON = compile_alternatives(r"^(?:send|submit|post|publish|发送|提交|发布|发表)$")
_REPETITION = compile_alternatives(
    r"\b(?:twice|(?:[2-9]|\d\d+|two|three|four|five|six|seven|eight|nine|ten) times)\b",
    r"(?<!第)(?:[2-9两二三四五六七八九十]|\d\d)[次遍]",
)
_NEGATION = compile_alternatives(r"\b(?:not|never|avoid|without|no)\b|n['’]t\b|[不别勿]|避免")
# Temporarily replaces the title of a chat.
_TRANSIENT_TITLE = compile_alternatives(
    r"\btyping\b|正在输入|^(?:connecting|updating|waiting for network|连接中|收取中)\W*$"
)
# An unread counter or a presence status that accompanies the name in a title.
_TITLE_STATUS = compile_alternatives(
    r"[(\[（【] ?\d+\+? ?(?:new|unread)?(?: messages?)? ?[)\]）】]|[·•|] ?\d+\+?$|\b\d+\+? (?:new|unread)\b.*",
    r"(?<=.)(?:\b(?:online|offline|away|busy|active now)|在线|离线|忙碌)\W*$|\b(?:last seen|active \d).*",
)

type _PageKey = tuple[str, str]  # app ID and normalized title


@dataclass
class SendRecord:
    page_key: _PageKey
    context: SendContext
    send_time: float  # time.time()
    baseline_labels: frozenset[str]  # the labels on the screen before the send
    button_labels: frozenset[str]  # empty for Enter or an unlabeled icon, which may not have sent anything
    text: str  # the last text that was typed before the send
    field_texts: list[list[str]]  # each variant of the sorted, normalized texts that count as sent
    is_payment: bool
    has_effect: bool
    has_failure_word: bool = False  # whether a screen has mentioned a failure since
    is_confirmed: bool = False  # whether a screen has reported its success
    has_new_text: bool = False  # whether more text was typed before the send had an effect
    is_latest_action: bool = True  # False once another action has followed its effect


class PendingToggle(NamedTuple):
    point: Point
    tap_time: float  # time.time()


@dataclass(repr=False)
class DuplicateHistory:
    """The state of a `DuplicateActionDetector`, as plain data."""

    sends: list[SendRecord] = field(default_factory=list)
    pending_toggle: PendingToggle | None = None
    last_page_key: _PageKey = ("", "")


class DuplicateActionDetector:
    """Records the executed actions of one run, and checks each new action against them.

    The `check_` methods raise `ActionRejectedError` for a duplicate, and `StaleScreenError` if the earlier action takes
    effect while they wait for it.
    """

    def __init__(
        self,
        observer: ScreenObserver,
        instruction: str,
        typed_texts: TypedTextTracker,
        history: DuplicateHistory | None = None,
    ) -> None:
        self._observer = observer
        self._instruction = instruction
        self._typed_texts = typed_texts
        self.history = history or DuplicateHistory()
        self._send_baseline: Observation | None = None  # a difference from it is the effect of the last send

    @property
    def last_field(self) -> Point | None:
        return self._typed_texts.last_field

    def is_in_other_plain_field(self, text: str, point: Point | None, observation: Observation) -> bool:
        return self._typed_texts.is_in_other_plain_field(text, point, observation)

    def is_send(self, action: Action, screen: Screen, target: Element | None) -> bool:
        """Return whether `action` on `target` may send a message or submit a form."""
        labels = _get_button_labels(target)
        if (
            isinstance(action, Type)
            or (target and (target.states & TOGGLE_STATES or "editable" in target.states))
            or not (is_enter_press(action) or action.get_targets())
        ):
            return False
        has_draft = bool(self._typed_texts.draft_fragments) and not is_search_page(screen, self.last_field)
        # Many send buttons are unlabeled icons.
        may_submit_draft = has_draft and (is_enter_press(action) or (isinstance(action, Tap) and not labels))
        return may_submit_draft or any(label_patterns.SUBMIT_LABEL.match(label) for label in labels)

    def check_send(self, action: Action, target: Element | None, observation: Observation) -> None:
        """Raise if `action` may repeat an earlier send or payment in the context of `observation`."""
        if isinstance(action, DoubleTap):
            raise ActionRejectedError("A double tap there could send it twice. Tap once.")
        page_key, last_send, baseline = self._get_page_key(observation), self._get_last_send(), self._send_baseline
        if last_send and (last_send.page_key == page_key or (baseline and is_same_page(baseline, observation))):
            self._check_retry(last_send, target, observation)
            return
        content, field_texts = self._read_content(observation), self._typed_texts.list_field_texts()
        is_completed = any(
            send.is_confirmed and send.button_labels == _get_button_labels(target)
            for send in self.history.sends
            if send.page_key == page_key and not field_texts and send.context.content.is_contained_in(content)
        )
        is_duplicate = is_completed or any(send.has_effect for send in self._find_sends(field_texts, observation)[-1:])
        if is_duplicate and not is_repetition_requested(self._instruction, self._typed_texts.draft):
            raise ActionRejectedError("That was already done here, with the same content. Do not repeat it.")

    def is_repeated_payment(self, target: Element | None, observation: Observation) -> bool:
        """Return whether a payment by `target` may repeat an earlier one. No text proves that a payment has failed."""
        last_send = self._get_last_send()
        if last_send and last_send.is_payment and has_new_failure_word(last_send.baseline_labels, observation.screen):
            return True
        page_key, content = self._get_page_key(observation), self._read_content(observation)
        for send in self.history.sends:
            if not send.is_payment or (send.page_key, send.button_labels) != (page_key, _get_button_labels(target)):
                continue
            previous = send.context.content
            is_next_step = content.has_overlay and not previous.has_overlay
            has_other_input = any(content.field_texts) and content.field_texts != previous.field_texts
            if send.has_failure_word or not (is_next_step or has_other_input or is_new_context(send.context, content)):
                return True
        return False

    def check_switch(self, point: Point, observation: Observation) -> None:
        """Wait for a pending toggle of the switch at `point`, because a second tap would revert it."""
        if (toggle := self.history.pending_toggle) and is_same_control(toggle.point, point, observation):
            self._wait_for_delayed_effect(observation, toggle.tap_time)

    def check_text(self, action: Type, text: str, target: Element | None, observation: Observation) -> None:
        """Raise if `target` is a send button, or if `text` was already sent or is already in the field."""
        typed_texts = self._typed_texts
        # On a send button, the tap that should focus the field would send the draft without being recorded as a send.
        if target and "editable" not in target.states:
            labels = get_normalized_labels([target])
            may_be_send_icon = typed_texts.draft_fragments and not labels and target.box.width < 2 * target.box.height
            if may_be_send_icon or any(_SEND_BUTTON.match(label) for label in labels):
                raise ActionRejectedError("That target is no field. Type with no target, or aim at the field.")
        is_search = is_search_page(observation.screen, action.point or self.last_field)
        if is_search or is_repetition_requested(self._instruction, text):
            return
        if self._find_sends(typed_texts.predict_field_texts(action, text, observation), observation):
            raise ActionRejectedError("That text was already typed and sent here. Do not repeat it.")
        if not action.replace and typed_texts.is_in_field(text, action.point, observation):
            raise ActionRejectedError("That text is already in the field. Go on, or type with replace.")

    def record_action(
        self,
        action: Action,
        text: str,
        target: Element | None,
        before: Observation,
        after: Observation,
        *,
        is_send: bool,
        is_payment: bool,
        changed: bool,
    ) -> None:
        """Record an executed `action`. `text` is the text of a `Type`, and `changed` is whether the screen changed."""
        point = next((target.point for target in action.get_targets()), None)
        self._update_last_send(before)
        self._typed_texts.record_input(action, before)
        if isinstance(action, Type):
            self._record_text(action, text, before, after, changed=changed)
        elif is_enter_press(action) and not is_payment and (field_point := _find_next_field(before, after)):
            self._typed_texts.record_focus_change(field_point, is_same_page=True)
        elif is_send:
            self._record_send(action, target, before, after, is_payment=is_payment, changed=changed)
        elif isinstance(action, SetSwitch) and point and not changed:
            self.history.pending_toggle = PendingToggle(point, time.time())
        elif action.changes_screen and changed:
            has_same_key = self._get_page_key(before) == self._get_page_key(after)
            self._typed_texts.record_focus_change(point, is_same_page=has_same_key)
            self.history.pending_toggle = None
            if (last_send := self._get_last_send()) and last_send.has_effect:
                last_send.is_latest_action = False

    def _check_retry(self, last_send: SendRecord, target: Element | None, observation: Observation) -> None:
        """Raise unless a second send on the page of `last_send` is its next step, or follows its failure."""
        if _has_failed(last_send, observation):
            return
        # "Buy now" may be followed by "Confirm payment", and Enter may only have added a tag or a promotion code.
        labels = _get_button_labels(target)
        is_other_button = bool(labels) and not labels & last_send.button_labels
        if last_send.has_effect and is_other_button and (last_send.is_payment or not last_send.button_labels):
            if last_send.is_payment and not last_send.button_labels:
                self._wait_for_delayed_effect(observation, last_send.send_time)
            return
        if not self._has_taken_effect(last_send, observation):
            self._wait_for_delayed_effect(observation, last_send.send_time)
            if last_send.is_payment:
                raise ActionRejectedError("The payment may have gone through. Check the orders before trying again.")
            return
        context, content = last_send.context, self._read_content(observation)
        is_in_dialog = target is not None and observation.screen.is_in_overlay(target.point)
        if is_in_dialog and has_confirmation_dialog(context.content, content):
            return
        # A page that changes after a payment is no evidence of another order.
        if last_send.is_payment or not (
            last_send.has_new_text
            or is_repetition_requested(self._instruction, last_send.text)
            or is_new_context(context, content)
        ):
            raise ActionRejectedError("That was already sent, and nothing says that it failed. Do not repeat it.")

    def _find_sends(self, field_texts: list[str], observation: Observation) -> list[SendRecord]:
        """Return the sends of `field_texts` in the context of `observation`, unless the last one has failed."""
        page_key, content = self._get_page_key(observation), self._read_content(observation)
        sends = [
            send
            for send in self.history.sends
            if send.page_key == page_key
            and sorted(field_texts) in send.field_texts
            and not is_new_context(send.context, content)
        ]
        return [] if sends and _has_failed(sends[-1], observation) else sends

    def _record_text(self, action: Type, text: str, before: Observation, after: Observation, *, changed: bool) -> None:
        self._typed_texts.record_text(action, text, before, after, changed=changed)
        if (last_send := self._get_last_send()) is None:
            return
        if self._has_taken_effect(last_send, before):
            last_send.has_effect, last_send.is_latest_action = True, False
        else:
            # The send is still pending, and the typed text must not count as its effect.
            self._send_baseline = after
            last_send.has_new_text = last_send.has_new_text or bool(text.strip())

    def _record_send(
        self,
        action: Action,
        target: Element | None,
        before: Observation,
        after: Observation,
        *,
        is_payment: bool,
        changed: bool,
    ) -> None:
        typed_texts, draft = self._typed_texts, self._typed_texts.draft
        is_still_draft = contains_text(after.screen, draft) and not contains_text(remove_draft(after.screen), draft)
        if is_enter_press(action) and changed and is_still_draft and not is_payment:
            return  # Enter inserted a line break
        field_texts = typed_texts.list_field_texts()
        text = typed_texts.entries[-1].text if typed_texts.entries else ""
        # Both the whole draft and its last fragment count as sent.
        variants = [field_texts, [*field_texts[:-1], normalize_message(text)]]
        send = SendRecord(
            self._get_page_key(before),
            self._create_context(target, before),
            time.time(),
            frozenset(get_normalized_labels(before.screen.elements)),
            _get_button_labels(target),
            text,
            list(map(sorted, variants)) if field_texts and typed_texts.has_draft_appeared else [],
            is_payment,
            changed,
        )
        self.history.sends, self._send_baseline = [*self.history.sends[-_HISTORY_LENGTH:], send], before
        typed_texts.record_send(changed=changed)
        self._update_last_send(after)

    def _create_context(self, target: Element | None, before: Observation) -> SendContext:
        screen, field_texts = before.screen, self._typed_texts.list_field_texts()
        typed_elements = self._typed_texts.find_typed_elements(before) if field_texts else []
        filled_fields = [e for e in screen.elements if "editable" in e.states and e.text not in ("", e.description)]
        input_tops = [element.box.top for element in (*typed_elements, *filled_fields, *filter(None, [target]))]
        input_top = min(input_tops, default=screen.size[1])
        # Under a search bar, the whole page is the context.
        input_top = screen.size[1] if input_top < _SEARCH_BAR_BOTTOM * screen.size[1] and not target else input_top
        sent_text = field_texts[-1] if field_texts else ""
        return SendContext(self._read_content(before), input_top, sent_text, is_chat_page(screen))

    def _read_content(self, observation: Observation) -> PageContent:
        """Without a UI tree, a draft looks like any other text, so it is removed."""
        screen, typed_texts = observation.screen, self._typed_texts
        drafts = typed_texts.find_typed_elements(observation) if typed_texts.list_field_texts() else []
        elements = tuple(e for e in screen.elements if "editable" in e.states or e not in drafts)
        return PageContent.from_screen(replace(screen, elements=elements))

    def _update_last_send(self, observation: Observation) -> None:
        """Store what `observation`, which follows the last send, shows about its result."""
        if (send := self._get_last_send()) is None:
            return
        send.has_failure_word |= has_new_failure_word(send.baseline_labels, observation.screen)
        if not _has_failed(send, observation):
            context, content = send.context, self._read_content(observation)
            send.is_confirmed |= has_confirmation(context.content, content)
            # A page that lists the sent text above its field is a conversation, whatever its button looks like.
            if content.shows_new_text(context.sent_text, context.content, context.input_top):
                send.context = replace(context, is_feed=True)

    def _get_last_send(self) -> SendRecord | None:
        return next((send for send in self.history.sends[-1:] if send.is_latest_action), None)

    def _has_taken_effect(self, last_send: SendRecord, observation: Observation) -> bool:
        """Without a baseline, as after the history was loaded, the send may have had an effect."""
        baseline = self._send_baseline
        return last_send.has_effect or not baseline or bool(self._observer.find_changes(baseline, observation.frame))

    def _wait_for_delayed_effect(self, baseline: Observation, start_time: float) -> None:
        """Raise `StaleScreenError` if the screen changes within `SEND_EFFECT_TIMEOUT` seconds of `start_time`."""
        timeout = min(start_time - time.time(), 0) + SEND_EFFECT_TIMEOUT
        current = self._observer.wait_for_stable_screen(baseline, change_timeout=timeout)
        if self._observer.find_changes(baseline, current.frame):
            self.history.pending_toggle = None
            raise StaleScreenError("the first one took effect late")

    def _get_page_key(self, observation: Observation) -> _PageKey:
        """Return the page key of `observation`, or the previous key while a status replaces the title."""
        app_id, title = observation.state.app, observation.screen.title
        if app_id != self.history.last_page_key[0] or not _TRANSIENT_TITLE.search(title):
            self.history.last_page_key = app_id, normalize_text(_TITLE_STATUS.sub("", title)).strip("-–—·•|,(（[")
        return self.history.last_page_key


def is_repetition_requested(instruction: str, text: str = "") -> bool:
    """Return whether `instruction` has a phrase such as "three times" that is not negated or part of `text`."""
    clauses = re.split(r"[.,;!\n。，；！]", instruction)
    phrase_count = sum(len(_REPETITION.findall(clause)) for clause in clauses if not _NEGATION.search(clause))
    return phrase_count > len(_REPETITION.findall(text))


def _find_next_field(before: Observation, after: Observation) -> Point | None:
    """Return the point of the field to which the focus has moved, if the previous field has kept its text."""
    old_fields, new_fields = before.screen.focused_fields, after.screen.focused_fields
    unfocused_texts = [e.text for e in after.screen.elements if "editable" in e.states and e not in new_fields]
    return new_fields[0].point if old_fields and new_fields and old_fields[0].text in unfocused_texts else None


def _get_button_labels(target: Element | None) -> frozenset[str]:
    return frozenset(get_normalized_labels([target] if target else []))


def _has_failed(send: SendRecord, observation: Observation) -> bool:
    return has_failure_status(send.context, send.baseline_labels, observation.screen)
