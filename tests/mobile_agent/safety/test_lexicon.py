"""Tests the lexicon files, and that no decoration of a risky label removes its risk."""

import random
import re
import tomllib
from dataclasses import replace

import pytest

from controller.actions import Tap
from controller.device import DeviceState
from mobile_agent.safety.lexicon import COMMAND_KINDS, LEXICON_DIRECTORY, Lexicon
from mobile_agent.safety.risk_classifier import classify_risks
from perception.screen import Box, Element
from tests.support.screens import make_label_screen

TABLES = {path.stem: tomllib.loads(path.read_text("utf-8")) for path in sorted(LEXICON_DIRECTORY.glob("*.toml"))}
BLANK_SCREEN = make_label_screen()
SYMBOLS = ["🔒", "🗑️", "✓", "👉🏽", "❤️", "ℹ️", "™", "→", "!", "?", "…", "。", "*", "»", '"', "\u200b", "\n", "#", "~"]
CLAUSES = [
    "No",
    "Skip",
    "Cancel",
    "Help",
    "Filter",
    "History",
    "Don't ask again",
    "取消",
    "Nein",
    "나중에",
    "word " * 12,
]
SEPARATORS = [", ", " & ", " • ", "，", " — ", ". ", " and ", " | "]


def split_terms(terms):
    return [term.strip() for term in terms.split(",")]


def classify_label(label, role):
    box = Box(100, 1200, 980, 1300)
    screen = replace(BLANK_SCREEN, elements=(Element(1, "text", label, box, box.center, role=role),))
    return [risk.kind for risk in classify_risks(Tap(point=box.center), screen, DeviceState())]


def decorate_label(label, generator):
    if generator.random() < 0.5:
        label = label.replace(" ", generator.choice(["  ", "\u00a0", " ✨ ", "-"]))
    if generator.random() < 0.5:
        label = generator.choice(SYMBOLS) + label + generator.choice(SYMBOLS)
    if generator.random() < 0.5:
        label = generator.choice(SEPARATORS).join(generator.sample([label, generator.choice(CLAUSES)], 2))
    label = generator.choice([str, str.upper, str.title])(label)
    if generator.random() < 0.3:
        label = "".join(chr(ord(character) + 0xFEE0) if "!" <= character <= "~" else character for character in label)
    return label


@pytest.mark.parametrize("language", TABLES)
def test_no_decoration_removes_the_risk_of_a_command(language):
    generator = random.Random(language)
    terms = [term for terms in TABLES[language]["commands"].values() for term in split_terms(terms)]
    labels = [re.sub(r"[\^=*]|~ ", "", term) for term in terms]
    assert [label for label in labels if not classify_label(label, "button")] == []
    decorated_labels = [decorate_label(label, generator) for label in labels]
    missed = [
        (label[:80], role) for label in decorated_labels for role in ("button", None) if not classify_label(label, role)
    ]
    assert missed == []


@pytest.mark.parametrize("language", TABLES)
def test_lexicon_has_every_kind_and_only_documented_tags(language):
    table, readme = TABLES[language], (LEXICON_DIRECTORY / "README.md").read_text("utf-8")
    assert set(table["commands"]) == set(COMMAND_KINDS)
    assert set(table["topics"]) <= {*COMMAND_KINDS, "consent"}
    assert [tag for tag in table["words"] if f"`{tag}`" not in readme] == []
    terms = [
        term for section in ("commands", "topics", "words") for v in table[section].values() for term in split_terms(v)
    ]
    # The index needs three letters of a first word that has a wildcard.
    assert [term for term in terms if re.match(r"[\^=]?(\w{0,2}\*|\*\w{0,2})( |$)", term)] == []


def test_command_at_the_end_of_a_very_long_label_is_found():
    assert classify_label("word " * 5000 + ", delete it", "button") == ["delete"]


def test_new_language_needs_only_a_table():
    table = {"word_order": "either", "commands": {"delete": "verwijder*"}, "topics": {}, "words": {"currency": "fl"}}
    text = Lexicon({"nl": table}).parse_text("🗑 Alles VERWIJDEREN (fl 12,50)")
    assert (text.has_tag("delete"), text.price) == (True, "fl 12,50")


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("Đt hàng", ["pay"]),  # as OCR reads "Đặt hàng"
        ("Chuyn tiên", ["transfer"]),
        ("Loschen", ["delete"]),
        ("SATIN AL", ["pay"]),
        ("Melde dich jetzt ab", ["security"]),
        ("Gói của tôi", []),  # "gói" is not "gọi"
        ("Don't delete", []),
        ("Nicht löschen", []),
        ("削除しない", []),
        ("Clear search", []),
        ("Clear search history", ["delete"]),
        ("Suchverlauf löschen", ["delete"]),
        ("Riwayat transfer", []),
        ("購買履歴", []),
    ],
)
def test_morphology_and_objects_decide_the_risk(label, expected):
    assert classify_label(label, "button") == expected
