import numpy as np
import pandas as pd
import pytest

from harmon.core.errors import InputError
from harmon.harmonizers import ComBat

ESTIMATIONS = ["parametric", "nonparametric", "plain"]


def assert_close(actual, expected, tolerance=1e-9):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("estimation", ESTIMATIONS)
@pytest.mark.parametrize("copies", [1, 3])
def test_one_feature_matches_a_manual_calculation(estimation, copies):
    # Means 2 and 13, SDs 1 and 3; the grand mean is 7.5 and the pooled variance (2 + 18) / 6.
    X = np.tile([[1.0], [2], [3], [10], [13], [16]], copies)
    combat = ComBat(estimation=estimation).fit(X, sites=list("AAABBB"))
    actual = combat.transform(np.tile([[3.0], [7]], copies), sites=["A", "B"])
    assert_close(actual, np.tile(7.5 + np.sqrt(20 / 6) * np.array([[1], [-2]]), copies))


def test_covariate_effects_of_new_rows_are_preserved(simulate):
    cohort = simulate()
    age = cohort.covariates["age"]
    dummies = pd.get_dummies(cohort.sites).to_numpy(float)
    slopes = np.linalg.lstsq(np.column_stack([age, dummies]), cohort.X)[0][0]
    combat = ComBat().fit(cohort.X, sites=cohort.sites, covariates=age)
    baseline = combat.transform(cohort.X, sites=cohort.sites, covariates=age)
    assert_close(
        combat.transform(cohort.X + 10 * slopes, sites=cohort.sites, covariates=age + 10), baseline + 10 * slopes
    )


@pytest.mark.parametrize("estimation", ESTIMATIONS)
def test_large_sites_do_not_underflow(simulate, estimation):
    cohort = simulate(sizes=(4000, 3000), feature_count=150)
    harmonized = ComBat(estimation=estimation).fit_transform(cohort.X, sites=cohort.sites)
    before, after = (
        np.abs(pd.DataFrame(X).groupby(cohort.sites).mean().diff().iloc[1]) for X in (cohort.X, harmonized)
    )
    assert np.isfinite(harmonized).all()
    assert after.mean() < 0.1 * before.mean()


@pytest.mark.parametrize("settings", [{}, {"bootstrap": 10}, {"smooth": "age"}])
def test_the_reference_site_and_a_single_site_are_unchanged(simulate, settings):
    cohort = simulate()
    rows = cohort.sites == "B"
    harmonized = ComBat(reference_site="B", **settings).fit_transform(cohort.X, **cohort.metadata)
    np.testing.assert_array_equal(harmonized[rows], cohort.X[rows])
    np.testing.assert_array_equal(ComBat(**settings).fit_transform(cohort.X[rows], **cohort.take(rows)), cohort.X[rows])


def test_sites_are_compared_as_text(simulate):
    cohort = simulate()
    site_codes = np.unique(cohort.sites, return_inverse=True)[1]
    combat = ComBat(reference_site="0").fit(cohort.X, sites=site_codes.astype(float))
    expected = ComBat(reference_site="A").fit_transform(cohort.X, sites=cohort.sites)
    for sites in (site_codes, site_codes.astype(str), pd.Categorical(site_codes), site_codes.tolist()):
        assert_close(combat.transform(cohort.X, sites=sites), expected)


def test_a_feature_without_variance_at_one_site_is_passed_through(simulate):
    cohort = simulate()
    cohort.X[cohort.sites == "C", 0] = 0.1
    cohort.X[cohort.sites == "B", 1] = np.nan
    cohort.X[:, 2] = 3 * cohort.covariates["age"] + (cohort.sites == "A")
    combat = ComBat()
    np.testing.assert_array_equal(combat.fit_transform(cohort.X, **cohort.metadata)[:, :3], cohort.X[:, :3])
    assert np.flatnonzero(combat.unchanged_features).tolist() == [0, 1, 2]


def test_warns_when_over_half_of_the_features_are_passed_through(simulate, caplog):
    cohort = simulate()
    cohort.X[cohort.sites == "C", 1:] = 1
    ComBat().fit(cohort.X, sites=cohort.sites)
    assert "Only 1 of 12 features" in caplog.text


