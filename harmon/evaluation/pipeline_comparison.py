"""Agreement between pipelines on the same rows: by feature, by patient clusters, and by the clusters' outcomes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from harmon.core.arrays import FloatArray, StringArray
from harmon.core.rows import Rows
from harmon.modeling.transformer import find_name_indices
from harmon.outcomes import Outcome
from harmon.statistics.across_pipelines import compare_features
from harmon.statistics.clusters import compare_clusters

# Every pair of pipelines is compared on every pair of patients.
MAX_PIPELINES = 40
MAX_PATIENT_PAIRS = 50_000_000


def is_comparable(pipeline_count: int, patient_count: int) -> bool:
    return 2 <= pipeline_count <= MAX_PIPELINES and pipeline_count * patient_count**2 / 2 <= MAX_PATIENT_PAIRS


def compare_pipelines(
    tables: Sequence[tuple[FloatArray, StringArray]], rows: Rows, outcome: Outcome | None
) -> dict[str, Any]:
    """Compare ``tables`` on their common features and each patient's first row. Empty without common features."""
    common_names = set.intersection(*(set(names.tolist()) for _, names in tables))
    names = [name for name in tables[0][1].tolist() if name in common_names]
    if not names:
        return {}
    first_rows = np.sort(np.unique(rows.patients, return_index=True)[1])
    stack = np.array([values[np.ix_(first_rows, find_name_indices(names, columns))] for values, columns in tables])
    clusters, comparisons = compare_clusters(stack), []
    if outcome is not None:
        comparisons = outcome.take(first_rows).compare_clusters(clusters["labels"], rows.take(first_rows).clinical)
    result = {"names": np.array(names), "ids": rows.ids[first_rows], "clusters": clusters, "survival": comparisons}
    return result | compare_features(stack)
