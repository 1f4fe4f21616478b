"""The content that a section yields. All text is plain: ``block.html`` escapes it, and renders each ``kind``."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from harmon.report.plotting.panels import PanelGrid


class FormattedNumber(NamedTuple):
    """A table entry that displays ``text`` and sorts by ``value``."""

    text: str
    value: float

    def __str__(self) -> str:
        return self.text


type TableRow = dict[str, str | FormattedNumber]


@dataclass(frozen=True)
class TableBlock:
    kind = "table"
    title: str
    rows: Sequence[TableRow]
    note: str = ""
    collapsed: bool = False


class Plot(NamedTuple):
    panels: PanelGrid
    title: str
    note: str


class FigureBlock[**P]:
    """The figure that ``plot(*args, **kwargs)`` returns. The page calls it, so that an error affects no other block.

    ``name`` is the stem of the SVG file. If there is nothing to draw, ``plot`` returns a paragraph instead.
    """

    def __init__(self, name: str, plot: Callable[P, Plot | str], *args: P.args, **kwargs: P.kwargs) -> None:
        self.name, self.create_plot = name, lambda: plot(*args, **kwargs)


@dataclass(frozen=True)
class ListBlock:
    kind = "list"
    title: str
    entries: Sequence[str]


class Conclusion(NamedTuple):
    question: str
    answer: str
    explanation: str


@dataclass(frozen=True)
class ConclusionsBlock:
    kind = "conclusions"
    conclusions: Sequence[Conclusion]
    cautions: Sequence[str]


type Blocks = Iterator[str | TableBlock | FigureBlock[...] | ListBlock | ConclusionsBlock]
"""A string is a paragraph, and an empty one is omitted."""
