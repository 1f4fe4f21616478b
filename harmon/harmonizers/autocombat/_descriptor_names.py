"""Selection and normalization of acquisition descriptors by column name."""

import re
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from harmon.core.arrays import Columns, FloatArray
from harmon.core.errors import InputError, format_values
from harmon.core.labels import normalize_label
from harmon.harmonizers._metadata import to_numbers
from harmon.statistics.missing_values import is_text

type DescriptorSelection = Literal["all", "tags", "quality"]

# The 15 metrics of Carré et al. (2022), followed by the three that MRQy names differently.
_QUALITY_NAMES = "mean|range|variance|pcv|cpp|psnr|snr[1-4]|cnr|cvp|cjv|efc|fber|rng|var|cv"
_VENDOR_NAMES = "manufacturer|mfr|vendor"
_FIELD_STRENGTH_NAMES = "(magnetic[ _]?)?field[ _]?strength|mfs|tesla"
_VENDOR_PATTERNS = {
    "ge": r"ge\b|ge_|gems|gehc|gemedical|gehealth|g\.e\.|general electric",
    "siemens": "siemens",
    "philips": "philips",
    "canon": "canon|toshiba",
    "hitachi": "hitachi",
    "united imaging": "uih|united imaging",
}
_MAX_TESLA = 100
_NOMINAL_TOLERANCE = 0.05


def select_descriptors(descriptors: Columns, selection: DescriptorSelection) -> Columns:
    """Return the columns in ``selection``, normalized."""
    if not descriptors:
        raise InputError("AutoComBat requires acquisition descriptors. Pass descriptors=, or set cohort.acquisition.")
    selected = {
        name: normalize_descriptor(name, column)
        for name, column in descriptors.items()
        if selection == "all" or _matches_name(name, _QUALITY_NAMES) == (selection == "quality")
    }
    if not selected:
        raise InputError(
            f"descriptors: {selection} selects none of {format_values(descriptors)}. Use descriptors: all."
        )
    return selected


def normalize_descriptor(name: str, column: NDArray[Any]) -> NDArray[Any]:
    """Normalize vendor and category labels, convert field strength to nominal tesla, and replace infinity by NaN."""
    if _matches_name(name, _FIELD_STRENGTH_NAMES):
        numbers = np.char.rstrip(column, " Tt") if is_text(column) else column
        column = _to_nominal_tesla(to_numbers(numbers, f"descriptor {name!r}"))
    if not is_text(column):
        return np.where(np.isfinite(column), column, np.nan)
    labels, label_indices = np.unique(column, return_inverse=True)
    normalize = _normalize_vendor if _matches_name(name, _VENDOR_NAMES) else normalize_label
    return np.array([normalize(label) for label in labels.tolist()], dtype=str)[label_indices]


def _matches_name(name: str, pattern: str) -> bool:
    """``name`` may have a sequence prefix, as in ``t1c_snr1``."""
    return re.fullmatch(f"(.*[_./:])?({pattern})", name.strip(), re.IGNORECASE) is not None


def _normalize_vendor(label: str) -> str:
    label = normalize_label(label)
    return next((vendor for vendor, pattern in _VENDOR_PATTERNS.items() if re.match(pattern, label)), label)


def _to_nominal_tesla(field_strengths: FloatArray) -> FloatArray:
    """Scanners report 1.5 T as 1.494 or 15000 (gauss), and 3 T as 2.89362."""
    tesla = np.where(field_strengths > _MAX_TESLA, field_strengths / 10_000, field_strengths)
    tesla = np.where((tesla > 0) & np.isfinite(tesla), tesla, np.nan)
    nominal = np.round(tesla * 2) / 2
    return np.where(np.abs(tesla - nominal) <= _NOMINAL_TOLERANCE * nominal, nominal, tesla)
