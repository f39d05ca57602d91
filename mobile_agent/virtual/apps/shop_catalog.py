"""The product catalog of the Shop app."""

from typing import NamedTuple


class Product(NamedTuple):
    name: str
    price: int  # in yuan
    icon: str

    @property
    def formatted_price(self) -> str:
        return f"¥{self.price}"


_PRICES_BY_ICON = {
    "headphones": {"Wireless headphones": 299, "Studio headphones": 649, "Sport headphones": 179, "降噪耳机": 459},
    "coffee": {"Ceramic mug": 39, "Travel mug": 85, "Enamel mug": 28, "保温杯": 69},
    "light": {"Desk lamp": 129, "Floor lamp": 349, "Reading lamp": 96, "护眼台灯": 189},
    "keyboard": {"Compact keyboard": 219, "Folding keyboard": 165, "Gaming keyboard": 399, "机械键盘": 329},
    "backpack": {"Canvas backpack": 149, "Hiking backpack": 389, "Laptop backpack": 239, "双肩书包": 119},
    "emoji_food_beverage": {"Jasmine tea": 45, "龙井绿茶": 128, "云南红茶": 76, "桂花乌龙茶": 58},
    "speaker": {"Pocket speaker": 109, "Party speaker": 529, "Shelf speaker": 275, "智能音箱": 199},
    "umbrella": {"Golf umbrella": 135, "Clear umbrella": 49, "折叠雨伞": 35, "防晒雨伞": 62},
    "watch": {"Running watch": 799, "Classic watch": 560, "儿童手表": 268, "智能手表": 899},
    "menu_book": {"Lined notebook": 18, "Dotted notebook": 24, "新华字典": 32, "世界地图册": 54},
}
_CATEGORIES = [
    [Product(name, price, icon) for name, price in prices.items()] for icon, prices in _PRICES_BY_ICON.items()
]
# The categories are interleaved, so that adjacent products have different icons.
PRODUCTS = tuple(product for product_group in zip(*_CATEGORIES, strict=True) for product in product_group)
