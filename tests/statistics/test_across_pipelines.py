from itertools import combinations

import numpy as np
import pandas as pd
import pingouin
import pytest
from scipy import stats
from sklearn.preprocessing import minmax_scale
from statsmodels.regression.linear_model import OLS

from harmon.core.archive import pack_state, unpack_state
from harmon.core.errors import InputError
from harmon.statistics.across_pipelines import compare_features

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def simulate_pipelines(feature_count):
    rng = np.random.default_rng(0)
    pipeline_values = rng.normal(0, 3, (20, feature_count)) + rng.normal(0, 0.8, (4, 1, feature_count))
    pipeline_values += rng.normal(size=pipeline_values.shape) * np.array([0.3, 0.3, 1, 3])[:, None, None]
    pipeline_values[..., ::2] = pipeline_values[..., ::2].round()
    pipeline_values[rng.random(pipeline_values.shape) < 0.03] = np.nan
    return pipeline_values


def drop_incomplete_patients(pipeline_values):
    return [pd.DataFrame(values).dropna() for values in pipeline_values.T]


def test_anova_and_icc_match_pingouin():
    pipeline_values = simulate_pipelines(4)
    actual = compare_features(pipeline_values, rescale=False)["features"]
    for feature, table in enumerate(drop_incomplete_patients(pipeline_values)):
        anova = pingouin.rm_anova(table, correction=True).iloc[0]
        icc = pingouin.intraclass_corr(table.reset_index().melt("index"), "index", "variable", "value")["ICC"][1]
        assert [actual[key][feature] for key in ("f", "p", "p_greenhouse_geisser", "icc")] == pytest.approx(
            [anova["F"], anova["p_unc"], anova["p_GG_corr"], icc], rel=1e-8
        )


def test_post_hoc_counts_match_scipy_and_statsmodels():
    pipeline_values, pairs = simulate_pipelines(40), list(combinations(range(4), 2))
    paired, pooled = [], []
    for table in drop_incomplete_patients(pipeline_values):
        paired.append([stats.ttest_rel(table[a], table[b]).pvalue for a, b in pairs])
        patient_count = len(table)
        design = np.hstack([np.tile(np.eye(4), (patient_count, 1)), np.repeat(np.eye(patient_count), 4, axis=0)[:, 1:]])
        identity = np.eye(design.shape[1])
        pooled.append(
            OLS(table.to_numpy().ravel(), design).fit().t_test([identity[a] - identity[b] for a, b in pairs]).pvalue
        )
    actual = compare_features(pipeline_values, rescale=False)["pairs"]
    assert list(zip(actual["first"], actual["second"], strict=True)) == pairs
    np.testing.assert_equal(actual["differing"], (6 * np.array(paired) < 0.05).sum(axis=0))
    np.testing.assert_equal(actual["differing_pooled"], (6 * np.array(pooled) < 0.05).sum(axis=0))


def test_rescaling_is_min_max_within_each_pipeline():
    pipeline_values = np.nan_to_num(simulate_pipelines(5))
    pipeline_values[0, :, 0] = 3
    expected = compare_features(np.array([minmax_scale(table) for table in pipeline_values]), rescale=False)["features"]
    pd.testing.assert_frame_equal(pd.DataFrame(compare_features(pipeline_values)["features"]), pd.DataFrame(expected))


def test_a_change_of_unit_has_no_effect():
    table = np.random.default_rng(0).lognormal(0, 3, (50, 200))
    result = compare_features(np.array([table, 0.1 * table + 0.7, 37 * table]))
    assert result["summary"]["differing_features"] == result["pairs"]["differing"].sum() == 0
    assert result["summary"]["robust_features"] == 200
    np.testing.assert_equal(unpack_state(pack_state(result)), result)


@pytest.mark.parametrize("shape", [(1, 9, 2), (3, 1, 2), (3, 0, 2), (3, 9, 0)])
def test_degenerate_shapes_give_nan(shape):
    result = compare_features(np.random.default_rng(0).random(shape))
    assert np.isnan([result["summary"]["differing_features"], result["summary"]["icc_median"]]).all()
    assert np.isnan(result["pairs"]["differing"]).all()


def test_a_two_dimensional_array_is_rejected():
    with pytest.raises(InputError, match="pipelines, patients, features"):
        compare_features(np.ones((3, 4)))
