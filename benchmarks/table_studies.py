"""The table studies that the benchmarks run. Each compares the two harmonizations that the scripts' library has."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from benchmarks.commands import SHARED_DIRECTORY
from harmon.config.study_file import load_study
from harmon.simulation.tables import simulate_tables

COHORTS = ("lung", "glioma", "simulated")
BRIEF = "brief"
"""The simulated study with a third of the default trials, which is mostly start-up."""
_PUBLIC = {"lung": "lung-two-year-survival", "glioma": "glioma-grade"}


def load_public_study(cohort: str) -> dict[str, Any]:
    settings = load_study(SHARED_DIRECTORY / "studies" / f"{_PUBLIC[cohort]}.yaml").to_dict()
    settings["grid"]["harmonization"] = ["none", "combat"]
    return settings


def simulate_study(directory: Path, patients: int = 200, features: int = 400, sites: int = 4) -> dict[str, Any]:
    """Writes its tables. They also have columns for survival and for three classes."""
    tables, random = simulate_tables(patients=patients, features=features, sites=sites), np.random.default_rng(0)
    cohort = pd.DataFrame(tables.cohort)
    is_high = cohort.grade == "high"
    cohort["months"], cohort["died"] = random.exponential(24 / (1 + is_high)), random.binomial(1, 0.7, patients)
    cohort["kind"] = np.where(is_high, "high", random.choice(["low", "middle"], patients))
    cohort["thickness"] = pd.factorize(cohort.centre)[0] + random.normal(1, 0.05, patients)
    cohort.to_csv(directory / "cohort.csv", index=False)
    pd.DataFrame(tables.features).to_parquet(directory / "features.parquet", index=False)
    return {
        "cohort": {"table": "cohort.csv", "id": "patient", "site": "centre"},
        "outcome": {"label": "grade", "positive": "high"},
        "grid": {
            "preprocessing": {"ready": {"table": "features.parquet"}},
            "harmonization": ["none", "combat"],
            "model": ["logistic", "svc", "knn", "random_forest", "xgboost"],
        },
        "search": {"trials": 10},
    }


def build_study(cohort: str, directory: Path) -> dict[str, Any]:
    if cohort in _PUBLIC:
        return load_public_study(cohort)
    return simulate_study(directory) | ({} if cohort == BRIEF else {"search": {}})


def keep_first_class(settings: dict[str, Any]) -> dict[str, Any]:
    classes = dict(list(settings["grid"]["feature_class"].items())[:1])
    return settings | {"grid": settings["grid"] | {"feature_class": classes}}


def build_ridge_models(count: int) -> dict[str, Any]:
    """For many cells that are real but cheap."""
    return {f"m{n}": {"method": "logistic", "C": C} for n, C in enumerate(np.geomspace(0.01, 1, count).tolist())}


def write_study_file(settings: dict[str, Any], directory: Path) -> Path:
    (directory / "benchmark.yaml").write_text(yaml.safe_dump(settings))
    return directory / "benchmark.yaml"


def read_scores(out: Path) -> dict[str, float]:
    """Within-site test AUCs, as the scripts print theirs."""
    cells = pd.read_csv(out / "leaderboard.csv").test_within_site_auc
    headline = json.loads((out / "summary.json").read_bytes())["estimate"]["within_site_auc"]["value"]
    return {"cells": len(cells), "headline": headline, "mean_cell": cells.mean()}
