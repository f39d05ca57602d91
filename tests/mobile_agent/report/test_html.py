"""The content of report.html, and the `report` command."""

import base64
import io
import re
import shutil
import threading
from html import escape
from pathlib import Path

import PIL.Image
import pytest
from click.testing import CliRunner

from mobile_agent import read_run
from mobile_agent.cli import root_command
from mobile_agent.flows.replay import timeouts
from mobile_agent.report import images
from mobile_agent.report.html import write_report
from tests.support.fake_model_server import NO_RESPONSE, FakeModelServer
from tests.support.html_structure import extract_text, parse_start_tags
from tests.support.runs import FINISH, make_tap_reply, run_task_on_phone, start_small_phone
from tests.support.saved_runs import create_flow_run, create_noise_image, create_saved_run, encode_jpeg


def render_report(run_directory):
    return write_report(read_run(run_directory)).read_text(encoding="utf-8")


def extract_images(html):
    return [base64.b64decode(data) for data in re.findall(r"data:image/jpeg;base64,([\w+/=]+)", html)]


def extract_panel(html, step_number):
    return re.search(rf'id="panel-{step_number}".*?</section>', html, re.DOTALL)[0]


@pytest.mark.parametrize("status", ["success", "stuck"])
def test_text_from_screens_models_and_users_is_escaped(tmp_path, status):
    markup = """"'></pre></script></title><!--<b id=x>{{ 7 * 7 }}"""
    baseline_html, markup_html = (
        render_report(create_saved_run(tmp_path, 2, text=text, status=status)) for text in ("text", markup)
    )
    assert parse_start_tags(markup_html) == parse_start_tags(baseline_html)
    assert "{{ 7 * 7 }}" in markup_html


def test_step_panel_lists_its_decision_and_reflection_calls(tmp_path):
    html = render_report(create_saved_run(tmp_path, 3))
    for step_number in (1, 2, 3):
        assert re.findall(r"\w+ of step \d", extract_panel(html, step_number)) == [
            f"decision of step {step_number}",
            f"reflection of step {step_number}",
        ]


def test_durations_and_tokens_are_summed(tmp_path):
    text = re.sub(r"<[^>]*>", "", render_report(create_saved_run(tmp_path, 4)))
    for expected in ("Decision 7.6 s", "check 400 ms", "Input 1.0 s", "Waiting 3.0 s", "8,000 tokens in, 400 out"):
        assert expected in text


def test_duplicate_images_are_embedded_once(tmp_path):
    html = render_report(create_saved_run(tmp_path, 5, create_image=lambda _: create_noise_image(1)))
    assert len(extract_images(html)) == 3  # the screenshot, and the downscaled copy for each of the two agents


def test_images_are_downscaled_to_size_limit_with_same_aspect_ratio(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "MAX_TOTAL_BYTES", 100_000)
    jpegs = extract_images(
        render_report(
            create_saved_run(tmp_path, 4, create_image=lambda step_number: create_noise_image(step_number, (540, 1080)))
        )
    )
    assert len(jpegs) == 13
    assert 50_000 < sum(map(len, jpegs)) <= 100_000
    assert all(abs(2 * width - height) <= 2 for width, height in (PIL.Image.open(io.BytesIO(j)).size for j in jpegs))


def test_command_writes_report_for_run_killed_during_write(tmp_path):
    run_directory = create_saved_run(tmp_path, 3, status=None)
    with (run_directory / "steps.jsonl").open("a") as file:
        file.write('{"number": 4, "act')
    (run_directory / "screens/0002.jpg").write_bytes(b"")
    (run_directory / "screens/0003.json").unlink()

    invocation = CliRunner().invoke(root_command, ["report", str(run_directory)])

    html = Path(invocation.stdout.strip()).read_text(encoding="utf-8")
    assert "Unfinished" in html
    assert "Step 3 of 3" in html
    assert "Device actions 3" in extract_text(html)
    assert extract_panel(html, 2).count("No screenshot") == 2


def test_run_without_steps_has_report(tmp_path):
    html = render_report(create_saved_run(tmp_path, 0, text="The key is wrong.", status="setup_error"))
    assert "Setup error" in extract_panel(html, 1)


def test_command_rejects_directory_without_run(tmp_path):
    invocation = CliRunner().invoke(root_command, ["report", str(tmp_path)])
    assert invocation.exit_code == 2
    assert "not a run directory" in invocation.stderr


def test_image_outside_run_directory_is_not_embedded(tmp_path):
    run_directory = create_saved_run(tmp_path, 1)
    (tmp_path / "photo.jpg").write_bytes(external_jpeg := encode_jpeg(create_noise_image(99)))
    calls_path = run_directory / "calls.jsonl"
    calls_path.write_text(calls_path.read_text().replace("calls/0001-decision.jpg", "../photo.jpg"))
    assert external_jpeg not in extract_images(render_report(run_directory))


