"""Small files that would unpack to many gigabytes."""

import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

from harmon.core.errors import InputError
from harmon.io.table import Table


def assert_rejected(path, message):
    with pytest.raises(InputError, match=message):
        Table.read(path, ["id"]).get_strings("id")


@pytest.mark.parametrize(
    ("repeated_chunks", "message"),
    [
        ([(b"id,a\n", 1), (b"1,2\n", 500_005)], "500,000 rows"),
        ([(b"id", 1), (b",a", 100_001), (b"\n1", 1)], "100,000 columns"),
        ([(b"id", 1), (b",a", 1000), (b"\n", 400_000), (b"1", 1)], "200,000,000 cells"),
        ([(b"id\n", 1), (b"x", 100_000), (b"\n1", 100_000)], "row 2, column 'id': has 100,000 characters"),
    ],
)
def test_csv_limits(tmp_path, repeated_chunks, message):
    (tmp_path / "t.csv").write_bytes(b"".join(chunk * count for chunk, count in repeated_chunks))
    assert_rejected(tmp_path / "t.csv", message)


@pytest.mark.parametrize(("cell", "message"), [("A1048576", "500,000 rows"), ("XFD2000", "20,000,000 cells")])
def test_workbook_limits_count_the_bounding_box(tmp_path, cell, message):
    workbook = openpyxl.Workbook()
    workbook.active["A1"], workbook.active["A2"], workbook.active[cell] = "id", 1, 1
    workbook.save(tmp_path / "t.xlsx")
    assert_rejected(tmp_path / "t.xlsx", message)


def test_workbook_limits_count_each_use_of_a_shared_string(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w") as workbook:
        workbook.writestr("xl/sharedStrings.xml", f"<sst><si><t>id</t></si><si><t>{'x' * 32_000}</t></si></sst>")
        workbook.writestr("xl/worksheets/sheet1.xml", '<row><c t="s"><v>1</v></c></row>' * 40_000)
    assert_rejected(tmp_path / "t.xlsx", "1,000,000,000 bytes")


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pa.nulls(500_001, pa.int8()), "500,000 rows"),
        (pa.DictionaryArray.from_arrays(np.zeros(400_000, "int32"), ["x" * 100_000]), "2,000,000,000 bytes"),
        (pa.array([[1, 2]]), "not text or numbers"),
    ],
)
def test_parquet_limits(tmp_path, column, message):
    parquet.write_table(pa.table({"id": column}), tmp_path / "t.parquet", store_schema=False)
    assert_rejected(tmp_path / "t.parquet", message)
