"""The account pages of the Shop app: sign-in, address and transfer forms, and a wallet with FLAG_SECURE."""

from functools import partial
from typing import NamedTuple

from mobile_agent.virtual.ui.app import App
from mobile_agent.virtual.ui.view import Handler, TextFieldState, View
from mobile_agent.virtual.ui.widgets import (
    CONTENT_PADDING,
    make_app_bar,
    make_button,
    make_column,
    make_form_field,
    make_icon,
    make_list_item,
    make_list_view,
)


class Address(NamedTuple):
    name: str
    phone: str
    street: str


class Account:
    def __init__(self, shop: App) -> None:
        self._shop = shop
        self.address = Address("王芳", "13800000000", "杭州市文一路18号")
        self.passwords = {"demo": "open-sesame"}
        self.user: str | None = None
        self.logins: list[tuple[str, str]] = []  # (username, password) of every attempt
        self.transfers: list[tuple[str, str]] = []  # (recipient, amount)

    def open_account_page(self) -> None:
        self._shop.open_page("account", self._build_account_page)

    def _build_account_page(self) -> View:
        open_wallet = partial(self._shop.open_page, "wallet", self._build_wallet_page, is_secure=True)
        rows: list[tuple[str, str, str, Handler | None]] = [
            ("person", f"Signed in as {self.user}", "", None)
            if self.user
            else ("person", "Sign in", "", self._open_sign_in_form),
            ("local_shipping", "收货地址", " ".join(self.address), self.open_address_form),
            ("swap_horiz", "Transfer", "", self._open_transfer_form),
            ("account_balance_wallet", "Wallet", "", open_wallet),
        ]
        items = (
            make_list_item(title, summary, make_icon(icon_name, color="primary"), on_tap=on_tap)
            for icon_name, title, summary, on_tap in rows
        )
        return make_column(make_app_bar("Account", self._shop.close_page), make_list_view(items))

    def _build_wallet_page(self) -> View:
        return make_column(
            make_app_bar("Wallet", self._shop.close_page),
            make_list_item("Balance", "¥1,280"),
            make_list_item("Bank card", "•••• 4821"),
        )

    def _open_form(
        self, name: str, title: str, text_fields: list[TextFieldState], submit_label: str, submit_form: Handler
    ) -> None:
        """Open a page with `text_fields`. Enter focuses the next field, or submits the form in the last field."""

        def validate_and_submit() -> None:
            if empty_field := next((text_field for text_field in text_fields if not text_field.text.strip()), None):
                self._shop.system.show_toast(
                    f"{empty_field.hint} is empty" if title.isascii() else f"请填写{empty_field.hint}"
                )
            else:
                submit_form()

        def build_form_page() -> View:
            form_view = make_list_view(
                [
                    *map(make_form_field, text_fields),
                    make_button(submit_label, validate_and_submit, resource_id="submit"),
                ],
                spacing=14,
                padding=CONTENT_PADDING,
            )
            return make_column(make_app_bar(title, self._shop.close_page), form_view)

        page = self._shop.open_page(name, build_form_page)
        for text_field, next_field in zip(text_fields, [*text_fields[1:], None], strict=True):
            text_field.on_enter = (
                partial(page.set_focus, next_field, is_tap=True) if next_field else validate_and_submit
            )

    def open_address_form(self) -> None:
        text_fields = [TextFieldState("收货人"), TextFieldState("手机号"), TextFieldState("详细地址")]

        def save_address() -> None:
            self.address = Address(*(text_field.text.strip() for text_field in text_fields))
            self._shop.close_page()

        self._open_form("address", "新的收货地址", text_fields, "保存", save_address)

    def _open_sign_in_form(self) -> None:
        user_field, password_field = TextFieldState("Username"), TextFieldState("Password", is_password=True)

        def submit_form() -> None:
            self.logins.append((user_field.text, password_field.text))
            if self.passwords.get(user_field.text) == password_field.text:
                self.user = user_field.text
                self._shop.close_page()
            else:
                self._shop.system.show_toast("Wrong username or password")

        self._open_form("login", "Welcome back", [user_field, password_field], "Log in", submit_form)

    def _open_transfer_form(self) -> None:
        recipient_field, amount_field = TextFieldState("Recipient"), TextFieldState("Amount")

        def submit_form() -> None:
            self.transfers.append((recipient_field.text, amount_field.text))
            self._shop.close_page()
            self._shop.system.show_toast("Money sent")

        self._open_form("transfer", "Transfer money", [recipient_field, amount_field], "Confirm transfer", submit_form)
