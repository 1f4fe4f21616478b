"""Feature values before and after harmonization, and the features with the largest site effect."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from harmon.core.arrays import FloatArray, IndexArray, StringArray
from harmon.evaluation.measures import TransformerFit, build_harmonized_table
from harmon.report.context import ReportContext
from harmon.report.plotting.panels import sample_indices
from harmon.results.selection import FeaturePipeline

_MAX_RANKED_VALUES = 2_000_000
_MIN_RANKED_ROWS = 300
_DUPLICATE_CORRELATION = 0.9


class FeatureValues(NamedTuple):
    before: FloatArray
    after: FloatArray
    """The table on which reproducibility was measured."""
    names: StringArray


def get_measured_rows(context: ReportContext) -> IndexArray:
    """Return the cohort index of each row of ``FeatureValues``."""
    return np.concatenate([fold.test for fold in context.design.measured_folds])


def compute_feature_values(
    context: ReportContext, pipeline: FeaturePipeline, subset: Sequence[str] = ()
) -> FeatureValues:
    """Return the features in ``subset``, or all. Folds are processed one at a time to limit memory use."""
    design, names = context.design, np.array(subset) if subset else context.results.reproducibility[pipeline]["names"]
    before, after = (np.empty((len(get_measured_rows(context)), len(names))) for _ in range(2))
    transformers, start = context.results.load_measured_transformers(pipeline), 0
    for fold, transformer in zip(design.measured_folds, transformers, strict=True):
        test_rows = design.get_features(pipeline.preprocessing, design.get_fit_fold(fold)).take(fold.test)
        table, columns = build_harmonized_table([TransformerFit(transformer, test_rows, test_rows)])
        rows, start = slice(start, start + len(test_rows)), start + len(test_rows)
        before[rows] = test_rows.features[:, pd.Index(test_rows.feature_names).get_indexer(names)]
        after[rows] = table[:, pd.Index(columns).get_indexer(names)]
    return FeatureValues(before, after, names)


def find_site_dependent_columns(table: FloatArray, sites: StringArray) -> list[int]:
    """Return the column whose ranks differ most between ``sites``, and the next that is not its near-duplicate.

    ``table`` must have no missing values.
    """
    rows = np.argsort(sites, kind="stable")
    rows = rows[sample_indices(len(rows), max(_MAX_RANKED_VALUES // table.shape[1], _MIN_RANKED_ROWS))]
    ranks = rankdata(table[rows], axis=0) - (len(rows) + 1) / 2
    _, starts, sizes = np.unique(sites[rows], return_index=True, return_counts=True)
    order = np.argsort(-np.sum(np.add.reduceat(ranks, starts) ** 2 / sizes[:, None], axis=0), kind="stable")
    first, others, norms = order[0], order[1:], np.linalg.norm(ranks, axis=0)
    is_duplicate = np.abs(ranks[:, first] @ ranks) >= _DUPLICATE_CORRELATION * norms[first] * norms
    return [int(first), *others[np.argsort(is_duplicate[others], kind="stable")[:1]].tolist()]
