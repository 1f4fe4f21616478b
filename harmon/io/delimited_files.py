"""Reads delimited text files, and detects their separator and header row."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import compute
from pyarrow import csv as arrow_csv

from harmon.core.errors import InputError
from harmon.io.radiomics_exports import PYRADIOMICS_LISTING, parse_pyradiomics_listing
from harmon.io.table_header import HEADER_SEARCH_ROWS, RawTable, find_header_index
from harmon.io.table_limits import LIMITS, check_size
from harmon.io.text_files import read_text

_SEPARATORS = ",;\t|"
_BLANK_CHARACTERS = " \r\n\x1a"


class _HeaderCandidate(NamedTuple):
    """One of the first rows of a file, split with one separator."""

    cells: list[str]
    separator: str
    row_number: int
    end_offset: int


def read_delimited(path: Path, id_columns: Sequence[str]) -> RawTable:
    """The header is the row that contains ``id_columns``. It determines the separator; rows above it are skipped."""
    _check_line_count(path)
    text = read_text(path, LIMITS["bytes"])
    if PYRADIOMICS_LISTING.match(text):
        return parse_pyradiomics_listing(path, text)
    candidates = [row for separator in _SEPARATORS for row in _split_first_rows(path, text, separator)]
    candidates.sort(key=lambda row: row.row_number)
    header = candidates[find_header_index(path, [row.cells for row in candidates], id_columns)]
    # Spreadsheets also save trailing rows that are formatted but empty.
    last_line = re.compile(r"[^\r\n]*").match(text, len(text.rstrip(_BLANK_CHARACTERS + header.separator)))
    body = text[header.end_offset : last_line.end() if last_line else None].encode() + b"\n"
    del text
    line_count = max(body.count(b"\n"), body.count(b"\r"))
    check_size(path, rows=line_count, cells=line_count * len(header.cells))
    table = _parse_body(path, header, body)
    if len(table.row_numbers) < line_count:
        _check_quotes(path, header, table)
    return table


def _check_line_count(path: Path) -> None:
    row_count = 0
    with path.open("rb") as file:
        while block := file.read(1 << 22):
            row_count += len(block.translate(None, f"{_SEPARATORS} \0".encode()).split()) - 1
            check_size(path, rows=row_count - HEADER_SEARCH_ROWS)


def _split_first_rows(path: Path, text: str, separator: str) -> Iterator[_HeaderCandidate]:
    end = 0

    def iterate_lines() -> Iterator[str]:
        nonlocal end
        for line in re.finditer(r"[^\r\n]*(\r\n?|\n|$)", text):
            check_size(path, columns=text.count(separator, *line.span()))
            end = line.end()
            yield line[0]

    # With the wrong separator, a wide row is one cell that exceeds the csv module's field size limit.
    with suppress(csv.Error):
        rows = csv.reader(iterate_lines(), delimiter=separator, skipinitialspace=True)
        for number, cells in enumerate(islice(rows, HEADER_SEARCH_ROWS), 1):
            yield _HeaderCandidate(cells, separator, number, end)


def _parse_body(path: Path, header: _HeaderCandidate, body: bytes) -> RawTable:
    names, separator = [str(index) for index in range(len(header.cells))], header.separator
    invalid_rows: list[Any] = []

    def skip_invalid_row(row: Any) -> str:
        invalid_rows.append(row)
        return "skip"

    table = arrow_csv.read_csv(
        pa.BufferReader(body),
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 26),
        arrow_csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=skip_invalid_row
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    for row in invalid_rows:
        if row.text.strip(_BLANK_CHARACTERS + "\t" + separator):
            raise InputError(
                f"{path}, row {header.row_number + row.number}: has {row.actual_columns} cells under a header of "
                f"{len(names)}. Delete the row if it is a note, and quote any cell that holds {separator!r}."
            )
    row_numbers = np.delete(np.arange(len(table) + len(invalid_rows)), [row.number - 1 for row in invalid_rows])
    return RawTable(header.cells, table.columns, row_numbers + header.row_number + 1)


def _check_quotes(path: Path, header: _HeaderCandidate, table: RawTable) -> None:
    """Reject an unclosed quotation mark, which merges the following rows into one cell."""
    for name, column in zip(header.cells, table.columns, strict=True):
        contains_rows = compute.and_(
            compute.match_substring_regex(column, r"[\r\n]"),
            compute.greater_equal(compute.count_substring(column, header.separator), len(header.cells) - 1),
        )
        if (row := compute.index(contains_rows, True).as_py()) >= 0:
            raise InputError(
                f"{path}, row {table.row_numbers[row]}, column {name!r}: a quotation mark opens here and runs over "
                "the rows below. Close or delete it."
            )
