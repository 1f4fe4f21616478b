"""Harmon's test scores beside the scripts', over seeds: python -m benchmarks.seeds [--help]

One headline is too noisy to tell two searches apart. The studies are those that ``benchmarks.study`` times.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from benchmarks.commands import print_header, print_row
from benchmarks.ordinary_script import compute_scores
from benchmarks.table_studies import COHORTS, build_study, write_study_file
from harmon.workflow.execution import evaluate_design, load_design

METRIC = "within_site_auc"
SCRIPTS = ("ordinary", "expert")


def compute_mean_scores(cohort: str, variant: str, seed: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as scratch:
        design = load_design(write_study_file(build_study(cohort, Path(scratch)) | {"seed": seed}, Path(scratch)))
    if variant in SCRIPTS:
        script = compute_scores(design, variant, n_jobs=1)
        return script["headline"], script["mean_cell"]
    results = evaluate_design(design)
    return results.estimate[METRIC]["value"], np.mean(
        [cell[METRIC]["value"] for cell in results.cell_estimates.values()]
    )


def format_comparison(harmon_scores: np.ndarray, script_scores: np.ndarray) -> list[str]:
    error = np.std(harmon_scores - script_scores, ddof=1) / np.sqrt(len(harmon_scores))
    return [
        f"{harmon_scores.mean():.3f} / {script_scores.mean():.3f}",
        f"{np.mean(harmon_scores - script_scores):+.3f} ({error:.3f})",
    ]


def main(cohorts: list[str], scripts: list[str], first: int, count: int) -> None:
    seeds, variants = range(first, first + count), ["Harmon", *scripts]
    results = Parallel(n_jobs=-1, return_as="generator")(
        delayed(compute_mean_scores)(cohort, variant, seed)
        for cohort in cohorts
        for variant in variants
        for seed in seeds
    )
    difference = "Difference (standard error)"
    print_header("Study", "Script", "Seeds", "Headline, Harmon / script", difference, "Mean cell", difference)
    for cohort in cohorts:
        harmon_scores = np.transpose([next(results) for _ in seeds])
        for script in scripts:
            script_scores = np.transpose([next(results) for _ in seeds])
            print_row(
                cohort,
                script,
                f"{first} to {seeds[-1]}",
                *format_comparison(harmon_scores[0], script_scores[0]),
                *format_comparison(harmon_scores[1], script_scores[1]),
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", nargs="+", choices=COHORTS, default=COHORTS)
    parser.add_argument("--scripts", nargs="+", choices=SCRIPTS, default=SCRIPTS)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=5, help="of seeds")
    main(**vars(parser.parse_args()))
