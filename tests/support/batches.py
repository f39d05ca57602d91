"""Minimal batch tasks with an observable effect: each opens a link whose host name identifies the task."""

from PIL import Image

from mobile_agent.batch.batch_run import BatchRun
from mobile_agent.batch.ledger import Ledger
from mobile_agent.batch.tasks import BatchTask
from mobile_agent.records.models import Result
from tests.support.notepad import Notepad
from tests.support.saved_runs import create_flow_run


class LinkRecorder(Notepad):
    """A display that records the host name of each opened link, and changes its screen in response.

    `on_open_link` receives the host name while the action is still executing.
    """

    def __init__(self, on_open_link=lambda name: None):
        super().__init__()
        self.opened_names = []
        self.on_open_link = on_open_link

    def dump_ui_tree(self):
        """Show `text` as a label, because `expect` ignores the text of a field."""
        return super().dump_ui_tree().replace("EditText", "TextView")

    def open_link(self, url):
        self.opened_names.append(url.removeprefix("https://"))
        brightness_offset = 70 if len(self.opened_names) % 2 else -70
        self.image = Image.effect_noise(self.size, 20).point(lambda value: value + brightness_offset).convert("RGB")
        self.on_open_link(self.opened_names[-1])
        return True


def format_link_tasks(names):
    """Return the text of a batch file with one task for each of `names`."""
    return "".join(f"Open link https://{name}\n" for name in names)


def get_task_states(batch_result):
    return [entry.status for _, entry in batch_result.batch_run.read_entries()]


def create_flow_batch_run(directory, text="text"):
    """Return a batch run whose four tasks are: `create_flow_run`, successful, running and waiting."""
    tasks = [BatchTask(str(number), number, f"Task {text}", "", {}) for number in range(1, 5)]
    batch_run = BatchRun("tasks.txt", tasks, Ledger(directory))
    failed_entry, successful_entry, _ = (batch_run.record_start(task, text) for task in tasks[:3])
    create_flow_run(batch_run.get_attempt_directory(failed_entry), text=text)
    batch_run.recover_task(failed_entry)
    batch_run.record_result(successful_entry, Result(status="success"))
    return batch_run


def write_files(directory, contents):
    """Write `contents`, which maps each relative path to its text or bytes, and return `directory`."""
    for name, content in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return directory
