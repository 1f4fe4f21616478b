import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from harmon.core.errors import InputError
from harmon.imaging.alignment import align_sequences
from harmon.imaging.case import read_case
from harmon.imaging.settings import ImagingSettings
from harmon.simulation.scans import simulate_scans


def read_cases(cohort_path):
    for row in pd.read_csv(cohort_path).itertuples():
        directory = cohort_path.parent
        yield row, read_case({"t1": directory / row.t1}, directory / row.tumour, brain_mask=directory / row.brain)


def compute_tumour_statistics(cohort_path):
    rows = []
    for row, case in read_cases(cohort_path):
        volume, region = align_sequences(case, ImagingSettings()).crop("t1")
        values, model = volume.voxels[region], case.scans["t1"].tags["ManufacturerModelName"]
        assert row.scanner.endswith(model)
        rows.append((row.site, row.grade == "high", values.mean(), values.std() / values.mean()))
    return pd.DataFrame(rows, columns=["site", "high", "mean", "variation"])


def test_the_signal_is_detectable_after_removing_site_effects(tmp_path):
    statistics = compute_tumour_statistics(simulate_scans(tmp_path, patients=32, coarseness=1.5))
    within_site = statistics.variation / statistics.groupby("site").variation.transform("mean")
    assert roc_auc_score(statistics.high, within_site) > max(
        0.9, roc_auc_score(statistics.high, statistics.variation) + 0.1
    )
    assert statistics.groupby("site")["mean"].mean().sort_values().pct_change().min() > 0.5


def test_without_signal_the_grade_affects_no_voxel(tmp_path):
    cohort_paths = [
        simulate_scans(tmp_path / str(imbalance), patients=4, scanners=2, signal=0, imbalance=imbalance, coarseness=2)
        for imbalance in (0, 1)
    ]
    balanced, split = (
        pd.read_csv(cohort_path).groupby("site").grade.agg(sorted).tolist() for cohort_path in cohort_paths
    )
    assert (balanced, split) == ([["high", "low"]] * 2, [["high", "high"], ["low", "low"]])
    for (_, first), (_, second) in zip(*map(read_cases, cohort_paths), strict=True):
        np.testing.assert_array_equal(first.scans["t1"].volume.voxels, second.scans["t1"].volume.voxels)


def test_a_seed_gives_the_same_bytes(tmp_path):
    def generate_file_contents(name, seed):
        directory = simulate_scans(tmp_path / name, patients=2, scanners=2, coarseness=2, seed=seed).parent
        return [path.read_bytes() for path in sorted(directory.rglob("*.*"))]

    assert generate_file_contents("a", 0) == generate_file_contents("b", 0) != generate_file_contents("c", 1)


def test_rejects_invalid_arguments(tmp_path):
    with pytest.raises(InputError, match="scanners=9"):
        simulate_scans(tmp_path, scanners=9)
    (tmp_path / "existing.txt").touch()
    with pytest.raises(InputError, match="not empty"):
        simulate_scans(tmp_path)
