"""The reproducibility measures against a per-feature loop over libraries: python -m benchmarks.reproducibility"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pingouin
from scipy import stats
from statsmodels.stats.multitest import multipletests
from threadpoolctl import threadpool_limits

from harmon.core.arrays import FloatArray, IndexArray
from harmon.statistics.reproducibility import MEASURES, measure_one, measure_reproducibility

FEATURE_COUNT = 1000
CASES = {  # sites, rows per site, paired, fraction of missing values
    "6 sites x 10 subjects (Friedman, ICC)": (6, 10, True, 0),
    "2 sites x 100 subjects, 2 % missing (Wilcoxon, ICC)": (2, 100, True, 0.02),
    "6 sites x 160 patients, 2 % missing (Kruskal-Wallis)": (6, 160, False, 0.02),
}


def simulate_cohort(
    sites: int, size: int, paired: bool, missing_fraction: float
) -> tuple[FloatArray, IndexArray, IndexArray | None]:
    rng = np.random.default_rng(0)
    site, subject = np.divmod(np.arange(sites * size), size)
    X = rng.normal(20, 1, (len(site), FEATURE_COUNT)) + rng.normal(0, 0.7, (sites, FEATURE_COUNT))[site]
    X += (rng.normal(size=(size, FEATURE_COUNT)) * rng.uniform(0, 5, FEATURE_COUNT))[subject]
    X[:, ::10] = X[:, ::10].round()
    X[rng.random(X.shape) < missing_fraction] = np.nan
    return X, site, subject if paired else None


def run_library_loop(X: FloatArray, sites: IndexArray, subjects: IndexArray | None) -> dict[str, FloatArray]:
    """Call each library once per feature. The bootstrap is vectorized over its resamples, which are drawn only once."""
    site_count, unit_count = sites.max() + 1, len(X) if subjects is None else subjects.max() + 1
    draws = np.random.default_rng(0).integers(unit_count, size=(1000, unit_count))
    rows = draws if subjects is None else np.hstack([draws + site * unit_count for site in range(site_count)])
    results = []
    for column in X.T:
        resamples = column[rows]
        resampled_rsds = 100 * np.nanstd(resamples, axis=1, ddof=1) / np.abs(np.nanmean(resamples, axis=1))
        low, high = np.percentile(resampled_rsds, [2.5, 97.5])
        present = ~np.isnan(column)
        result = {"rsd": 100 * abs(stats.variation(column[present], ddof=1)), "rsd_low": low, "rsd_high": high}
        if subjects is None:
            result["p"] = stats.kruskal(*(column[present & (sites == site)] for site in range(site_count))).pvalue
        else:
            complete = present.reshape(site_count, -1).all(axis=0)[subjects]
            test = stats.wilcoxon if site_count == 2 else stats.friedmanchisquare
            result["p"] = test(*column[complete].reshape(site_count, -1)).pvalue
            table = pd.DataFrame({"site": sites, "subject": subjects, "value": column})[complete]
            result["icc"] = pingouin.intraclass_corr(table, "subject", "site", "value")["ICC"][1]
        results.append(result)
    columns = {name: values.to_numpy() for name, values in pd.DataFrame(results).items()}
    return columns | {"p_corrected": multipletests(columns["p"], method="bonferroni")[1]}


def measure_cpu_seconds(run_count: int, function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    """Return the median CPU time, and the result."""
    seconds = []
    for _ in range(run_count):
        start = time.process_time()
        result = function(*arguments)
        seconds.append(time.process_time() - start)
    return float(np.median(seconds)), result


def measure_rsd_coverage(patients: int) -> float:
    """Return the fraction of independent normal features whose interval contains the true RSD."""
    X = np.random.default_rng(0).normal(10, 1, (patients, 4000))
    actual = measure_reproducibility(X, np.arange(patients) % 2)["features"]
    return float(np.mean((actual["rsd_low"] <= 10) & (actual["rsd_high"] >= 10)))


def main() -> None:
    columns = "Library loop | Harmon | Ratio | Slowest single measure | Largest relative error |"
    print(f"| {FEATURE_COUNT:,} features | {columns}")
    print("|---|---|---|---|---|---|")
    for name, case in CASES.items():
        cohort = simulate_cohort(*case)
        library_seconds, expected = measure_cpu_seconds(1, run_library_loop, *cohort)
        harmon_seconds, actual = measure_cpu_seconds(5, measure_reproducibility, *cohort)
        single_seconds = max(measure_cpu_seconds(5, measure_one, measure, *cohort)[0] for measure in MEASURES)
        comparable_keys = [key for key in expected if key not in ("rsd_low", "rsd_high")]  # The resamples differ.
        error = np.max([np.abs(actual["features"][key] / expected[key] - 1) for key in comparable_keys])
        speedup = library_seconds / harmon_seconds
        timings = f"{library_seconds:.1f} s | {harmon_seconds:.3f} s | {speedup:.0f}x | {single_seconds:.3f} s"
        print(f"| {name} | {timings} | {error:.0e} |")
    print("\n| Patients | Coverage of a feature's 95 % RSD interval |\n|---|---|")
    for patients in (10, 30, 100, 300):
        print(f"| {patients} | {100 * measure_rsd_coverage(patients):.0f} % |")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
