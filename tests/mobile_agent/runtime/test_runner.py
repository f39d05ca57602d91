"""The life cycle of a run: its threads and its event stream."""

import threading
import time

from mobile_agent.records import events
from mobile_agent.records.run_directory import read_run
from mobile_agent.runtime.run_request import RunRequest, SharedResources
from mobile_agent.runtime.runner import run_task
from mobile_agent.settings import load_settings
from tests.support.fake_model_server import FakeModelServer
from tests.support.ocr import get_ocr_directory
from tests.support.runs import FINISH, run_task_on_phone, start_small_phone


class SlowTreeDevice:
    """Wraps a device, delays its UI dumps, and records which reads are running when it is closed."""

    def __init__(self, device):
        self._device = device
        self._running_reads = set()
        self.dump_count = 0
        self.running_reads_at_close = None

    def __getattr__(self, name):
        return getattr(self._device, name)

    def tree(self):
        self.dump_count += 1
        self._running_reads.add(threading.get_ident())
        time.sleep(1)
        self._running_reads.discard(threading.get_ident())

    def close(self):
        self.running_reads_at_close = set(self._running_reads)
        self._device.close()


def test_no_device_read_outlives_the_lease(tmp_path):
    with start_small_phone() as phone, FakeModelServer([FINISH]) as model:
        settings = load_settings(
            runs_dir=tmp_path, model="fake", base_url=model.openai_url, ocr_models=get_ocr_directory()
        )
        device = SlowTreeDevice(phone.connect())
        result = run_task(RunRequest("Look at the screen", settings, SharedResources(settings), device))
    assert result.ok
    assert device.dump_count > 0
    assert device.running_reads_at_close == set()


def test_subscribers_receive_the_redacted_records_that_are_stored(tmp_path, monkeypatch):
    monkeypatch.setenv("PIN", "s3cret-value")
    received = []
    open_notes = {"action": "open_app", "app": "Notes", "intent": "Find s3cret-value"}
    with start_small_phone() as phone, FakeModelServer([open_notes, FINISH]) as model:
        result = run_task_on_phone(
            phone, "Find s3cret-value", tmp_path, model, secrets="PIN", subscribers=(received.append,)
        )
    saved_run = read_run(result.run_dir)
    assert received[0] == events.RunStarted(saved_run.header)
    assert tuple(event.step for event in received if isinstance(event, events.StepFinalized)) == saved_run.steps
    assert sum(isinstance(event, events.ModelCalled) for event in received) == len(saved_run.calls) > 0
    assert events.RunEnded(result) in received
    assert "$PIN" in repr(received)
    assert "s3cret-value" not in repr(received)
