"""Statistics of the intensities."""

from typing import TYPE_CHECKING

from harmon.core.arrays import FloatArray, IndexArray
from harmon.features.families.base import IntensityFamily

if TYPE_CHECKING:
    from harmon.features.settings import FeatureSettings


def _compute_first_order(
    values: FloatArray, histogram: IndexArray, voxel_volume: float, settings: FeatureSettings
) -> list[float]:
    from harmon.features.kernels.intensity import compute_first_order_features, find_min_max
    from harmon.features.kernels.quantiles import select_quantile_candidates

    candidates, ranks = select_quantile_candidates(values, *find_min_max(values))
    candidates.sort()
    return list(compute_first_order_features(values, candidates, ranks, histogram, settings.shift, voxel_volume))


FIRST_ORDER = IntensityFamily(
    """Minimum 10Percentile Median 90Percentile Maximum InterquartileRange Range Mean Variance Skewness Kurtosis
    MeanAbsoluteDeviation RobustMeanAbsoluteDeviation Energy TotalEnergy RootMeanSquared Entropy Uniformity""",
    _compute_first_order,
)
