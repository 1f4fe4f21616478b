"""Reads the header and the cells of a CSV, TSV, Excel or Parquet file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from harmon.core.errors import InputError
from harmon.io.delimited_files import read_delimited
from harmon.io.numbers import cast_to_strings
from harmon.io.table_header import RawTable, find_header_index
from harmon.io.table_limits import LIMITS, check_size
from harmon.io.text_files import guard_file_read
from harmon.io.workbook_files import read_sheet_names, read_workbook

_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_SUFFIX_HINTS = dict.fromkeys((".xls", ".xlsb", ".ods", ".numbers", ".sav", ".dta"), "Save the sheet as .xlsx or .csv.")
_SUFFIX_HINTS |= dict.fromkeys((".zip", ".gz"), "Unpack it first.")
_SUFFIX_HINTS[".json"] = "Export a CSV file: PyRadiomics does so with --format csv."


def read_raw_table(path: Path, id_columns: Sequence[str], sheet: str | None) -> RawTable:
    suffix = path.suffix.lower()
    if suffix in _SUFFIX_HINTS:
        raise InputError(f"{path}: {suffix} files are not read. {_SUFFIX_HINTS[suffix]}")
    if sheet and suffix not in _WORKBOOK_SUFFIXES:
        raise InputError(f"{path}: is not a workbook, so it has no sheet {sheet!r}. Remove sheet.")
    with guard_file_read(path, LIMITS["bytes"]):
        try:
            if suffix in _WORKBOOK_SUFFIXES:
                return read_workbook(path, id_columns, sheet)
            return _read_parquet(path, id_columns) if suffix == ".parquet" else read_delimited(path, id_columns)
        except (pa.ArrowException, UnicodeError) as error:
            raise InputError(f"{path}: cannot be read as a table ({error}). Save it again as .csv or .xlsx.") from error


def list_sheets(path: Path) -> list[str]:
    with guard_file_read(path, LIMITS["bytes"]):
        return read_sheet_names(path) if path.suffix.lower() in _WORKBOOK_SUFFIXES else []


def _read_parquet(path: Path, id_columns: Sequence[str]) -> RawTable:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        check_size(path, rows=file.metadata.num_rows, columns=file.metadata.num_columns)
        groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
        row_count = sum(group.num_rows for group in groups)
        byte_count = sum(group.total_byte_size for group in groups)
        check_size(path, rows=row_count, cells=row_count * len(file.schema), bytes=byte_count)
        find_header_index(path, [file.schema_arrow.names], id_columns)
        string_fields = [field for field in file.schema_arrow if not pa.types.is_primitive(field.type)]
        for field in string_fields:
            cast_to_strings(str(path), field.name, pa.nulls(0, field.type))
        # A dictionary-encoded string can repeat in any number of rows, so the size is known only after decoding.
        decoded_size = 0
        for batch in file.iter_batches(64, columns=[field.name for field in string_fields], use_threads=False):
            columns = zip(batch.schema.names, batch.columns, strict=True)
            decoded_size += sum(cast_to_strings(str(path), *column).nbytes for column in columns)
            check_size(path, bytes=decoded_size)
        table = file.read()
    table.validate(full=True)
    return RawTable(table.column_names, table.columns, np.arange(len(table)) + 1)
