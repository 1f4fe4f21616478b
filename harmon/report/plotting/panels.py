"""The style and layout of all figures, and deterministic SVG output."""

import io
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.figure
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from harmon.core.arrays import BoolArray, IndexArray, StringArray
from harmon.report.plotting.labels import FONT_SIZE, measure_max_width, shorten_label

BLUE, ORANGE, GREY, BLACK = "#0072b2", "#d55e00", "#8a929b", "#1c2530"
PALETTE = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#8c510a", "#a6b727", BLACK, "#f4a6a0")
_WIDTH = 10
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "harmon",
    "text.parse_math": False,
    "text.hinting": "none",
    "font.size": FONT_SIZE,
    "axes.titlesize": 10,
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "legend.frameon": False,
    "lines.linewidth": 1.4,
}


@contextmanager
def use_report_style() -> Iterator[None]:
    with matplotlib.style.context(_STYLE, after_reset=True), warnings.catch_warnings():
        # The SVG stores text as text, so the browser supplies a font for missing glyphs.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


class PanelGrid:
    """A grid of axes, sized in inches. ``y_labels`` label the y axis; ``legend`` maps labels to colours."""

    def __init__(
        self,
        count: int = 1,
        *,
        columns: int = 4,
        height: float = 2.6,
        y_labels: Sequence[str] = (),
        line_height: float = 0.23,
        legend: dict[str, str] | None = None,
    ) -> None:
        legend, columns = legend or {}, min(columns, count)
        rows, height = -(-count // columns), line_height * len(y_labels) + 0.1 if y_labels else height
        entries = list(map(shorten_label, legend))
        y_labels = [shorten_label(label, 5.5 if count == 1 else 3.8) for label in y_labels]
        per_line = max(1, int((_WIDTH - 0.4) / (measure_max_width(entries) + 0.6)))
        top, left = 0.3 + 0.21 * -(-len(legend) // per_line), measure_max_width(y_labels) + 0.25 if y_labels else 0.7
        spacing, total_height = 0.3 if y_labels else 0.75, top + rows * (height + 0.85) - 0.3
        max_width = _WIDTH if y_labels or count == 1 else 4.2
        self.width = width = min((_WIDTH - left - 0.2 + spacing) / columns - spacing, max_width)
        self._figure = figure = matplotlib.figure.Figure((_WIDTH, total_height))
        self.axes: list[Axes] = []
        for row, column in (divmod(index, columns) for index in range(count)):
            x, y = left + column * (width + spacing), total_height - top - height - row * (height + 0.85)
            self.axes.append(figure.add_axes((x / _WIDTH, y / total_height, width / _WIDTH, height / total_height)))
            self.axes[-1].locator_params(nbins=5)
        for axes in self.axes if y_labels else ():
            axes.set(ylim=(len(y_labels) - 0.4, -0.6), yticks=[])
            axes.hlines(range(len(y_labels)), 0, 1, "#e8ebee", lw=0.6, zorder=0, transform=axes.get_yaxis_transform())
        for index, label in enumerate(y_labels):
            transform = self.axes[0].get_yaxis_transform()
            self.axes[0].text(-0.08 / width, index, label, ha="right", va="center", transform=transform)
        if legend:
            handles = [Line2D([], [], color=colour, lw=5) for colour in legend.values()]
            figure.legend(handles, entries, loc="upper center", ncols=per_line, handlelength=1, borderaxespad=0)

    def to_svg(self) -> bytes:
        buffer = io.BytesIO()
        self._figure.savefig(buffer, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
        return buffer.getvalue()


def assign_colours(labels: Sequence[str]) -> dict[str, str]:
    return dict(zip(labels, PALETTE, strict=False))


def group_by_colour(labels: StringArray) -> tuple[dict[str, str], dict[str, BoolArray]]:
    """Return a legend, and the row mask of each colour. The most frequent ``labels`` get a colour; others are grey."""
    frequent = sorted(label for label, _ in Counter(sorted(labels.tolist())).most_common(len(PALETTE)))
    legend = assign_colours(frequent)
    masks = {colour: labels == label for label, colour in legend.items()}
    if (is_other := ~np.isin(labels, frequent)).any():
        return legend | {"all others": GREY}, {GREY: is_other} | masks
    return legend, masks


def draw_segments(axes: Axes, x: Any, y: Any, **style: Any) -> None:
    """Draw each row of ``x`` and ``y`` as a line. One path is much faster than many, and gives a smaller file."""
    x, y = (np.pad(np.array(v, float), [(0, 0), (0, 1)], constant_values=np.nan) for v in np.broadcast_arrays(x, y))
    axes.plot(x.ravel(), y.ravel(), solid_capstyle="butt", **style)


def sample_indices(length: int, max_count: int) -> IndexArray:
    """Return at most ``max_count`` evenly spaced indices below ``length``."""
    return np.linspace(0, length - 1, min(length, max_count)).round().astype(np.intp)
