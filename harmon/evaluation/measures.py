"""Reproducibility across sites, measured on rows that the harmonizer was not fitted on."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from harmon.core.arrays import FloatArray, IndexArray, StringArray
from harmon.core.rows import Rows
from harmon.core.settings import OneOrMore, Settings, Text
from harmon.evaluation.metrics import Predictions
from harmon.modeling.transformer import FeatureTransformer
from harmon.modeling.trees import grow_trees
from harmon.outcomes.multiclass import MulticlassOutcome
from harmon.statistics import reproducibility

MEASURES = (*reproducibility.MEASURES, "site_auc")
PAIRED_MEASURES = ("icc_median", "robust_features")
_TREE_COUNT = 100
_MAX_ROWS_PER_TREE = 250


class Reproducibility(Settings):
    subject: OneOrMore[Text] = ()
    in_sample: bool = False
    test: Literal["wilcoxon", "friedman", "kruskal", "anova"] | None = None
    correction: Literal["bonferroni", "holm", "fdr", "none"] = "bonferroni"


class TransformerFit(NamedTuple):
    """A fitted transformer, the training rows of the site classifier, and the rows to measure."""

    transformer: FeatureTransformer
    train_rows: Rows
    test_rows: Rows


def encode_groups(*columns: Any) -> IndexArray:
    """Return one integer code per distinct combination of values."""
    return np.unique(np.column_stack(columns), axis=0, return_inverse=True)[1].ravel()


def build_harmonized_table(fits: Sequence[TransformerFit]) -> tuple[FloatArray, StringArray]:
    """Stack the harmonized test rows of ``fits``. Missing values stay NaN, because imputed ones inflate agreement."""
    names = fits[0].test_rows.feature_names
    is_in_class = fits[0].transformer.spec.feature_class.match_features(names)
    blocks = []
    for transformer, _, test_rows in fits:
        block = np.full(test_rows.features.shape, np.nan)
        block[:, transformer.find_feature_indices(test_rows)] = transformer.harmonize_features(test_rows)
        blocks.append(np.where(np.isnan(test_rows.features), np.nan, block)[:, is_in_class])
    return np.vstack(blocks), names[is_in_class]


def compute_measure(name: str, fits: Sequence[TransformerFit], settings: Reproducibility, seed: int) -> float:
    if name == "site_auc":
        return compute_site_auc(fits, seed)
    table = build_harmonized_table(fits)[0]
    return reproducibility.measure_one(
        name, table, *_encode_sites_and_subjects(fits), test=settings.test, correction=settings.correction
    )


def measure_all(fits: Sequence[TransformerFit], settings: Reproducibility, seed: int) -> dict[str, Any]:
    table, names = build_harmonized_table(fits)
    patients = encode_groups(np.concatenate([fit.test_rows.patients for fit in fits]))
    sites, subjects = _encode_sites_and_subjects(fits)
    result = reproducibility.measure_reproducibility(
        table, sites, subjects, test=settings.test, correction=settings.correction, seed=seed, patients=patients
    )
    summary = result["summary"] | {"site_auc": compute_site_auc(fits, seed)}
    return {"names": names, "features": result["features"], "summary": summary}


def _encode_sites_and_subjects(fits: Sequence[TransformerFit]) -> tuple[IndexArray, IndexArray | None]:
    columns = [np.concatenate([fit.test_rows.pairing[name] for fit in fits]) for name in fits[0].test_rows.pairing]
    sites = np.concatenate([fit.test_rows.sites for fit in fits])
    return encode_groups(sites), encode_groups(*columns) if columns else None


def compute_site_auc(fits: Sequence[TransformerFit], seed: int) -> float:
    """Return the one-vs-rest AUC of a random forest that predicts the site, with pairs counted within a fold."""
    sites = np.unique(np.concatenate([fits[0].train_rows.sites, *(fit.test_rows.sites for fit in fits)]))
    scores = []
    for transformer, train_rows, test_rows in fits:
        feature_count, row_count = len(transformer.feature_names), len(train_rows)
        X_train, X_test = (transformer.transform(rows)[:, :feature_count] for rows in (train_rows, test_rows))
        probabilities, indicators = np.full(row_count, 1 / row_count), train_rows.sites[:, None] == sites
        counts = np.random.default_rng(seed).multinomial(min(row_count, _MAX_ROWS_PER_TREE), probabilities, _TREE_COUNT)
        trees, _ = grow_trees(X_train, indicators, counts, seed, max_features=np.sqrt(feature_count))
        scores.append(trees.predict_means(X_test))
    codes = np.searchsorted(sites, np.concatenate([fit.test_rows.sites for fit in fits]))
    folds = np.repeat(np.arange(len(fits)), [len(fit.test_rows) for fit in fits])
    outcome = MulticlassOutcome(codes, len(sites))
    return Predictions(outcome, np.vstack(scores), codes, folds, codes, codes).compute_metric("auc")
