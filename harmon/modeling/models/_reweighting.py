"""An elastic-net fit of a smooth loss, as in glmnet: each step is one of scikit-learn's weighted elastic nets."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import enet_path

from harmon.core.arrays import FloatArray

_MAX_ITERATIONS = 200
_TOLERANCE = 1e-6


class LocalLoss(NamedTuple):
    """The total loss at some scores, and each row's negative gradient and second derivative."""

    total: float
    residuals: FloatArray
    curvatures: FloatArray


def fit_elastic_net(
    X: FloatArray, compute_loss: Callable[[FloatArray], LocalLoss], alpha: float, l1_ratio: float
) -> tuple[FloatArray, float]:
    """Return the weights and intercept that minimize the mean loss plus ``alpha`` times the elastic-net penalty."""

    def compute_objective(point: FloatArray) -> tuple[float, LocalLoss]:
        weights, loss = point[:-1], compute_loss(X @ point[:-1] + point[-1])
        penalty = l1_ratio * np.abs(weights).sum() + (1 - l1_ratio) * weights @ weights / 2
        return loss.total / len(X) + alpha * penalty, loss

    point = np.zeros(X.shape[1] + 1)
    objective, loss = compute_objective(point)
    for _ in range(_MAX_ITERATIONS):
        step = _solve_least_squares(X, point, loss, alpha, l1_ratio) - point
        while (candidate := compute_objective(point + step))[0] > objective + _TOLERANCE:
            step /= 2
        point, decrease, (objective, loss) = point + step, objective - candidate[0], candidate
        if decrease < _TOLERANCE:
            break
    return point[:-1], float(point[-1])


def _solve_least_squares(
    X: FloatArray, point: FloatArray, loss: LocalLoss, alpha: float, l1_ratio: float
) -> FloatArray:
    curvatures = np.maximum(loss.curvatures, 1e-5)
    targets = X @ point[:-1] + point[-1] + loss.residuals / curvatures
    means, target_mean = curvatures @ X / curvatures.sum(), curvatures @ targets / curvatures.sum()
    row_scales = np.sqrt(curvatures)
    design = np.subtract(X, means, order="F")
    design *= row_scales[:, None]
    settings = {"l1_ratio": l1_ratio, "alphas": [alpha], "precompute": False, "copy_X": False, "max_iter": 30}
    path = enet_path(
        design,
        (targets - target_mean) * row_scales,
        coef_init=point[:-1].copy(),
        check_input=False,
        tol=1e-6,
        **settings,
    )
    return np.append(path[1][:, 0], target_mean - means @ path[1][:, 0])
