"""Validation of a harmonizer's settings and input features."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter, ValidationError
from sklearn.utils.validation import check_array

from harmon.core.arrays import FloatArray, StringArray
from harmon.core.errors import InputError, format_values
from harmon.core.settings import get_setting_types
from harmon.harmonizers._kernels import as_read_only


def validate_settings(harmonizer: Any) -> None:
    """Validate each setting against its annotation in the constructor."""
    for name, validator in _build_validators(harmonizer.__class__).items():
        value = getattr(harmonizer, name)
        try:
            validator.validate_python(value.item() if isinstance(value, np.generic) else value, strict=True)
        except ValidationError as error:
            raise InputError(
                f"{type(harmonizer).__name__}: {name} is {value!r}. {error.errors()[0]['msg']}."
            ) from error


@cache
def _build_validators(harmonizer_class: Any) -> dict[str, TypeAdapter[Any]]:
    return {name: TypeAdapter(annotation) for name, annotation in get_setting_types(harmonizer_class).items()}


def validate_features(X: Any, feature_names: StringArray | None = None) -> FloatArray:
    """Return ``X`` as a read-only matrix. A DataFrame's columns are reordered to match ``feature_names``."""
    if isinstance(X, pd.DataFrame) and feature_names is not None:
        if mismatches := set(feature_names).symmetric_difference(X.columns):
            raise InputError(
                f"X and the training table differ in columns {format_values(sorted(mismatches, key=str))}. "
                "Pass the features that the harmonizer was fitted on."
            )
        X = X[feature_names]
    if not (type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size):
        try:
            X = check_array(X, dtype=np.float64, ensure_all_finite=False, input_name="X")
        except ValueError as error:
            raise InputError(f"X must be a numeric table with one row per scan: {error}") from error
    if np.isinf(X).any():
        row, column = np.argwhere(np.isinf(X))[0]
        raise InputError(f"X is infinite in row {row}, column {column} (counted from 0). Use NaN for a missing value.")
    return as_read_only(X)
