"""ComBat against published implementations."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from neuroCombat import neuroCombat
from neuroHarmonize import harmonizationLearn
from statsmodels.gam.api import BSplines, GLMGam

from harmon.harmonizers import ComBat


def compute_max_error_in_sds(actual, expected):
    return np.nanmax(np.abs(actual - expected) / np.nanstd(expected, axis=0))


@pytest.mark.parametrize(
    ("prior", "adjusted", "noeb", "meanonly", "batchref"),
    list(
        product(
            ["parametric", "nonparametric"],
            ["adjusted", "unadjusted"],
            ["", "_noeb"],
            ["", "_meanonly"],
            ["", "_batchref"],
        )
    ),
)
def test_matches_r(shared_data, prior, adjusted, noeb, meanonly, batchref):
    directory = shared_data / "combat_reference"
    X = pd.read_csv(directory / "testdata.csv").to_numpy().T
    expected = pd.read_csv(directory / f"{prior}_{adjusted}{noeb}{meanonly}{batchref}.csv").to_numpy().T
    combat = ComBat(
        estimation="plain" if noeb else prior, mean_only=bool(meanonly), reference_site=1 if batchref else None
    )
    actual = combat.fit_transform(X, sites=[1] * 5 + [2] * 5, covariates=[1, 0] * 5 if adjusted == "adjusted" else None)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-9)


def read_dataset(directory, covariates):
    cohort = pd.read_csv(directory / "cohort.csv", index_col=0).dropna(subset=covariates)
    features = pd.read_csv(directory / "features.csv", index_col=0, na_values=["#DIV/0!", "inf"])
    features = features.reindex(cohort.index).dropna(how="all")
    return features, cohort.loc[features.index]


@pytest.mark.parametrize(
    ("name", "covariates", "estimation", "feature_count"),
    [
        ("lung_six_centres", [], "parametric", None),
        ("lung_six_centres", [], "plain", None),
        ("glioma_eight_centres", [], "parametric", None),
        ("glioma_eight_centres", ["age", "sex"], "parametric", None),
        ("glioma_eight_centres", ["age", "sex"], "nonparametric", 150),
    ],
)
def test_matches_neurocombat_on_real_tables(shared_data, name, covariates, estimation, feature_count):
    features, cohort = read_dataset(shared_data / name, covariates)
    features = features.fillna(features.median()).iloc[:, :feature_count]
    is_varying = (features.groupby(cohort["centre"]).nunique() > 1).all().to_numpy()
    X = features.to_numpy()
    expected = neuroCombat(
        X[:, is_varying].T,
        cohort[["centre", *covariates]],
        "centre",
        continuous_cols=covariates[:1],
        categorical_cols=covariates[1:],
        eb=estimation != "plain",
        parametric=estimation == "parametric",
    )["data"].T
    actual = ComBat(estimation=estimation).fit_transform(X, sites=cohort["centre"], covariates=cohort[covariates])
    assert is_varying.mean() > 0.85
    # On the lung table neuroCombat is itself 6e-8 SD from the result in extended precision.
    assert compute_max_error_in_sds(actual[:, is_varying], expected) < 1e-7
    np.testing.assert_array_equal(actual[:, ~is_varying], X[:, ~is_varying])


@pytest.mark.parametrize("parametric", [True, False])
def test_matches_combaters_with_a_large_site_and_a_constant_feature(simulate, parametric):
    combaters = pytest.importorskip("combaters", reason="combaters has wheels for Linux x86-64 only")
    cohort = simulate(sizes=(700, 40, 30), feature_count=40)
    cohort.X[cohort.sites == "C", 0] = 2
    expected = combaters.combat(cohort.X, np.unique(cohort.sites, return_inverse=True)[1], par_prior=parametric)
    actual = ComBat(estimation="parametric" if parametric else "nonparametric").fit_transform(
        cohort.X, sites=cohort.sites
    )
    assert compute_max_error_in_sds(actual, expected["adjusted"]) < 1e-9


@pytest.fixture
def nonlinear_cohort():
    rng = np.random.default_rng(0)
    sites = np.repeat([0, 1, 2], 200)
    age = rng.uniform(10, 60, 600) + 15 * sites
    curves = np.column_stack([np.sin(age / 12), ((age - 50) / 25) ** 2, np.exp(-age / 20) * 5])
    X = curves + rng.normal(size=(3, 3))[sites] + rng.uniform(0.2, 0.5, (3, 3))[sites] * rng.normal(size=(600, 3))
    return X, sites, age


def test_the_spline_matches_statsmodels_at_the_same_penalty(nonlinear_cohort, monkeypatch):
    X, sites, age = nonlinear_cohort
    monkeypatch.setattr("harmon.harmonizers.combat._splines._PENALTIES_PER_ROW", np.array([1e-3]))
    combat = ComBat(estimation="plain", mean_only=True, reference_site=0, smooth="age")
    removed = X - combat.fit_transform(X, sites=sites, covariates={"age": age})
    basis = BSplines((age - age.mean()) / age.std(), df=[10], degree=[3])
    # statsmodels doubles its penalty weight.
    intercepts = GLMGam(X[:, 0], np.eye(3)[sites], smoother=basis, alpha=len(X) * 1e-3 / 2).fit().params[:3]
    np.testing.assert_allclose(removed[:, 0], (intercepts - intercepts[0])[sites], atol=1e-5)


@pytest.mark.filterwarnings("ignore")
def test_smooth_agrees_with_neuroharmonize(nonlinear_cohort):
    """neuroHarmonize selects its penalty on random folds, so its result is not deterministic."""
    X, sites, age = nonlinear_cohort
    expected = harmonizationLearn(X, pd.DataFrame({"SITE": sites, "age": age}), smooth_terms=["age"])[1]
    spline_result, linear_result = (
        ComBat(smooth=smooth).fit_transform(X, sites=sites, covariates={"age": age}) for smooth in ("age", ())
    )
    assert (
        compute_max_error_in_sds(spline_result, expected)
        < 0.05
        < 0.5
        < compute_max_error_in_sds(linear_result, expected)
    )
