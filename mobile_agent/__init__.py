"""The public API of Mobile Agent, which operates a phone from a sentence. docs/api.md describes these names."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from controller import actions as actions
    from controller.actions import Action as Action
    from controller.device import App as App
    from controller.device import Device as Device
    from controller.device import DeviceState as DeviceState
    from controller.device import Frame as Frame
    from controller.errors import ActionFailed as ActionFailed
    from controller.errors import DeviceError as DeviceError
    from controller.errors import DeviceLost as DeviceLost
    from controller.errors import ScreenHidden as ScreenHidden
    from controller.space import Space as Space
    from mobile_agent.api.agent import Agent as Agent
    from mobile_agent.api.stream import Stream as Stream
    from mobile_agent.errors import Status as Status
    from mobile_agent.errors import UsageError as UsageError
    from mobile_agent.records.models import Crash as Crash
    from mobile_agent.records.models import Repair as Repair
    from mobile_agent.records.models import Result as Result
    from mobile_agent.records.models import Step as Step
    from mobile_agent.records.run_directory import SavedRun as SavedRun
    from mobile_agent.records.run_directory import read_run as read_run
    from mobile_agent.runtime.user_interaction import Approval as Approval
else:
    # Names are imported on first access: the CLI imports this package, and `--help` must not load NumPy or pydantic.
    _EXPORTS_BY_MODULE = {
        "controller.actions": ["actions", "Action"],
        "controller.device": ["App", "Device", "DeviceState", "Frame"],
        "controller.errors": ["ActionFailed", "DeviceError", "DeviceLost", "ScreenHidden"],
        "controller.space": ["Space"],
        "mobile_agent.api.agent": ["Agent"],
        "mobile_agent.api.stream": ["Stream"],
        "mobile_agent.errors": ["Status", "UsageError"],
        "mobile_agent.runtime.user_interaction": ["Approval"],
        "mobile_agent.records.run_directory": ["SavedRun", "read_run"],
        "mobile_agent.records.models": ["Crash", "Repair", "Result", "Step"],
    }
    __all__ = sorted(name for names in _EXPORTS_BY_MODULE.values() for name in names)

    def __getattr__(name: str) -> Any:
        for module_name, names in _EXPORTS_BY_MODULE.items():
            if name in names:
                module = importlib.import_module(module_name)
                return module if module_name.endswith(f".{name}") else getattr(module, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
