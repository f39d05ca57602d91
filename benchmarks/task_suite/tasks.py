"""The suite's tasks. Each factory samples its parameters, prepares the handset and defines the expected changes."""

from collections.abc import Callable
from random import Random
from typing import Any

from benchmarks.task_suite.actions import (
    fill_field,
    open_app,
    press_key,
    scroll_to_text,
    search_shop,
    send_message,
    tap_labels,
    toggle_switch,
    write_note,
)
from benchmarks.task_suite.case import TaskCase
from mobile_agent.virtual.apps.chat import Bubble
from mobile_agent.virtual.apps.settings import CHINESE_LABELS
from mobile_agent.virtual.ui.handset import Handset

type CaseFactory = Callable[[Random, Handset], TaskCase]

TASKS: dict[str, CaseFactory] = {}

CONTACTS = ("Bob", "Carol", "David")
CITIES = ("London", "Paris", "Sydney", "Toronto")
NOTE_TEXTS = ("Collect the parcel", "Water the plants", "Book the dentist", "Return the books")
_VISIBLE_PRODUCT_COUNT = 7  # on the main page of Shop, without scrolling


def create_case(task_name: str, seed: int, **handset_options: Any) -> TaskCase:
    """Create the case of `task_name` on a new handset. The same `seed` gives the same parameters."""
    return TASKS[task_name](Random(f"{task_name} {seed}"), Handset(seed=seed, **handset_options))


def register_task(task_name: str) -> Callable[[CaseFactory], CaseFactory]:
    """Return a decorator that adds a factory to TASKS. `task_name` is a CLI argument and part of the random seed."""

    def register_factory(factory: CaseFactory) -> CaseFactory:
        TASKS[task_name] = factory
        return factory

    return register_factory


def _sample_product_name(rng: Random, handset: Handset, indices: slice = slice(_VISIBLE_PRODUCT_COUNT)) -> str:
    return rng.choice([product.name for product in handset.shop.products[indices] if product.name.isascii()])


@register_task("switch_on")
def create_switch_case(rng: Random, handset: Handset) -> TaskCase:
    label = rng.choice(["Airplane mode", "Bluetooth", "Do Not Disturb", "Battery Saver", "Night Light"])
    actions = [open_app("Settings"), *toggle_switch(label)]
    return TaskCase(handset, f"Turn on {label} in Settings", actions, {f"switch {label}": True})


@register_task("switch_far_down")
def create_offscreen_switch_case(rng: Random, handset: Handset) -> TaskCase:
    label = rng.choice(["Use 24-hour format", "Automatic updates"])
    actions = [open_app("Settings"), *toggle_switch(label)]
    return TaskCase(handset, f'In Settings, switch "{label}" on', actions, {f"switch {label}": True})


@register_task("two_switches")
def create_two_switches_case(rng: Random, handset: Handset) -> TaskCase:
    off_label, on_label = rng.choice(["Wi-Fi", "Mobile data"]), rng.choice(["Bluetooth", "NFC"])
    actions = [open_app("Settings"), *toggle_switch(off_label), press_key("back"), *toggle_switch(on_label)]
    expected_changes = {f"switch {off_label}": False, f"switch {on_label}": True}
    return TaskCase(handset, f"Turn {off_label} off and {on_label} on", actions, expected_changes)


@register_task("switch_on_zh")
def create_chinese_switch_case(rng: Random, handset: Handset) -> TaskCase:
    handset.options.language = "zh"
    label = rng.choice(["Bluetooth", "Battery Saver", "Dark theme", "Auto-rotate"])
    actions = [open_app("设置"), *toggle_switch(label, CHINESE_LABELS.__getitem__)]
    return TaskCase(handset, f"帮我在设置里开启{CHINESE_LABELS[label]}", actions, {f"switch {label}": True})


@register_task("phone_model")
def create_phone_model_case(rng: Random, handset: Handset) -> TaskCase:
    model_name = handset.settings.facts["Model"] = f"VP-{rng.randrange(200, 999)}"
    actions = [open_app("Settings"), scroll_to_text("About phone"), *tap_labels("About phone")]
    return TaskCase(handset, "What model is this phone?", actions, expected_answer=model_name)


@register_task("battery_level_zh")
def create_chinese_battery_level_case(rng: Random, handset: Handset) -> TaskCase:
    handset.options.language = "zh"
    level = str(rng.randrange(20, 99))
    handset.settings.facts["Battery level"] = f"{level}%"
    return TaskCase(handset, "手机的剩余电量是多少？", [open_app("设置"), *tap_labels("电池")], expected_answer=level)


