"""Parsing of the per-row metadata that harmonizers accept."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from harmon.core.arrays import BoolArray, Columns, FloatArray, IndexArray, StringArray
from harmon.core.errors import InputError, format_values
from harmon.statistics.missing_values import flag_missing, is_text

type Label = str | int | float
type TableLike = pd.DataFrame | Mapping[str, Any] | ArrayLike


@dataclass(frozen=True)
class RowMetadata:
    sites: StringArray
    covariates: Columns
    descriptors: Columns
    groupings: Columns

    def take(self, rows: IndexArray | BoolArray) -> Self:
        tables = (self.covariates, self.descriptors, self.groupings)
        return type(self)(self.sites[rows], *({name: table[name][rows] for name in table} for table in tables))


def to_label(value: object) -> str:
    """Convert ``value`` to a string, so that 1, 1.0 and "1" are one label. A missing value becomes ""."""
    if pd.isna(value):
        return ""
    return str(int(value)) if isinstance(value, float | np.floating) and value.is_integer() else str(value)


def to_labels(values: ArrayLike) -> StringArray:
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if is_text(array):
        return array
    codes, unique_values = pd.factorize(array.ravel(), use_na_sentinel=False)
    return np.array([to_label(value) for value in unique_values], dtype=str)[codes].reshape(array.shape)


def to_numbers(column: NDArray[Any], context: str) -> FloatArray:
    """Convert a column that was numeric in training. ``context`` names the column in the error message."""
    try:
        return np.where(column == "", "nan", column).astype(np.float64) if is_text(column) else column
    except ValueError as error:
        raise InputError(f"{context} must be numeric ({error}). Correct that value.") from error


def parse_sites(sites: ArrayLike, row_count: int) -> StringArray:
    labels = to_labels(sites)
    if labels.shape not in ((row_count,), (row_count, 1)):
        raise InputError(f"sites has shape {labels.shape}, but X has {row_count} rows. Pass one site per row.")
    reject_missing(labels, "sites")
    return labels.ravel()


def parse_columns(table: TableLike | None, argument: str, row_count: int | None = None) -> Columns:
    """Convert numeric columns to float64 and all others to strings. The columns of an array are named by index."""
    if table is None:
        return {}
    raw_columns: Any = table
    if not isinstance(table, pd.DataFrame | Mapping):
        raw_columns = pd.DataFrame(table)
        raw_columns.columns = range(raw_columns.shape[1])
    columns = {str(name): _parse_column(values) for name, values in raw_columns.items()}
    if len(columns) < len(raw_columns.keys()):
        raise InputError(f"{argument} has duplicate column names: {format_values(raw_columns)}. Make them unique.")
    for name, column in columns.items():
        row_count = column.size if row_count is None else row_count
        if column.shape != (row_count,):
            raise InputError(f"{argument} {name!r} has shape {column.shape} for {row_count} rows. Pass one per row.")
    return columns


def _parse_column(values: Any) -> NDArray[Any]:
    if isinstance(getattr(values, "dtype", None), pd.CategoricalDtype):
        return to_labels(values)
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if array.dtype.kind in "fiub":
        return array.astype(np.float64, copy=False)
    if array.dtype.kind == "O" and all(isinstance(value, Real) for value in array[~pd.isna(array)]):
        return np.where(pd.isna(array), np.nan, array).astype(np.float64)
    return to_labels(array)


def compute_canonical_order(X: FloatArray, *tables: Columns) -> IndexArray:
    """Order the rows by their values alone, so that seeded draws are independent of the input order."""
    rows = np.ascontiguousarray(X).view(f"V{X.itemsize * X.shape[1]}").ravel()
    keys = [table[name] for table in tables for name in sorted(table)]
    return np.lexsort([np.unique(rows, return_inverse=True)[1], *reversed(keys)])


def reject_missing(column: NDArray[Any], context: str) -> None:
    if len(rows := np.flatnonzero(flag_missing(column))):
        raise InputError(f"{context} has no value in rows {format_values(rows)} (counted from 0). Fill or drop them.")


def get_column(columns: Columns, name: str, argument: str) -> NDArray[Any]:
    if name not in columns:
        raise InputError(f"{argument} has no column {name!r}; it has {format_values(columns) or 'none'}. Add it.")
    return columns[name]
