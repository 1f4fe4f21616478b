"""Counts of concordant pairs, for the AUC and the C-index."""

from typing import NamedTuple

import numpy as np

from harmon.core.arrays import BoolArray, FloatArray, IndexArray


class PairCounts(NamedTuple):
    """One value for each weighting of the rows."""

    concordant: FloatArray
    comparable: FloatArray


def count_pairs(
    scores: FloatArray, higher: BoolArray, lower: BoolArray, groups: IndexArray, weights: FloatArray
) -> PairCounts:
    """Count the pairs, within a group, of a row that should score higher and one that should score lower.

    A tie counts as half concordant. ``weights`` has shape (rows, weightings); a pair's weight is the product.
    """
    _, ranks = np.unique(scores, return_inverse=True)
    group_starts = groups.astype(np.int64) * len(scores)
    sort_keys = group_starts + ranks
    order = np.flatnonzero(lower)[np.argsort(sort_keys[lower], kind="stable")]
    cumulative_weights = np.zeros((len(order) + 1, weights.shape[1]))
    np.cumsum(weights[order], axis=0, out=cumulative_weights[1:])

    def sum_weights_below(keys: IndexArray) -> FloatArray:
        return cumulative_weights[np.searchsorted(sort_keys[order], keys[higher])]

    earlier_groups = sum_weights_below(group_starts)
    concordant = (sum_weights_below(sort_keys) + sum_weights_below(sort_keys + 1)) / 2 - earlier_groups
    comparable = sum_weights_below(group_starts + len(scores)) - earlier_groups
    return PairCounts((weights[higher] * concordant).sum(axis=0), (weights[higher] * comparable).sum(axis=0))


def count_survival_pairs(
    scores: FloatArray, times: FloatArray, events: BoolArray, groups: IndexArray, weights: FloatArray
) -> PairCounts:
    """Count Harrell's pairs: a row with an event should score higher than each row with longer follow-up.

    The time ranks of two rows first differ at exactly one bit, so ``count_pairs`` is called once per bit.
    """
    ranks = np.unique(2 * np.unique(times, return_inverse=True)[1] + ~events, return_inverse=True)[1]
    counts = np.zeros((2, weights.shape[1]))
    for bit in range(int(ranks.max(initial=0)).bit_length()):
        is_later = (ranks >> bit & 1) == 1
        counts += count_pairs(scores, events & ~is_later, is_later, groups * len(scores) + (ranks >> bit + 1), weights)
    return PairCounts(*counts)
