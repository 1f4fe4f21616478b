"""CovBat (Chen et al., 2022)."""

from dataclasses import replace
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from harmon.core.arrays import BoolArray, FloatArray
from harmon.harmonizers._base import Harmonizer, UnseenSite
from harmon.harmonizers._kernels import compute_site_moments
from harmon.harmonizers._metadata import Label, RowMetadata
from harmon.harmonizers.combat._empirical_bayes import Estimation, Shrinkage
from harmon.harmonizers.combat._site_model import SiteModel, fit_site_model

_NO_SHRINKAGE = Shrinkage("plain")


class CovBat(Harmonizer):
    """Applies ComBat to the features, then to the leading principal components of the residuals, to align covariance.

    Parameters
    ----------
    estimation, reference_site, unseen_site
        As for ``ComBat``.
    explained_variance : float, default=0.95
        The harmonized components explain just over this fraction of the variance of the standardized residuals.

    Attributes
    ----------
    model_, component_model_ : SiteModel
        The fitted parameters of the features, and of the component scores.
    components_ : array of shape (n_components, n_features)
    residual_mean_, residual_scale_ : arrays of shape (n_features,)
        A missing residual is replaced by the mean when component scores are computed.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(40, 3))
    >>> CovBat().fit_transform(X, sites=["A", "B"] * 20).shape
    (40, 3)
    """

    stored_name = "CovBat"
    description = "CovBat [@covbat]"
    citations: ClassVar[dict[str, str]] = {
        "covbat": "Chen AA, et al. Mitigating site effects in covariance for machine learning in neuroimaging data. "
        "Hum Brain Mapp 2022;43(4):1179-1195.",
    }
    required_metadata = frozenset({"sites", "covariates"})
    state_schema = Harmonizer.state_schema.extend(
        {
            "model_": SiteModel.as_field("model_"),
            "centre_": "residual_mean_",
            "scale_": "residual_scale_",
            "limit_": "max_z_score_",
            "components_": "components_",
            "component_model_": SiteModel.as_field("component_model_"),
        }
    )

    def __init__(
        self,
        *,
        estimation: Estimation = "parametric",
        reference_site: Label | None = None,
        explained_variance: Annotated[float, Field(gt=0, lt=1)] = 0.95,
        unseen_site: UnseenSite = "refuse",
    ) -> None:
        self.estimation = estimation
        self.reference_site = reference_site
        self.explained_variance = explained_variance
        self.unseen_site = unseen_site

    @property
    def unchanged_features(self) -> BoolArray:
        return self.model_.unchanged_features

    def _fit(self, X: FloatArray, metadata: RowMetadata) -> None:
        self.model_: SiteModel = fit_site_model(X, metadata, Shrinkage(self.estimation), self.reference_site)
        residuals = self._apply_combat(X, metadata)[1]
        counts, means, sums_of_squares = compute_site_moments(residuals, np.zeros(len(X), dtype=np.intp))
        self.residual_mean_, self.residual_scale_ = means[0], np.sqrt(sums_of_squares[0] / np.maximum(counts[0], 1))
        self.max_z_score_ = float(np.sqrt(len(X)))  # The upper bound for any training row.
        z_scores = self._standardize(residuals)
        _, singular_values, components = np.linalg.svd(z_scores, full_matrices=False)
        explained = np.cumsum(singular_values**2)
        component_count = 1 + np.searchsorted(explained, self.explained_variance * explained[-1], side="right")
        self.components_ = components[:component_count]
        scores, site_metadata = z_scores @ self.components_.T, replace(metadata, covariates={})
        self.component_model_: SiteModel = fit_site_model(scores, site_metadata, _NO_SHRINKAGE, self.reference_site)

    def _adapt(self, X: FloatArray, metadata: RowMetadata) -> None:
        for site in np.setdiff1d(metadata.sites, self.model_.sites).tolist():
            rows = metadata.sites == site
            site_metadata = metadata.take(rows)
            self.model_ = self.model_.add_site(site, X[rows], site_metadata, Shrinkage(self.estimation))
            scores = self._standardize(self._apply_combat(X[rows], site_metadata)[1]) @ self.components_.T
            self.component_model_ = self.component_model_.add_site(site, scores, site_metadata, _NO_SHRINKAGE)

    def _transform(self, X: FloatArray, metadata: RowMetadata) -> FloatArray:
        fitted = self._copy_and_adapt(X, metadata) if self.supports_unseen_sites else self
        harmonized, residuals = fitted._apply_combat(X, metadata)
        scores = self._standardize(residuals) @ self.components_.T
        correction = fitted.component_model_.transform(scores, metadata) - scores
        return harmonized + np.where(np.isnan(residuals), 0, correction @ self.components_ * self.residual_scale_)

    def _apply_combat(self, X: FloatArray, metadata: RowMetadata) -> tuple[FloatArray, FloatArray]:
        """Return the harmonized rows and their residuals, which are NaN for a feature that is passed through."""
        harmonized = self.model_.transform(X, metadata)
        is_harmonized = self.model_.is_harmonized[self.model_.encode_sites(metadata.sites)]
        return harmonized, np.where(is_harmonized, harmonized - self.model_.predict_means(metadata), np.nan)

    def _standardize(self, residuals: FloatArray) -> FloatArray:
        # Components mix all features, so without clipping one outlier in a new row would corrupt its other features.
        z_scores = np.nan_to_num((residuals - self.residual_mean_) / self.residual_scale_)
        return z_scores.clip(-self.max_z_score_, self.max_z_score_)
