"""The live progress display of a batch."""

from controller.concurrency import wait_until
from tests.support.batches import LinkRecorder, get_task_states


def test_live_display_shows_latest_step_of_running_task(run_tasks, start_phone, monkeypatch, capsys):
    for name, value in {"TTY_COMPATIBLE": "1", "TERM": "xterm", "COLUMNS": "120"}.items():
        monkeypatch.setenv(name, value)
    output_chunks, displayed_names = [], []

    def wait_for_step_line(name):
        expected = f'{phone.serial}: Two links  step {"ab".index(name) + 1}: open_link url="https://{name}"'

        def is_displayed():
            output_chunks.append(capsys.readouterr().err)
            return expected in "".join(output_chunks)

        if wait_until(is_displayed, timeout=10):
            displayed_names.append(name)

    phone = start_phone(LinkRecorder(wait_for_step_line))
    text = '[[task]]\nname = "Two links"\ninstruction = "Open link https://a\\nOpen link https://b"'
    assert get_task_states(run_tasks(text, phone)) == ["success"]
    assert displayed_names == ["a", "b"], "".join(output_chunks)
