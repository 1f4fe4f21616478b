"""Selection of the number of batches."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from sklearn.metrics import silhouette_score

from harmon.core.arrays import FloatArray
from harmon.harmonizers.autocombat._kmeans import Clustering, fit_constrained_kmeans
from harmon.harmonizers.autocombat._structure import has_structure

type ClusterScore = Literal["distortion", "silhouette", "calinski_harabasz"]
type Objective = Callable[[Clustering], float]

_MAX_STALLED_STEPS = 6
_MAX_STEPS_AFTER_KNEE = 2
_DISTORTION_FLOOR = 0.01  # A decrease below this fraction of the total distortion does not justify another batch.
_SILHOUETTE_SAMPLE_SIZE = 2000
_MARGIN_FROM_KNEE = 3.0
_MARGIN_BEFORE_KNEE = 2.0  # Lower, because merging two scanners is more harmful than splitting one.


def select_clustering(
    points: FloatArray, projected: FloatArray, score: ClusterScore, min_size: int, seed: int
) -> Clustering:
    """Cluster ``projected``. Structure is tested on the unreduced ``points``, because UMAP forms clusters in noise."""
    labels = np.zeros(len(points), np.intp)
    single_cluster = Clustering(labels, projected.mean(axis=0, keepdims=True), _compute_distortion(projected))
    if len(points) < 2 * min_size or single_cluster.distortion == 0:
        return single_cluster
    clusterings, best = _search_cluster_counts(projected, score, min_size, seed)
    if not has_structure(points, len(clusterings[best].centres), min_size, seed, _MARGIN_FROM_KNEE):
        return single_cluster
    return _refine_knee(points, clusterings, best, min_size, seed) if score == "distortion" else clusterings[best]


def _refine_knee(points: FloatArray, clusterings: list[Clustering], knee: int, min_size: int, seed: int) -> Clustering:
    """Prefer the first clustering with no structure inside a cluster: the knee can split a scanner or merge two."""
    knee_labels = clusterings[knee].labels
    for index, clustering in enumerate(clusterings[: knee + _MAX_STEPS_AFTER_KNEE + 1]):
        clusters = (clustering.labels == label for label in range(len(clustering.centres)))
        if index < knee:
            margin = _MARGIN_BEFORE_KNEE
            splits = ((rows, int(np.sum(np.bincount(knee_labels[rows]) >= min_size))) for rows in clusters)
        else:
            margin = _MARGIN_FROM_KNEE
            splits = ((rows, min(2, int(rows.sum()) // min_size)) for rows in clusters)
        if not any(k > 1 and has_structure(points[rows], k, min_size, seed, margin) for rows, k in splits):
            return clustering
    return clusterings[knee]


def _search_cluster_counts(
    points: FloatArray, score: ClusterScore, min_size: int, seed: int
) -> tuple[list[Clustering], int]:
    """Return the clusterings for k = 2, 3, ... until the objective stops increasing, and the index of the best."""
    point_count, rng = len(points), np.random.default_rng(seed)
    max_k = min(point_count // 2, max(20, int(2 * np.sqrt(point_count))))
    objective = _build_objective(points, score, max_k, seed)
    clusterings, objective_values = [], []
    for k in range(2, min(max_k, point_count // min_size) + 1):
        clusterings.append(fit_constrained_kmeans(points, k, min_size, rng))
        objective_values.append(objective(clusterings[-1]))
        if len(objective_values) - np.argmax(objective_values) > _MAX_STALLED_STEPS:
            break
    return clusterings, int(np.argmax(objective_values))


def _build_objective(points: FloatArray, score: ClusterScore, max_k: int, seed: int) -> Objective:
    total = _compute_distortion(points)

    def compute_silhouette(clustering: Clustering) -> float:
        return silhouette_score(points, clustering.labels, sample_size=_SILHOUETTE_SAMPLE_SIZE, random_state=seed)

    def compute_calinski_harabasz(clustering: Clustering) -> float:
        # Fixed protocols have zero distortion, for which the index is undefined.
        k, within = len(clustering.centres), clustering.distortion + 1e-9 * total
        return (total - within) / (k - 1) * (len(points) - k) / within

    def compute_log_decrease(clustering: Clustering) -> float:
        return np.log((1 + _DISTORTION_FLOOR) / (clustering.distortion / total + _DISTORTION_FLOOR))

    if score != "distortion":
        return compute_silhouette if score == "silhouette" else compute_calinski_harabasz
    # The distance of log distortion below its chord, as in Kneedle (Satopaa et al., 2011). The chord ends at an
    # unconstrained fit with max_k clusters, so that the largest k that min_size allows can also be selected.
    chord_end = fit_constrained_kmeans(points, max_k, 1, np.random.default_rng(seed), start_count=3)
    slope = compute_log_decrease(chord_end) / (max_k - 1)
    return lambda clustering: compute_log_decrease(clustering) - slope * len(clustering.centres)


def _compute_distortion(points: FloatArray) -> float:
    return float(points.var(axis=0).sum() * len(points))
