import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.feature_selection import SelectKBest, f_classif

from harmon.core.archive import pack_state, unpack_state
from harmon.modeling.selectors import SELECTORS
from harmon.outcomes.binary import BinaryOutcome
from harmon.outcomes.multiclass import MulticlassOutcome
from harmon.outcomes.survival import SurvivalOutcome

GENERATOR = np.random.default_rng(0)
y = GENERATOR.random(120) < 0.4
X = GENERATOR.normal(size=(120, 30)) @ GENERATOR.normal(0, 0.2, (30, 400)) + GENERATOR.normal(0, 0.1, (120, 400))
X[:, [7, 300]] += 3 * y[:, None]


OUTCOMES = [
    BinaryOutcome(y),
    MulticlassOutcome(np.where(y, 2, np.arange(120) % 2), 3),
    SurvivalOutcome(np.column_stack([GENERATOR.exponential(np.where(y, 1, 20)), np.ones(120)])),
]


@pytest.mark.parametrize("outcome", OUTCOMES, ids=lambda outcome: outcome.kind)
@pytest.mark.parametrize("selector_class", SELECTORS.values(), ids=SELECTORS)
def test_every_selector_retains_the_signal_and_at_least_one_column(selector_class, outcome):
    assert selector_class.supports_outcome(outcome.kind)
    restored = selector_class.from_state(unpack_state(pack_state(selector_class().fit(X, outcome).to_state())))
    assert {7, 300} & set(restored.columns_)
    assert selector_class().fit(np.zeros((120, 3)), outcome).transform(X[:, :3]).shape[1] >= 1


def test_univariate_is_the_anova_ranking():
    expected = SelectKBest(f_classif, k=20).fit(X, y).get_support(indices=True)
    np.testing.assert_array_equal(SELECTORS["univariate"](k=20).fit(X, BinaryOutcome(y)).columns_, expected)


def test_a_weaker_lasso_penalty_selects_more_columns():
    counts = [len(SELECTORS["lasso"](penalty).fit(X, BinaryOutcome(y)).columns_) for penalty in (1.0, 0.5, 0.01)]
    assert counts[0] == 1 < counts[1] < counts[2]


def test_decorrelate_equals_the_plain_greedy_pass():
    correlations, selected = np.abs(spearmanr(X).statistic), []
    for column in np.argsort(-f_classif(X, y)[0]):
        if not (correlations[column, selected] > 0.45).any():
            selected.append(column)
    assert SELECTORS["decorrelate"](0.45).fit(X, BinaryOutcome(y)).columns_.tolist() == sorted(selected)
    assert 20 < len(selected) < 300
