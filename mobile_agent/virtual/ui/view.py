"""The view tree: the single description of a screen, from which its pixels, touch targets and UI dump are derived."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

type Handler = Callable[[], object]


@dataclass(eq=False)
class TextFieldState:
    """The mutable state of a text field. If `on_enter` is None, Enter inserts a newline in a multi-line field."""

    hint: str
    text: str = ""
    is_password: bool = False
    max_lines: int = 1
    on_enter: Handler | None = None
    is_focused: bool = False
    is_selected: bool = False  # all of `text`
    format_text: Callable[[str], str] = str  # applied to the whole text after each insertion
    on_input: Handler | None = None  # called after each inserted character
    on_empty_delete: Handler | None = None  # called before Backspace in an empty field, and may move the focus


@dataclass(frozen=True, slots=True)
class View:
    """Lengths are in dp. A color is a key of `PALETTE` or `#rrggbb`. Equality ignores handlers and `field_state`."""

    children: tuple[View, ...] = ()

    # Layout
    axis: Literal["column", "row", "stack"] = "column"
    width: float | None = None
    height: float | None = None
    weight: float = 0  # the relative share of the parent's remaining space
    padding: tuple[float, float, float, float] = (0, 0, 0, 0)  # left, top, right, bottom
    spacing: float = 0  # between children
    # The position in a stack, from (0, 0) at the top left to (1, 1) at the bottom right. None fills the stack.
    anchor: tuple[float, float] | None = None
    is_scrollable: bool = False

    # Appearance
    background: str | None = None
    border_color: str | None = None
    corner_radius: float = 0
    text: str = ""
    icon: str = ""
    font_size: float = 16  # of the text or the icon
    color: str = "text"  # of the text or the icon
    is_bold: bool = False
    text_align: float = 0  # 0 is left, 0.5 is center, 1 is right
    max_lines: int = 1
    cursor_index: int | None = None  # None unless this is a focused text field
    video_frame: int | None = None  # the index of the video frame to draw as the background

    # UI dump attributes
    widget_class: str = ""  # a class in android.widget; if empty, it is inferred from the content
    resource_id: str = ""
    description: str = ""
    is_checked: bool | None = None
    is_in_tree: bool = True

    # Input
    field_state: TextFieldState | None = field(default=None, compare=False)
    on_tap: Handler | None = field(default=None, compare=False)
    on_long_press: Handler | None = field(default=None, compare=False)
    on_slide: Handler | None = field(default=None, compare=False)  # called on a drag from the left end to the right
    on_seek: Callable[[float], object] | None = field(default=None, compare=False)  # receives a fraction of the width
    # Called when this view is dropped on another that has `on_drop`, with that view.
    on_drop: Callable[[View], object] | None = field(default=None, compare=False)
    on_pinch: Callable[[float], object] | None = field(default=None, compare=False)  # receives the scale

    @property
    def is_clickable(self) -> bool:
        return self.on_tap is not None or self.field_state is not None