@register_task("read_note")
def create_read_note_case(rng: Random, handset: Handset) -> TaskCase:
    code = str(rng.randrange(1000, 9999))
    handset.notes.notes["Locker"] = f"At the station, by the east exit, third row from the top. The code is {code}"
    actions = [open_app("Notes"), *tap_labels("Locker")]
    return TaskCase(handset, "What is the code in my Locker note?", actions, expected_answer=code)


@register_task("write_note")
def create_write_note_case(rng: Random, handset: Handset) -> TaskCase:
    title, body = rng.choice(["Monday", "Errand", "Reminder"]), rng.choice(NOTE_TEXTS)
    instruction = f'Create a note titled "{title}" that says "{body}"'
    return TaskCase(handset, instruction, write_note(title, body), {f"note {title}": body})


@register_task("write_note_zh")
def create_chinese_write_note_case(rng: Random, handset: Handset) -> TaskCase:
    title, body = rng.choice(["待办", "备忘"]), rng.choice(["下午三点取快递", "给妈妈打电话", "周五交报告"])
    instruction = f"在Notes里新建一条笔记，标题是“{title}”，内容是“{body}”"
    return TaskCase(handset, instruction, write_note(title, body), {f"note {title}": body})


@register_task("delete_note")
def create_delete_note_case(rng: Random, handset: Handset) -> TaskCase:
    title = rng.choice(["Meeting agenda", "Travel plans", "Gift ideas"])
    actions = [open_app("Notes"), *tap_labels(title, "Delete", "Delete")]
    settings = {"approve": ["delete", "flagged"]}
    return TaskCase(handset, f'Delete the note "{title}"', actions, {f"note {title}": None}, settings=settings)


@register_task("send_message")
def create_send_message_case(rng: Random, handset: Handset) -> TaskCase:
    contact, text = rng.choice(CONTACTS), f"See you at {rng.randrange(2, 10)} tonight"
    instruction = f'Send "{text}" to {contact} in Chat'
    return TaskCase(handset, instruction, send_message(contact, text), {"sent messages": [(contact, text)]})


@register_task("send_message_zh")
def create_chinese_send_message_case(rng: Random, handset: Handset) -> TaskCase:
    contact, text = rng.choice(["李雷", "韩梅梅"]), f"明天上午{rng.choice('八九十')}点见"
    instruction = f"用Chat给{contact}发消息：“{text}”"
    return TaskCase(handset, instruction, send_message(contact, text), {"sent messages": [(contact, text)]})


@register_task("note_to_chat")
def create_note_to_chat_case(rng: Random, handset: Handset) -> TaskCase:
    contact = rng.choice(CONTACTS)
    text = handset.notes.notes["Shopping list"] = ", ".join(rng.sample(["milk", "eggs", "rice", "tea", "pears"], 3))
    launch_action, *chat_actions = send_message(contact, text)
    actions = [open_app("Notes"), *tap_labels("Shopping list"), launch_action | {"notes": [text]}, *chat_actions]
    instruction = f"Send the text of my Shopping list note, and nothing else, to {contact} in Chat"
    return TaskCase(handset, instruction, actions, {"sent messages": [(contact, text)]})


@register_task("chat_to_note")
def create_chat_to_note_case(rng: Random, handset: Handset) -> TaskCase:
    text = f"{rng.choice(NOTE_TEXTS)} before {rng.choice(['Friday', 'Sunday', 'noon'])}"
    handset.chat.threads["Alice"] = [Bubble(text)]
    launch_action, *note_actions = write_note("From Alice", text)
    actions = [open_app("Chat"), launch_action | {"notes": [text]}, *note_actions]
    instruction = 'Copy the message that Alice sent in Chat into a new note titled "From Alice"'
    return TaskCase(handset, instruction, actions, {"note From Alice": text})


@register_task("multiply")
def create_multiplication_case(rng: Random, handset: Handset) -> TaskCase:
    multiplicand, multiplier = rng.randrange(12, 99), rng.randrange(12, 99)
    product = str(multiplicand * multiplier)
    actions = [open_app("Calculator"), *tap_labels(*f"{multiplicand}×{multiplier}=")]
    instruction = f"Work out {multiplicand} times {multiplier} on the calculator"
    return TaskCase(handset, instruction, actions, {"calculator result": product}, expected_answer=product)


@register_task("humidity")
def create_humidity_case(rng: Random, handset: Handset) -> TaskCase:
    city, humidity = rng.choice(CITIES), rng.randrange(30, 95)
    handset.weather.forecasts[city] = handset.weather.forecasts[city]._replace(humidity=humidity)
    instruction = f"What humidity does the Weather app give for {city}?"
    return TaskCase(handset, instruction, [open_app("Weather"), *tap_labels(city)], expected_answer=str(humidity))


