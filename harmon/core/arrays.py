"""Type aliases for NumPy arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.float64]
type IndexArray = NDArray[np.intp]
type BoolArray = NDArray[np.bool_]
type StringArray = NDArray[np.str_]
type Columns = Mapping[str, NDArray[Any]]
"""Cohort columns by name: float64 with NaN for a missing value, or strings with "" for a missing value."""
