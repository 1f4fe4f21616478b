import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.metrics import calinski_harabasz_score

from harmon.harmonizers.autocombat._batch_count import _build_objective
from harmon.harmonizers.autocombat._kmeans import fit_constrained_kmeans, solve_assignment


@pytest.mark.parametrize("has_ties", [False, True])
def test_the_assignment_is_optimal(has_ties):
    rng = np.random.default_rng(0)
    for _ in range(200):
        k, min_size = rng.integers(1, 7, 2)
        point_count = k * min_size + rng.integers(0, 8)
        costs = rng.random((point_count, k)) * 4 + rng.random(k) * 4
        costs = costs.round() if has_ties else costs
        # min_size slots per cluster, and one unconstrained slot for each remaining point.
        slot_costs = np.hstack(
            [
                costs.repeat(min_size, axis=1),
                costs.min(axis=1, keepdims=True).repeat(point_count - k * min_size, axis=1),
            ]
        )
        labels, sizes = solve_assignment(costs, min_size)
        assert sizes.tolist() == np.bincount(labels, minlength=k).tolist()
        assert sizes.min() >= min_size
        assert costs[np.arange(point_count), labels].sum() == pytest.approx(
            slot_costs[linear_sum_assignment(slot_costs)].sum()
        )


def test_matches_scikit_learn_when_min_size_is_not_binding():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(9, 4)).repeat(20, axis=0) + 0.1 * rng.normal(size=(180, 4))
    clustering = fit_constrained_kmeans(points, 9, 1, rng)
    assert clustering.distortion == pytest.approx(KMeans(9, n_init=10, random_state=0).fit(points).inertia_)
    index = _build_objective(points, "calinski_harabasz", max_k=20, seed=0)(clustering)
    assert index == pytest.approx(calinski_harabasz_score(points, clustering.labels))
