"""The five texture matrices of PyRadiomics."""

from typing import TYPE_CHECKING

from harmon.features.families.base import TextureMatrixFamily

if TYPE_CHECKING:
    from harmon.features.level_grid import LevelGrid
    from harmon.features.settings import FeatureSettings


def _compute_glcm(grid: LevelGrid, settings: FeatureSettings) -> list[float]:
    from harmon.features.kernels.cooccurrence import compute_glcm_features

    return compute_glcm_features(grid.flat, grid.voxel_indices, grid.histogram, grid.offsets, settings.mcc).tolist()


def _compute_gldm(grid: LevelGrid, settings: FeatureSettings) -> list[float]:
    from harmon.features.kernels.neighbours import compute_gldm_features

    return compute_gldm_features(grid.neighbours.dependences).tolist()


def _compute_glrlm(grid: LevelGrid, settings: FeatureSettings) -> list[float]:
    from harmon.features.kernels.runs import compute_glrlm_features

    return compute_glrlm_features(
        grid.padded, grid.voxel_indices, grid.neighbours.run_starts, grid.histogram, grid.directions, grid.offsets
    ).tolist()


def _compute_glszm(grid: LevelGrid, settings: FeatureSettings) -> list[float]:
    from harmon.features.kernels.zones import LINK_TABLE, compute_glszm_features

    matches, width = grid.neighbours.backward_matches, len(grid.histogram)
    return compute_glszm_features(
        grid.flat.size, grid.voxel_indices, grid.voxel_levels, matches, width, grid.offsets, LINK_TABLE
    ).tolist()


def _compute_ngtdm(grid: LevelGrid, settings: FeatureSettings) -> list[float]:
    from harmon.features.kernels.neighbours import compute_ngtdm_features

    return list(compute_ngtdm_features(grid.neighbours.differences, grid.histogram))


def _format_size_names(small: str, large: str, size: str, unit: str, emphasis: str) -> str:
    """GLRLM, GLSZM and GLDM use the same formulas under different names."""
    return f"""{small}Emphasis {large}Emphasis LowGrayLevel{emphasis}Emphasis HighGrayLevel{emphasis}Emphasis
        {small}LowGrayLevelEmphasis {small}HighGrayLevelEmphasis {large}LowGrayLevelEmphasis
        {large}HighGrayLevelEmphasis GrayLevelNonUniformity {size}NonUniformity {size}NonUniformityNormalized
        GrayLevelVariance {unit}Variance {unit}Entropy"""


GLCM = TextureMatrixFamily(
    """JointAverage SumAverage SumSquares Autocorrelation Correlation ClusterTendency ClusterShade ClusterProminence
    Contrast DifferenceAverage DifferenceVariance JointEnergy MaximumProbability JointEntropy SumEntropy
    DifferenceEntropy Imc1 Imc2 Id Idn Idm Idmn InverseVariance MCC""",
    _compute_glcm,
)
# GLDM omits the last two features, which would equal first-order Uniformity and a constant.
GLDM = TextureMatrixFamily(
    _format_size_names("SmallDependence", "LargeDependence", "Dependence", "Dependence", ""), _compute_gldm
)
GLRLM = TextureMatrixFamily(
    _format_size_names("ShortRun", "LongRun", "RunLength", "Run", "Run")
    + " GrayLevelNonUniformityNormalized RunPercentage",
    _compute_glrlm,
)
GLSZM = TextureMatrixFamily(
    _format_size_names("SmallArea", "LargeArea", "SizeZone", "Zone", "Zone")
    + " GrayLevelNonUniformityNormalized ZonePercentage",
    _compute_glszm,
)
NGTDM = TextureMatrixFamily("Coarseness Contrast Busyness Complexity Strength", _compute_ngtdm)
