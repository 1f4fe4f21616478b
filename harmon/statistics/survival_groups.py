"""Survival by cluster or risk group: Kaplan-Meier curves, the log-rank test and Cox models."""

import warnings
from typing import Any

import numpy as np
from scipy.stats import CensoredData, chi2, ecdf

from harmon.core.arrays import BoolArray, Columns, FloatArray, IndexArray
from harmon.core.errors import InputError
from harmon.statistics.cox import encode_clinical_terms, fit_cox
from harmon.statistics.missing_values import ROUNDING_TOLERANCE


def compare_survival(
    time: FloatArray, event: BoolArray, groups: IndexArray, clinical: Columns | None = None
) -> dict[str, Any]:
    """Compare ``groups``, with one row per patient. Hazard ratios are relative to the lowest group code.

    The Cox models are ``cox`` (the groups alone), ``cox_adjusted`` (the groups, then the clinical columns) and
    ``cox_clinical`` (those columns alone).
    """
    time, event, groups = _validate_survival_data(time, event, groups, clinical or {})
    codes = np.unique(groups).tolist()
    group_terms = [(f"group {code}", (groups == code).astype(float)) for code in codes[1:]]
    adjustments, notes = encode_clinical_terms(clinical or {})
    curves = [{"group": code} | fit_kaplan_meier(time[groups == code], event[groups == code]) for code in codes]
    return {
        "groups": curves,
        "log_rank": log_rank(time, event, groups),
        "cox": fit_cox(time, event, group_terms),
        "cox_adjusted": fit_cox(time, event, group_terms, adjustments),
        "cox_clinical": fit_cox(time, event, [], adjustments),
        "notes": notes,
    }


def fit_kaplan_meier(time: FloatArray, event: BoolArray) -> dict[str, Any]:
    """Return a step curve from time 0, with log-log 95 % bands."""
    curve, steps = ecdf(CensoredData.right_censored(time, ~event)).sf, np.union1d(0, time)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        band = curve.confidence_interval(method="log-log")
    survival = curve.evaluate(steps)
    # Before the first event, and once survival is 0, the estimate has no variance and so no band.
    low, high = np.where(
        (survival > 0) & (survival < 1), [bound.evaluate(steps) for bound in (band.low, band.high)], np.nan
    )
    times_from_median = steps[survival <= 0.5 + ROUNDING_TOLERANCE]
    return {
        "patients": len(time),
        "events": int(event.sum()),
        "median": float(times_from_median[0]) if len(times_from_median) else np.nan,
        "time": steps,
        "survival": survival,
        "low": low,
        "high": high,
        "at_risk": len(time) - np.searchsorted(np.sort(time), steps),
        "censored": np.bincount(np.searchsorted(steps, time[~event]), minlength=len(steps)),
    }


def log_rank(time: FloatArray, event: BoolArray, groups: IndexArray) -> dict[str, float]:
    """Return NaN unless an event occurs while two groups are at risk. Ignores groups censored before any event."""
    from statsmodels.duration.survfunc import survdiff

    at_risk = time >= time[event].min(initial=np.inf)
    time, event, groups = time[at_risk], event[at_risk], groups[at_risk]
    if len(np.unique(groups)) < 2 or (event.all() and np.ptp(time) == 0):
        return {"statistic": np.nan, "p": np.nan}
    statistic = float(survdiff(time, event, groups)[0])
    # statsmodels computes its p-value as 1 - cdf, which is 0 below 1e-16.
    return {"statistic": statistic, "p": float(chi2.sf(statistic, len(np.unique(groups)) - 1))}


def by_prognosis(time: FloatArray, event: BoolArray, groups: IndexArray) -> IndexArray:
    """Renumber ``groups`` from 0 by ascending event rate, as the sarcoma paper orders its clusters."""
    time, event, groups = _validate_survival_data(time, event, groups, {})
    group = np.unique(groups, return_inverse=True)[1]
    rates = np.bincount(group, event) / np.maximum(np.bincount(group, time), 1e-300)
    return np.argsort(np.argsort(rates, kind="stable"))[group]


def _validate_survival_data(
    time: FloatArray, event: BoolArray, groups: IndexArray, clinical: Columns
) -> tuple[FloatArray, BoolArray, IndexArray]:
    time = np.asarray(time, dtype=float)
    for name, values in [("event", event), ("groups", groups), *clinical.items()]:
        if np.shape(values) != time.shape:
            raise InputError(f"{name}: has shape {np.shape(values)}, and time {time.shape}. Pass one per patient.")
    invalid_rows = np.flatnonzero(~(np.isfinite(time) & (time >= 0) & np.isin(event, (0, 1))))
    if len(invalid_rows):
        row = invalid_rows[0]
        raise InputError(f"Row {row}: found time {time[row]} and event {event[row]}. Pass a time >= 0, and 0 or 1.")
    return time, np.asarray(event, dtype=bool), np.asarray(groups)
