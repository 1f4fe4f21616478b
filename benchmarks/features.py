"""The feature engine against PyRadiomics and pictologics, and its scaling: `python benchmarks/features.py`.

All run warm on one thread, on the same cropped images in memory. The first run installs pictologics under .tools/,
with a Python 3.12 from the PATH, and there it compiles for several minutes.
"""

import json
import os
import subprocess
import tempfile
import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from features_cases import BenchmarkCase, build_cases, build_lobed_mask, measure_cpu_milliseconds, simulate_tissue
from threadpoolctl import threadpool_limits

from harmon.features import FeatureSettings, extract_features
from harmon.isolated import PYRADIOMICS

BENCHMARK_DIRECTORY = Path(__file__).parent
ENVIRONMENT = BENCHMARK_DIRECTORY.parent / ".tools" / "pictologics"
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")
ROUNDS = 3
PYRADIOMICS_PEER = replace(PYRADIOMICS, name="pyradiomics-peer", requirements=(*PYRADIOMICS.requirements, "scipy"))


def start_pictologics() -> subprocess.Popen[str]:
    python = ENVIRONMENT / "bin" / "python"
    if not python.exists():
        subprocess.run(["uv", "venv", "-q", "--no-python-downloads", "--python", "3.12", ENVIRONMENT], check=True)
    subprocess.run(["uv", "pip", "install", "-q", "--python", python, "pictologics==0.9.0"], check=True)
    command = [python, BENCHMARK_DIRECTORY / "features_pictologics.py"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def time_pictologics(pictologics: subprocess.Popen[str], case: BenchmarkCase) -> float:
    assert pictologics.stdin and pictologics.stdout
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "case.npz"
        np.savez(path, images=case.images, mask=case.mask, options=json.dumps(case.options))
        print(path, file=pictologics.stdin, flush=True)
        return float(pictologics.stdout.readline())


def prepare_harmon(case: BenchmarkCase, mcc: bool) -> Callable[[], list[dict]]:
    settings = FeatureSettings(**case.options, mcc=mcc)
    return lambda: [extract_features(image, case.mask, settings) for image in case.images]


def time_pyradiomics(case: BenchmarkCase) -> dict:
    return PYRADIOMICS_PEER.call(BENCHMARK_DIRECTORY / "features_pyradiomics.py", "time_extraction", **case._asdict())


def compare_engines(pictologics: subprocess.Popen[str]) -> None:
    print("| CPU ms | Harmon | PyRadiomics | times faster | Harmon without MCC | pictologics | times faster |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, case in build_cases().items():
        runs = prepare_harmon(case, mcc=True), prepare_harmon(case, mcc=False)
        for actual, expected in zip(runs[0](), time_pyradiomics(case)["features"], strict=True):
            np.testing.assert_allclose([actual[key] for key in expected], list(expected.values()), rtol=1e-6)
        rounds = [
            [
                *map(measure_cpu_milliseconds, runs),
                time_pyradiomics(case)["milliseconds"],
                time_pictologics(pictologics, case),
            ]
            for _ in range(ROUNDS)
        ]
        harmon_ms, no_mcc_ms, pyradiomics_ms, pictologics_ms = np.min(rounds, axis=0)
        against_pyradiomics = f"{harmon_ms:.3g} | {pyradiomics_ms:.4g} | {pyradiomics_ms / harmon_ms:.0f}"
        against_pictologics = f"{no_mcc_ms:.3g} | {pictologics_ms:.3g} | {pictologics_ms / no_mcc_ms:.1f}"
        print(f"| {name} | {against_pyradiomics} | {against_pictologics} |")


def measure_scaling() -> None:
    print("\n| Region voxels | Image voxels | Filters | CPU ms | ns per voxel | Peak MB | Bytes per voxel |")
    print("|--:|--:|---|--:|--:|--:|--:|")
    for size, margin in [(10**4, 20), (10**5, 20), (10**6, 20), (10**7, 20), (10**5, 70), (10**5, 170)]:
        mask = build_lobed_mask(size, margin)
        image, voxel_count = simulate_tissue(mask.shape).astype(np.int16), np.count_nonzero(mask)
        for name, filters in {"none": {}, "LoG 1 mm, wavelet": {"log": 1, "wavelet": True}}.items():
            extract = partial(extract_features, image, mask, filters=filters)
            tracemalloc.start()
            extract()
            _, peak = tracemalloc.get_traced_memory()
            tracemalloc.stop()
            milliseconds = measure_cpu_milliseconds(extract)
            time_cost = f"{milliseconds:,.1f} | {1e6 * milliseconds / voxel_count:.0f}"
            memory_cost = f"{peak / 1e6:,.1f} | {peak / voxel_count:.0f}"
            print(f"| {voxel_count:,} | {mask.size:,} | {name} | {time_cost} | {memory_cost} |")


if __name__ == "__main__":
    os.environ.update(ONE_THREAD)
    PYRADIOMICS_PEER.install()
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    with threadpool_limits(1):
        with start_pictologics() as peer:
            compare_engines(peer)
        measure_scaling()
