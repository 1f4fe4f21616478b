import re

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.class_weight import compute_sample_weight
from xgboost import XGBClassifier

from harmon.core.archive import pack_state, unpack_state
from harmon.modeling.models import MODELS, get_models
from harmon.modeling.samplers import SAMPLERS
from harmon.modeling.trees import grow_trees

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def simulate_rows(seed, row_count=160, prevalence=0.3):
    generator = np.random.default_rng(seed)
    y = generator.random(row_count) < prevalence
    X = generator.normal(0.5, 0.15, (row_count, 12))
    X[:, :3] += 0.18 * y[:, None]
    return X, y


X, y = simulate_rows(0)
TEST_X, TEST_Y = simulate_rows(1, 400)
WEIGHTS = compute_sample_weight("balanced", y)


CLASSIFIERS = get_models("binary")
MODEL_CLASSES = [model_class for model_classes in MODELS.values() for model_class in model_classes]


def encode_target(model_class, is_positive):
    """For a survival model, positive rows have an event and the others are censored later."""
    if model_class.supports_outcome("binary"):
        return is_positive
    times = np.where(is_positive, 1.0, 2.0)
    return np.column_stack([times, is_positive])


@pytest.mark.parametrize("model_class", MODEL_CLASSES)
class TestEveryModel:
    def test_learns_a_signal(self, model_class):
        model = model_class().fit(X, encode_target(model_class, y))
        assert roc_auc_score(TEST_Y, model.decision_function(TEST_X)) > 0.82

    def test_has_a_description_and_its_citations(self, model_class):
        assert model_class.description
        assert set(re.findall(r"\[@(\w+)\]", model_class.description)) == set(model_class.citations)

    def test_a_restored_refit_gives_the_same_scores_row_by_row(self, model_class):
        target = encode_target(model_class, y)
        scores = model_class().fit(X, target, 3).decision_function(TEST_X[:20])
        loaded = model_class.from_state(unpack_state(pack_state(model_class().fit(X, target, 3).to_state())))
        np.testing.assert_allclose([loaded.decision_function(row[None])[0] for row in TEST_X[:20]], scores, atol=1e-12)

    def test_fits_four_rows_of_one_constant_feature(self, model_class):
        model = model_class().fit(np.zeros((4, 1)), encode_target(model_class, np.array([True, False, True, False])))
        assert np.isfinite(model.decision_function(np.zeros((2, 1)))).all()

    def test_memoization_between_trials_changes_no_score(self, model_class):
        target, space = encode_target(model_class, y), model_class.space
        read_only = [array.copy() for array in (X, target, TEST_X)]
        for array in read_only:
            array.flags.writeable = False
        for index, point in enumerate(SAMPLERS["random"](space, dict.fromkeys(space), 6, 0)):
            expected = model_class(**point).fit(X.copy(), target.copy(), index // 3).decision_function(TEST_X.copy())
            actual = model_class(**point).fit(*read_only[:2], index // 3).decision_function(read_only[2])
            np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_every_classifier_balances_the_class_weights(name):
    scores = CLASSIFIERS[name]().fit(*simulate_rows(2, 600, prevalence=0.1)).decision_function(TEST_X)
    neutral = 0.5 if scores.min() >= 0 else 0
    assert np.mean(scores[TEST_Y] > neutral) > 0.5


@pytest.mark.parametrize(
    ("name", "settings", "tolerance"),
    [("logistic", {}, 0.005), ("logistic_l1", {"l1_ratio": 1}, 0.005), ("elastic_net", {"l1_ratio": 0.5}, 0.005)],
)
def test_linear_models_reach_the_converged_fit(name, settings, tolerance):
    reference = LogisticRegression(class_weight="balanced", solver="saga", tol=1e-9, max_iter=10**5, **settings)
    expected = reference.fit(X, y).decision_function(TEST_X)
    np.testing.assert_allclose(CLASSIFIERS[name]().fit(X, y).decision_function(TEST_X), expected, atol=tolerance)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_svc(kernel):
    reference = SVC(C=3, kernel=kernel, gamma=0.5 / X.var(axis=0).sum(), class_weight="balanced").fit(X, y)
    actual = CLASSIFIERS["svc"](C=3, kernel=kernel).fit(X, y).decision_function(TEST_X)
    np.testing.assert_allclose(actual, reference.decision_function(TEST_X), atol=1e-6)


def test_knn():
    votes = KNeighborsClassifier(11, weights="distance").fit(X, y).predict_proba(TEST_X) / np.bincount(y)
    np.testing.assert_allclose(
        CLASSIFIERS["knn"]().fit(X, y).decision_function(TEST_X), votes[:, 1] / votes.sum(axis=1)
    )


def test_mlp():
    reference = MLPClassifier((16,), solver="lbfgs", alpha=1, max_iter=100, random_state=0)
    expected = reference.fit(X - X.mean(axis=0), y, sample_weight=WEIGHTS).predict_proba(TEST_X - X.mean(axis=0))[:, 1]
    np.testing.assert_allclose(1 / (1 + np.exp(-CLASSIFIERS["mlp"]().fit(X, y).decision_function(TEST_X))), expected)


def test_xgboost():
    settings = CLASSIFIERS["xgboost"]().get_params()
    reference = XGBClassifier(**settings, max_bin=32, base_score=0.5, n_jobs=1, random_state=0)
    expected = reference.fit(X, y, sample_weight=WEIGHTS).predict(TEST_X, output_margin=True)
    np.testing.assert_allclose(CLASSIFIERS["xgboost"]().fit(X, y).decision_function(TEST_X), expected, atol=1e-6)


@pytest.mark.parametrize("settings", [{}, {"max_features": 0.5, "max_depth": 2}, {"max_features": "log2"}])
def test_the_forests_trees_are_scikit_learns(settings):
    forest = CLASSIFIERS["random_forest"](n_estimators=20, min_samples_split=2, **settings)
    settings = {"min_samples_leaf": 2, "max_features": "sqrt", "random_state": np.random.RandomState(0)} | settings
    samples = np.random.default_rng(0).multinomial(len(y), WEIGHTS / len(y), 20)
    trees = [DecisionTreeRegressor(**settings).fit(X, y, sample_weight=counts) for counts in samples]
    np.testing.assert_allclose(
        forest.fit(X, y, 0).decision_function(TEST_X), np.mean([t.predict(TEST_X) for t in trees], 0)
    )


@pytest.mark.parametrize("split", [9, 40])
def test_a_pruned_tree_equals_one_grown_with_that_min_samples_split(split):
    # With one column, no feature is sampled, so both trees must agree exactly.
    samples = np.random.default_rng(0).multinomial(len(y), WEIGHTS / len(y), 10)
    tree = DecisionTreeRegressor(min_samples_split=split, min_samples_leaf=2)
    expected = np.mean([tree.fit(X[:, :1], y, sample_weight=counts).predict(TEST_X[:, :1]) for counts in samples], 0)
    forest = CLASSIFIERS["random_forest"](n_estimators=10, min_samples_split=split).fit(X[:, :1], y)
    np.testing.assert_allclose(forest.decision_function(TEST_X[:, :1]), expected)


@pytest.mark.parametrize("split", [4, 30])
def test_a_large_forest_converges_to_scikit_learns(split):
    reference = RandomForestClassifier(1000, min_samples_split=split, min_samples_leaf=2, random_state=0)
    reference.fit(X, y, sample_weight=WEIGHTS)
    actual = (
        CLASSIFIERS["random_forest"](n_estimators=1000, min_samples_split=split).fit(X, y).decision_function(TEST_X)
    )
    # Two forests of 1,000 trees differ by at most 0.5 * sqrt(2 / 1000) = 0.022 in SD.
    assert np.sqrt(np.mean((actual - reference.predict_proba(TEST_X)[:, 1]) ** 2)) < 0.022


def test_trees_on_indicators_of_several_classes_converge_to_scikit_learns_forest():
    classes = np.digitize(X[:, 0] + X[:, 1], [0.95, 1.2])
    samples = np.random.default_rng(0).multinomial(len(X), np.full(len(X), 1 / len(X)), 1000)
    actual = grow_trees(X, np.eye(3)[classes], samples, 0, max_features=3)[0].predict_means(TEST_X)
    expected = RandomForestClassifier(1000, max_features=3, random_state=0).fit(X, classes).predict_proba(TEST_X)
    assert np.sqrt(np.mean((actual - expected) ** 2)) < 0.022
