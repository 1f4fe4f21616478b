"""Within-site regression of the features on the covariates."""

from typing import Any

import numpy as np

from harmon.core.arrays import FloatArray, IndexArray
from harmon.core.errors import InputError, format_values
from harmon.harmonizers._kernels import compute_site_moments
from harmon.harmonizers.combat._covariates import DesignMatrix
from harmon.harmonizers.combat._splines import fit_spline_coefficients

_RANK_TOLERANCE = 1e-9


def reject_confounding(design: DesignMatrix, site_codes: IndexArray) -> None:
    """Reject a covariate contrast that varies only between sites: it would be removed with the site effect."""
    basis, singular_values, right_vectors = _compute_truncated_svd(design.values[:, : len(design.linear_names)])
    _, within_site_norms, contrasts = np.linalg.svd(_subtract_site_means(basis, site_codes), full_matrices=False)
    if len(confounded := contrasts[within_site_norms < _RANK_TOLERANCE]):
        weights = np.abs((confounded / singular_values) @ right_vectors).max(axis=0)
        names = np.unique(np.array(design.linear_names)[weights > 1e-6 * weights.max()])
        raise InputError(
            f"The effect of covariate {format_values(names)} is confounded with the site effect: the site determines "
            "its value, or one of its categories. Remove it from the covariates, or merge categories."
        )


def fit_slopes(X: FloatArray, design: DesignMatrix, site_codes: IndexArray) -> FloatArray:
    """Fit each feature on its non-missing rows by least squares, with one intercept per site."""
    centred, linear_count = _subtract_site_means(X, site_codes), len(design.linear_names)
    slopes = np.zeros((design.values.shape[1], X.shape[1]))
    for rows, features in _group_by_missing_pattern(X):
        linear, splines = np.hsplit(_subtract_site_means(design.values[rows], site_codes[rows]), [linear_count])
        responses = centred[rows][:, features]
        basis, singular_values, right_vectors = _compute_truncated_svd(linear)
        if splines.size:
            residual_dof = len(linear) - len(np.unique(site_codes[rows])) - len(singular_values)
            residuals = [columns - basis @ (basis.T @ columns) for columns in (splines, responses)]
            coefficients = fit_spline_coefficients(residuals[0], residuals[1], residual_dof)
            slopes[linear_count:, features] = coefficients
            responses = responses - splines @ coefficients
        slopes[:linear_count, features] = (right_vectors.T / singular_values) @ (basis.T @ responses)
    return slopes


def _compute_truncated_svd(columns: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The tolerance is absolute, because ``columns`` have about unit scale."""
    basis, singular_values, right_vectors = np.linalg.svd(columns, full_matrices=False)
    is_nonzero = singular_values > _RANK_TOLERANCE
    return basis[:, is_nonzero], singular_values[is_nonzero], right_vectors[is_nonzero]


def _group_by_missing_pattern(X: FloatArray) -> list[tuple[Any, Any]]:
    """Return (rows, features) index pairs, where the features have values in exactly those rows."""
    is_present = ~np.isnan(X)
    if is_present.all():
        return [(slice(None), slice(None))]
    patterns: dict[bytes, list[int]] = {}
    for feature in np.flatnonzero(is_present.any(axis=0)):
        patterns.setdefault(is_present[:, feature].tobytes(), []).append(int(feature))
    return [(is_present[:, features[0]], features) for features in patterns.values()]


def _subtract_site_means(values: FloatArray, site_codes: IndexArray) -> FloatArray:
    return values - compute_site_moments(values, site_codes).means[site_codes]
