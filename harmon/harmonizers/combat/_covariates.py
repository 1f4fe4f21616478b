"""Encoding of covariates as a design matrix."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from harmon.core.arrays import Columns, FloatArray, IndexArray, StringArray
from harmon.core.errors import InputError, format_values
from harmon.core.state import StateField, StateSchema
from harmon.harmonizers._metadata import RowMetadata, get_column, reject_missing, to_labels, to_numbers
from harmon.harmonizers._record import StorableRecord
from harmon.harmonizers.combat._splines import build_spline_basis, evaluate_spline_basis
from harmon.statistics.missing_values import is_text

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class CovariateTerm(StorableRecord):
    """Encodes one covariate as centred columns of about unit scale. A categorical one has ``levels``."""

    name: str
    mean: FloatArray
    levels: StringArray | None = None
    scale: float | None = None
    knots: FloatArray | None = None
    spline_basis: FloatArray | None = None

    state_schema = StateSchema(
        {
            "name": "name",
            "levels": StateField("levels", optional=True),
            "centre": "mean",
            "scale": StateField("scale", optional=True),
            "knots": StateField("knots", optional=True),
            "bends": StateField("spline_basis", optional=True),
        }
    )

    def encode(self, column: NDArray[Any]) -> FloatArray:
        context = f"covariate {self.name!r}"
        values: NDArray[Any] = to_numbers(column, context) if self.levels is None else to_labels(column)
        reject_missing(values, context)
        if self.levels is None:
            return (values[:, None] - self.mean) / self.scale
        indicators = values[:, None] == self.levels
        is_known = indicators.any(axis=1)
        if not is_known.all():
            unseen_levels = format_values(np.unique(values[~is_known]))
            logger.warning("%s: training had no %s, which gets the average effect.", context, unseen_levels)
        return (indicators - self.mean) * is_known[:, None]


class DesignMatrix(NamedTuple):
    values: FloatArray
    linear_names: list[str]
    """The covariate name of each linear column. Spline columns follow the linear ones."""

    def take(self, rows: IndexArray) -> Self:
        return self._replace(values=self.values[rows])


def fit_terms(covariates: Columns, smooth: Sequence[str]) -> list[CovariateTerm]:
    """Return a term for each covariate that is not constant."""
    for name in smooth:
        if is_text(get_column(covariates, name, "covariates")):
            raise InputError(f"smooth names {name!r}, which is categorical. Name only numeric covariates.")
    terms = []
    for name, column in sorted(covariates.items()):
        reject_missing(column, f"covariate {name!r}")
        values, counts = np.unique(column, return_counts=True)
        if len(values) == 1:
            continue
        if is_text(column):
            term = CovariateTerm(name, counts / len(column), levels=values)
        else:
            term = CovariateTerm(name, column.mean(keepdims=True), scale=float(column.std()))
        if name in smooth and len(values) > 2:
            knots, spline_basis = build_spline_basis(term.encode(column).ravel())
            term = replace(term, knots=knots, spline_basis=spline_basis)
        terms.append(term)
    return terms


def build_design_matrix(terms: list[CovariateTerm], metadata: RowMetadata) -> DesignMatrix:
    if not terms:
        return DesignMatrix(np.empty((len(metadata.sites), 0)), [])
    linear_blocks = [term.encode(get_column(metadata.covariates, term.name, "covariates")) for term in terms]
    spline_blocks = [
        evaluate_spline_basis(block.ravel(), term.knots, term.spline_basis)
        for term, block in zip(terms, linear_blocks, strict=True)
        if term.knots is not None and term.spline_basis is not None
    ]
    return DesignMatrix(np.hstack(linear_blocks + spline_blocks), [term.name for term in terms for _ in term.mean])
