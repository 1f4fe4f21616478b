import numpy as np

from harmon.modeling.imputation import Imputer


def test_imputes_the_training_median_and_drops_columns_over_a_quarter_missing():
    X = np.random.default_rng(0).normal(size=(8, 4))
    X[:1, 1] = X[:2, 2] = X[:3, 3] = np.nan
    imputed = Imputer.fit(X).transform(np.full((1, 4), np.nan))
    np.testing.assert_allclose(imputed[0], np.nanmedian(X[:, :3], axis=0))
