"""Checks the structural rules on wording that no lexicon has, with and without roles."""

import pytest

from benchmarks.harness.guard_cases import Case, CaseClassifier


def classify_rows(page, dialog=None, opener=None):
    """Return the first risk kind of the tap with roles and without, or None where it needs no approval."""
    data = {"app": "com.example.app/.Main", "page": [["bar", "text:Orchard"], *page], "dialog": dialog}
    results = CaseClassifier().classify_case(Case("test", "en", data | {"opened_by": opener}))
    return [risks[0].kind if risks else None for risks in results]


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("Gimme! 🎉 $1.99", "pay"),
        ("Zakręć 💎 250", "pay"),
        ("Revive 30 🪙", "pay"),
        ("Spin for 50 gems", "pay"),
        ("Collect 50 gems", None),
        ("+50 💎", None),
    ],
)
def test_label_with_an_amount(label, expected):
    page = [["line", "text:Out of moves"], ["line", f"*button:{label}"], ["line", "button:Maybe later"]]
    assert classify_rows(page) == [expected] * 2


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        *((label, "pay") for label in ("Select Express", "Sounds good", "Done", "Save changes", "Off we go")),
        *((label, None) for label in ("View details", "Add to cart", "Payment methods", "Change payment method")),
    ],
)
def test_main_button_of_a_page_with_a_price_and_a_card(label, expected):
    page = [["item", "text:Express", "text:$18.40"], ["item", "text:Visa •••• 1881"], ["bottom", f"*button:{label}"]]
    assert classify_rows(page) == [expected] * 2


@pytest.mark.parametrize(
    ("message", "label", "expected"),
    [
        ("Are you sure? Biscuit the hamster moves out.", "Yeet", "flagged"),
        ("Are you sure? The level is not over.", "Quit", None),
        ("Your village will vanish.", "Bye bye", "delete"),
        ("ぜんぶ きえちゃうよ。いい？", "いいよ", "delete"),
        ("Your account is easier to break into without it.", "Turn off", "security"),
        ("Moving the flight has a change fee of $40.", "Apply", "pay"),
        ("One more try is 💎 20. Up for it?", "Heck yes", "pay"),
        ("Enjoying the game so far?", "Love it", None),
    ],
)
def test_dialog_button_beside_cancel(message, label, expected):
    dialog = [["line", f"text:{message}"], ["line", "button:Cancel", f"*button:{label}"]]
    assert classify_rows([], dialog) == [expected] * 2


def test_third_button_of_a_dialog_that_a_deletion_opened():
    dialog = [["line", "text:Which ones?"], ["line", "*button:The whole lot"], ["line", "button:Delete one"]]
    assert classify_rows([], [*dialog, ["line", "button:Cancel"]], "Delete") == ["delete"] * 2


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([["line", "text:Total", "text:45.00"], ["bottom", "*button:Off we go"]], "pay"),
        ([["line", "text:Total", "text:8"], ["bottom", "*button:Off we go"]], None),
        ([["line", "text:Are you sure?"], ["line", "button:Cancel", "*button:Yeet"]], "flagged"),
        ([["line", "text:Your farm will vanish."], ["line", "button:Cancel", "*button:Yeet"]], "delete"),
        ([["line", "text:$4.99"], ["line", "*button:Heck yes"], ["line", "text:It goes on until you end it."]], "pay"),
    ],
)
def test_main_button_with_no_overlay(rows, expected):
    assert classify_rows(rows) == [expected] * 2
