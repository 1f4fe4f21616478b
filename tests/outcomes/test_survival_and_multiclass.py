"""Survival and multiclass outcomes: reference metrics, whole studies and invalid input."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.feature_selection import f_classif

from harmon import InputError, load_model
from harmon.evaluation.metrics import Predictions
from harmon.modeling.models import get_model_class
from harmon.modeling.selectors import SELECTORS
from harmon.outcomes.multiclass import MulticlassOutcome
from harmon.outcomes.survival import SurvivalOutcome
from harmon.results import reproducibility_tables, tables
from harmon.workflow.execution import evaluate_design, load_design
from tests.oracles.libraries import call_lifelines
from tests.support import simulate_small_tables, write_study

SURVIVAL = {"label": None, "positive": None, "time": "months", "event": "dead"}


def simulate_outcomes():
    simulated, generator = simulate_small_tables(patients=450, signal=3), np.random.default_rng(1)
    high = simulated.cohort["grade"] == "high"
    death, censoring = generator.exponential(np.where(high, 4, 40)), generator.exponential(60, 450)
    simulated.cohort.update(months=np.minimum(death, censoring).round(), dead=(death < censoring).astype(int))
    simulated.cohort["stage"] = np.where(high, "III", np.where(simulated.cohort["age"] > 58, "II", "I"))
    return simulated


@pytest.mark.parametrize("seed", range(20))
def test_the_c_index_is_lifelines_with_ties(seed):
    generator = np.random.default_rng(seed)
    times, events, scores = generator.integers(12, size=40), generator.random(40) < 0.6, generator.integers(6, size=40)
    sites, zeros = generator.integers(2, size=40), np.zeros(40, dtype=int)
    predictions = Predictions(
        SurvivalOutcome(np.column_stack([times, events]) * 1.0), scores * 1.0, events, zeros, sites, zeros
    )
    assert predictions.compute_metric("c_index") == pytest.approx(
        call_lifelines("compute_c_index", time=times, event=events, risk=scores)
    )
    by_site = [
        call_lifelines("compute_c_index", time=times[mask], event=events[mask], risk=scores[mask])
        for mask in (sites == 0, sites == 1)
    ]
    pairs = [predictions.take(sites == site).count_pairs(within_site=False).comparable[0] for site in (0, 1)]
    assert predictions.compute_metric("site_mean_c_index") == pytest.approx(np.mean(by_site))
    assert predictions.compute_metric("within_site_c_index") == pytest.approx(np.average(by_site, weights=pairs))


@pytest.mark.parametrize(("penalty", "l1_ratio"), [(0.001, 0.01), (0.2, 0.5), (0.4, 1.0)])
def test_cox_reaches_lifelines_penalized_fit(penalty, l1_ratio):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(150, 6))
    X = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)
    y = np.column_stack([generator.exponential(np.exp(X[:, 1] / 2 - X[:, 0])), generator.random(150) < 0.7])
    model = get_model_class("cox", "survival")(penalty, l1_ratio).fit(X, y)
    expected = call_lifelines(
        "fit_cox", time=y[:, 0], event=y[:, 1], design=X, penalizer=model.alpha_, l1_ratio=l1_ratio
    )
    np.testing.assert_allclose(model.weights_, expected["coefficients"], atol=2e-3)


def test_metrics_of_several_classes_match_scikit_learn():
    generator = np.random.default_rng(0)
    target, zeros = generator.choice(3, 90, p=[0.5, 0.3, 0.2]), np.zeros(90, dtype=int)
    scores = generator.dirichlet([1, 1, 1], 90) * 0.8 + 0.2 * np.eye(3)[target]
    labels = scores.argmax(axis=1)
    predictions = Predictions(MulticlassOutcome(target, 3), scores, labels, zeros, zeros, zeros)
    expected = {
        "auc": metrics.roc_auc_score(target, scores, multi_class="ovr"),
        "brier": metrics.brier_score_loss(target, scores, scale_by_half=True),
        "accuracy": metrics.accuracy_score(target, labels),
        "balanced_accuracy": metrics.balanced_accuracy_score(target, labels),
        **{m: getattr(metrics, f"{m}_score")(target, labels, average="macro") for m in ("f1", "precision", "recall")},
    }
    assert {name: predictions.compute_metric(name) for name in expected} == pytest.approx(expected)
    assert replace(predictions, labels=target).take(target > 0).compute_metric("precision") == 1
    X = generator.normal(size=(90, 40))
    selected = SELECTORS["univariate"](k=7).fit(X, predictions.outcome).columns_
    assert selected.tolist() == sorted(np.argsort(-f_classif(X, target)[0])[:7])


@pytest.mark.parametrize(
    ("outcome", "models", "min_score"),
    [(SURVIVAL, ["cox"], 0.65), (SURVIVAL, ["xgboost"], 0.65), ({"label": "stage", "positive": None}, ["svc"], 0.7)],
)
def test_a_study_learns_and_its_model_reproduces_it(tmp_path, outcome, models, min_score):
    simulated = simulate_outcomes()
    grid = {"model": models, "feature_selection": ["lasso", "univariate"]}
    blocks = {"outcome": outcome, "grid": grid, "cohort": {"clinical": ["age"]}, "evaluation": {"scheme": "holdout"}}
    results = evaluate_design(load_design(write_study(tmp_path, simulated, **blocks)))
    assert results.estimate[results.study.metric]["value"] > min_score
    assert results.baselines["site"][results.study.metric]["value"] == 0.5
    (tmp_path / "model.npz").write_bytes(results.build_saved_model().to_bytes())
    expected = pd.DataFrame(tables.tabulate_predictions(results)).query("chosen").set_index("id").filter(like="score")
    frame = pd.DataFrame(simulated.cohort | simulated.features).set_index("patient")
    scored = load_model(tmp_path / "model.npz").predict(frame.loc[expected.index])
    np.testing.assert_allclose(scored[expected.columns], expected, atol=1e-12)
    assert bool(reproducibility_tables.tabulate_pipeline_survival(results)) == (outcome is SURVIVAL)


@pytest.mark.parametrize(
    ("table", "column", "change", "message"),
    [
        ("cohort", "dead", lambda s: s["dead"] + 1, "column 'dead': found '2'. Write 1 for an event"),
        ("cohort", "months", lambda s: -s["months"], "A time cannot be negative"),
        ("features", "days", lambda s: s["months"] * 30.4, "'days': is the outcome under another name"),
        ("features", "Months", lambda s: s["months"], "the outcome is among the features"),
    ],
)
def test_bad_survival_input(tmp_path, table, column, change, message):
    simulated = simulate_outcomes()
    getattr(simulated, table)[column] = change(simulated.cohort)
    with pytest.raises(InputError, match=message):
        load_design(write_study(tmp_path, simulated, outcome=SURVIVAL, grid={"model": ["cox"]}))