@pytest.mark.parametrize("smooth", [(), "age"])
def test_a_feature_is_fitted_on_its_non_missing_rows(simulate, smooth):
    cohort = simulate()
    # Repeated rows do not move the spline's knots.
    X, rows = np.vstack([cohort.X, cohort.X]), np.tile(np.arange(len(cohort.X)), 2)
    X[len(cohort.X) :, 0] = np.nan
    combat = ComBat(estimation="plain", smooth=smooth)
    expected = combat.fit_transform(cohort.X, **cohort.metadata)[:, 0]
    assert_close(combat.fit_transform(X, **cohort.take(rows))[: len(expected), 0], expected, 1e-3 if smooth else 1e-9)


def test_constant_collinear_and_rescaled_covariates_have_no_effect(simulate):
    cohort = simulate()
    expected = ComBat().fit_transform(cohort.X, **cohort.metadata)
    age, row_count = cohort.covariates["age"], len(cohort.X)
    covariates = cohort.covariates | {
        "age": age * 1e-12,
        "born": 2000 - age,
        "one": [0.1] * row_count,
        "kind": ["x"] * row_count,
    }
    assert_close(ComBat().fit_transform(cohort.X, sites=cohort.sites, covariates=covariates), expected)


@pytest.mark.parametrize("values", [[1.0, 2.0, 2.5], ["x", "y", "y"]])
def test_a_covariate_confounded_with_the_site_is_rejected(simulate, values):
    cohort = simulate()
    covariates = cohort.covariates | {"dose": np.array(values)[np.unique(cohort.sites, return_inverse=True)[1]]}
    with pytest.raises(InputError, match="covariate 'dose' is confounded with"):
        ComBat().fit(cohort.X, sites=cohort.sites, covariates=covariates)


def test_an_unseen_category_gets_the_average_effect(simulate, caplog):
    cohort = simulate()
    combat = ComBat().fit(cohort.X, **cohort.metadata)
    covariates = {"age": [50] * 3, "sex": ["f", "m", "other"]}
    female, male, other = combat.transform(cohort.X[[0, 0, 0]], sites=["A"] * 3, covariates=covariates)
    female_fraction = np.mean(cohort.covariates["sex"] == "f")
    assert_close(other, female_fraction * female + (1 - female_fraction) * male)
    assert "training had no 'other'" in caplog.text


def test_by_is_a_separate_fit_for_each_value(simulate):
    cohort = simulate()
    combat = ComBat(by="tissue")
    harmonized = combat.fit_transform(cohort.X, **cohort.metadata)
    for tissue in ("liver", "fat"):
        rows = cohort.groupings["tissue"] == tissue
        assert_close(harmonized[rows], ComBat().fit_transform(cohort.X[rows], **cohort.take(rows)))
    with pytest.raises(InputError, match="Where tissue is 'bone': training had no such rows"):
        combat.transform(cohort.X[:1], **cohort.take([0]) | {"groupings": {"tissue": ["bone"]}})


@pytest.mark.parametrize(
    ("selected_values", "labels"),
    [("Control", ["control", "ill"]), ([0, 2], [0.0, 1.0]), (True, ["yes", "no"]), (True, [True, False])],
)
def test_fit_on_learns_from_matching_rows_and_applies_to_all(simulate, selected_values, labels):
    cohort = simulate()
    rows = cohort.groupings["status"] == "control"
    combat = ComBat(fit_on={"status": selected_values})
    combat.fit(cohort.X, **cohort.metadata | {"groupings": {"status": np.where(rows, *labels)}})
    expected = ComBat().fit(cohort.X[rows], **cohort.take(rows)).transform(cohort.X, **cohort.metadata)
    assert_close(combat.transform(cohort.X, sites=cohort.sites, covariates=cohort.covariates), expected)


def test_bootstrap_is_seeded_and_converges_to_the_single_fit(simulate):
    cohort = simulate(sizes=(200, 200))
    single = ComBat().fit_transform(cohort.X, **cohort.metadata)
    small_bootstrap, repeated, other, large_bootstrap = (
        ComBat(bootstrap=resample_count, random_state=seed).fit_transform(cohort.X, **cohort.metadata)
        for resample_count, seed in [(5, 0), (5, 0), (5, 1), (True, 0)]
    )
    np.testing.assert_array_equal(small_bootstrap, repeated)
    assert not np.allclose(small_bootstrap, other)
    assert 0 < np.abs(large_bootstrap - single).mean() < np.abs(small_bootstrap - single).mean() / 3


