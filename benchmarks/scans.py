"""Time ``harmon run`` on scans, in a new home, against a script: python -m benchmarks.scans [PATIENTS [SHRINK]]

Twenty patients is the minimum for ComBat with two sites and the default folds. SHRINK keeps every n-th voxel along
each axis, for a quick trial. The benchmark fails if the features or scores of the two disagree.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.commands import print_header, print_row, time_run_and_scripts
from benchmarks.scans_cohort import write_cohort
from benchmarks.table_studies import read_scores
from harmon import extract_features
from harmon.imaging.atlas import load_mni152
from harmon.imaging.bias import apply_n4
from harmon.imaging.reading.scans import read_scan
from harmon.imaging.registration import register_to_atlas, register_to_sequence
from harmon.imaging.resampling import resample_volume

PATIENTS = 20
NORMALIZATIONS = ("none", "zscore", "whitestripe", "fcm", "gmm", "kde", "nyul")
STUDY = f"""
cohort: {{table: cohort.csv, id: patient, site: site}}
images: {{sequences: [t1, t1c, t2, flair], mask: tumour}}
outcome: {{label: grade, positive: high}}
grid: {{preprocessing: [{", ".join(NORMALIZATIONS)}], harmonization: [none, combat], model: [logistic]}}
search: {{trials: 15}}
"""
MAX_FEATURE_DIFFERENCE = 0.01
# intensity-normalization uses another bandwidth and a grid of 80 points, so its peaks differ. For these methods,
# the first-order difference is only printed, and the limit applies to texture and shape.
PEAK_NORMALIZATIONS = ("whitestripe", "kde")
MAX_SCORE_DIFFERENCE = 0.1


def compute_feature_differences(root: Path, name: str) -> tuple[float, float]:
    """Return the median relative difference in the worst sequence, for first-order features and for the others."""
    actual, expected = (pd.read_csv(root / side / f"{name}.csv", index_col=0) for side in ("out/features", "script"))
    assert set(actual) == set(expected), set(actual) ^ set(expected)
    differences = (
        ((actual - expected).abs() / np.maximum(actual.abs(), expected.abs()).clip(lower=1e-12)).fillna(np.inf).median()
    )
    sequence, family = (differences.index.str.split("_").str[part] for part in (0, 2))
    worst = differences.groupby([family, sequence]).median().groupby(level=0).max()
    return worst["firstorder"], worst.drop("firstorder").max()


def compare_with_script(root: Path, patient_count: int) -> list[str]:
    """Print the tables, and return the names of the results that disagree."""
    study = root / "scans.yaml"
    study.write_text(STUDY)
    run, [(script_seconds, script_output, *_)] = time_run_and_scripts(
        study, ("benchmarks.scans_script", study, root / "script")
    )
    harmon_seconds, scores, script = run.seconds, read_scores(root / "out"), json.loads(script_output)
    columns = {
        "Patients": patient_count,
        "Cells": scores["cells"],
        "Harmon": f"{harmon_seconds:.0f} s",
        "Script (its image steps)": f"{script_seconds:.0f} s ({script['image_seconds']:.0f} s)",
        "Times faster": f"{script_seconds / harmon_seconds:.1f}",
        "Harmon's largest process": f"{run.largest_memory:.2f} GB",
        "Headline, Harmon / script": f"{scores['headline']:.3f} / {script['headline']:.3f}",
        "Mean cell, Harmon / script": f"{scores['mean_cell']:.3f} / {script['mean_cell']:.3f}",
    }
    print_header(*columns)
    print_row(*columns.values())
    print_header("Median relative difference, in the worst sequence", "First order", "Worst other class")
    mismatches = [] if abs(scores["mean_cell"] - script["mean_cell"]) < MAX_SCORE_DIFFERENCE else ["the scores"]
    for name in NORMALIZATIONS:
        first_order, others = compute_feature_differences(root, name)
        print_row(name, f"{first_order:.1e}", f"{others:.1e}")
        if others > MAX_FEATURE_DIFFERENCE or (
            first_order > MAX_FEATURE_DIFFERENCE and name not in PEAK_NORMALIZATIONS
        ):
            mismatches.append(name)
    return mismatches


def time_spatial_steps(patient: Path) -> None:
    t1, t2, atlas = read_scan(patient / "t1.nii.gz"), read_scan(patient / "t2.nii.gz"), load_mni152()
    steps = {
        "N4": lambda: apply_n4(t1),
        "Rigid registration and B-spline resampling": lambda: resample_volume(
            t2, t1.grid, "bspline", register_to_sequence(t2, t1)
        ),
        "Affine registration to MNI152 and resampling": lambda: resample_volume(
            t1, atlas.grid, "bspline", register_to_atlas(t1, atlas)
        ),
    }
    print_header(f"One scan of {' x '.join(map(str, t1.grid.size))} voxels", "CPU time")
    for name, step in steps.items():
        start_time = time.process_time()
        step()
        print_row(name, f"{time.process_time() - start_time:.1f} s")


def main(patient_count: int = PATIENTS, shrink: int = 1) -> None:
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory)
        write_cohort(root, patient_count, shrink)
        # Kernels are compiled once after installation, so compilation is excluded from the timing.
        extract_features(np.arange(27).reshape(3, 3, 3), np.ones((3, 3, 3)))
        mismatches = compare_with_script(root, patient_count)
        time_spatial_steps(root / "P000")
    if mismatches:
        raise SystemExit(f"Harmon and the script disagree on {', '.join(mismatches)}.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
