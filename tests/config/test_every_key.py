"""Every built-in option runs from a study file and gives a distinct result. Other tests check the values."""

import numpy as np
import pandas as pd
import pytest
import yaml

from harmon.core.executor import SerialExecutor
from harmon.imaging.normalization.methods import NORMALIZATIONS
from harmon.modeling.models import get_models
from harmon.modeling.selectors import SELECTORS
from harmon.simulation.scans import simulate_scans
from harmon.workflow.execution import load_design
from harmon.workflow.plan import Plan
from harmon.workflow.selection import select_pipelines
from tests.support import simulate_small_tables, write_study

HOLDOUT = {"scheme": "holdout", "split": [0.5, 0.25, 0.25]}


def assert_all_differ(results):
    names_by_result = {}
    for name, values in results.items():
        assert np.isfinite(values).any(), name
        names_by_result.setdefault(np.round(values, 9).tobytes(), []).append(name)
    assert [names for names in names_by_result.values() if len(names) > 1] == []


def build_variants(method, *settings):
    return {f"{method}{index}": {"method": method, **overrides} for index, overrides in enumerate([{}, *settings])}


AXES = {
    "harmonization": build_variants("none")
    | build_variants("covbat")
    | build_variants(
        "combat",
        {"estimation": {"each": ["nonparametric", "plain"]}},
        {"reference_site": "hospital 2"},
        {"mean_only": True},
        {"bootstrap": 5},
        {"smooth": "age"},
        {"by": "sex"},
        {"fit_on": {"sex": "male"}},
    )
    | build_variants(
        "autocombat", {"descriptors": {"each": ["tags", "quality"]}}, {"use_reference": True}, {"min_size": 20}
    ),
    "feature_class": [
        "all",
        "firstorder",
        "texture",
        "glcm",
        {"pattern": {"columns": "*1?"}, "both": {"clinical": True}},
    ],
    "feature_selection": {name: {} for name in SELECTORS} | {"decorrelate": {"threshold": 0.3}, "univariate": {"k": 2}},
    "model": list(get_models("binary")),
}


@pytest.mark.parametrize("axis", AXES)
def test_options_of_a_table_study(tmp_path, axis):
    tables = simulate_small_tables(patients=180)
    site, noise = np.arange(180) % 3, np.random.default_rng(0).normal(0, 0.02, (2, 180))
    tables.cohort.update(TR=(site == 0) + noise[0], cnr=np.arange(180) % 2 + noise[1])
    cohort = {"covariates": "age", "clinical": "age", "acquisition": ["TR", "cnr"]}
    grid = {"harmonization": ["none"], axis: AXES[axis]}
    study = write_study(tmp_path, tables, cohort=cohort, grid=grid, evaluation=HOLDOUT, search={"trials": 1})
    plan, executor = Plan(load_design(study)), SerialExecutor()
    executor.compute([unit for cell in plan.cells.values() for unit in cell.units])
    choices = select_pipelines(plan, executor)
    assert not choices.errors
    assert len(plan.splits.outer[0].test) == pytest.approx(45, abs=2)
    assert_all_differ({cell.name: result.scores for cell, result in choices.by_fold[plan.splits.outer[0]].items()})


PREPROCESSINGS = {
    "normalized": {"normalization": {"each": list(NORMALIZATIONS)}},
    "within": {"normalization": "zscore", "normalize_within": {"each": ["image", "region"]}},
    "resampled": {"spacing": 5, "interpolator": {"each": ["bspline", "linear", "nearest"]}},
    "count": {"bin_count": 8},
    "width": {"bin_width": {"each": [3, "auto"]}},
    "shifted": {"shift": 100},
    "flat": {"force_2d": True},
    "filtered": {
        "filters": {"each": ["log", "wavelet", "square", "squareroot", "logarithm", "exponential", "gradient"]}
    },
}


def test_options_of_a_scan_study(tmp_path):
    cohort = simulate_scans(tmp_path, patients=3, scanners=1, coarseness=2)
    table = pd.read_csv(cohort)
    table.assign(t1=table.t1.str.replace("/", "\\"), tumour='".\\' + table.tumour + '"').to_csv(cohort)
    study = {
        "cohort": {"table": "cohort.csv", "id": "patient", "site": "site"},
        "images": {"sequences": ["t1"], "mask": "tumour", "brain_mask": "brain", "reference_mask": "brain"},
        "grid": {"preprocessing": PREPROCESSINGS},
    }
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(study))
    design = load_design(tmp_path / "s.yaml", mode="extract")
    assert not design.cohort.excluded
    assert_all_differ({name: design.get_features(name).features for name in design.study.grid.preprocessing})
