import numpy as np
import pytest

from harmon.modeling.feature_class import FeatureClass

LIFEX = np.array(["CONVENTIONAL_HUmean", "SHAPE_Sphericity", "GLCM_Energy", "NGLDM_Coarseness", "GLZLM_SZE"])


@pytest.mark.parametrize(
    ("name", "expected"), [("texture", ["GLCM_Energy", "NGLDM_Coarseness", "GLZLM_SZE"]), ("glszm", ["GLZLM_SZE"])]
)
def test_the_zone_features_of_lifex_are_texture(name, expected):
    assert LIFEX[FeatureClass(classes=name).match_features(LIFEX)].tolist() == expected


@pytest.mark.parametrize("image", ["original", "wavelet-LLH", "square", "squareroot", "lbp-2D", "lbp-3D-k"])
def test_a_sequence_does_not_match_a_longer_sequence_name(image):
    names = np.array([f"{sequence}_{image}_glcm_Id" for sequence in ("t1", "t1_post")])
    assert FeatureClass(sequence="t1").match_features(names).tolist() == [True, False]
