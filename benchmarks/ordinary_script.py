"""The scripts that users would write: a scikit-learn pipeline with neuroHarmonize's ComBat, under a search.

Each gets the study's rows, folds and search spaces from Harmon, and spreads its searches over all cores. Run as
``python -m benchmarks.ordinary_script STUDY VARIANT``, it prints its scores as JSON. The variants are:

- ``ordinary``: Optuna, with the study's trials.
- ``expert``: the same, but each training set is harmonized once for all models, which have Harmon's settings.
- ``paper``: the ordinary pipeline under 120 trials of scikit-optimize, as in the AutoComBat paper.
"""

import json
import sys
import warnings
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import skopt
from joblib import Parallel, delayed
from neuroHarmonize import harmonizationApply, harmonizationLearn
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier

from harmon.modeling.spaces import Range
from harmon.modeling.transformer import pool_sites
from harmon.workflow.execution import load_design

PAPER_TRIALS = 120
FAST_SETTINGS = {
    "logistic": {"solver": "newton-cg", "tol": 1e-5},
    "knn": {"algorithm": "brute"},
    "xgboost": {"max_bin": 32, "base_score": 0.5},
}


class NeuroHarmonizeTransformer(TransformerMixin, BaseEstimator):
    """The first ``covariate_count`` columns are the site and the covariates."""

    def __init__(self, covariate_count, is_enabled):
        self.covariate_count, self.is_enabled = covariate_count, is_enabled

    def _split_columns(self, X):
        return X[:, self.covariate_count :], pd.DataFrame(X[:, : self.covariate_count]).rename(
            columns=lambda c: f"c{c}" if c else "SITE"
        )

    def fit(self, X, y=None):
        features, covariates = self._split_columns(X)
        if self.is_enabled:
            self.varying_ = np.all([np.ptp(features[s == covariates.SITE], 0) > 0 for s in set(covariates.SITE)], 0)
            self.model_ = harmonizationLearn(features[:, self.varying_], covariates)[0]
        return self

    def transform(self, X):
        features, covariates = self._split_columns(X.copy())
        if self.is_enabled:
            features[:, self.varying_] = harmonizationApply(features[:, self.varying_], covariates, self.model_)
        return features


class RelativeGammaSVC(SVC):
    """Reads ``gamma`` as a multiple of one over the summed variance, as Harmon's search space does."""

    def fit(self, X, y):
        self.gamma /= X.var(axis=0).sum()
        return super().fit(X, y)


def build_classifier(name, settings, y, seed):
    match name:
        case "logistic":
            solver_settings = {key: value for key, value in settings.items() if key != "C"}
            return LogisticRegression(
                alpha=1 / settings["C"], **solver_settings, class_weight="balanced", max_iter=1000
            )
        case "svc":
            return RelativeGammaSVC(C=settings["C"], gamma=settings["gamma_factor"], class_weight="balanced")
        case "knn":
            return KNeighborsClassifier(**settings)
        case "random_forest":
            return RandomForestClassifier(**settings, min_samples_leaf=2, class_weight="balanced", random_state=seed)
    balance = (~y).sum() / y.sum()
    return XGBClassifier(**settings, subsample=0.8, scale_pos_weight=balance, n_jobs=1, random_state=seed)


def suggest_value(trial, name, dimension):
    if not isinstance(dimension, Range):
        return trial.suggest_categorical(name, dimension)
    return (trial.suggest_int if dimension.is_integer else trial.suggest_float)(
        name, dimension.low, dimension.high, log=dimension.log
    )


def compute_site_aucs(y, sites, scores):
    """The AUC of each site that has both classes, with its number of pairs."""
    groups = [(y[sites == site], scores[sites == site]) for site in np.unique(sites)]
    return [(roc_auc_score(a, b), a.sum() * (~a).sum()) for a, b in groups if 0 < a.sum() < len(a)]


def average_by_pair_count(parts):
    aucs, pairs = np.transpose(parts)
    return float(np.average(aucs, weights=pairs))


def optimize_with_optuna(space, compute_objective, trials, seed):
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(
        lambda trial: compute_objective({name: suggest_value(trial, name, s) for name, s in space.items()}), trials
    )
    return study.best_value, study.best_params


