import numpy as np

from examples.common_features import find_common_features
from harmon.io.export import to_columns, write_csv


def write_p_values(directory, **p_values):
    rows = [
        {
            "preprocessing": "a",
            "harmonization": "combat",
            "feature_class": feature_class,
            "feature": name,
            "p_corrected": p,
        }
        for feature, values in p_values.items()
        for image, p in zip(("original", "log-sigma-1-0-mm-3D"), values, strict=True)
        for name in [f"{image}_glcm_{feature}"]
        for feature_class in (["all", "original"] if image == "original" else ["all"])
    ]
    write_csv(directory / "reproducibility_features.csv", to_columns(rows))
    return directory


def test_a_common_feature_is_stable_over_the_images_of_every_study(tmp_path):
    first = write_p_values(tmp_path / "a", Id=[0.5, 0.05], Idm=[0.5, 0.01], Idn=[0.9, np.nan], MCC=[1, 1])
    second = write_p_values(tmp_path / "b", Id=[0.2, 0.3], Idm=[0.5, 0.5], Idn=[0.01, 0.01])
    table = find_common_features([first, second]).set_index("feature")
    assert table[str(first)].to_dict() == {"glcm_Id": 1, "glcm_Idm": 0.5, "glcm_Idn": 1, "glcm_MCC": 1}
    assert table.index[table["common"]].tolist() == ["glcm_Id"]
    assert find_common_features([first, second], 0.4)["common"].sum() == 2
