"""Reads a sheet of an Excel workbook."""

import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from harmon.core.errors import InputError, format_values, suggest_name
from harmon.core.labels import format_cell, normalize_label
from harmon.io.table_header import HEADER_SEARCH_ROWS, RawTable, find_header_index, is_header
from harmon.io.table_limits import WORKBOOK_LIMITS, check_size

_FILLED_CELL = re.compile(rb"""[<:]c\s[^<>]*?\br=["']([A-Za-z]{1,9})(\d{1,12})[^<>]*+(?<!/)>""")
_SHARED_STRING = re.compile(rb"""t=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d{1,12})""")
_COMMA_NUMBER = re.compile(r"-?\d+,\d+")
_UNCONVERTED_NUMBER = re.compile(r"-?0[.,]\d{3,}")


def read_sheet_names(path: Path) -> list[str]:
    with _open_workbook(path) as workbook:
        return workbook.sheet_names


def read_workbook(path: Path, id_columns: Sequence[str], sheet: str | None) -> RawTable:
    """Read ``sheet``, or by default the sheet that contains ``id_columns``."""
    with _open_workbook(path) as workbook:
        names = [n for n in workbook.sheet_names if sheet is None or normalize_label(n) == normalize_label(sheet)]
        if not names:
            raise InputError(f"{path}: has no sheet {sheet!r}. {suggest_name(sheet, workbook.sheet_names)}")
        sheets = {name: workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        previews = {name: sheets[name].to_python(skip_empty_area=False, nrows=HEADER_SEARCH_ROWS) for name in names}
        first_rows = {name: [list(map(format_cell, row)) for row in rows] for name, rows in previews.items()}
        matches = [name for name, rows in first_rows.items() if any(is_header(row, id_columns) for row in rows)]
        if len(matches) > 1:
            raise InputError(
                f"{path}: the sheets {format_values(matches)} all have the id column. In the study file, name one with "
                "sheet: next to table:, or save it as a separate file."
            )
        name = matches[0] if matches else max(names, key=lambda name: sheets[name].height * sheets[name].width)
        index = find_header_index(path, first_rows[name], id_columns)
        body = sheets[name].to_python(skip_empty_area=False)[index + 1 :]
    columns = [_to_arrow_column(cells) for cells in zip_longest(*body, fillvalue="")]
    return RawTable(first_rows[name][index], columns, np.arange(len(body)) + index + 2)


def _to_arrow_column(cells: Sequence[Any]) -> Any:
    """Keep numeric cells as float64, so that decimal commas in other columns do not affect them."""
    numbers = [cell for cell in cells if isinstance(cell, float)]
    has_fractions = not all(map(float.is_integer, numbers))
    if has_fractions and len(numbers) + cells.count("") == len(cells):
        return pa.array([None if cell == "" else cell for cell in cells], pa.float64())
    texts = list(map(format_cell, cells))
    # When Excel opens a CSV with the other decimal separator, it leaves 0.567 as text and turns 1.234 into 1234.
    # The suffix makes such cells invalid if the column is read as numbers.
    if has_fractions or any(abs(number) >= 1000 for number in numbers):
        suspect = _COMMA_NUMBER if has_fractions else _UNCONVERTED_NUMBER
        texts = [f"{t} (text among numbers that Excel may have misread)" if suspect.fullmatch(t) else t for t in texts]
    return pa.array(texts, pa.string())


@contextmanager
def _open_workbook(path: Path) -> Iterator[CalamineWorkbook]:
    try:
        _check_unpacked_size(path)
        with CalamineWorkbook.from_path(path) as workbook:
            yield workbook
    except InputError:
        raise
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise InputError(
            f"{path}: cannot be read as a workbook ({error}). Save it again as .xlsx, without a password."
        ) from error


def _check_unpacked_size(path: Path) -> None:
    """Calamine allocates the bounding box of a sheet's cells, and copies a shared string into each that uses it."""
    with zipfile.ZipFile(path) as archive:
        size, cell_count = sum(member.file_size for member in archive.infolist()), 0
        check_size(path, WORKBOOK_LIMITS, bytes=size)
        shared_string_files = [name for name in archive.namelist() if name.lower().endswith("sharedstrings.xml")]
        blocks = (block for name in shared_string_files for block in _read_blocks(archive, name))
        lengths = np.diff([0, *_find_string_ends(blocks)]).tolist()
        for name in archive.namelist():
            row_count = column_count = filled_count = 0
            for block in _read_blocks(archive, name) if name.endswith(".xml") else ():
                if references := _FILLED_CELL.findall(block):
                    letters, numbers = {cell[0] for cell in references}, {cell[1] for cell in references}
                    row_count = max(row_count, *map(int, numbers))
                    column_count = max(column_count, *map(_parse_column_letters, letters))
                # The r attribute (the cell reference) is optional, so closing tags are counted too.
                filled_count += block.count(b"</c>") + block.count(b":c>")
                size += sum(lengths[index] for index in map(int, _SHARED_STRING.findall(block)) if index < len(lengths))
                total_cells = cell_count + max(filled_count, row_count * column_count)
                check_size(path, WORKBOOK_LIMITS, rows=row_count, cells=total_cells, bytes=size)
            cell_count += max(filled_count, row_count * column_count)


def _read_blocks(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    """Yield the member ``name`` in blocks of about 4 MB, split before a closing tag where there is one."""
    remainder = b""
    with archive.open(name) as member:
        while block := member.read(1 << 22):
            head, tag_start, tail = (remainder + block).rpartition(b"</")
            head, remainder = (head, tag_start + tail) if head else (tag_start + tail, b"")
            yield head
    yield remainder


def _find_string_ends(blocks: Iterable[bytes]) -> Iterator[int]:
    offset = 0
    for block in blocks:
        yield from (offset + end.end() for end in re.finditer(rb"</(?:\w+:)?si>|<(?:\w+:)?si/>", block))
        offset += len(block)


def _parse_column_letters(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters.upper())))
