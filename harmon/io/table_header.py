"""Finds a table's header among the first rows of its file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from harmon.core.arrays import IndexArray
from harmon.core.errors import InputError, suggest_name
from harmon.core.labels import normalize_label
from harmon.io.table_limits import check_size

HEADER_SEARCH_ROWS = 30
SLICER_COLUMNS = ("Image type", "Feature Class", "Feature Name")


class RawTable(NamedTuple):
    header: list[str]
    columns: list[Any]
    """Arrow arrays."""
    row_numbers: IndexArray
    """One-based, as an editor or spreadsheet displays them."""


def contains_names(row: Sequence[str], names: Sequence[str]) -> bool:
    return {normalize_label(name) for name in names} <= {normalize_label(cell) for cell in row if len(cell) < 1000}


def is_header(row: Sequence[str], id_columns: Sequence[str]) -> bool:
    return contains_names(row, id_columns) or contains_names(row[:4], SLICER_COLUMNS)


def find_header_index(source: Path | str, rows: Sequence[Sequence[str]], id_columns: Sequence[str]) -> int:
    """Of the ``rows`` that contain all ``id_columns``, return the index of the one with the most alphabetic cells."""
    check_size(source, columns=max(map(len, rows), default=0))
    if not any(cell.strip() for row in rows for cell in row):
        raise InputError(f"{source}: is empty. It needs a header and one row per scan.")
    word_counts = [sum(any(map(str.isalpha, cell)) for cell in row) for row in rows]
    ranked_indices = sorted(range(len(rows)), key=lambda index: -word_counts[index])
    index = next((index for index in ranked_indices if is_header(rows[index], id_columns)), None)
    if index is None:
        header = [cell[:100] for cell in rows[ranked_indices[0]]]
        missing = next(name for name in id_columns if not contains_names(rows[ranked_indices[0]], [name]))
        raise InputError(f"{source}: has no id column {missing!r}. {suggest_name(missing, header)}")
    return index
