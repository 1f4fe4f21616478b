"""ComBat's location and scale model of a set of sites."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from harmon.core.arrays import BoolArray, FloatArray, IndexArray, StringArray
from harmon.core.errors import InputError, format_values, suggest_name
from harmon.core.state import StateSchema
from harmon.harmonizers._kernels import as_read_only, correct_rows
from harmon.harmonizers._metadata import Label, RowMetadata, compute_canonical_order, to_label
from harmon.harmonizers._record import StorableRecord
from harmon.harmonizers.combat._covariates import CovariateTerm, build_design_matrix, fit_terms
from harmon.harmonizers.combat._effects import EffectEstimator, compute_residual_moments, estimate_site_effects
from harmon.harmonizers.combat._empirical_bayes import Shrinkage
from harmon.harmonizers.combat._regression import reject_confounding

logger = logging.getLogger(__name__)

_MIN_ADAPTATION_ROWS = 5


@dataclass(frozen=True, eq=False)
class SiteModel(StorableRecord):
    """harmonized = (value - covariate effect - target_mean - shift) * gain + target_mean + covariate effect.

    ``is_harmonized``, ``shifts`` and ``gains`` have shape (sites, features).
    """

    sites: StringArray
    terms: list[CovariateTerm]
    is_harmonized: BoolArray
    slopes: FloatArray
    target_mean: FloatArray
    pooled_variance: FloatArray
    shifts: FloatArray
    gains: FloatArray

    state_schema = StateSchema(
        {
            "sites": "sites",
            "terms": CovariateTerm.as_list_field("terms"),
            "harmonized": "is_harmonized",
            "slopes": "slopes",
            "target": "target_mean",
            "pooled_variance": "pooled_variance",
            "shifts": "shifts",
            "gains": "gains",
        }
    )

    @property
    def unchanged_features(self) -> BoolArray:
        return ~np.logical_and.reduce(self.is_harmonized)

    def transform(self, X: FloatArray, metadata: RowMetadata) -> FloatArray:
        design = np.ascontiguousarray(build_design_matrix(self.terms, metadata).values)
        parameters, harmonized = (self.slopes, self.target_mean, self.shifts, self.gains), np.empty(X.shape)
        correct_rows(as_read_only(X), self.encode_sites(metadata.sites), design, parameters, harmonized)
        return harmonized

    def predict_means(self, metadata: RowMetadata) -> FloatArray:
        """Predict the features from the covariates alone, without a site effect."""
        return self.target_mean + build_design_matrix(self.terms, metadata).values @ self.slopes

    def encode_sites(self, sites: StringArray) -> IndexArray:
        site_codes = np.minimum(np.searchsorted(self.sites, sites), len(self.sites) - 1)
        if len(unseen_sites := sites[self.sites[site_codes] != sites]):
            raise InputError(
                f"Site {format_values(np.unique(unseen_sites))} was not among the training sites "
                f"({format_values(self.sites)}). Check the spelling; for a new site use `harmon adapt`, "
                "`unseen_site: adapt` or AutoComBat."
            )
        return site_codes

    def add_site(self, site: str, X: FloatArray, metadata: RowMetadata, shrinkage: Shrinkage) -> Self:
        """Return a copy that also aligns ``site``, whose rows are ``X``, with the fitted mean and variance."""
        if len(X) < _MIN_ADAPTATION_ROWS:
            raise InputError(
                f"New site {site!r} has {len(X)} of the {_MIN_ADAPTATION_ROWS} rows needed to fit it. Pass more of its "
                "rows together, fit it once with `harmon adapt`, or use AutoComBat, which accepts single scans."
            )
        design = build_design_matrix(self.terms, metadata)
        moments, is_varying = compute_residual_moments(X, np.zeros(len(X), dtype=np.intp), design, self.slopes)
        features = is_varying & self.is_harmonized.any(axis=0)
        shifts, ratios = estimate_site_effects(moments, self.target_mean, self.pooled_variance, features, shrinkage)
        sites = np.append(self.sites, site)
        order = np.argsort(sites)
        return replace(
            self,
            sites=sites[order],
            is_harmonized=np.vstack([self.is_harmonized, features])[order],
            shifts=np.vstack([self.shifts, shifts])[order],
            gains=np.vstack([self.gains, 1 / np.sqrt(ratios)])[order],
        )


def fit_site_model(
    X: FloatArray,
    metadata: RowMetadata,
    shrinkage: Shrinkage,
    reference_site: Label | None,
    *,
    smooth: Sequence[str] = (),
    resample_count: int = 0,
    seed: int = 0,
) -> SiteModel:
    sites, site_codes, row_counts = np.unique(metadata.sites, return_inverse=True, return_counts=True)
    if row_counts.min() < 2:
        raise InputError(
            f"Site {format_values(sites[row_counts < 2])} has one row, and a site effect cannot be estimated from "
            "1 sample. Add rows, pool it with another site or exclude it."
        )
    estimator = EffectEstimator(shrinkage, _find_reference_index(sites.tolist(), to_label(reference_site)))
    terms = fit_terms(metadata.covariates, smooth)
    design = build_design_matrix(terms, metadata)
    if terms:
        reject_confounding(design, site_codes)
    if resample_count:
        order = compute_canonical_order(X, metadata.covariates)
        effects, is_varying = estimator.bootstrap(X[order], site_codes[order], design.take(order), resample_count, seed)
    else:
        effects, is_varying = estimator.estimate(X, site_codes, design)
    if 2 * (count := np.count_nonzero(is_varying)) < X.shape[1]:
        logger.warning("Only %d of %d features vary within every site. The rest are not harmonized.", count, X.shape[1])
    slopes, target_mean, pooled_variance, shifts, variance_ratios = effects
    is_harmonized, gains = np.broadcast_to(is_varying, shifts.shape), 1 / np.sqrt(variance_ratios)
    return SiteModel(sites, terms, is_harmonized, slopes, target_mean, pooled_variance, shifts, gains)


def _find_reference_index(sites: list[str], reference_site: str) -> int | None:
    """A single site is its own reference, so its rows are unchanged."""
    if not reference_site:
        return 0 if len(sites) == 1 else None
    if reference_site not in sites:
        suggestion = suggest_name(reference_site, sites)
        raise InputError(f"reference_site {reference_site!r} has no training rows. {suggestion}")
    return sites.index(reference_site)
