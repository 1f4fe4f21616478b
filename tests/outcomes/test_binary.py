import numpy as np
import pytest
from sklearn.calibration import _sigmoid_calibration
from sklearn.metrics import balanced_accuracy_score

from harmon.outcomes.binary import BinaryOutcome, PlattCalibration


def test_calibration_is_platts_and_its_threshold_is_the_best():
    generator = np.random.default_rng(0)
    target = generator.random(200) < 0.3
    raw_scores = np.round(generator.normal(target * 1.5) * 40 + 7)
    calibration = PlattCalibration.fit(raw_scores, BinaryOutcome(target))
    np.testing.assert_allclose(
        [-calibration.slope, -calibration.intercept], _sigmoid_calibration(raw_scores, target), 1e-4
    )
    best = max(balanced_accuracy_score(target, raw_scores >= threshold) for threshold in np.unique(raw_scores))
    assert balanced_accuracy_score(target, calibration.apply(raw_scores)[1]) == pytest.approx(best)


def test_calibration_never_reverses_a_ranking():
    raw_scores = np.arange(10.0)
    assert (np.diff(PlattCalibration.fit(raw_scores, BinaryOutcome(raw_scores < 4)).apply(raw_scores)[0]) > 0).all()
