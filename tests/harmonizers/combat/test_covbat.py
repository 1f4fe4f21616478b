import numpy as np
import pytest

from harmon.harmonizers import ComBat, CovBat


@pytest.mark.oracle
@pytest.mark.parametrize("feature_count", [12, 100])
def test_matches_uniharmony(simulate, feature_count):
    from uniharmony.combat import CovBat as UniharmonyCovBat

    cohort = simulate(feature_count=feature_count)
    sites, age = np.unique(cohort.sites, return_inverse=True)[1], cohort.covariates["age"][:, None]
    published = UniharmonyCovBat().fit(cohort.X[12:], sites[12:], continuous_covariates=age[12:])
    expected = published.transform(cohort.X, sites, continuous_covariates=age)
    actual = (
        CovBat()
        .fit(cohort.X[12:], sites=sites[12:], covariates=age[12:])
        .transform(cohort.X, sites=sites, covariates=age)
    )
    # With more features than rows, uniharmony drops the part of a new row that the training rows do not span.
    rows = slice(None) if feature_count < 60 else slice(12, None)
    np.testing.assert_allclose(actual[rows], expected[rows], rtol=0, atol=1e-4)


def test_aligns_correlations_that_combat_does_not():
    rng = np.random.default_rng(0)
    sites = np.repeat(["A", "B"], 500)
    X = rng.normal(size=(1000, 6)) + np.where(sites == "A", 2, 0.3)[:, None] * rng.normal(size=(1000, 1))

    def compute_correlation_difference(harmonizer):
        harmonized = harmonizer.fit_transform(X, sites=sites)
        return np.abs(np.corrcoef(harmonized[:500].T) - np.corrcoef(harmonized[500:].T)).max()

    assert (
        compute_correlation_difference(CovBat(explained_variance=0.999))
        < 0.15
        < 0.6
        < compute_correlation_difference(ComBat())
    )


def test_the_reference_site_is_unchanged(simulate):
    cohort = simulate()
    rows = cohort.sites == "B"
    np.testing.assert_array_equal(
        CovBat(reference_site="B").fit_transform(cohort.X, **cohort.metadata)[rows], cohort.X[rows]
    )


def test_adapting_to_a_renamed_site_reproduces_its_correction(simulate):
    cohort = simulate()
    rows = cohort.sites == "B"
    covbat = CovBat(unseen_site="adapt")
    expected = covbat.fit_transform(cohort.X, **cohort.metadata)[rows]
    actual = covbat.transform(cohort.X[rows], **cohort.take(rows) | {"sites": ["new"] * rows.sum()})
    np.testing.assert_allclose(actual, expected, atol=1e-9)


def test_a_constant_feature_at_a_new_site_does_not_affect_the_others(simulate):
    cohort = simulate()
    covbat = CovBat(unseen_site="adapt").fit(cohort.X, sites=cohort.sites)
    low, high = (
        covbat.transform(np.column_stack([np.full(20, value), cohort.X[:20, 1:]]), sites=["new"] * 20)
        for value in (0, 1e6)
    )
    np.testing.assert_array_equal(low[:, 1:], high[:, 1:])
    assert set(high[:, 0]) == {1e6}


def test_an_outlier_has_a_bounded_effect_on_the_other_features():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 4)) @ rng.normal(size=(4, 60)) + rng.normal(size=(50, 60))
    sites = ["A", "B"] * 25
    covbat = CovBat().fit(X[:48], sites=sites[:48])
    outlier_rows = X[48:].copy()
    outlier_rows[:, 0] = 1e8
    change = covbat.transform(outlier_rows, sites=sites[48:]) - covbat.transform(X[48:], sites=sites[48:])
    assert np.abs(change[:, 1:] / X[:, 1:].std(axis=0)).max() < 0.5
