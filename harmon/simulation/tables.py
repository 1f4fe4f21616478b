"""A simulated cohort with a feature table, in which each site shifts and scales every feature."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from harmon.io.export import write_csv

_FAMILIES = ("firstorder", "glcm", "glrlm")
_FACTOR_COUNT = 6


@dataclass(frozen=True)
class SimulatedTables:
    cohort: dict[str, Any]
    features: dict[str, Any]

    def write(self, output_directory: Path) -> None:
        write_csv(output_directory / "cohort.csv", self.cohort)
        write_csv(output_directory / "features.csv", self.features)


def simulate_tables(
    *,
    patients: int = 240,
    sites: int = 4,
    features: int = 90,
    signal: float = 1.2,
    scanner_effect: float = 1.5,
    confounding: float = 0.2,
    seed: int = 0,
) -> SimulatedTables:
    """``signal`` is the difference between the grades, in SDs of one latent factor of the correlated features.

    The fraction of high grades is 0.5 - ``confounding`` at the first site and 0.5 + ``confounding`` at the last.
    """
    generator = np.random.default_rng(seed)
    site = np.arange(patients) % sites
    is_high_grade = generator.random(patients) < 0.5 + np.linspace(-confounding, confounding, sites)[site]
    age = np.round(generator.normal(58 + 4 * signal * is_high_grade, 11))
    factors = generator.normal(size=(patients, _FACTOR_COUNT))
    factors[:, 0] += signal * is_high_grade
    factors[:, 1] += (age - 60) / 20
    latent = factors @ generator.normal(0, 0.4, (_FACTOR_COUNT, features)) + generator.normal(
        0, 0.7, (patients, features)
    )
    shift = generator.normal(0, scanner_effect, (sites, features))
    scale = generator.lognormal(0, 0.3 * scanner_effect, (sites, features))
    values = (10 + shift[site] + scale[site] * latent) * generator.lognormal(0, 2, features)
    ids = [f"P{index + 1:04}" for index in range(patients)]
    cohort = {
        "patient": ids,
        "centre": [f"Hospital {index + 1}" for index in site],
        "grade": np.where(is_high_grade, "high", "low"),
        "age": age,
        "sex": generator.choice(["female", "male"], patients),
    }
    names = [f"original_{_FAMILIES[index % len(_FAMILIES)]}_Feature{index + 1}" for index in range(features)]
    return SimulatedTables(cohort, {"patient": ids, **dict(zip(names, values.T, strict=True))})
