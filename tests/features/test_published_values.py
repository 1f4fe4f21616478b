"""PyRadiomics' own baselines, and the IBSI digital phantom."""

import ast
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk

from harmon.features import extract_features

TEXTURES = ["glcm", "gldm", "glrlm", "glszm", "ngtdm"]
BASELINES = [
    ("shape", ""),
    ("shape2D", "_shape2D"),
    *((name, variant) for name in ["firstorder", *TEXTURES] for variant in ["", "_normalization", "_resegmentation"]),
    *((name, variant) for name in TEXTURES for variant in ["_2d", "_FBN", "_flatRegion"]),
]


def preprocess(image, mask, baseline, variant):
    """Apply the steps that PyRadiomics runs before extraction."""
    voxels = sitk.GetArrayFromImage(image).astype(float)
    if variant == "_shape2D":  # one slice, on a separate grid
        z = ast.literal_eval(baseline["diagnostics_Mask-corrected_BoundingBox"])[2]
        return image, mask[:, :, z : z + 1]
    if variant == "_normalization":
        scale = ast.literal_eval(baseline["diagnostics_Configuration_Settings"])["normalizeScale"]
        return sitk.Normalize(image) * scale, mask
    if variant == "_resegmentation":
        inside = voxels[sitk.GetArrayViewFromImage(mask) == 1]
        in_range = sitk.GetImageFromArray((np.abs(voxels - inside.mean()) <= 3 * inside.std()).astype(np.uint8))
        in_range.CopyInformation(mask)
        return image, (mask == 1) & in_range
    if variant == "_flatRegion":  # published with one very wide bin, which Harmon rejects for non-constant intensities
        return image * 0, mask
    return image, mask


@pytest.mark.parametrize("case", ["brain1", "breast1"])
@pytest.mark.parametrize(("feature_class", "variant"), BASELINES)
def test_pyradiomics_baselines(shared_data, case, feature_class, variant):
    directory = shared_data / "pyradiomics_cases"
    baseline = pd.read_csv(directory / "baseline" / f"baseline_{feature_class}.csv", index_col=0)[case + variant]
    settings = ast.literal_eval(baseline["diagnostics_Configuration_Settings"])
    count = settings.get("binCount")
    actual = extract_features(
        *preprocess(
            *(sitk.ReadImage(directory / f"{case}_{part}.nrrd") for part in ("image", "label")), baseline, variant
        ),
        **({"bin_count": count} if count else {"bin_width": settings.get("binWidth", 25)}),
        shift=settings.get("voxelArrayShift", 0),
        force_2d=settings["force2D"],
        classes=[feature_class],
    )
    expected = baseline.filter(like=f"original_{feature_class}_").astype(float).to_dict()
    if (case, feature_class) == ("brain1", "shape"):
        # Published from PyRadiomics 2.0. Version 3.0.1 differs equally, and is compared live.
        for feature in ("MeshVolume", "SurfaceArea", "SurfaceVolumeRatio", "Sphericity"):
            name = f"original_shape_{feature}"
            assert actual.pop(name) == pytest.approx(expected.pop(name), rel=1e-3)
    assert actual == pytest.approx(expected, rel=1e-6, abs=1e-12)


