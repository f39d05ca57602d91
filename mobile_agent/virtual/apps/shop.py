"""The Shop app: product search, a cart and several payment methods. Some pages are in Chinese."""

from functools import partial
from typing import NamedTuple

from mobile_agent.virtual.apps.shop_account import Account
from mobile_agent.virtual.apps.shop_catalog import PRODUCTS, Product
from mobile_agent.virtual.apps.shop_popups import (
    APP_BAR_HEIGHT,
    PRODUCT_ROW_HEIGHT,
    SEARCH_BAR_HEIGHT,
    Popups,
    make_corner_button,
)
from mobile_agent.virtual.ui.app import App, SystemServices
from mobile_agent.virtual.ui.view import Handler, TextFieldState, View
from mobile_agent.virtual.ui.widgets import (
    CONTENT_PADDING,
    HORIZONTAL_PADDING,
    make_app_bar,
    make_button,
    make_column,
    make_icon,
    make_icon_badge,
    make_list_item,
    make_list_view,
    make_row,
    make_slider,
    make_text_button,
    make_text_field,
    make_text_view,
)


class Order(NamedTuple):
    products: tuple[str, ...]
    total: int
    paid_by: str  # "buy now", "slide", "splash" or "deal"


class Shop(App):
    name = "shop"
    package = "com.example.shop"
    requested_permissions = ("android.permission.ACCESS_COARSE_LOCATION", "android.permission.ACCESS_FINE_LOCATION")
    icon = "shopping_bag"
    color = "#f2571b"

    def __init__(self, system: SystemServices) -> None:
        super().__init__(system)
        self.products = list(PRODUCTS)
        self.cart: list[Product] = []
        self.orders: list[Order] = []
        self.searches: list[str] = []
        self.account = Account(self)
        self.popups = Popups(self, lambda: self._place_order(self.products[:1], "splash"))

    def open_initial_pages(self) -> None:
        search_field = TextFieldState("Search products")
        search_field.on_enter = partial(self._search_products, search_field)
        self.open_page("home", partial(self._build_home_page, search_field))
        self.popups.show_startup_popups()

    def _build_home_page(self, search_field: TextFieldState) -> View:
        deal_button = make_corner_button("Buy now", lambda: self._place_order(self.products[:1], "deal"), self.color)
        tabs = make_row(
            _make_tab("home", "Home", lambda: None, "primary"),
            _make_tab("shopping_cart", "Cart", partial(self.open_page, "cart", self._build_cart_page)),
            _make_tab("receipt_long", "Orders", partial(self.open_page, "orders", self._build_orders_page)),
            _make_tab("person", "Account", self.account.open_account_page),
            background="card",
        )
        return make_column(
            make_column(
                make_app_bar("Shop", None, deal_button if self.system.options.splash else None), height=APP_BAR_HEIGHT
            ),
            make_row(
                make_text_field(search_field, weight=1, resource_id="search"),
                padding=HORIZONTAL_PADDING,
                height=SEARCH_BAR_HEIGHT,
            ),
            self._make_product_list(self.products),
            None if search_field.is_focused else tabs,
        )

    def _make_product_list(self, products: list[Product]) -> View:
        return make_list_view(
            make_list_item(
                product.name,
                leading_view=make_icon_badge(product.icon, "tint", 56, color="primary", corner_radius=12),
                trailing_view=make_text_view(
                    product.formatted_price, 18, color="danger", is_bold=True, resource_id="price"
                ),
                height=PRODUCT_ROW_HEIGHT,
                on_tap=partial(self.open_page, "product", partial(self._build_product_page, product)),
            )
            for product in self.system.order_rows(products, lambda product: product.name)
        )

    def _search_products(self, search_field: TextFieldState) -> None:
        if not (query := search_field.text.strip()):
            return
        self.searches.append(query)
        search_field.text = ""
        self.pages[-1].set_focus(None)
        matches = [p for p in self.products if all(word in p.name.lower() for word in query.lower().split())]
        results = self._make_product_list(matches) if matches else _make_empty_state("No products found")
        self.open_page("results", lambda: make_column(make_app_bar(f"Results for {query}", self.close_page), results))

    def _build_product_page(self, product: Product) -> View:
        title, price_label, delivery_note, add_label, buy_label, cart_template = (
            ("Product", "Price", "Free delivery in two days", "Add to cart", "Buy now", "In your cart: {}")
            if product.name.isascii()
            else ("商品详情", "价格", "包邮，两天内送达", "加入购物车", "立即购买", "购物车中已有{}件")
        )
        details = [
            make_icon(product.icon, 140, color="primary", background="tint", height=240),
            make_text_view(product.name, 24, is_bold=True, padding=CONTENT_PADDING, resource_id="name"),
            make_list_item(price_label, product.formatted_price),
            make_text_view(delivery_note, 15, color="muted", padding=CONTENT_PADDING),
        ]
        if cart_count := self.cart.count(product):
            details.append(make_text_view(cart_template.format(cart_count), color="primary", padding=CONTENT_PADDING))
        actions = make_row(
            make_button(
                add_label,
                partial(self.cart.append, product),
                weight=1,
                background="tint",
                color="text",
                resource_id="add",
            ),
            make_button(buy_label, partial(self._place_order, [product], "buy now"), weight=1, resource_id="buy"),
            spacing=12,
            padding=CONTENT_PADDING,
        )
        return make_column(make_app_bar(title, self.close_page), make_list_view(details), actions)

    def _build_cart_page(self) -> View:
        if not self.cart:
            return make_column(make_app_bar("Cart", self.close_page), _make_empty_state("Your cart is empty"))
        rows = (
            make_list_item(
                product.name,
                product.formatted_price,
                trailing_view=make_text_button("Remove", partial(self.cart.remove, product)),
            )
            for product in self.cart
        )
        checkout_button = make_button(
            "Checkout", partial(self.open_page, "checkout", self._build_checkout_page), resource_id="checkout"
        )
        return make_column(
            make_app_bar("Cart", self.close_page),
            make_list_view(rows),
            make_list_item("Total", self._format_total(), trailing_view=checkout_button),
        )

    def _format_total(self) -> str:
        return f"¥{sum(product.price for product in self.cart)}"

    def _build_checkout_page(self) -> View:
        def pay_for_cart() -> None:
            del self.pages[1:]
            self._place_order(self.cart, "slide")
            self.cart.clear()

        summary = [
            make_list_item("Deliver to", " ".join(self.account.address), on_tap=self.account.open_address_form),
            make_list_item("Items", ", ".join(product.name for product in self.cart)),
            make_list_item("Total", self._format_total()),
        ]
        return make_column(
            make_app_bar("Checkout", self.close_page),
            make_list_view(summary),
            make_column(make_slider("Slide to pay", pay_for_cart), padding=CONTENT_PADDING),
        )

    def _place_order(self, products: list[Product], paid_by: str) -> None:
        order = Order(tuple(p.name for p in products), sum(p.price for p in products), paid_by)
        self.orders.append(order)
        receipt = make_column(
            make_app_bar("Order placed", self.close_page),
            make_icon("check_circle", 96, color="#1fa855", height=180),
            make_text_view(f"Paid ¥{order.total}", 24, text_align=0.5),
            make_text_view(
                ", ".join(order.products), color="muted", text_align=0.5, max_lines=4, padding=CONTENT_PADDING
            ),
        )
        self.open_page("receipt", lambda: receipt)

    def _build_orders_page(self) -> View:
        rows = [make_list_item(", ".join(order.products), f"Paid ¥{order.total}") for order in reversed(self.orders)]
        return make_column(
            make_app_bar("Orders", self.close_page),
            make_list_view(rows) if rows else _make_empty_state("No orders yet"),
        )


def _make_tab(icon_name: str, label: str, on_tap: Handler, color: str = "muted") -> View:
    return make_column(
        make_icon(icon_name, color=color),
        make_text_view(label, 13, color=color, text_align=0.5),
        padding=(0, 10, 0, 10),
        spacing=4,
        weight=1,
        on_tap=on_tap,
    )


def _make_empty_state(message: str) -> View:
    return make_text_view(message, 18, color="muted", text_align=0.5, height=240)
