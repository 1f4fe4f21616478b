"""Shortens user-supplied labels to fit a figure."""

import re
from collections.abc import Iterable
from functools import cache
from unicodedata import east_asian_width

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import TextToPath

from harmon.report.text import ADAPTS_SUFFIX

FONT_SIZE = 9
_POINTS_PER_INCH = 72


def shorten_label(label: str, max_inches: float = 3.8) -> str:
    """Elide the middle of ``label`` if it is wider than ``max_inches``, and replace characters that XML forbids."""
    shortened = label = re.sub(r"[\x00-\x1f\ufffe\uffff]", " ", label)
    half_length = min(len(label) // 2, 100)
    while half_length > 1 and measure_max_width([shortened]) > max_inches:
        half_length -= 1
        shortened = f"{label[:half_length]}…{label[-half_length:]}"
        shortened += ADAPTS_SUFFIX if ADAPTS_SUFFIX in label and ADAPTS_SUFFIX not in shortened else ""
    return shortened


def measure_max_width(labels: Iterable[str]) -> float:
    """Return the width in inches. Summing character widths is much faster than laying out the text."""
    return max((sum(map(_measure_character, label)) for label in labels), default=0) / _POINTS_PER_INCH


@cache
def _measure_character(character: str) -> float:
    if east_asian_width(character) in "WF":  # Not in the font: the browser substitutes a square glyph.
        return FONT_SIZE
    text_to_path, font = TextToPath(), FontProperties(size=FONT_SIZE)
    once, twice = (text_to_path.get_text_width_height_descent(f"|{character * n}|", font, False)[0] for n in (1, 2))
    return twice - once
