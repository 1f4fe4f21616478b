import numpy as np
import pytest
from scipy.stats import mannwhitneyu
from sklearn import calibration

from harmon.core.errors import InputError
from harmon.statistics.curves import calibration_curve, decision_curve, roc_points

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def predictions():
    rng = np.random.default_rng(0)
    scores = rng.beta(1, 3, 203).round(1)
    return scores, rng.random(203) < scores


def test_the_roc_area_is_the_fraction_of_concordant_pairs(predictions):
    scores, target = predictions
    points = roc_points(scores, target)
    concordance = mannwhitneyu(scores[target], scores[~target]).statistic / (target.sum() * (~target).sum())
    assert np.trapezoid(points["true_positive_rate"], points["false_positive_rate"]) == pytest.approx(concordance)


def test_one_outcome_has_no_roc_curve():
    assert roc_points(np.array([0.2, 0.4]), np.array([True, True]))["true_positive_rate"].size == 0


def test_calibration_matches_scikit_learn(predictions):
    scores, target = predictions
    actual = calibration_curve(scores, target)
    expected = calibration.calibration_curve(target, scores, n_bins=10, strategy="quantile")
    np.testing.assert_allclose([actual["observed"], actual["predicted"]], expected)
    assert actual["rows"].sum() == 203


def test_net_benefit_matches_a_manual_calculation():
    curve = decision_curve(np.array([0.1, 0.2, 0.6, 0.7, 0.9]), np.array([0, 0, 1, 0, 1]))
    is_selected = np.isin(curve["threshold"], [0.2, 0.5, 0.95])
    np.testing.assert_allclose(curve["net_benefit"][is_selected], [(2 - 2 / 4) / 5, (2 - 1) / 5, 0])
    np.testing.assert_allclose(curve["treat_all"][is_selected], [(2 - 3 / 4) / 5, (2 - 3) / 5, (2 - 3 * 19) / 5])


@pytest.mark.parametrize(
    ("curve", "scores", "target", "message"),
    [
        (decision_curve, [0.5, 1.5], [0, 1], "Row 1: found score 1.5"),
        (calibration_curve, [0.5, 0.5], [2, 1], "outcome 2"),
        (roc_points, [np.nan, 3], [0, 1], "a finite score"),
        (roc_points, [1, 2], [0], "Pass one per row"),
    ],
)
def test_invalid_input_is_rejected(curve, scores, target, message):
    with pytest.raises(InputError, match=message):
        curve(np.array(scores), np.array(target))
