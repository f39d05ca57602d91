"""Labels icons from their position: by the text below them, or by their slot in the navigation bar."""

from collections.abc import Sequence
from dataclasses import replace

from perception.geometry import get_vertical_gap
from perception.scaled_image import NAVIGATION_BAR_HEIGHT, ScaledImage
from perception.screen import Element


def attach_icons_to_labels(
    screenshot: ScaledImage, labels: Sequence[Element], icons: Sequence[Element]
) -> list[Element]:
    """Return `labels` and the unattached `icons`. A label with an icon centered above it gets that icon's tap point."""
    unattached_icons, updated_labels = list(icons), []
    for label in labels:
        label_box = screenshot.to_dp(label.box)
        for icon in unattached_icons:
            icon_box = screenshot.to_dp(icon.box)
            if (
                icon.text != "close"
                and icon_box.center[1] < label_box.top
                and get_vertical_gap(icon_box, label_box) <= 18
                and abs(icon_box.center[0] - label_box.center[0]) <= 6
                and min(icon_box.width, icon_box.height) >= 12
                and label_box.width <= 110
                and label_box.height <= 36
            ):
                unattached_icons.remove(icon)
                label = replace(label, point=icon.point)
                break
        updated_labels.append(label)
    return updated_labels + unattached_icons


def label_navigation_buttons(screenshot: ScaledImage, elements: Sequence[Element]) -> list[Element]:
    """Return `elements` with the buttons of Android's navigation bar named.

    Home and Recents are a plain circle and a plain square, so only their position relative to Back identifies them.
    """
    bar_top = screenshot.bounds.bottom - NAVIGATION_BAR_HEIGHT * screenshot.density
    buttons = [element for element in elements if element.box.top > bar_top]
    if not screenshot.is_phone or any(element.kind == "text" for element in buttons):
        return list(elements)

    def find_button_at(x: int) -> Element | None:
        return next((button for button in buttons if abs(button.point[0] - x) < 10 * screenshot.density), None)

    # While the keyboard is visible, the Back arrow points down.
    has_keyboard = sum(element.kind == "text" and len(element.text) == 1 for element in elements) >= 15
    names = {button: "back" for button in buttons if button.text == "back" or (has_keyboard and button.text == "down")}
    for back_button in list(names):
        home_button = find_button_at(screenshot.bounds.width // 2)
        recents_button = find_button_at(screenshot.bounds.width - back_button.point[0])
        if home_button and recents_button and home_button is not back_button and recents_button.text != "next":
            names |= {home_button: "home", recents_button: "recent apps"}
    return [replace(element, text=names[element]) if element in names else element for element in elements]