def test_format_1_run_directory_is_fully_readable(tmp_path):
    """Never edit the fixture: later releases must be able to read it."""
    run = read_run(shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "run"))

    assert (run.header.format, run.header.variables) == (1, {"note": "Gift ideas"})
    assert [(step.summary, step.outcome) for step in run.steps] == [
        ('open_app app="Notes"', "correct"),
        ('tap "Gift ideas"', "correct"),
        ('finish status="success" answer="A scarf, 围巾"', None),
    ]
    tap_step = run.steps[1]
    assert tap_step.target in run.screen(tap_step.before).elements
    assert tap_step.target.box.contains(tap_step.points[0])
    assert run.steps[2].memory == ("Mum gets a scarf",)
    assert {call.agent for call in run.calls} == {"planning", "decision", "reflection", "finish_check"}
    assert (run.result.status, run.result.answer) == ("success", "A scarf, 围巾")
    assert run.result.input_tokens == sum(call.input_tokens for call in run.calls)

    html = write_report(run).read_text(encoding="utf-8")
    assert set(extract_images(html)) == {path.read_bytes() for path in run.path.rglob("*.jpg")}
    assert "No screenshot" not in html
    assert "Device actions 2" in extract_text(html)


def test_failed_flow_shows_line_repair_partial_step_values_and_action_count(tmp_path):
    html = render_report(create_flow_run(tmp_path))
    header_text = extract_text(html.partition("</header>")[0].partition("<body>")[2])
    for expected in (
        "Failed at line 5: Assert text",
        "Repaired line 2: Tap text",
        "Step 3 was partly executed",
        "Values read text text",
        "Device actions 3",
    ):
        assert expected in header_text
    assert "Repair of line 2." in extract_panel(html, 2)
    assert "Partly executed." in extract_panel(html, 3)


def test_flow_fields_and_traceback_are_escaped(tmp_path):
    baseline_html, markup_html = (
        render_report(create_flow_run(tmp_path, text=text)) for text in ("text", "'></pre></a></script><b id=x>")
    )
    assert parse_start_tags(markup_html) == parse_start_tags(baseline_html)


def test_traceback_is_shown_unless_it_links_to_another_file(tmp_path):
    run_directory = create_saved_run(tmp_path, 1, status="failed")
    (traceback_path := run_directory / "traceback.txt").write_text("ZeroDivisionError: division by zero")
    assert "ZeroDivisionError" in extract_panel(render_report(run_directory), 2)
    traceback_path.symlink_to(traceback_path.rename(tmp_path / "external.txt"))
    assert "ZeroDivisionError" not in render_report(run_directory)


@pytest.mark.parametrize("line", ["Wait for Absent", "Assert Absent", "Assert Edit is gone"])
def test_failed_line_is_initial_panel_with_screen_at_failure(tmp_path, monkeypatch, line):
    for name in ("WAIT_FOR_TIMEOUT", "TARGET_TIMEOUT"):
        monkeypatch.setattr(timeouts, name, 0.3)
    with start_small_phone() as phone:
        result = run_task_on_phone(phone, f"Open com.example.notes\n\nTap Gift ideas\n{line}", tmp_path)
    html = (result.run_dir / "report.html").read_text(encoding="utf-8")
    panel_text = extract_text(extract_panel(html, re.search(r'data-initial-panel="(\d+)"', html)[1]))
    assert f"Line 4: {line} Failed. {extract_text(escape(read_run(result.run_dir).steps[-1].reason))}" in panel_text
    assert "At the failure Gift ideas" in panel_text


def test_agent_run_separates_discarded_decision_and_shows_timed_out_call(tmp_path):
    is_discarded_call_sent = threading.Event()
    decisions = [
        {"action": "open_app", "app": "com.example.notes"},
        make_tap_reply("Travel plans"),
        lambda _: is_discarded_call_sent.set() or {"action": "tap", "label": "Edit", "intent": "Unused reasoning"},
        NO_RESPONSE,
        FINISH,
    ]
    verdicts = [
        {"outcome": "correct", "reason": "Notes is open."},
        lambda _: is_discarded_call_sent.wait(10) and {"outcome": "wrong_page", "reason": "It is another note."},
    ]
    with start_small_phone() as phone, FakeModelServer(decisions, reflection=verdicts) as model:
        result = run_task_on_phone(phone, "Find the list of my notes", tmp_path, model, model_timeout=1.5)
    html = (result.run_dir / "report.html").read_text(encoding="utf-8")
    tap_panel, back_panel, finish_panel = (extract_panel(html, number) for number in (2, 3, 4))
    assert "Unused reasoning" in tap_panel.partition("Discarded Decision calls")[2]
    assert "automatic" in back_panel
    assert 'data-agent="decision"' not in back_panel
    assert "timeout" in re.search(r'class="call-error">(.*?)<', finish_panel)[1]
