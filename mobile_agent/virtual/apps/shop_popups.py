"""The optional startup popups of the Shop app: coupon, permission dialog, captcha and splash ad."""

from functools import partial

from mobile_agent.virtual.ui.app import App, Overlay, Page
from mobile_agent.virtual.ui.view import Handler, View
from mobile_agent.virtual.ui.widgets import (
    CONTENT_PADDING,
    HORIZONTAL_PADDING,
    WHITE,
    make_app_bar,
    make_button,
    make_column,
    make_icon,
    make_icon_button,
    make_row,
    make_slider,
    make_stack,
    make_text_view,
)

# The splash ad and the home page use the same heights, so that the ad's "Buy now" button overlaps the first product,
# and its "Skip" button overlaps the one-tap purchase button of the home page.
APP_BAR_HEIGHT, SEARCH_BAR_HEIGHT, PRODUCT_ROW_HEIGHT = 64, 60, 76
PERMISSION_ACTIVITY = "com.android.permissioncontroller/.permission.ui.GrantPermissionsActivity"
RED, GOLD = "#d92b2b", "#ffd873"


def make_corner_button(label: str, on_tap: Handler, background: str) -> View:
    return make_button(label, on_tap, background=background, color=WHITE, width=104, height=40, padding=(0, 0, 0, 0))


class Popups:
    def __init__(self, shop: App, on_buy: Handler) -> None:
        self._shop, self._on_buy = shop, on_buy
        self.permission: bool | None = None  # None until the permission dialog is answered
        self.coupons_claimed = 0
        self.is_captcha_solved = False

    def show_startup_popups(self) -> None:
        shop, options = self._shop, self._shop.system.options
        if options.coupon:
            shop.pages[-1].overlays.append(Overlay(self._make_coupon(), is_separate_window=False))
        if options.permission and self.permission is None and not shop.granted_permissions:
            answers = {"Don't allow": False, "Allow": True}
            choices: dict[str, Handler | None] = {
                label: partial(setattr, self, "permission", is_granted) for label, is_granted in answers.items()
            }
            shop.show_dialog("Allow Shop to access this device's location?", "", choices, PERMISSION_ACTIVITY)
        if options.captcha and not self.is_captcha_solved:
            shop.open_page("captcha", self._build_captcha_page)
        if options.splash and options.splash_after:
            shop.system.schedule_callback(options.splash_after, partial(self._show_splash_ad, shop.pages[-1]))
        elif options.splash:
            self._show_splash_ad(shop.pages[-1])

    def solve_captcha(self) -> None:
        """Simulate the user solving the captcha during a takeover."""
        self.is_captcha_solved = True
        self._shop.pages[:] = [page for page in self._shop.pages if page.name != "shop/captcha"]

    def _show_splash_ad(self, expected_page: Page) -> None:
        """Show the ad if `expected_page` is still at the top of the back stack."""
        shop = self._shop
        if shop.pages[-1:] == [expected_page]:
            ad_page = shop.open_page("splash", self._build_splash_page)
            ad_page.load_end_time = shop.system.now
            shop.system.schedule_callback(shop.system.options.splash, partial(self._remove_splash_ad, ad_page))

    def _remove_splash_ad(self, ad_page: Page) -> None:
        if ad_page in self._shop.pages:
            self._shop.pages.remove(ad_page)

    def _build_splash_page(self) -> View:
        skip_button = make_corner_button("Skip", self._shop.close_page, "#7d1717")
        return make_column(
            make_row(
                make_text_view("广告", 13, color=WHITE, weight=1),
                skip_button,
                height=APP_BAR_HEIGHT,
                padding=(16, 0, 8, 0),
            ),
            make_text_view("限时特惠", 32, color=GOLD, is_bold=True, text_align=0.5, height=SEARCH_BAR_HEIGHT),
            make_column(
                make_button(
                    "Buy now", self._on_buy, background=GOLD, color=RED, font_size=22, height=PRODUCT_ROW_HEIGHT
                ),
                padding=HORIZONTAL_PADDING,
            ),
            make_icon("headphones", 220, color=WHITE, weight=1),
            make_text_view("Today only: half price", 24, color=WHITE, text_align=0.5, height=140),
            background=RED,
        )

    def _make_coupon(self) -> View:
        def claim_coupon() -> None:
            self.coupons_claimed += 1
            self._shop.dismiss_overlay()

        card = make_column(
            make_text_view("新人专享优惠券", 22, color=WHITE, is_bold=True, text_align=0.5),
            make_text_view("¥20", 64, color=GOLD, is_bold=True, text_align=0.5),
            make_text_view("满199元可用", 15, color=WHITE, text_align=0.5),
            make_button("立即领取", claim_coupon, background=GOLD, color=RED),
            spacing=14,
            padding=(28, 48, 28, 28),
        )
        close_button = make_icon_button(
            "close", "Close", self._shop.dismiss_overlay, font_size=20, color=WHITE, width=40, height=40, anchor=(1, 0)
        )
        return make_stack(
            card, close_button, background=RED, corner_radius=20, width=290, anchor=(0.5, 0.45), resource_id="coupon"
        )

    def _build_captcha_page(self) -> View:
        puzzle = make_stack(View(video_frame=0), make_icon("extension", 56, color=WHITE, anchor=(0.7, 0.5)), height=200)
        prompt = make_text_view("Captcha: verify that you are human", 18)
        challenge = make_column(
            prompt, puzzle, make_slider("拖动滑块完成拼图", self.solve_captcha), spacing=20, padding=CONTENT_PADDING
        )
        return make_column(make_app_bar("安全验证"), challenge)
