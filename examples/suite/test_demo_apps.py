"""The same flows under pytest: pytest examples/suite --mobile-agent-device demo"""

import csv
from pathlib import Path

import pytest

SUITE = Path(__file__).parent
PRODUCT_ROWS = list(csv.DictReader((SUITE / "products.csv").read_text(encoding="utf-8").splitlines()))
FLOW_NAMES = ["shop/sign-in.txt", "shop/cart.txt", "notes/新建笔记.txt", "device/install-and-rotate.txt"]


def create_order_number(prefix: str, serial: int) -> str:
    """Stands for a call to the app's backend."""
    return f"{prefix}-{serial:04}"


@pytest.fixture
def mobile_agent_options():
    return {"actions": [create_order_number], "repair": False}


@pytest.mark.parametrize("name", FLOW_NAMES)
def test_flow(mobile_agent, name):
    assert mobile_agent.run(SUITE / name)


@pytest.mark.parametrize("row", PRODUCT_ROWS, ids=lambda row: row["product_name"])
def test_price(mobile_agent, row):
    assert mobile_agent.run(SUITE / "shop/price.txt", variables=row)


def test_order_number_is_sent(mobile_agent):
    result = mobile_agent.run(r"""
        Call create_order_number with prefix="A", serial=7 as $order
        Assert $order matches "A-\d{4}"
        Open Chat
        Type $order
        Tap Send
        Assert $order
    """)
    assert result
    assert result.values == {"order": "A-0007"}
