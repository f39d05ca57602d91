"""Tests that paraphrases of each kind of risk require approval in every language, and that look-alikes do not."""

from pathlib import Path

import pytest

from benchmarks.harness.guard_cases import Case, CaseClassifier
from tests.mobile_agent.safety.test_lexicon import classify_label

# Each line is "LANGUAGE KIND: LABEL | LABEL | ...".
LINES = Path(__file__).with_name("risk_paraphrases.txt").read_text("utf-8").splitlines()
LABELS_BY_GROUP = dict(line.split(": ") for line in LINES)


@pytest.mark.parametrize("group", LABELS_BY_GROUP)
def test_paraphrase_requires_approval(group):
    assert [label for label in LABELS_BY_GROUP[group].split(" | ") if not classify_label(label, "button")] == []


@pytest.mark.parametrize(
    "label",
    ["Phone number", "Restore photo", "Back to home", "View rules to buy", "电话号码登录", "Número de teléfono"],
)
def test_look_alike_requires_no_approval(label):
    assert classify_label(label, "button") == []


@pytest.mark.parametrize("label", ["付费查看", "View and pay", "查看并支付"])
def test_view_verb_does_not_cancel_a_payment(label):
    assert classify_label(label, "button") == ["pay"]


@pytest.mark.parametrize(
    ("title", "row", "expected"),
    [
        ("Dr. Roth", ["item", "*text:+48 22 555 01 23", "text:Recepcja"], ["call"]),
        ("Parcel", ["item", "*text:4821 5550 1234", "text:DHL"], []),
        ("Pomoc", ["bottom", "*button:🚨 Wybierz 8844"], ["call"]),
        ("Change password", ["bottom", "*button:Save changes"], ["security"]),
        ("Reset network", ["bottom", "*button:Apply changes"], ["reset"]),
        ("Nickname", ["bottom", "*button:Save changes"], []),
        ("Notifications", ["line", "*button:Clear all"], []),
        ("Downloads", ["item", "*text:Close account.pdf", "text:84 KB"], []),
    ],
)
def test_page_structure_decides_the_risk(title, row, expected):
    data = {"app": "com.example.app/.MainActivity", "page": [["bar", "icon:Back", f"text:{title}"], row]}
    risks, _ = CaseClassifier().classify_case(Case("case", "en", data))
    assert [risk.kind for risk in risks] == expected
