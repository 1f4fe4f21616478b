"""Converts the exports of PyRadiomics, 3D Slicer and LIFEx to one row per region and one column per feature."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from harmon.core.errors import InputError
from harmon.core.labels import canonicalize_label, normalize_label
from harmon.io.export import to_columns
from harmon.io.numbers import cast_to_strings
from harmon.io.table_header import SLICER_COLUMNS, RawTable, contains_names
from harmon.io.table_limits import check_size

PYRADIOMICS_LISTING = re.compile(r"Case-(\d+)_(.+?): ?(.*)")

_PYRADIOMICS_METADATA = re.compile(r"diagnostics_|general_info_|^(image|mask|reader|label|label_channel|segment)$")
_LIFEX_MARKER = re.compile(r"info_(patient|series|nameofroi)|params_(numberofgrey|binsize|.spatial)|ibsi:")
# Besides its settings, LIFEx writes positions as x, y and z, and one value for each layer of a rim.
_LIFEX_METADATA = re.compile(
    r"(^|_)(info|params|check)_|timeposition|zlocation|featureresults|(based|histogram)\W?rim_"
    r"|morphological_(max\w*coor(dinates)?|centroid|(weighted)?cent(er|re)ofmass)(\W|ibsi|$)"
)


def find_metadata_columns(names: Sequence[str]) -> set[str]:
    """Return the ``names`` of columns that describe the extraction and are not features."""
    canonical = {name: canonicalize_label(name) for name in names}
    is_lifex = any(map(_LIFEX_MARKER.search, canonical.values()))
    patterns = [_PYRADIOMICS_METADATA, _LIFEX_METADATA] if is_lifex else [_PYRADIOMICS_METADATA]
    return {name for name in names if any(pattern.search(canonical[name]) for pattern in patterns)}


def parse_pyradiomics_listing(path: Path, text: str) -> RawTable:
    """Parse PyRadiomics' default format of one line per value. Runs append to one file and restart at case 1."""
    cases: list[dict[str, str]] = []
    first_lines, current_case = [], None
    for line_number, line in enumerate(text.splitlines(), 1):
        if match := PYRADIOMICS_LISTING.fullmatch(line):
            case, name, value = match.groups()
            if case != current_case or name in cases[-1]:
                cases.append({})
                first_lines.append(line_number)
            current_case, cases[-1][name] = case, value
        elif line.strip():
            raise InputError(f"{path}, row {line_number}: is not like 'Case-1_name: value'. Extract with --format csv.")
    column_count = len(set().union(*cases))
    check_size(path, columns=column_count, cells=column_count * len(cases))
    columns = to_columns(cases)
    return RawTable(list(columns), [pa.array(cells, pa.string()) for cells in columns.values()], np.array(first_lines))


def transpose_slicer_table(source: str, table: RawTable, id_columns: Sequence[str]) -> RawTable:
    """Transpose a 3D Slicer export, which has a row per feature and a column per segment. Other tables pass through."""
    if not contains_names(table.header[:4], SLICER_COLUMNS) or not table.columns:
        return table
    check_size(source, columns=len(table.row_numbers))
    strings = [cast_to_strings(source, *column).to_pylist() for column in zip(table.header, table.columns, strict=True)]
    name_indices = [list(map(normalize_label, table.header)).index(normalize_label(name)) for name in SLICER_COLUMNS]
    name_parts = zip(*(strings[index] for index in name_indices), strict=True)
    segments = [index for index in range(max(name_indices) + 1, len(strings)) if table.header[index].strip()]
    columns = [[table.header[index] for index in segments], *zip(*(strings[index] for index in segments), strict=True)]
    feature_names = ["_".join(filter(None, map(str.strip, parts))) for parts in name_parts]
    header = [id_columns[0] if id_columns else "segment", *feature_names]
    return RawTable(header, [pa.array(cells, pa.string()) for cells in columns], np.array(segments, dtype=np.intp) + 1)
