"""The accessors of a device's optional members."""

from contextlib import contextmanager

from controller import capabilities


class DeviceWithCapabilities:
    page_transition_seconds = 0.1
    tree_timeout = 1.5

    def __init__(self):
        self.calls = []

    def prepare_run(self, requires_tree):
        return [f"requires_tree={requires_tree}"]

    @contextmanager
    def attending(self):
        self.calls.append("enter")
        yield
        self.calls.append("exit")

    def cancel_pending_reads(self):
        self.calls.append("cancel")

    def is_launcher(self, app_id):
        return app_id == "springboard"


def test_device_without_capabilities_gets_defaults():
    device = object()
    capabilities.cancel_pending_reads(device)
    with capabilities.create_user_prompt_context(device):
        assert capabilities.prepare_run(device, requires_tree=True) == []
    assert (capabilities.get_page_transition_seconds(device), capabilities.get_tree_timeout(device)) == (0.35, 6)
    app_ids = ("com.android.launcher3", "com.miui.home", "com.example.homework")
    assert [capabilities.is_launcher(device, app_id) for app_id in app_ids] == [True, True, False]


def test_device_members_override_defaults():
    device = DeviceWithCapabilities()
    with capabilities.create_user_prompt_context(device):
        capabilities.cancel_pending_reads(device)
    assert device.calls == ["enter", "cancel", "exit"]
    assert capabilities.prepare_run(device, requires_tree=True) == ["requires_tree=True"]
    assert (capabilities.get_page_transition_seconds(device), capabilities.get_tree_timeout(device)) == (0.1, 1.5)
    assert capabilities.is_launcher(device, "springboard")
    assert not capabilities.is_launcher(device, "com.android.launcher3")