IBSI_TAGS = {
    ("shape", "morph_{}"): """MeshVolume volume VoxelVolume vol_approx SurfaceArea area_mesh SurfaceVolumeRatio av
        Sphericity sphericity Maximum3DDiameter diam MajorAxisLength pca_maj_axis MinorAxisLength pca_min_axis
        LeastAxisLength pca_least_axis Elongation pca_elongation Flatness pca_flatness""",
    ("firstorder", "{}"): """Mean stat_mean Variance stat_var Skewness stat_skew Kurtosis stat_kurt Median stat_median
        Minimum stat_min 10Percentile stat_p10 90Percentile stat_p90 Maximum stat_max InterquartileRange stat_iqr
        Range stat_range MeanAbsoluteDeviation stat_mad RobustMeanAbsoluteDeviation stat_rmad Energy stat_energy
        RootMeanSquared stat_rms Entropy ih_entropy Uniformity ih_uniformity""",
    ("glcm", "cm_{}_{}_avg"): """MaximumProbability joint_max JointAverage joint_avg SumSquares joint_var
        JointEntropy joint_entr DifferenceAverage diff_avg DifferenceVariance diff_var DifferenceEntropy diff_entr
        SumAverage sum_avg SumEntropy sum_entr JointEnergy energy Contrast contrast Id inv_diff Idn inv_diff_norm
        Idm inv_diff_mom Idmn inv_diff_mom_norm InverseVariance inv_var Correlation corr Autocorrelation auto_corr
        ClusterTendency clust_tend ClusterShade clust_shade ClusterProminence clust_prom Imc1 info_corr1
        Imc2 info_corr2""",
    ("glrlm", "rlm_{}_{}_avg"): """ShortRunEmphasis sre LongRunEmphasis lre LowGrayLevelRunEmphasis lgre
        HighGrayLevelRunEmphasis hgre ShortRunLowGrayLevelEmphasis srlge ShortRunHighGrayLevelEmphasis srhge
        LongRunLowGrayLevelEmphasis lrlge LongRunHighGrayLevelEmphasis lrhge GrayLevelNonUniformity glnu
        GrayLevelNonUniformityNormalized glnu_norm RunLengthNonUniformity rlnu RunPercentage r_perc
        RunLengthNonUniformityNormalized rlnu_norm GrayLevelVariance gl_var RunVariance rl_var RunEntropy rl_entr""",
    ("glszm", "szm_{}_{}"): """SmallAreaEmphasis sze LargeAreaEmphasis lze LowGrayLevelZoneEmphasis lgze
        HighGrayLevelZoneEmphasis hgze SmallAreaLowGrayLevelEmphasis szlge SmallAreaHighGrayLevelEmphasis szhge
        LargeAreaLowGrayLevelEmphasis lzlge LargeAreaHighGrayLevelEmphasis lzhge GrayLevelNonUniformity glnu
        GrayLevelNonUniformityNormalized glnu_norm SizeZoneNonUniformity zsnu ZonePercentage z_perc
        SizeZoneNonUniformityNormalized zsnu_norm GrayLevelVariance gl_var ZoneVariance zs_var ZoneEntropy zs_entr""",
    ("gldm", "ngl_{}_{}"): """SmallDependenceEmphasis lde LargeDependenceEmphasis hde LowGrayLevelEmphasis lgce
        HighGrayLevelEmphasis hgce SmallDependenceLowGrayLevelEmphasis ldlge SmallDependenceHighGrayLevelEmphasis ldhge
        LargeDependenceLowGrayLevelEmphasis hdlge LargeDependenceHighGrayLevelEmphasis hdhge GrayLevelNonUniformity glnu
        DependenceNonUniformity dcnu DependenceNonUniformityNormalized dcnu_norm GrayLevelVariance gl_var
        DependenceVariance dc_var DependenceEntropy dc_entr""",
    ("ngtdm", "ngt_{}_{}"): """Coarseness coarseness Contrast contrast Busyness busyness Complexity complexity
        Strength strength""",
}


@pytest.mark.parametrize(("force_2d", "aggregation"), [(False, "3D"), (True, "2_5D")])
def test_ibsi_digital_phantom(shared_data, force_2d, aggregation):
    directory = shared_data / "ibsi"
    table = directory / "reference_values" / "ibsi_1_reference_values_digital_phantom.csv"
    reference = pd.read_csv(table, index_col="tag", dtype=str)
    nifti = directory / "digital_phantom" / "nifti"
    actual = extract_features(
        nifti / "image/phantom.nii.gz", nifti / "mask/mask.nii.gz", bin_width=1, force_2d=force_2d
    )
    actual["original_firstorder_Kurtosis"] -= 3  # IBSI's is the excess
    for axis in ("Major", "Minor", "Least"):
        actual[f"original_shape_{axis}AxisLength"] *= (74 / 73) ** 0.5  # IBSI's covariance divides by voxels - 1
    for (feature_class, pattern), text in IBSI_TAGS.items():
        words = text.split()
        for feature, tag in zip(words[::2], words[1::2], strict=True):
            expected, tolerance = reference.loc[pattern.format(tag, aggregation), ["reference value", "tolerance"]]
            # IBSI publishes three significant digits, most of them with no tolerance.
            value = Decimal(f"{actual.pop(f'original_{feature_class}_{feature}'):.3g}")
            assert abs(value - Decimal(expected)) <= Decimal(tolerance), (feature_class, feature, value, expected)
    outside_ibsi = {name.rsplit("_", 1)[1] for name in actual}
    assert outside_ibsi == {
        "TotalEnergy",
        "MCC",
        *(f"Maximum2DDiameter{plane}" for plane in ("Slice", "Row", "Column")),
    }
