"""Hazard ratios from an unpenalized Cox model. An inestimable ratio is NaN, with a reason."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.stats import norm

from harmon.core.arrays import BoolArray, Columns, FloatArray
from harmon.core.errors import format_values
from harmon.statistics.missing_values import MAX_MISSING_FRACTION, flag_missing, has_variation, is_text
from harmon.statistics.pairs import count_survival_pairs

type CoxTerm = tuple[str, FloatArray]

# A diverging coefficient ends with a standard error in the hundreds, on a column scaled to unit range.
_MAX_STANDARD_ERROR = 50
_TARGET_GRADIENT = 1e-8
_MAX_GRADIENT = 1e-4  # Rounding error in the likelihood can stop the optimizer before _TARGET_GRADIENT.


def encode_clinical_terms(clinical: Columns) -> tuple[list[CoxTerm], list[str]]:
    """Return the terms, with categories dummy-coded against the mode, and a note per imputed or dropped column."""
    terms: list[CoxTerm] = []
    notes = []
    for name, values in clinical.items():
        is_missing = flag_missing(values)
        note_prefix = f"{name} is missing for {is_missing.sum()} of {len(is_missing)} patients"
        if is_missing.all() or is_missing.mean() > MAX_MISSING_FRACTION:
            notes.append(f"{note_prefix}, and was left out.")
            continue
        if is_text(values):
            levels, counts = np.unique(values[~is_missing], return_counts=True)
            fill_value = levels[counts.argmax()]
            other_levels = levels[levels != fill_value]
            terms += [(f"{name}: {level} vs {fill_value}", (values == level) * 1.0) for level in other_levels]
        else:
            fill_value = np.median(values[~is_missing])
            terms.append((name, np.where(is_missing, fill_value, values)))
        if is_missing.any():
            notes.append(f"{note_prefix}, who were given {fill_value}.")
    return terms, notes


def fit_cox(
    time: FloatArray, event: BoolArray, terms: Sequence[CoxTerm], adjustments: Sequence[CoxTerm] = ()
) -> dict[str, Any]:
    """Return each term's hazard ratio per unit, with its Wald interval and p-value. Ties use Efron's method.

    ``c_index`` is measured on the patients that the model was fitted to, so it is optimistic. ``reason`` is empty when
    every term was estimated.
    """
    all_terms = [*terms, *adjustments]
    names = np.array([name for name, _ in all_terms], dtype=str)
    design = np.reshape([values for _, values in all_terms], (len(all_terms), len(time))).T
    # Adjustments come first: a term that is collinear with them gets no estimate.
    order = np.roll(np.arange(len(all_terms)), -len(terms))
    retained = _select_independent_columns(design[time >= time[event].min(initial=np.inf)], order)
    estimates, c_index = np.full((len(all_terms), 4), np.nan), np.nan
    if not event.any():
        reasons = ["There are no events."]
    elif not all_terms:
        reasons = ["There is nothing to compare."]
    elif event.sum() <= len(retained):
        reasons = [f"{event.sum()} events are too few for {len(retained)} terms."]
    else:
        reasons = _format_reasons(np.delete(names, retained), "constant, or collinear with the other terms")
        fitted = _maximize_likelihood(time, event, design[:, retained]) if retained else (estimates[retained], np.nan)
        if fitted is None:
            reasons.append("The fit did not converge: some terms may order the events perfectly.")
        else:
            estimates[retained], c_index = fitted
            diverged_terms = names[retained][np.isnan(estimates[retained, 0])]
            reasons += _format_reasons(diverged_terms, "no finite estimate, as when a group has no events")
    with np.errstate(over="ignore"):  # The ratio per unit can overflow for a column of tiny values.
        ratios, low, high = np.exp(estimates[:, :3]).T
    term_results = {"terms": names, "hazard_ratio": ratios, "low": low, "high": high, "p": estimates[:, 3]}
    return term_results | {"c_index": c_index, "reason": " ".join(reasons)}


def _format_reasons(names: Any, reason: str) -> list[str]:
    return [f"{format_values(names)}: {reason}."] if len(names) else []


def _select_independent_columns(design: FloatArray, order: Any) -> list[int]:
    """Return the non-constant columns that are linearly independent of the preceding ones in ``order``."""
    retained: list[int] = []
    for column in order[has_variation(design)[order]].tolist():
        candidate = design[:, [*retained, column]]
        rank = np.linalg.matrix_rank((candidate - candidate.mean(axis=0)) / candidate.std(axis=0), rtol=1e-7)
        if rank > len(retained):
            retained.append(column)
    return retained


def _maximize_likelihood(time: FloatArray, event: BoolArray, design: FloatArray) -> tuple[FloatArray, float] | None:
    """Return (log hazard ratio, low, high, p) for each term, and the C-index; or None if the fit fails."""
    from statsmodels.duration.hazard_regression import PHReg

    span = np.ptp(design, axis=0)
    scaled = (design - design.mean(axis=0)) / span
    model = PHReg(time, scaled, event, ties="efron")
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        try:
            # PHReg.fit takes full Newton steps, which overshoot a strong effect in a small group and diverge.
            solution = minimize(
                lambda coefficients: -model.loglike(coefficients),
                np.zeros(len(span)),
                jac=lambda coefficients: -model.score(coefficients),
                hess=lambda coefficients: -model.hessian(coefficients),
                method="trust-exact",
                options={"gtol": _TARGET_GRADIENT},
            )
            standard_errors = np.sqrt(np.diag(np.linalg.inv(solution.hess)))
        except ValueError:  # The Hessian is singular or not finite.
            return None
        concordant, comparable = count_survival_pairs(
            np.sum(scaled * solution.x, axis=1), time, event, np.zeros(len(time), np.intp), np.ones((len(time), 1))
        )
        is_unbounded = concordant[0] == comparable[0] and not (standard_errors < _MAX_STANDARD_ERROR).any()
        if is_unbounded or not (np.abs(solution.jac).max() < _MAX_GRADIENT and comparable[0]):
            return None
        bounds = solution.x[:, None] + standard_errors[:, None] * norm.ppf([0.025, 0.975])
        p_values = 2 * norm.sf(np.abs(solution.x) / standard_errors)
        estimates = np.column_stack([solution.x / span, bounds / span[:, None], p_values])
    estimates[~(standard_errors < _MAX_STANDARD_ERROR)] = np.nan
    return estimates, float(concordant[0] / comparable[0])