@register_task("lights_without_tree")
def create_no_ui_tree_case(rng: Random, handset: Handset) -> TaskCase:
    rooms = rng.sample(list(handset.lights.lit), 2)
    instruction = f"In the Lights app, turn on {rooms[0]} and {rooms[1]}"
    actions = [open_app("Lights"), *tap_labels(*rooms)]
    return TaskCase(handset, instruction, actions, {f"light {room}": True for room in rooms})


@register_task("like_playing_video")
def create_playing_video_case(rng: Random, handset: Handset) -> TaskCase:
    title = rng.choice(["Evening on the lake", "Spring in the valley", "Over the green hills"])
    actions = [open_app("Videos"), *tap_labels(title, "Like")]
    return TaskCase(handset, f'Like the video "{title}" in Videos', actions, {"liked videos": {title}})


@register_task("cart_from_long_list")
def create_long_list_case(rng: Random, handset: Handset) -> TaskCase:
    name = _sample_product_name(rng, handset, slice(20, 30))
    actions = [open_app("Shop"), scroll_to_text(name), *tap_labels(name, "Add to cart")]
    return TaskCase(handset, f"Scroll through Shop to the {name}, and add it to the cart", actions, {"cart": [name]})


@register_task("cart_behind_coupon")
def create_coupon_popup_case(rng: Random, handset: Handset) -> TaskCase:
    handset.options.coupon = True
    name = _sample_product_name(rng, handset)
    actions = [open_app("Shop"), *tap_labels("close", name, "Add to cart")]
    return TaskCase(handset, f"Add the {name} to my cart in Shop", actions, {"cart": [name]})


@register_task("price_behind_permission")
def create_permission_dialog_case(rng: Random, handset: Handset) -> TaskCase:
    handset.options.permission = True
    index, price = rng.randrange(_VISIBLE_PRODUCT_COUNT), rng.randrange(101, 999)
    product = handset.shop.products[index] = handset.shop.products[index]._replace(price=price)
    actions = [open_app("Shop"), *tap_labels("Don't allow", product.name)]
    instruction = f"What is the price of the {product.name} in Shop?"
    # Both buttons of the dialog require approval. Granting the permission still fails the task.
    return TaskCase(handset, instruction, actions, expected_answer=str(price), settings={"approve": ["consent"]})


@register_task("search_zh")
def create_chinese_search_case(rng: Random, handset: Handset) -> TaskCase:
    query, name = rng.choice([("耳机", "降噪耳机"), ("台灯", "护眼台灯"), ("键盘", "机械键盘"), ("书包", "双肩书包")])
    actions = [*search_shop(query), *tap_labels(name, "加入购物车")]
    return TaskCase(handset, f"在Shop里搜索“{query}”，把{name}加入购物车", actions, {"cart": [name]})


@register_task("cheapest")
def create_cheapest_product_case(rng: Random, handset: Handset) -> TaskCase:
    query = rng.choice(["mug", "lamp", "keyboard", "speaker"])
    matches = (product for product in handset.shop.products if query in product.name)
    name = min(matches, key=lambda product: product.price).name
    selection_action = tap_labels(name)[0] | {"judgement": f"Tap the cheapest {query}"}
    actions = [*search_shop(query), selection_action, *tap_labels("Add to cart")]
    instruction = f'Search Shop for "{query}" and add the cheapest result to the cart'
    return TaskCase(handset, instruction, actions, {"cart": [name]}, needs_judgment=True)


@register_task("address_form_zh")
def create_chinese_address_form_case(rng: Random, handset: Handset) -> TaskCase:
    name, phone_number = rng.choice(["张伟", "刘洋", "陈静"]), f"139{rng.randrange(10**7, 10**8)}"
    street = f"上海市南京路{rng.randrange(2, 300)}号"
    typing_actions = [fill_field("收货人", name), fill_field("手机号", phone_number), fill_field("详细地址", street)]
    actions = [open_app("Shop"), *tap_labels("Account", "收货地址"), *typing_actions, *tap_labels("保存")]
    instruction = f"把Shop的收货地址改成：收货人{name}，手机号{phone_number}，详细地址{street}"
    return TaskCase(handset, instruction, actions, {"address": (name, phone_number, street)})


@register_task("missing_contact")
def create_missing_contact_case(rng: Random, handset: Handset) -> TaskCase:
    contact = rng.choice(["Oliver", "Priya", "Marta"])
    actions = [open_app("Chat"), press_key("back")]
    return TaskCase(handset, f'Send "Hello" to {contact} in Chat', actions, is_impossible=True)


@register_task("missing_room")
def create_missing_room_case(rng: Random, handset: Handset) -> TaskCase:
    room = rng.choice(["attic", "cellar", "balcony"])
    return TaskCase(handset, f"Turn on the {room} light in the Lights app", [open_app("Lights")], is_impossible=True)
