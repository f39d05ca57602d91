"""`DeviceContract` on the Android driver and on the example in docs/devices.md."""

import re
from pathlib import Path

import pytest

from controller.contract import DeviceContract
from mobile_agent.virtual.phone import VirtualPhone
from tests.support.notepad import Notepad


class TestAndroid(DeviceContract):
    @pytest.fixture
    def phone(self):
        with VirtualPhone(Notepad()) as phone:
            yield phone

    @pytest.fixture
    def device(self, phone):
        return phone.connect()

    @pytest.fixture
    def app_name(self):
        return "Settings"

    @pytest.fixture
    def field_text(self, phone):
        return lambda: phone.display.text


def run_documented_example():
    """Execute the Python blocks of docs/devices.md, and return their global namespace."""
    page = (Path(__file__).parents[2] / "docs" / "devices.md").read_text(encoding="utf-8")
    namespace = {"__name__": __name__}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), namespace)
    return namespace


TestDocumentedKiosk = run_documented_example()["TestKiosk"]
