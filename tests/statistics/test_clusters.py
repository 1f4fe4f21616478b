import numpy as np
import pytest
from scipy.cluster.hierarchy import cut_tree
from scipy.stats import spearmanr
from sklearn.cluster import AgglomerativeClustering
from sklearn.impute import SimpleImputer
from sklearn.metrics import adjusted_rand_score, cohen_kappa_score, silhouette_score
from sklearn.preprocessing import scale

from harmon.core.archive import pack_state, unpack_state
from harmon.core.errors import InputError
from harmon.statistics.clusters import compare_clusters, compute_matched_kappa

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def pipeline_values():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(30, 8)) + rng.normal(0, 0.8, (3, 30, 8)) + (np.arange(30) < 11)[:, None]
    values[rng.random(values.shape) < 0.03] = np.nan
    values[..., 0] = 5
    return values * 10.0 ** np.arange(8)


@pytest.mark.parametrize("clusters", [2, 4])
def test_clusters_match_scikit_learn(pipeline_values, clusters):
    actual = compare_clusters(pipeline_values, clusters=clusters)
    for table, labels, silhouette in zip(pipeline_values, actual["labels"], actual["silhouette"], strict=True):
        scaled = scale(SimpleImputer(strategy="median").fit_transform(table))
        assert adjusted_rand_score(labels, AgglomerativeClustering(clusters).fit_predict(scaled)) == 1
        assert silhouette == pytest.approx(silhouette_score(scaled, labels))
        assert (np.diff(np.bincount(labels)) <= 0).all()


def test_kappa_is_the_maximum_over_both_labellings(pipeline_values):
    actual = compare_clusters(pipeline_values)
    expected = [
        [max(cohen_kappa_score(a, b), cohen_kappa_score(a, 1 - b)) for b in actual["labels"]] for a in actual["labels"]
    ]
    np.testing.assert_allclose(actual["kappa"], expected)
    assert actual["kappa"].min() < 0.9


def test_kappa_is_invariant_to_label_permutation():
    first, second = np.repeat([0, 1, 2], 4), np.array([0, 0, 0, 1, 1, 1, 1, 1, 2, 2, 2, 0])
    assert compute_matched_kappa(first, (second + 1) % 3) == pytest.approx(cohen_kappa_score(first, second))


def test_bakers_gamma_follows_its_definition(pipeline_values):
    actual = compare_clusters(pipeline_values)
    cuts = [cut_tree(linkage) for linkage in actual["linkage"]]
    max_cluster_counts = [(cut[:, None] == cut).sum(axis=2)[np.triu_indices(30, 1)] for cut in cuts]
    np.testing.assert_allclose(actual["baker_gamma"], spearmanr(max_cluster_counts, axis=1).statistic)


def test_an_empty_pipeline_is_undefined_and_does_not_affect_the_others(pipeline_values):
    expected = compare_clusters(pipeline_values[:2])
    pipeline_values[2] = np.nan
    actual = compare_clusters(pipeline_values)
    assert (actual["labels"][2] == -1).all()
    for key in ("kappa", "baker_gamma"):
        assert np.isnan(actual[key][2]).all()
        np.testing.assert_allclose(actual[key][:2, :2], expected[key])
    np.testing.assert_equal(unpack_state(pack_state(actual)), actual)


def test_too_few_patients_or_clusters(pipeline_values):
    assert np.isnan(compare_clusters(pipeline_values[:, :2])["kappa"]).all()
    with pytest.raises(InputError, match="found 1"):
        compare_clusters(pipeline_values, clusters=1)
