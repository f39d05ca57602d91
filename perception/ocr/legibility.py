"""Detects text in a script that the recognizer has no characters for, such as Hangul, Cyrillic, Thai or Arabic.

The line detector finds such text, and the recognizer returns nothing for it, or a few look-alike characters.
"""

from collections.abc import Sequence

from perception.ocr.text_lines import TextLine, is_cjk
from perception.scaled_image import ScaledImage
from perception.screen import Box

_MIN_CONFIDENCE = 0.9
_MIN_ASPECT_RATIO = 1.4  # a narrower region may be an icon
_MIN_COVERAGE = 0.5  # of a region's width, by the recognized characters at their usual width
_MIN_ILLEGIBLE_COUNT = 2
_MIN_ILLEGIBLE_RATIO = 0.55  # of the regions; logos, photos and the rows of a keyboard reach about 0.5


def has_illegible_script(screenshot: ScaledImage, regions: Sequence[Box], lines: Sequence[TextLine]) -> bool:
    """Return whether `lines` leave much of the detected text `regions` unrecognized."""
    regions = [region for region in regions if region.width >= _MIN_ASPECT_RATIO * region.height]
    regions = [region for region in regions if not screenshot.is_in_status_bar(region)]
    confident_lines = [line for line in lines if line.confidence >= _MIN_CONFIDENCE]
    illegible_count = sum(not _is_legible(region, confident_lines) for region in regions)
    return illegible_count >= max(_MIN_ILLEGIBLE_COUNT, _MIN_ILLEGIBLE_RATIO * len(regions))


def _is_legible(region: Box, lines: Sequence[TextLine]) -> bool:
    recognized_width = sum(
        min(line.box.width, line.box.height * sum(1.2 if is_cjk(character) else 0.8 for character in line.text))
        for line in lines
        if region.contains(line.box.center)
    )
    return recognized_width >= _MIN_COVERAGE * (region.width - region.height / 2)
