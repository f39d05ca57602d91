"""Generates text assertions whose truth a uiautomator dump decides. It imports nothing of the product's perception."""

import random
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from PIL import Image

MAX_CASES_PER_KIND = 8  # for each screen
MAX_TEXT_LENGTH = 60
_SYSTEM_BAR_ID = re.compile(r"com\.android\.systemui:id/(status_bar|navigation_bar_frame|nav_buttons)$")
_SUPPORTED_TEXT = re.compile(r"[ -~\u00a0-\u017f\u2010-\u2027\u3000-\u303f\u4e00-\u9fff\uff01-\uff5e]+")


class DumpText(NamedTuple):
    text: str
    bounds: tuple[int, int, int, int]
    source: str  # content, field, system_bar, keyboard or description


class Case(NamedTuple):
    screen: str  # <package>/<file stem>
    kind: str  # present, absent, spanning, system bar, gone, not gone
    text: str

    @property
    def is_true(self) -> bool:
        return self.kind in ("present", "gone")

    @property
    def asserts_absence(self) -> bool:
        return self.kind in ("gone", "not gone")


def get_screen_name(screenshot_path: Path) -> str:
    return f"{screenshot_path.parent.name}/{screenshot_path.stem}"


def read_dump_texts(screenshot_path: Path) -> list[DumpText]:
    """Return every text and description in the dump of a screenshot, in document order."""
    with Image.open(screenshot_path) as image:
        width, height = image.size

    def iter_texts(node: ElementTree.Element, source: str) -> Iterator[DumpText]:
        left, top, right, bottom = map(int, re.findall(r"-?\d+", node.get("bounds", "0 0 0 0")))
        bounds = max(left, 0), max(top, 0), min(right, width), min(bottom, height)
        if _SYSTEM_BAR_ID.match(node.get("resource-id", "")) and bottom - top < height / 10:
            source = "system_bar"
        elif re.search("inputmethod|keyboard", node.get("package", "")):
            source = "keyboard"
        is_field = node.get("class", "").endswith(("EditText", "AutoCompleteTextView"))
        for name in ("text", "content-desc", "hint"):
            if text := " ".join(node.get(name, "").split()):
                own_source = "description" if name != "text" else "field" if is_field else "content"
                yield DumpText(text, bounds, own_source if source == "content" else source)
        for child in node:
            yield from iter_texts(child, source)

    return list(iter_texts(ElementTree.parse(screenshot_path.with_suffix(".xml")).getroot(), "content"))


def generate_cases(texts_by_screen: dict[str, list[DumpText]]) -> list[Case]:
    """Return the cases of every screen. They depend only on the dumps, because each screen seeds its own sample."""
    labels_by_screen = {screen: _select_labels(texts) for screen, texts in texts_by_screen.items()}
    all_labels = sorted({label.text for labels in labels_by_screen.values() for label in labels})
    cases = []
    for screen, texts in texts_by_screen.items():
        generator, labels, app = random.Random(screen), labels_by_screen[screen], screen.split("/")[0]
        dump_keys = [_get_key(text.text) for text in texts]
        app_keys = [_get_key(text.text) for text in texts if text.source != "system_bar"]
        # Texts from other screens of the same app resemble this screen's texts more than random ones do.
        app_labels = {
            label.text for name, others in labels_by_screen.items() if name.startswith(f"{app}/") for label in others
        }
        foreign_labels = _sample(generator, _exclude_occurring(app_labels, dump_keys), MAX_CASES_PER_KIND // 2)
        foreign_labels += _exclude_occurring(generator.sample(all_labels, MAX_CASES_PER_KIND // 2), dump_keys)
        joined_labels = [f"{first.text} {second.text}" for first, second in pairwise(labels) if _is_near(first, second)]
        bar_texts = [text.text for text in texts if text.source == "system_bar"]
        bar_texts += [part for text in bar_texts for part in re.findall(r"\d+", text)]
        shown_labels = _sample(generator, [label.text for label in labels], MAX_CASES_PER_KIND)
        texts_by_kind = {
            "present": shown_labels,
            "not gone": shown_labels,
            "absent": foreign_labels,
            "gone": foreign_labels,
            "spanning": _sample(generator, _exclude_occurring(joined_labels, dump_keys), MAX_CASES_PER_KIND // 2),
            "system bar": _exclude_occurring(bar_texts, app_keys),
        }
        cases += [Case(screen, kind, text) for kind, group in texts_by_kind.items() for text in dict.fromkeys(group)]
    return cases


def _select_labels(texts: Sequence[DumpText]) -> list[DumpText]:
    """Return the app's texts that have an area on the screen and at least two Latin or Chinese characters or digits."""
    return [
        text
        for text in texts
        if text.source == "content"
        and text.bounds[2] > text.bounds[0]
        and text.bounds[3] > text.bounds[1]
        and len(text.text) <= MAX_TEXT_LENGTH
        and len(_get_key(text.text)) >= 2
        and _SUPPORTED_TEXT.fullmatch(text.text)
    ]


def _get_key(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


def _exclude_occurring(texts, keys: Sequence[str]) -> list[str]:
    """Return the `texts` whose letters and digits occur in none of `keys`, so that they are clearly absent."""
    return [text for text in sorted(texts) if not any(_get_key(text) in key for key in keys)]


def _is_near(first: DumpText, second: DumpText) -> bool:
    """Return whether `second` is within two of its heights below or beside `first`."""
    return abs(second.bounds[1] - first.bounds[3]) < 2 * (second.bounds[3] - second.bounds[1])


def _sample(generator: random.Random, texts, count: int) -> list[str]:
    unique_texts = sorted(set(texts))
    return generator.sample(unique_texts, min(count, len(unique_texts)))
