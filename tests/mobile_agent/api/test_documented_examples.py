"""Executes the unmodified examples in docs/api.md and examples/, and checks their output."""

import re
import runpy

import pytest

from tests.support.fake_model_server import FakeModelServer
from tests.support.runs import FINISH, REPOSITORY_ROOT


@pytest.fixture(autouse=True)
def isolated_environment(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MOBILE_AGENT_PERCEPTION", "tree")


def test_api_doc_examples_print_the_documented_output(monkeypatch, capsys):
    def answer_or_call_action(request):
        match = re.search(r'-> "(555 \d+)"', request.user)
        return FINISH | {"answer": match[1]} if match else {"action": "get_phone_number", "contact": "Bob"}

    code_blocks = re.findall(
        r"```python\n(.*?)```", (REPOSITORY_ROOT / "docs/api.md").read_text(encoding="utf-8"), re.DOTALL
    )
    namespace = {"__name__": "manual"}
    with FakeModelServer(
        [FINISH | {"answer": {"title": "Gift ideas", "people": ["Mum", "Bob"]}}, answer_or_call_action]
    ) as model:
        monkeypatch.setenv("MOBILE_AGENT_BASE_URL", model.openai_url)
        for code_block in code_blocks:
            needs_model = '?"' in code_block
            monkeypatch.setenv("MOBILE_AGENT_MODEL", "fake-model" if needs_model else "")
            exec(code_block, namespace)
            assert capsys.readouterr().out.splitlines() == re.findall(r"^#> (.*)", code_block, re.MULTILINE)
    assert len(code_blocks) > 5


def test_structured_answer_example(monkeypatch, capsys):
    def read_prices(request):
        matches = re.findall(r'"(\w+ headphones)".*\n.*"¥(\d+)"', request.user)
        return FINISH | {"answer": [{"name": name, "yuan": int(price)} for name, price in matches]}

    search_action = {"action": "type", "label": "Search products", "text": "headphones"}
    script = [{"action": "open_app", "app": "Shop"}, search_action, {"action": "press", "key": "enter"}, read_prices]
    with FakeModelServer(script) as model:
        monkeypatch.setenv("MOBILE_AGENT_MODEL", "fake-model")
        monkeypatch.setenv("MOBILE_AGENT_BASE_URL", model.openai_url)
        runpy.run_path(str(REPOSITORY_ROOT / "examples/compare_prices.py"))
    assert capsys.readouterr().out == "Sport headphones: ¥179\nWireless headphones: ¥299\nStudio headphones: ¥649\n"


def test_custom_device_example(capsys):
    runpy.run_path(str(REPOSITORY_ROOT / "examples/own_device.py"))
    assert capsys.readouterr().out == "success True\n"
