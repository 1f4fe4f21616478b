import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests

from harmon.statistics.corrections import adjust_p_values


@pytest.mark.parametrize(
    ("correction", "statsmodels_method"), [("bonferroni", "bonferroni"), ("holm", "holm"), ("fdr", "fdr_bh")]
)
def test_corrections_match_statsmodels_on_the_defined_values(correction, statsmodels_method):
    p_values = (np.random.default_rng(0).random(60) ** 4).round(3)
    p_values[::7] = np.nan
    expected = p_values.copy()
    expected[~np.isnan(p_values)] = multipletests(p_values[~np.isnan(p_values)], method=statsmodels_method)[1]
    np.testing.assert_allclose(adjust_p_values(p_values, correction), expected, rtol=1e-12)
    assert np.isnan(adjust_p_values(np.full(2, np.nan), correction)).all()


def test_none_returns_the_p_values_unchanged():
    np.testing.assert_equal(adjust_p_values(np.array([0.2, np.nan, 0.01]), "none"), [0.2, np.nan, 0.01])
