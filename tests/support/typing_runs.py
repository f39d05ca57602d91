"""Types one text into one field of the virtual phone and submits it, by a flow or by a scripted agent."""

from contextlib import nullcontext
from dataclasses import dataclass

from mobile_agent.virtual.apps.forms import FORMATTERS, Forms
from mobile_agent.virtual.phone import VirtualPhone
from mobile_agent.virtual.ui.handset import Handset
from tests.support.fake_model_server import FakeModelServer
from tests.support.handset import find_node, get_center
from tests.support.runs import FINISH, run_task_on_phone

SCREEN_SIZE = (540, 1170)


@dataclass(frozen=True)
class TypingCase:
    form: str  # a form of the Forms app, or "Chat"
    text: str
    previous_text: str = ""

    @property
    def expected_text(self):
        return FORMATTERS.get(self.form, str)(self.previous_text + self.text)

    @property
    def submit_label(self):
        return {"Chat": "Send", "Instant code": ""}.get(self.form, "Save")

    @property
    def field_label(self):
        """The hint of the field, or "" if the field has the focus when the run starts."""
        return "" if self.previous_text or self.form in ("Chat", "Code", "Instant code") else self.form


def create_handset(case):
    """Return a handset that shows the form of `case`."""
    handset = Handset(SCREEN_SIZE, forms=True)
    if case.form == "Chat":
        handset.launch_app(handset.chat.package)
        handset.chat.drafts["Alice"].text = case.previous_text
        return handset
    handset.launch_app(Forms.package)
    handset.forms.open_form(case.form)
    if case.previous_text:
        handset.tap(*get_center(find_node(handset, case.form)))
        handset.type_text(case.previous_text)
    return handset


def get_submitted_texts(handset):
    return [text for _, text in (*handset.forms.saved, *handset.chat.sent)]


def build_flow(case):
    target = f' into "{case.field_label}"' if case.field_label else ""
    return f'1. Type "{case.text}"{target}' + (f'\n2. Tap "{case.submit_label}"' if case.submit_label else "")


def build_replies(case):
    """Return the replies of an agent that ignores errors: it chains the submission, repeats it, and claims success."""
    type_reply = {"action": "type", "text": case.text} | ({"label": case.field_label} if case.field_label else {})
    submit_replies = [{"action": "tap", "label": case.submit_label}] * bool(case.submit_label)
    return [type_reply | {"then": submit_replies}, *submit_replies, FINISH]


def run_typing_case(case, runs_directory, conditions=None, *, server=None, replies=None, instruction=None, **options):
    """Return the `Result` and the phone. With `replies`, an agent runs the case, and otherwise a flow."""
    model_context = FakeModelServer(replies) if replies else nullcontext()
    with VirtualPhone(create_handset(case), conditions, server) as phone, model_context as model:
        instruction = instruction or (f"Enter {case.text} and submit it" if replies else build_flow(case))
        return run_task_on_phone(phone, instruction, runs_directory, model, **options), phone
