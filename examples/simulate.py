"""Writes the simulated data of one example: python examples/simulate.py NAME"""

import argparse
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import SimpleITK as sitk
from scipy.ndimage import uniform_filter

from harmon.core.arrays import FloatArray
from harmon.imaging.itk import to_itk
from harmon.imaging.volume import Grid, Volume
from harmon.simulation.phantoms import TUBE_DESIGNS, write_cartridge_phantom, write_tube_phantom
from harmon.simulation.scans import simulate_scans
from harmon.simulation.scans.anatomy import SimulatedHead, simulate_head
from harmon.simulation.scans.scanners import SCANNERS

_TISSUES = {"white matter": 1.0, "grey matter": 0.65}
_REGION_RADIUS_MM = 10
_VOLUNTEER_COUNT = 12
_FOLLOW_UP_MONTHS = (24, 96)


def write_gliomas(output_directory: Path, small: bool) -> Path:
    """Simulate two grades at four hospitals, in different proportions."""
    return simulate_scans(output_directory, patients=48 if small else 120, imbalance=0.2, coarseness=2 if small else 1)


def write_sarcomas(output_directory: Path, small: bool) -> Path:
    """Simulate three scanners. Time to relapse is shorter for heterogeneous tumours and older patients."""
    cohort_path = simulate_scans(
        output_directory, patients=36 if small else 70, scanners=3, coarseness=2 if small else 1
    )
    cohort, rng = pd.read_csv(cohort_path), np.random.default_rng(0)
    log_hazard = 1.6 * (cohort.pop("grade") == "high") + 0.02 * (cohort["age"] - 56)
    relapse, last_visit = rng.exponential(100 / np.exp(log_hazard)), rng.uniform(*_FOLLOW_UP_MONTHS, len(cohort))
    cohort["months"], cohort["relapse"] = np.minimum(relapse, last_visit).round(1), (relapse <= last_visit).astype(int)
    cohort["relapse_2y"] = (relapse <= 24).astype(int)
    cohort.to_csv(cohort_path, index=False)
    return cohort_path


def write_volunteers(output_directory: Path, small: bool) -> Path:
    """Scan each head at 3 T and 1.5 T, with the same spherical white and grey matter regions in both scans."""
    output_directory.mkdir(parents=True)
    rows, tissues = [], list(_TISSUES) * (1 if small else 2)
    for index in range(_VOLUNTEER_COUNT):
        volunteer, centres = f"V{index + 1:02}", None
        for visit, scanner in enumerate(SCANNERS[:2]):
            grid = scanner.build_grid(2 if small else 1)
            head = simulate_head(grid, 0, np.random.default_rng(index))
            centres = _find_region_centres(head, grid, tissues) if centres is None else centres
            image = scanner.acquire(head.tissue, np.random.default_rng([index, visit, 1]))
            volumes = {"t1": image, "brain": head.brain, "regions": _draw_spheres(grid, centres)}
            paths = {name: f"{volunteer}_{scanner.site}_{name}.nii.gz" for name in volumes}
            for name, voxels in volumes.items():
                sitk.WriteImage(to_itk(Volume(voxels, grid)), output_directory / paths[name])
            scan = {"volunteer": volunteer, "scanner": f"{scanner.tesla:g} T", **paths}
            rows += [scan | {"label": label, "tissue": tissue} for label, tissue in enumerate(tissues, 1)]
    pd.DataFrame(rows).to_csv(output_directory / "cohort.csv", index=False)
    return output_directory / "cohort.csv"


def _find_region_centres(head: SimulatedHead, grid: Grid, tissues: list[str]) -> list[FloatArray]:
    """Return the best-matching point for each of `tissues`, away from the lesion and from the previous centres."""
    points, centres = Volume(head.brain, grid).get_points(), []
    is_available = np.linalg.norm(points - Volume(head.tumour, grid).get_points().mean(axis=0), axis=1) > 45
    for tissue in tissues:
        squared_error = uniform_filter((head.tissue - _TISSUES[tissue]) ** 2, 3)[head.brain]
        centres.append(points[is_available][squared_error[is_available].argmin()])
        is_available &= np.linalg.norm(points - centres[-1], axis=1) > 3 * _REGION_RADIUS_MM
    return centres


def _draw_spheres(grid: Grid, centres: list[FloatArray]) -> np.ndarray:
    points = Volume(np.ones(grid.shape, bool), grid).get_points()
    inside = [np.linalg.norm(points - centre, axis=1) < _REGION_RADIUS_MM for centre in centres]
    return np.select(inside, range(1, len(centres) + 1)).reshape(grid.shape).astype(np.uint8)


EXAMPLES: dict[str, Callable[..., Path]] = {
    "autocombat-glioma": write_gliomas,
    "brain-scanner-effects": write_volunteers,
    "ct-phantom": write_cartridge_phantom,
    "mri-phantom": write_tube_phantom,
    "sarcoma-survival": write_sarcomas,
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Write an example's simulated data to data/NAME, replacing it.")
    parser.add_argument("name", choices=EXAMPLES)
    parser.add_argument("--small", action="store_true", help="fewer and coarser scans")
    parser.add_argument("--vary", choices=TUBE_DESIGNS, help="for mri-phantom: what differs between the sites")
    arguments = parser.parse_args()
    if arguments.vary and arguments.name != "mri-phantom":
        parser.error("--vary applies to mri-phantom only")
    output_directory = Path(__file__).parent / "data" / arguments.name
    shutil.rmtree(output_directory, ignore_errors=True)
    options = {"vary": arguments.vary} if arguments.vary else {}
    cohort_path = EXAMPLES[arguments.name](output_directory, small=arguments.small, **options)
    print(f"Wrote {cohort_path}. Next: harmon run {output_directory.parents[1] / arguments.name}.yaml")


if __name__ == "__main__":
    main()
