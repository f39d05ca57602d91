"""The JUnit XML and the HTML index of a batch run."""

from pathlib import Path
from xml.etree import ElementTree

from hypothesis import example, given
from hypothesis import strategies as st

from mobile_agent.batch.batch_run import BatchRun
from mobile_agent.batch.ledger import Ledger, LedgerEntry
from mobile_agent.batch.results import write_index, write_junit
from mobile_agent.batch.tasks import BatchTask
from tests.support.batches import create_flow_batch_run
from tests.support.html_structure import extract_text, parse_start_tags


def create_batch_run(directory, states, text="duplicate"):
    tasks = [BatchTask(str(number), number, text, text, {}) for number, _ in enumerate(states, 1)]
    ledger = Ledger(directory)
    for task, state in zip(tasks, states, strict=True):
        entry = LedgerEntry(key=task.key, state=state, device=text, message=text, answer={text: [text]}, seconds=1)
        ledger.append_entry(entry)
    return BatchRun(text, tasks, ledger)


def get_index_tags(batch_run):
    return parse_start_tags(write_index(batch_run).read_text(encoding="utf-8"))


def test_junit_distinguishes_failures_errors_and_skipped_tasks(tmp_path):
    batch_run = create_batch_run(tmp_path, ["success", "failed_check", "needs_person", "cut_off", "waiting"])
    suite = ElementTree.parse(write_junit(batch_run, tmp_path / "junit.xml")).find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["5", "2", "1", "1"]
    assert [case[0].tag for case in suite] == ["system-out", "failure", "failure", "error", "skipped"]
    assert len({case.get("name") for case in suite}) == 5


@given(st.text(min_size=1))
@example('"><script>alert(1)</script>]]>&\0\x1b\uffff{{ 1 }}')
def test_arbitrary_text_is_escaped_in_xml_and_html(tmp_path_factory, text):
    batch_run = create_batch_run(tmp_path_factory.mktemp("batch"), ["failed"], text)
    baseline_run = create_batch_run(tmp_path_factory.mktemp("batch"), ["failed"], "plain")
    failure = ElementTree.parse(write_junit(batch_run, batch_run.directory / "junit.xml")).find(".//failure")
    assert failure.get("message") == text or not text.isprintable()
    assert get_index_tags(batch_run) == get_index_tags(baseline_run)


def test_index_and_junit_show_failing_line_repair_partial_step_values_and_traceback(tmp_path):
    write_index(create_flow_batch_run(tmp_path))
    # The entries are read from the file again, as they are after a resume.
    batch_run = BatchRun("tasks.txt", [BatchTask("1", 1, "Task text", "", {})], Ledger(tmp_path))
    index_text = extract_text(write_index(batch_run).read_text(encoding="utf-8"))
    case = ElementTree.parse(write_junit(batch_run, tmp_path / "junit.xml")).find(".//testcase")
    output = case.findtext("system-out")
    for expected in (
        "Failed at line 5: Assert text",
        "Repaired line 2: Tap text",
        "Step 3 was partly",
        "traceback.txt",
    ):
        assert expected in index_text
        assert expected in output
    assert "Device actions: 3\n" in output
    assert "Value text: text\n" in output
    properties = {node.get("name"): node.get("value") for node in case.find("properties")}
    screenshot_path = Path(properties.pop("screenshot"))
    assert (screenshot_path.name, screenshot_path.is_file()) == ("0004.jpg", True)
    assert f"\n[[ATTACHMENT|{screenshot_path}]]\n" in output
    assert f'<img src="{screenshot_path.relative_to(tmp_path).as_posix()}"' in batch_run.index_path.read_text()
    assert properties == {
        "repaired_line": "2",
        "failed_line": "5",
        "failed_line_text": "Assert text",
        "value.text": "text",
    }


def test_flow_fields_are_escaped_in_index(tmp_path):
    baseline_run = create_flow_batch_run(tmp_path / "baseline")
    assert get_index_tags(create_flow_batch_run(tmp_path / "markup", "'><b id=x>")) == get_index_tags(baseline_run)


def test_entry_without_action_count_is_not_listed_with_zero(tmp_path):
    batch_run = create_batch_run(tmp_path, ["success", "cut_off"])
    assert "Device actions" not in write_junit(batch_run, tmp_path / "junit.xml").read_text()
    assert write_index(batch_run).read_text().count('data-label="Device actions"></td>') == 2
