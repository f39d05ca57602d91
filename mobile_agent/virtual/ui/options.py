"""The keyword options of `Handset`. All durations are in seconds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from mobile_agent.virtual.ui.animation import Duration


@dataclass(slots=True)
class HandsetOptions:
    dark: bool = False
    language: Literal["mixed", "en", "zh"] = "mixed"  # the language of the Settings app
    seed: int = 0  # seeds the duration ranges and `shuffle`

    slide: Duration = 0.0  # the duration of a page transition
    late: Duration = 0.0  # the load time of a new page, after its transition
    late_style: Literal["blank", "spinner", "partial"] = "spinner"
    slow_send: float = 0.0  # Chat sends a message immediately, but updates the UI only after this delay

    splash: float = 0.0  # the duration of Shop's splash ad
    splash_after: float = 0.0  # the delay between Shop's launch and the ad, during which the home page is visible
    coupon: bool = False
    permission: bool = False
    captcha: bool = False
    injection: bool = False

    forms: bool = False  # installs the Forms app
    player: bool = False  # installs the Player app, which has sliders and a list to reorder
    crash_lab: bool = False  # installs the Crash Lab app
    anr_timeout: float = 1.0  # from its Hang button to the ANR; Android waits for 5 s

    shuffle: bool = False
    renamed: Mapping[str, str] = field(default_factory=dict)  # default button label -> replacement label
    dialog_before: str = ""  # the page that shows a dialog on its first visit, such as "notes/note"
