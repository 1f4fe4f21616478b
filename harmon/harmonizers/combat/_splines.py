"""Penalized cubic splines, for ComBat-GAM (Pomponio et al., 2020)."""

import numpy as np
from scipy.interpolate import BSpline

from harmon.core.arrays import FloatArray

_DEGREE = 3
_INNER_KNOT_COUNT = 6
_PENALTIES_PER_ROW = np.logspace(-6, 4, 41)
_DOF_INFLATION = 1.4  # Prevents the occasional overfitting of generalized cross-validation (Kim and Gu, 2004).


def build_spline_basis(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return knots and a basis of the nonlinear splines, scaled so that a ridge penalty is the integral of f''**2."""
    breakpoints = np.unique(np.quantile(values, np.linspace(0, 1, _INNER_KNOT_COUNT + 2)).round(9))
    knots = np.pad(breakpoints, _DEGREE, mode="edge")
    nodes, weights = np.polynomial.legendre.leggauss(2)
    half_widths = np.diff(breakpoints)[:, None] / 2
    quadrature_points = (breakpoints[:-1, None] + half_widths * (1 + nodes)).ravel()
    curvature = BSpline(knots, np.eye(len(knots) - _DEGREE - 1), _DEGREE)(quadrature_points, nu=2)
    _, singular_values, right_vectors = np.linalg.svd(curvature * np.sqrt(half_widths * weights).reshape(-1, 1))
    rank = curvature.shape[1] - 2
    return knots, right_vectors[:rank].T / singular_values[:rank]


def evaluate_spline_basis(values: FloatArray, knots: FloatArray, spline_basis: FloatArray) -> FloatArray:
    """Extrapolate linearly outside the range of ``knots``."""
    spline, clipped = BSpline(knots, spline_basis, _DEGREE), values.clip(knots[0], knots[-1])
    return spline(clipped) + spline(clipped, nu=1) * (values - clipped)[:, None]


def fit_spline_coefficients(splines: FloatArray, responses: FloatArray, residual_dof: int) -> FloatArray:
    """Fit a ridge regression, choosing each response's penalty by generalized cross-validation.

    The unpenalized terms must be projected out of both arrays, which leaves ``residual_dof`` degrees of freedom.
    """
    basis, singular_values, right_vectors = np.linalg.svd(splines, full_matrices=False)
    projections = basis.T @ responses
    penalties = len(splines) * _PENALTIES_PER_ROW[::-1]
    shrinkage = singular_values**2 / (singular_values**2 + penalties[:, None])
    squared_errors = np.maximum((responses**2).sum(axis=0) - (shrinkage * (2 - shrinkage)) @ projections**2, 0)
    dof = residual_dof - _DOF_INFLATION * shrinkage.sum(axis=1, keepdims=True)
    criterion = np.divide(squared_errors, dof**2, out=np.full_like(squared_errors, np.inf), where=dof > 0)
    best_penalties = penalties[criterion.argmin(axis=0)]
    return right_vectors.T @ (singular_values[:, None] / (singular_values[:, None] ** 2 + best_penalties) * projections)
