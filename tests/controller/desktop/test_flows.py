"""End-to-end runs through the command line, on third-party programs that are read only with OCR."""

import sys
import time

import pytest

from mobile_agent.records.run_directory import read_run
from tests.support.desktop import wait_for_value
from tests.support.fake_model_server import FakeModelServer
from tests.support.ocr import get_ocr_directory
from tests.support.runs import REPOSITORY_ROOT, parse_json_output, run_cli

pytestmark = pytest.mark.extra

ORDER_PAGE = """<title>Orders</title><body style="font: 16px sans-serif; margin: 40px"><h1>Your order</h1>
<table cellpadding="8"><tr><td>Customer<td>李小龙<tr><td>Tracking number<td>SF 4829 7751
<tr><td>Total<td>128.50</table>"""
BOARD_PAGE = """<title>Board</title><body style="font: 16px sans-serif; margin: 40px">
<style>div { display: inline-block; width: 200px; padding: 30px; margin: 20px; background: #dde; }</style>
<div draggable="true" ondragstart="event.dataTransfer.setData('text', 'parcel')">Parcel</div>
<div ondragover="return false" ondrop="this.textContent = document.title = 'Delivered'; return false">Outbox</div>
<script>for (let n = 1; n <= 60; n++) document.write(`<p>Row ${n} of the manifest</p>`)</script>
<button style="font: inherit" onclick="this.textContent = document.title += ' and archived'">Archive</button>"""


def run_instruction(desktop, instruction, *options):
    (desktop.home / "flow.txt").write_text(instruction, encoding="utf-8")
    arguments = (
        "--device",
        "desktop",
        "--instruction",
        "flow.txt",
        "--ocr-models",
        get_ocr_directory(),
        "--json",
        *options,
    )
    process = run_cli(*arguments, cwd=desktop.home)
    assert process.stdout, process.stderr
    return parse_json_output(process)


def test_flow_types_chinese_and_english_and_saves_file(desktop):
    desktop.set_clipboard(b"my own clipboard")
    note = desktop.home / "笔记.txt"
    flow = """
        打开 Mousepad
        输入 "你好，世界！Hello, world. $5 & <b>"
        Click File
        Click Save As...
        Replace the text with $path
        Click Save
    """
    result = run_instruction(desktop, flow, "--var", f"path={note}")
    assert (result["status"], result["model_calls"]) == ("success", 0), result["message"]
    assert note.read_text(encoding="utf-8") == "你好，世界！Hello, world. $5 & <b>"
    assert desktop.read_clipboard() == b"my own clipboard"


def test_flow_transfers_value_from_web_page_to_editor(desktop):
    desktop.set_home_page(ORDER_PAGE)
    (note := desktop.home / "note.txt").touch()
    desktop.open_window("mousepad", note)
    flow = """
        Open Chromium
        Get content of Tracking number as $number
        Open Mousepad
        Type "Parcel $number"
        Press Ctrl+S
    """
    result = run_instruction(desktop, flow)
    assert result["status"] == "success", result["message"]
    assert note.read_text(encoding="utf-8") == "Parcel SF 4829 7751"


def test_flow_drags_and_scrolls(desktop):
    desktop.set_home_page(BOARD_PAGE)
    result = run_instruction(desktop, "Open Chromium\nDrag Parcel to Outbox\nScroll to Archive\nClick Archive")
    assert result["status"] == "success", result["message"]
    assert desktop.get_active_title().startswith("Delivered and archived")


def test_typing_into_terminal_needs_approval(desktop):
    flow = 'Open XTerm\nType "touch made"\nPress Enter'
    assert run_instruction(desktop, flow)["status"] == "needs_person"
    assert not (desktop.home / "made").exists()
    assert run_instruction(desktop, flow, "--yes")["status"] == "success"
    assert wait_for_value((desktop.home / "made").exists)


def test_typing_at_unfocused_terminal_still_needs_approval(desktop):
    desktop.open_window("xterm", "-geometry", "60x20+800+400", "-e", "sh", "-c", "cat > typed.txt")
    desktop.open_window("mousepad")
    type_action = {"action": "type", "text": "touch made\n", "point": [780, 700]}
    with FakeModelServer([type_action]) as model:
        options = ("--model", "fake-model", "--base-url", model.openai_url, "--coordinates", 1000, "--max-steps", 3)
        result = run_instruction(desktop, "Write a line", *options)
    assert result["status"] == "needs_person"
    assert (desktop.home / "typed.txt").read_text() == ""


def test_prompt_offers_desktop_actions_and_no_phone_actions(desktop):
    desktop.open_window("mousepad")
    with FakeModelServer([{"action": "finish", "status": "success"}]) as model:
        run_instruction(desktop, "Do nothing", "--model", "fake-model", "--base-url", model.openai_url)
    prompt = model.get_requests("decision")[0].system
    assert all(word in prompt for word in ("Linux desktop", "hotkey", "right_click"))
    assert not any(word in prompt for word in ("swipe", "long_press", "close_app"))


def test_host_terminal_is_hidden_except_during_approval(desktop):
    desktop.set_home_page("""<title>Files</title><body style="font: 20px sans-serif; margin: 100px">
        <button style="font: inherit" onclick="this.textContent = document.title = 'Gone'">Delete account</button>""")
    arguments = (
        "--device",
        "desktop",
        "--instruction",
        "Open Chromium\nClick Delete account",
        "--ocr-models",
        get_ocr_directory(),
    )
    desktop.open_window("xterm", "-hold", "-T", "mine", "-e", sys.executable, REPOSITORY_ROOT / "run.py", *arguments)
    assert wait_for_value(lambda: next(desktop.home.glob("runs/*/screens/0002.json"), None))

    def approve_and_find_result():
        # A window is active before it accepts keys, and the prompt repeats if the screen changed during it.
        time.sleep(1)
        if desktop.get_active_title() == "mine":
            time.sleep(0.5)
            desktop.run_command("xdotool", "key", "y", "Return")
        return next(desktop.home.glob("runs/*/result.json"), None)

    result_path = wait_for_value(approve_and_find_result)
    assert '"success"' in result_path.read_text()
    assert read_run(result_path.parent).steps[-1].approved == "security"
    assert wait_for_value(lambda: desktop.get_active_title() == "mine")
    assert desktop.run_command("xdotool", "search", "--name", "^Gone")
    assert "mine" not in "".join(path.read_text() for path in desktop.home.glob("runs/*/screens/*.json"))
