"""Parses numbers from string cells, with missing-value markers, decimal commas and thousands separators."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import compute

from harmon.core.arrays import BoolArray, FloatArray
from harmon.core.errors import InputError

# Matched in lower case. Spreadsheet errors are localized: #DIV/0!, #WERT!, #N/A, #NV.
MISSING_PATTERN = r"^(|na|n/a|n\.a\.?|nan|null|<na>|--|\.|\?|#[^\s\d]+0?[!?]|#n/?[a-z])$"
# These mark a missing value only in numeric columns, since they are valid labels ("treatment: none").
_MISSING_NUMBER = MISSING_PATTERN + r"|^(none|missing|unknown|[-\x{2013}\x{2014}]|-nan|[-+]?(inf|infinity|\x{221e}))$"
_SPACE = r"[ '\x{a0}\x{2009}\x{202f}\x{2019}]"
_SPACED_THOUSANDS = rf"^[+-]?[1-9]\d{{0,2}}({_SPACE}\d{{3}})+([.,]\d+)?$"
_EXPONENT = r"(e[+-]?\d+)?$"
_POINT_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+|[1-9]\d{0,2}(,\d{3})+(\.\d*)?)" + _EXPONENT
_COMMA_NUMBER = r"^[+-]?(\d+,?\d*|,\d+|[1-9]\d{0,2}(\.\d{3})+(,\d*)?)" + _EXPONENT


class ParsedNumbers(NamedTuple):
    values: FloatArray
    """NaN where a cell is missing, invalid or ambiguous."""
    invalid: BoolArray
    ambiguous: BoolArray
    """True for a cell such as 1,234 when the other cells do not determine the decimal separator."""


def cast_to_strings(source: str, name: str, column: Any) -> Any:
    """Cast an Arrow column to a chunked string array, with "" for a missing value."""
    try:
        text = compute.fill_null(compute.cast(column, pa.string()), "")
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as error:
        raise InputError(f"{source}, column {name!r}: holds {column.type}, not text or numbers. Drop it.") from error
    return text if isinstance(text, pa.ChunkedArray) else pa.chunked_array([text])


def infer_decimal_example(cells: Any) -> list[str]:
    """Return a list of one number with the decimal separator that most ``cells`` require, or [] for a tie."""
    margin = np.count_nonzero(_match_cells(cells, _POINT_NUMBER)) - np.count_nonzero(_match_cells(cells, _COMMA_NUMBER))
    return ["0.5" if margin > 0 else "0,5"] if margin else []


def parse_numbers(cells: Any) -> ParsedNumbers:
    """Parse all ``cells`` with one decimal separator: the one that more of them require."""
    zeros = np.zeros(len(cells), dtype=bool)
    try:
        return ParsedNumbers(_to_finite(compute.if_else(compute.equal(cells, ""), None, cells)), zeros, zeros)
    except pa.ArrowInvalid:
        text = compute.utf8_lower(compute.utf8_trim_whitespace(compute.replace_substring(cells, "\u2212", "-")))
    if compute.any(spaced := compute.match_substring_regex(text, _SPACED_THOUSANDS)).as_py():
        text = compute.if_else(spaced, compute.replace_substring_regex(text, _SPACE, ""), text)
    missing = _match_cells(text, _MISSING_NUMBER)
    has_comma = compute.match_substring(text, ",").to_numpy(zero_copy_only=False)
    matches_point = _match_cells(text, _POINT_NUMBER)
    matches_comma = _match_cells(text, _COMMA_NUMBER) if has_comma.any() else zeros
    point_votes, comma_votes = np.sum(matches_point & ~matches_comma), np.sum(matches_comma & ~matches_point)
    if comma_votes > point_votes:
        valid, text = matches_comma, compute.replace_substring(compute.replace_substring(text, ".", ""), ",", ".")
    else:
        valid, text = matches_point, compute.replace_substring(text, ",", "")
    ambiguous = valid & has_comma if point_votes == comma_votes else zeros
    values = _to_finite(compute.if_else(pa.array(valid & ~ambiguous), text, None))
    return ParsedNumbers(values, ~valid & ~missing, ambiguous)


def _to_finite(cells: Any) -> FloatArray:
    values = compute.cast(cells, pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(values), values, np.nan)


def _match_cells(cells: Any, pattern: str) -> BoolArray:
    return compute.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)
