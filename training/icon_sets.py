"""Reads icons from the Iconify collection, and assigns each one its class, which is called its meaning."""

import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import resvg_py

from perception.screen import Image

_SET_GROUPS = tomllib.loads(Path(__file__).with_name("sets.toml").read_text("utf-8"))
PREFERRED_SETS, STANDARD_SETS, LOGO_AND_EMOJI_SETS, HELD_OUT_SETS = (
    _SET_GROUPS[group].split() for group in ("preferred", "standard", "logos_and_emoji", "held_out")
)
TRAINING_SETS = PREFERRED_SETS + STANDARD_SETS + LOGO_AND_EMOJI_SETS

NAMES_BY_MEANING = {
    meaning: names.split()
    for meaning, names in tomllib.loads(Path(__file__).with_name("meanings.toml").read_text("utf-8")).items()
}
_MEANING_BY_NAME = {name: meaning for meaning, names in NAMES_BY_MEANING.items() for name in names}
_AMBIGUOUS_WORDS = {
    "cross",
    "cancel",
    "clear",
    "remove",
    "triangle",
    "options",
    "error",
    "pending",
    "dangerous",
    "ellipses",
    "hamburger",
    "kebab",
}
_MEANING_WORDS = {word for name in _MEANING_BY_NAME for word in name.split("-")} | _AMBIGUOUS_WORDS
_STYLE_WORD = re.compile(
    r"baseline|md|outlined?|round(ed)?|sharp|fill(ed)?|solid|line|linear|bold|light|thin|regular|stroke|alt|simple"
    r"|circled?|square|small|large|big|lg|sm|one|two|o|\d+"
)
_SVG_NAMESPACES = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
_EXCLUDED_STYLE = re.compile(r"duotone|two-?tone|broken|duo|-(10|12|16|28|32|48)-(regular|filled)")
# Some sets use a common name for a different shape. Each entry is (pattern of set:name, meaning or None to exclude).
_MEANING_OVERRIDES = [
    (r"(tdesign|lucide|feather|carbon|mynaui|jam|cil|gravity-ui|prime):delete(-solid)?$", "backspace"),
    (r"icon-park.*:delete-two", "backspace"),
    (r"(ic|material-symbols.*|mdi|zmdi):(\w+-)?(more|arrow-right)(-outline|-rounded|-sharp)*$", None),
    (r"(ic|material-symbols.*):(\w+-)?cancel(-outline|-rounded)*$", "close"),
    (r"(mingcute|ri|lineicons|fa6-solid|mage|ant-design|icon-park.*|hugeicons|uil):(big-)?x(-|$)(?!mark|circle)", None),
    (r"bxs?:share$|ep:menu$|.*:bars-[24]|.*:(circle|square)-(one|two|\d)", None),
    (r"(ph|bi):list(-bold|-light|-thin)?$", "menu"),
    (
        r"fluent:(alert|phone|list)-\d|(uil|mi|clarity):favorite|(uil|ep|lets-icons):message|(lucide|hugeicons):bolt",
        None,
    ),
    (r".*[:-](plus-(one|\d)|crop-(\d|square)|brightness-[1-3]|timer-\d|wifi-[01]|arrow-(up|down)-\d-\d)", None),
]


@dataclass(frozen=True)
class Icon:
    collection: str
    name: str
    meaning: str  # empty for the unnamed class
    svg: str

    def render_image(self) -> Image:
        """Return the icon as a BGRA image that is 72 pixels high."""
        png = resvg_py.svg_to_bytes(svg_string=self.svg, height=72, skip_system_fonts=True)
        return np.asarray(cv2.imdecode(np.frombuffer(bytes(png), np.uint8), cv2.IMREAD_UNCHANGED))


def strip_style_words(name: str) -> str:
    return "-".join(word.rstrip("2") for word in name.split("-") if not _STYLE_WORD.fullmatch(word))


def infer_meaning(collection: str, name: str) -> str | None:
    """Return the meaning of the icon `name`, an empty string for the unnamed class, or None if `name` is ambiguous.

    For example, `arrow-left-top` may resemble "back", so it must not be an example of the unnamed class.
    """
    if collection in LOGO_AND_EMOJI_SETS:
        return None if _MEANING_WORDS & set(name.split("-")) else ""
    for pattern, meaning in _MEANING_OVERRIDES:
        if re.match(pattern, f"{collection}:{name}"):
            return meaning
    stem = strip_style_words(name)
    if meaning := _MEANING_BY_NAME.get(name) or _MEANING_BY_NAME.get(stem):
        return meaning
    if stem.endswith(("-off", "-slash")) and not re.search("eye|thumb|mic|volume|toggle|highlight", stem):
        return ""
    return None if _MEANING_WORDS & set(stem.split("-")) else ""


def read_icon_set(iconify_directory: Path, collection: str) -> Iterator[Icon]:
    """Yield the icons of `collection`, except those with an excluded style or an ambiguous name."""
    document = json.loads((iconify_directory / "json" / f"{collection}.json").read_text("utf-8"))
    for name, icon in document["icons"].items():
        if _EXCLUDED_STYLE.search(name) or (meaning := infer_meaning(collection, name)) is None:
            continue
        properties = {"left": 0, "top": 0, "width": 16, "height": 16} | document | icon
        view_box = " ".join(str(properties[key]) for key in ("left", "top", "width", "height"))
        yield Icon(collection, name, meaning, f'<svg {_SVG_NAMESPACES} viewBox="{view_box}">{icon["body"]}</svg>')
