"""Ward clusters of the patients under each pipeline, and their agreement, as in the sarcoma paper."""

from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import cophenet, cut_tree, ward
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import squareform
from scipy.stats import rankdata, zscore
from scipy.stats.contingency import crosstab
from sklearn.metrics import euclidean_distances, silhouette_score

from harmon.core.arrays import FloatArray, IndexArray
from harmon.core.errors import InputError
from harmon.statistics.across_pipelines import validate_pipeline_values
from harmon.statistics.missing_values import divide_or_nan, has_variation


def compare_clusters(values: FloatArray, *, clusters: int = 2) -> dict[str, Any]:
    """Return each pipeline's linkage and labels, and the kappa and Baker's gamma of each pair of pipelines.

    ``values`` has shape (pipelines, patients, features). Labels start at 0, in descending order of cluster size. A
    pipeline with only constant features, or with no more patients than ``clusters``, gets labels of -1 and NaN results.
    """
    if clusters < 2:
        raise InputError(f"clusters: found {clusters}. Pass 2 or more.")
    values = validate_pipeline_values(values)
    pipeline_count, patient_count, _ = values.shape
    linkages = np.full((pipeline_count, max(patient_count - 1, 0), 4), np.nan)
    labels = np.full((pipeline_count, patient_count), -1)
    silhouette = np.full(pipeline_count, np.nan)
    kappa, gamma = np.full((2, pipeline_count, pipeline_count), np.nan)
    valid_pipelines = np.flatnonzero(has_variation(values, 1).any(axis=1) & (patient_count > clusters))
    for index in valid_pipelines:
        distances = euclidean_distances(_impute_and_standardize(values[index]))
        linkages[index] = ward(squareform(distances, checks=False))
        labels[index] = _relabel_by_size(cut_tree(linkages[index], clusters)[:, 0])
        silhouette[index] = silhouette_score(distances, labels[index], metric="precomputed")
    for first, second in combinations_with_replacement(valid_pipelines, 2):
        kappa[first, second] = kappa[second, first] = compute_matched_kappa(labels[first], labels[second])
    if len(valid_pipelines):
        # Baker's gamma is Spearman's correlation, over pairs of patients, of the step at which a linkage merges them.
        ranks = [rankdata(_compute_merge_steps(linkage)) for linkage in linkages[valid_pipelines]]
        gamma[np.ix_(valid_pipelines, valid_pipelines)] = np.corrcoef(ranks)
    return {"labels": labels, "linkage": linkages, "silhouette": silhouette, "kappa": kappa, "baker_gamma": gamma}


def compute_matched_kappa(first: IndexArray, second: IndexArray) -> float:
    """Return Cohen's kappa after matching the arbitrary cluster labels to maximize agreement beyond chance."""
    proportions = crosstab(first, second).count / len(first)
    expected = np.outer(proportions.sum(axis=1), proportions.sum(axis=0))
    matched = linear_sum_assignment(proportions - expected, maximize=True)
    return float(divide_or_nan((proportions - expected)[matched].sum(), 1 - expected[matched].sum()))


def _impute_and_standardize(X: FloatArray) -> FloatArray:
    X = X[:, has_variation(X)]
    return zscore(np.where(np.isnan(X), np.nanmedian(X, axis=0), X), ddof=1)


def _relabel_by_size(labels: IndexArray) -> IndexArray:
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]


def _compute_merge_steps(linkage: FloatArray) -> FloatArray:
    steps = linkage.copy()
    steps[:, 2] = np.arange(len(linkage))
    return cophenet(steps)
