"""The action types. Prompts, JSON schemas and MCP tools derive from these models.

The class docstrings, field descriptions and validation messages are sent to the model.
"""

import json
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, model_validator

from controller.space import Point

Direction = Literal["up", "down", "left", "right"]
Orientation = Literal["portrait", "landscape", "reverse_portrait", "reverse_landscape"]
MAX_TEXT_LENGTH = 20_000


class Target(BaseModel):
    """A place on the screen. A device only ever gets `point`, in screenshot pixels."""

    model_config = ConfigDict(frozen=True, extra="forbid")
    needs_target: ClassVar[bool] = True

    element: int | None = Field(None, description="an element's number")
    label: str | None = Field(None, description="an element's text or icon name")
    point: Point | None = Field(None, description="[x, y], where no element fits")

    @property
    def has_target(self) -> bool:
        return self.element is not None or bool(self.label) or self.point is not None

    @model_validator(mode="after")
    def _validate_target(self) -> Self:
        if self.needs_target and not self.has_target:
            raise ValueError("give one of element, label or point")
        return self


class Action(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")
    name: ClassVar[str]
    # False for actions that wait, read, list or ask. Reflection does not evaluate those.
    changes_screen: ClassVar[bool] = True

    def get_targets(self) -> list[Target]:
        """Return the targets that this action touches, in order of contact."""
        candidates = [self, *(value for _, value in self)]
        return [candidate for candidate in candidates if isinstance(candidate, Target) and candidate.has_target]

    def map_targets(self, transform: Callable[[Target], Target]) -> Self:
        """Return a copy in which `transform` has replaced each target."""
        updates: dict[str, Any] = {key: transform(value) for key, value in self if isinstance(value, Target)}
        if isinstance(self, Target) and self.has_target:
            new_target = transform(self)
            updates |= {key: getattr(new_target, key) for key in Target.model_fields}
        return self.model_copy(update=updates)

    def to_dict(self) -> dict[str, Any]:
        """Return the action's name and its non-default fields as JSON-compatible values."""
        return {"action": self.name, **self.model_dump(mode="json", exclude_defaults=True)}

    def format_arguments(self, exclude: set[str] | None = None) -> list[str]:
        """Return `name=JSON` for each field that differs from its default and is not in `exclude`."""
        arguments = self.model_dump(mode="json", exclude_defaults=True, exclude=exclude)
        return [f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in arguments.items()]

    def __str__(self) -> str:
        return " ".join([self.name, *self.format_arguments()])


class Tap(Action, Target):
    """Tap or click once."""

    name = "tap"


class DoubleTap(Action, Target):
    """Tap or click twice, quickly."""

    name = "double_tap"


class LongPress(Action, Target):
    """Touch and hold."""

    name = "long_press"
    seconds: float = Field(0.8, gt=0, le=10)


class Swipe(Action, Target):
    """Slide a finger from the target to `to`."""

    name = "swipe"
    to: Target


class Drag(Action, Target):
    """Hold the target, move it and drop it on `to`, as to reorder a list."""

    name = "drag"
    to: Target


class Pinch(Action, Target):
    """Zoom with two fingers, around the target: `scale` 2 doubles the size, and 0.5 halves it."""

    name = "pinch"
    needs_target = False
    scale: float = Field(ge=0.2, le=5)


class Scroll(Action, Target):
    """Scroll about half a screen; "down" shows what is further down. The target is anything in the area to scroll."""

    name = "scroll"
    needs_target = False
    direction: Direction = "down"


class Type(Action, Target):
    """Type into the focused field, or tap the target first. `replace` clears the field. It does not submit."""

    name = "type"
    needs_target = False
    text: str = Field(max_length=MAX_TEXT_LENGTH)
    replace: bool = False
    _is_secret: bool = PrivateAttr(False)  # private, so that it is in no schema and no record

    @property
    def is_secret(self) -> bool:
        """Whether `text` contains a secret, which a device must keep out of the clipboard."""
        return self._is_secret

    def mark_as_secret(self) -> Self:
        marked_action = self.model_copy()
        marked_action._is_secret = True
        return marked_action


# A device receives the next three actions without a target: the runtime has already focused the field.


class SelectAll(Action, Target):
    """Select all text of the target field, or of the focused one."""

    name = "select_all"
    needs_target = False


class Copy(Action, Target):
    """Copy all text of the target field or, without a target, the selection."""

    name = "copy"
    needs_target = False


class Paste(Action, Target):
    """Paste into the target field, or the focused one."""

    name = "paste"
    needs_target = False


class HideKeyboard(Action):
    """Hide the keyboard, if it is shown."""

    name = "hide_keyboard"


class Press(Action):
    """Press a key: back, home, enter, recent, or any other key's name or code."""

    name = "press"
    key: Annotated[str, Field(pattern=r"^[A-Za-z0-9_]{1,40}$", coerce_numbers_to_str=True)]


class AppAction(Action):
    """An action on the app with the name or package `app`, whichever app is in the foreground."""

    app: str = Field(min_length=1, max_length=200)


class OpenApp(AppAction):
    """Bring an app to the front by its name or package, from any screen."""

    name = "open_app"


class CloseApp(AppAction):
    """Stop an app."""

    name = "close_app"


class OpenLink(Action):
    """Open a web address or an app link."""

    name = "open_link"
    url: str = Field(pattern=r"^[A-Za-z][A-Za-z0-9+.-]*:\S+$", max_length=4000)


# The next actions prepare a test. Flows and MCP clients can use them, and the agents are not offered them.


class InstallApp(Action):
    """Install or update an app from an APK file on this computer. An update keeps the app's data."""

    name = "install_app"
    path: str = Field(min_length=1, max_length=4000, description="the absolute path of the .apk file")


class ClearAppData(AppAction):
    """Stop an app, delete all of its data and reset its permissions."""

    name = "clear_app_data"


class RestartApp(AppAction):
    """Stop an app and open it again. It keeps its data."""

    name = "restart_app"


class PermissionAction(AppAction):
    permission: str = Field(
        min_length=1, max_length=200, description='a name such as "camera" or "android.permission.CAMERA"'
    )


class GrantPermission(PermissionAction):
    """Grant a runtime permission to an app, without the system's dialog."""

    name = "grant_permission"


class RevokePermission(PermissionAction):
    """Revoke a runtime permission of an app. Android then stops the app."""

    name = "revoke_permission"


class Rotate(Action):
    """Rotate the screen. The user's rotation setting is restored when the run ends."""

    name = "rotate"
    orientation: Orientation


# The remaining actions need the parsed screen or the user, so the runtime executes them and no device receives them.


class ScrollTo(Action, Target):
    """Scroll until `text` is visible, or the list ends. The target is anything in the area to scroll."""

    name = "scroll_to"
    needs_target = False
    text: str = Field(min_length=1)
    direction: Direction = "down"


class SetSwitch(Action, Target):
    """Turn the switch or checkbox in the target's row on or off, unless it already has that state."""

    name = "set_switch"
    on: bool


class SetSlider(Action, Target):
    """Move a slider until the number shown for it is `value`, or else to `fraction` (0 to 1) of its track."""

    name = "set_slider"
    value: float | None = Field(None, allow_inf_nan=False)
    fraction: float | None = Field(None, ge=0, le=1)

    @model_validator(mode="after")
    def _validate_position(self) -> Self:
        if (self.value is None) == (self.fraction is None):
            raise ValueError("give exactly one of value and fraction")
        return self


class Wait(Action):
    """Wait for the screen to change, for at most this long."""

    name = "wait"
    changes_screen = False
    seconds: float = Field(3, gt=0, le=120)


class ReadScreen(Action):
    """Record the text of a screen that a later action of this reply leaves. You get it on your next turn."""

    name = "read_screen"
    changes_screen = False


class ListApps(Action):
    """List the apps that can be opened."""

    name = "list_apps"
    changes_screen = False


class AskUser(Action):
    """Ask for something that only the user knows."""

    name = "ask_user"
    changes_screen = False
    question: str = Field(min_length=1)


class TakeOver(Action):
    """Hand the device to the user for a login, a captcha or a verification code, then carry on."""

    name = "take_over"
    changes_screen = False
    reason: str = Field(min_length=1)


class Finish(Action):
    """End the task: "success" only if all of it is done. `answer` holds what was asked for, or why it failed."""

    name = "finish"
    changes_screen = False
    status: Literal["success", "failure"]
    answer: str | dict[str, Any] | list[Any] = ""


def list_built_in_actions() -> list[type[Action]]:
    """Return the action types of this module, without their base classes."""
    classes = (value for value in globals().values() if isinstance(value, type) and issubclass(value, Action))
    return [action_type for action_type in classes if hasattr(action_type, "name")]


# ReadScreen is offered only to an agent that may chain actions.
RUNTIME_ACTIONS: tuple[type[Action], ...] = (ScrollTo, SetSwitch, SetSlider, Wait, ListApps, AskUser, TakeOver, Finish)
TESTING_ACTIONS: tuple[type[Action], ...] = (
    *(InstallApp, ClearAppData, RestartApp),
    *(GrantPermission, RevokePermission, Rotate),
)