def optimize_with_skopt(space, compute_objective, trials, seed):
    def build_dimension(dimension):
        if not isinstance(dimension, Range):
            return skopt.space.Categorical(dimension)
        kind = skopt.space.Integer if dimension.is_integer else skopt.space.Real
        return kind(dimension.low, dimension.high, "log-uniform" if dimension.log else "uniform")

    def to_settings(point):
        return {name: np.asarray(value).item() for name, value in zip(space, point, strict=True)}

    # The optimizer and its settings are those of BayesSearchCV.
    dimensions = [build_dimension(dimension) for dimension in space.values()]
    estimator = skopt.utils.cook_estimator("GP", dimensions, random_state=seed)
    optimizer = skopt.Optimizer(dimensions, estimator, random_state=seed)
    results = optimizer.run(lambda point: -compute_objective(to_settings(point)), trials)
    return -results.fun, to_settings(results.x)


def run_searches(X, covariate_count, y, sites, is_enabled, models, fold, trials, variant="ordinary"):
    """For each model, its best validation score and its test AUCs."""
    warnings.simplefilter("ignore")
    is_expert, fits = variant == "expert", [*fold.fits[:-1], (fold.train, fold.test)]

    def transform_fold(fit):
        train, test_rows = fits[fit]
        centring = [StandardScaler(with_std=False)] if is_expert else []
        steps = make_pipeline(
            SimpleImputer(strategy="median"),
            NeuroHarmonizeTransformer(covariate_count, is_enabled),
            MinMaxScaler(),
            *centring,
        )
        return steps.fit_transform(X[train]), steps.transform(X[test_rows])

    get_matrices = cache(transform_fold) if is_expert else transform_fold

    def score_model(model, settings, fit):
        (train, test_rows), (X_train, X_test) = fits[fit], get_matrices(fit)
        settings = settings | (FAST_SETTINGS.get(model.name, {}) if is_expert else {})
        estimator = build_classifier(model.name, settings, y[train], fold.seed).fit(X_train, y[train])
        scores = estimator.decision_function(X_test) if model.name == "svc" else estimator.predict_proba(X_test)[:, 1]
        return compute_site_aucs(y[test_rows], sites[test_rows], scores)

    def search(model):
        def compute_objective(settings):
            return average_by_pair_count(
                [part for fit in range(len(fits) - 1) for part in score_model(model, settings, fit)]
            )

        optimize, count = (optimize_with_skopt, PAPER_TRIALS) if variant == "paper" else (optimize_with_optuna, trials)
        score, settings = optimize(model.tuned, compute_objective, count, fold.seed)
        return score, score_model(model, settings, -1) if len(fold.test) else []

    return [search(model) for model in models]


def summarize_scores(by_fold):
    """From the results of every cell in each outer fold."""
    selected = [max(cells, key=lambda result: result[0]) for cells in by_fold]
    scores = [
        average_by_pair_count([p for _, parts in folds for p in parts])
        for folds in (selected, *zip(*by_fold, strict=True))
    ]
    return {"headline": scores[0], "mean_cell": float(np.mean(scores[1:]))}


def compute_scores(design, variant, n_jobs=-1):
    grid, folds, y = design.study.grid, design.splits.all_folds, design.cohort.outcome.target
    models, trials, jobs = list(grid.model.values()), design.study.settings.search.trials, []
    for preprocessing, harmonization, feature_class in dict.fromkeys(cell[:3] for cell in grid.cells):
        rows = design.get_features(preprocessing)
        columns = [pool_sites(rows, design.pooled_sites).sites, *rows.covariates.values()]
        encoded = [np.unique(c, return_inverse=True)[1] if c.dtype.kind == "U" else c for c in columns]
        is_selected = grid.feature_class[feature_class].match_features(rows.feature_names)
        X = np.column_stack([*encoded, rows.features[:, is_selected & (np.isnan(rows.features).mean(axis=0) <= 0.25)]])
        settings = (X, len(encoded), y, rows.sites, harmonization != "none")
        # Models that share nothing are jobs of their own, which keeps the cores busier.
        groups = [models] if variant == "expert" else [[model] for model in models]
        jobs += [delayed(run_searches)(*settings, group, fold, trials, variant) for group in groups for fold in folds]
    results = Parallel(n_jobs=n_jobs)(jobs)
    return summarize_scores([list(chain(*results[fold :: len(folds)])) for fold in range(len(folds) - 1)])


if __name__ == "__main__":
    print(json.dumps(compute_scores(load_design(Path(sys.argv[1])), sys.argv[2])))
