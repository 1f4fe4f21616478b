import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harmon.evaluation import small_sites
from harmon.evaluation.splits import Evaluation, make_splits

SCHEMES = [
    Evaluation(folds=4, repeats=2),
    Evaluation(scheme="holdout"),
    Evaluation(scheme="holdout", split=(0.7, 0.3), repeats=2),
]


@given(st.integers(0, 10**6), st.sampled_from(SCHEMES))
def test_no_patient_is_on_both_sides_of_a_split(seed, evaluation):
    generator = np.random.default_rng(seed)
    patients = generator.integers(40, size=100).astype(str)
    splits = make_splits(patients, generator.choice([*"ABC"], 100), generator.integers(2, size=100), evaluation, seed)
    for fold in splits.all_folds:
        assert sorted([*fold.train, *fold.test]) == list(range(100))
        assert not set(patients[fold.train]) & set(patients[fold.test])
        for train, validation in zip(fold.inner_train, fold.inner_validation, strict=True):
            assert sorted([*train, *validation]) == sorted(fold.train)
            assert not set(patients[train]) & set(patients[validation])


@given(st.integers(0, 10**6))
def test_folds_are_stratified_by_site_and_outcome(seed):
    generator = np.random.default_rng(seed)
    sites, strata = generator.choice([*"ABCD"], 83, p=[0.5, 0.3, 0.15, 0.05]), generator.integers(2, size=83)
    splits = make_splits(np.arange(83).astype(str), sites, strata, Evaluation(), seed)
    assert sorted(np.concatenate([fold.test for fold in splits.outer])) == list(range(83))
    for group in [(sites == site) & (strata == code) for site in "ABCD" for code in (0, 1)] + [strata == 1]:
        assert np.ptp([group[fold.test].sum() for fold in splits.outer]) <= 1


def test_holdout_has_its_fractions_and_delivers_without_the_test_rows():
    all_rows = np.arange(400)
    splits = make_splits(all_rows.astype(str), (all_rows % 3).astype(str), all_rows % 2, SCHEMES[1], 0)
    (fold,) = splits.all_folds
    sizes = [len(part) for part in (*fold.inner_train, *fold.inner_validation, fold.test)]
    assert sizes == pytest.approx([224, 76, 100], abs=1)
    assert splits.final is fold


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [((9, 8, 7, 6), ""), ((9, 8, 3, 2), "CD"), ((9, 8, 2, 2), "BCD"), ((7, 9, 8, 4), "AD")],
)
def test_the_pool_grows_by_the_next_smallest_site(sizes, expected):
    sites = np.repeat([*"ABCD"], sizes)
    all_rows = np.arange(len(sites))
    assert small_sites.choose_pooled_sites(all_rows.astype(str), sites, [all_rows]) == tuple(expected)


@pytest.mark.parametrize(
    ("sizes", "external", "expected"),
    [([4, 60, 80, 20], "D", "AB"), ([4, 60, 80, 3], "D", "ABD"), ([60, 80, 3, 20], "CD", "CD")],
)
def test_an_external_site_is_not_added_to_a_pool_that_lacks_training_patients(sizes, external, expected):
    sites = np.repeat([*"ABCD"], sizes)
    train = np.flatnonzero(~np.isin(sites, [*external]))
    assert small_sites.choose_pooled_sites(np.arange(len(sites)).astype(str), sites, [train]) == tuple(expected)