def test_bootstrap_supports_two_rows_per_site(simulate):
    cohort = simulate(sizes=(2, 2, 2, 2))
    # The only resample with any variance is the site itself.
    assert_close(
        *(ComBat(bootstrap=resample_count).fit_transform(cohort.X, sites=cohort.sites) for resample_count in (20, 0))
    )


def test_smooth_preserves_a_nonlinear_covariate_effect():
    rng = np.random.default_rng(0)
    sites = np.repeat([0, 1, 2], 150)
    age = rng.uniform(10, 60, 450) + 15 * sites
    truth = ((age - 50) / 20)[:, None] ** 2 + 0.3 * rng.normal(size=(450, 8))
    X = truth + rng.normal(size=(3, 8))[sites] * (sites > 0)[:, None]
    linear_combat, spline_combat = (ComBat(reference_site=0, smooth=smooth) for smooth in ((), "age"))
    errors = [
        np.abs(fit.fit_transform(X, sites=sites, covariates={"age": age}) - truth).mean()
        for fit in (linear_combat, spline_combat)
    ]
    assert errors[1] < 0.06 < 0.25 < errors[0]
    extrapolated = spline_combat.transform(np.zeros((3, 8)), sites=[1] * 3, covariates={"age": [100, 200, 300]})
    assert_close(np.diff(extrapolated, 2, axis=0), 0)


def test_adapting_to_a_renamed_site_reproduces_its_correction(simulate):
    cohort = simulate()
    rows = cohort.sites == "B"
    for estimation in ESTIMATIONS:
        combat = ComBat(estimation=estimation, unseen_site="adapt")
        expected = combat.fit_transform(cohort.X, **cohort.metadata)[rows]
        assert_close(
            combat.transform(cohort.X[rows], **cohort.take(rows) | {"sites": ["A new one"] * rows.sum()}), expected
        )


def test_adapt_requires_five_rows(simulate):
    cohort = simulate()
    combat = ComBat(unseen_site="adapt").fit(cohort.X, sites=cohort.sites)
    with pytest.raises(InputError, match="New site 'D' has 4 of the 5 rows"):
        combat.transform(cohort.X[:4], sites=["D"] * 4)


@pytest.mark.parametrize(
    ("settings", "metadata", "message"),
    [
        ({}, {"sites": None}, "requires the site of each row"),
        ({}, {"sites": list("AAB")}, r"shape \(3,\), but X has 4 rows"),
        ({}, {"sites": ["A", "A", None, "A"]}, "sites has no value in rows '2'"),
        ({}, {"sites": ["A", "A", np.nan, np.nan]}, "sites has no value in rows '2', '3'"),
        ({}, {"sites": list("AAAB")}, "Site 'B' has one row"),
        ({}, {"covariates": {"age": [1, None, 3, 4]}}, "covariate 'age' has no value in rows '1'"),
        ({}, {"covariates": {"age": [1, 2]}}, r"'age' has shape \(2,\) for 4 rows"),
        ({"estimation": "bayes"}, {}, "estimation is 'bayes'.*'parametric'"),
        ({"mean_only": "no"}, {}, "mean_only is 'no'"),
        ({"reference_site": "b"}, {}, "Did you mean 'B'"),
        ({"smooth": "age"}, {}, "covariates has no column 'age'"),
        ({"smooth": "sex"}, {"covariates": {"sex": list("fmfm")}}, "is categorical"),
        ({"by": "tissue"}, {}, "groupings has no column 'tissue'"),
        ({"by": "tissue"}, {"groupings": {"tissue": list("xxxy")}}, "Where tissue is 'x': Site 'B' has one row"),
        ({"fit_on": {"ill": 0}}, {"groupings": {"ill": [0, 0, 1, 1]}}, "No row of site 'B' matches"),
    ],
)
def test_invalid_input_is_rejected(settings, metadata, message):
    with pytest.raises(InputError, match=message):
        ComBat(**settings).fit([[1], [2], [4], [8]], **{"sites": list("AABB")} | metadata)
