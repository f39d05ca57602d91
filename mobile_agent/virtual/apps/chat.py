"""The Chat app: a contact list, and one conversation for each contact."""

from collections import defaultdict
from functools import partial
from typing import NamedTuple

from mobile_agent.virtual.ui.app import App, SystemServices
from mobile_agent.virtual.ui.view import TextFieldState, View
from mobile_agent.virtual.ui.widgets import (
    CONTENT_PADDING,
    make_app_bar,
    make_button,
    make_column,
    make_icon_badge,
    make_list_item,
    make_list_view,
    make_row,
    make_stack,
    make_text_field,
    make_text_view,
)

INITIAL_MESSAGES = {
    "Alice": "What do we need from the shop?",
    "Bob": "Are we still on for Friday?",
    "Carol": "Thanks, that worked!",
    "李雷": "明天几点开会？",
    "韩梅梅": "周末有空吗？",
    "David": "The parcel arrived this morning.",
    "Mum": "Call me when you get home.",
}
AVATAR_COLORS = ("#d8584c", "#3f8f5b", "#7a5bc7", "#d9822b", "#2b8ca3")
SCROLL_TO_END = 1_000_000  # a scroll offset that exceeds the height of any conversation


class Message(NamedTuple):
    contact: str
    text: str


class Bubble(NamedTuple):
    text: str
    mine: bool = False  # True for an outgoing message


class Chat(App):
    name = "chat"
    package = "com.example.chat"
    icon = "chat"
    color = "#1fa855"

    def __init__(self, system: SystemServices) -> None:
        super().__init__(system)
        self.threads = {contact: [Bubble(message)] for contact, message in INITIAL_MESSAGES.items()}
        self.sent: list[Message] = []
        self.left_in: str | None = "Alice"  # the conversation that a cold start restores
        self.drafts: dict[str, TextFieldState] = defaultdict(lambda: TextFieldState("Message", max_lines=4))

    def open_initial_pages(self) -> None:
        self.open_page("contacts", self._build_contacts_page).load_end_time = self.system.now if self.left_in else None
        if self.left_in:
            self._open_conversation(self.left_in)
            self.pages[-1].set_focus(self.drafts[self.left_in])

    def _build_contacts_page(self) -> View:
        rows = (
            make_list_item(
                contact,
                self.threads[contact][-1].text if self.threads[contact] else "",
                make_icon_badge("person", AVATAR_COLORS[sum(contact.encode()) % len(AVATAR_COLORS)], 48),
                on_tap=partial(self._open_conversation, contact),
            )
            for contact in self.system.order_rows(self.threads)
        )
        return make_column(make_app_bar("Chats"), make_list_view(rows))

    def _open_conversation(self, contact: str) -> None:
        self.open_page("conversation", partial(self._build_conversation_page, contact)).scroll_offset = SCROLL_TO_END

    def _build_conversation_page(self, contact: str) -> View:
        composer = make_row(
            make_text_field(self.drafts[contact], weight=1, resource_id="message"),
            make_button("Send", partial(self._send_message, contact), resource_id="send"),
            spacing=8,
            padding=(12, 8, 12, 8),
        )
        bubbles = make_list_view(map(_make_bubble, self.threads[contact]), spacing=10, padding=CONTENT_PADDING)
        return make_column(make_app_bar(contact, self.close_page), bubbles, composer)

    def _send_message(self, contact: str) -> None:
        draft, page = self.drafts[contact], self.pages[-1]
        text = draft.text

        def show_message() -> None:
            self.threads[contact].append(Bubble(text, mine=True))
            draft.text = draft.text.removeprefix(text)
            page.scroll_offset = SCROLL_TO_END

        if text.strip():
            self.sent.append(Message(contact, text))
            self.system.schedule_callback(self.system.options.slow_send, show_message)


def _make_bubble(bubble: Bubble) -> View:
    background, margins = ("tint", (56, 0, 0, 0)) if bubble.mine else ("card", (0, 0, 56, 0))
    label = make_text_view(
        bubble.text,
        max_lines=40,
        background=background,
        corner_radius=18,
        padding=(14, 10, 14, 10),
        anchor=(bubble.mine, 0),
        resource_id="bubble",
    )
    return make_stack(label, padding=margins)
