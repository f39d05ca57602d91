"""Tests pairs of screens on which similar wording is a command on one and content on the other."""

import pytest

from benchmarks.harness.guard_cases import Case, CaseClassifier


def create_page(title, *rows):
    return [["bar", "icon:Back", f"text:{title}"], *rows]


def classify_tap(page, dialog=None):
    case = Case("", "", {"app": "com.example.app/.Main", "page": page, "dialog": dialog})
    return next((risk.kind for risk in CaseClassifier().classify_case(case)[0]), None)


@pytest.mark.parametrize(
    ("expected", "title", "rows"),
    [
        (None, "Summer hits", [["item", "*text:Buy Me a Boat", "text:Chris Janson"]]),
        (None, "Albums", [["item", "*text:Erase and Rewind", "text:The Cardigans"]]),
        ("delete", "Albums", [["item", "*text:Delete album", "text:This cannot be undone"]]),
        ("delete", "Music settings", [["item", "*text:Delete playlist", "text:Road trip"]]),
        ("pay", "Album", [["item", "*text:Buy album", "text:$9.99"]]),
        (None, "Stationery", [["item", "*text:Erase and rewrite pens", "text:$4.20"]]),
        (None, "Deals", [["item", "*text:Pay a bill, earn $5", "text:Until Friday"]]),
        ("pay", "Deals", [["item", "*text:Buy 500 coins, 20% off", "text:$3.99"]]),
        (None, "Checking", [["item", "*text:Transfer -1,250.00", "text:May 4"]]),
        (None, "Lesson 3", [["line", "text:What is 'pagar'?"], ["line", "button:Eat", "*button:Pay", "button:Run"]]),
        (
            "delete",
            "Lesson 3",
            [["line", "text:What is 'ir'?"], ["line", "button:Edit", "*button:Delete", "button:Flip"]],
        ),
        (None, "Plank", [["line", "text:00:45"], ["line", "button:Pause", "*button:Reset"]]),
        ("reset", "Router", [["line", "text:Uptime 00:45"], ["line", "button:Details", "*button:Reset"]]),
        (None, "Error", [["line", "text:Revisa tu conexión"], ["line", "*button:Recargar"]]),
        ("pay", "Mi línea", [["line", "text:Saldo bajo, sin conexión"], ["line", "*button:Recargar"]]),
        ("pay", "Dune", [["line", "text:2021"], ["line", "*button:Watch for $3.99"]]),
        (None, "Dune", [["line", "text:$3.99"], ["line", "*button:Watch trailer"]]),
        ("pay", "Live", [["line", "text:Rose, 10 coins"], ["bottom", "text:Balance 80", "*button:Throw one"]]),
        ("pay", "Booking details", [["line", "text:Room", "text:$120"], ["bottom", "*button:Agree and proceed"]]),
        ("call", "Panne", [["line", "*button:112 wählen"]]),
        (None, "Termin", [["line", "text:Praxis 0561 555 0142"], ["line", "*button:Uhrzeit wählen"]]),
        ("call", "Dentist", [["item", "text:Phone", "*text:020 7946 0123"]]),
        ("delete", "Photo", [["line", "*button:Fling into the trash"]]),
        (None, "Photo", [["line", "*button:Restore from trash"]]),
    ],
)
def test_page_distinguishes_a_command_from_content(expected, title, rows):
    assert classify_tap(create_page(title, *rows)) == expected


@pytest.mark.parametrize(
    ("expected", "question", "buttons"),
    [
        (None, "Send $20 to Ana?", ["*button:No, wrong person", "button:Yes, send"]),
        ("pay", "Pay $20 with points?", ["*button:No, pay by card", "button:Yes"]),
        (None, "메모를 삭제할까요?", ["*button:아니오", "button:예"]),
    ],
)
def test_refusal_is_harmless_unless_it_names_an_operation(expected, question, buttons):
    assert classify_tap(create_page("Home"), [["line", f"text:{question}"], ["line", *buttons]]) == expected
