"""Multiple-testing corrections."""

from collections.abc import Callable

import numpy as np
from scipy.stats import false_discovery_control

from harmon.core.arrays import FloatArray
from harmon.core.errors import InputError, suggest_name

ALPHA = 0.05


def _apply_holm(p_values: FloatArray) -> FloatArray:
    from statsmodels.stats.multitest import multipletests

    return multipletests(p_values, method="holm")[1] if len(p_values) else p_values


CORRECTIONS: dict[str, Callable[[FloatArray], FloatArray]] = {
    "bonferroni": lambda p_values: p_values * len(p_values),
    "holm": _apply_holm,
    "fdr": false_discovery_control,
    "none": lambda p_values: p_values,
}


def adjust_p_values(p_values: FloatArray, correction: str) -> FloatArray:
    """A NaN in ``p_values`` is preserved and does not count as a test."""
    if correction not in CORRECTIONS:
        raise InputError(f"correction: {correction!r} is not known. {suggest_name(correction, CORRECTIONS)}")
    is_tested = ~np.isnan(p_values)
    adjusted = np.full(len(p_values), np.nan)
    adjusted[is_tested] = np.minimum(CORRECTIONS[correction](p_values[is_tested]), 1)
    return adjusted
