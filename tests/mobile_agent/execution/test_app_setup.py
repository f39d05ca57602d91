"""The actions that prepare a test, as steps of the user's own flow."""

import pytest

from mobile_agent.virtual.apk import create_apk
from tests.support.runs import read_steps, run_task_on_phone, start_small_phone


def test_own_flow_needs_no_approval_and_cleans_up_after_a_crash(tmp_path):
    (apk_path := tmp_path / "lab.apk").write_bytes(create_apk("com.example.crashlab"))
    flow = f"""\
Install "{apk_path}"
Grant camera to Crash Lab
Restart Crash Lab
Assert "Camera: granted"
Tap "Add one"
Tap "Crash"
Finally:
    Clear data of Crash Lab
"""
    with start_small_phone() as phone:
        result = run_task_on_phone(phone, flow, tmp_path)
    assert (result.status, result.failed_line, len(result.crashes)) == ("failed", 6, 1), result.message
    assert phone.display.crash_lab.count == 0
    assert not any(step.approved for step in read_steps(result))


@pytest.mark.parametrize("capture", ["screencap", "auto"])
def test_rotation_is_restored_after_a_failure(tmp_path, capture):
    flow = 'open Crash Lab\nRotate to landscape\nAssert "Orientation: landscape"\nTap "Add one"\nTap "Crash"'
    with start_small_phone(crash_lab=True) as phone:
        phone.settings["accelerometer_rotation"] = "1"
        original_settings = dict(phone.settings)
        result = run_task_on_phone(phone, flow, tmp_path, capture=capture)
    assert (result.failed_line, phone.display.crash_lab.count) == (5, 1), result.message
    assert (phone.settings, phone.display.size) == (original_settings, (540, 1170))
