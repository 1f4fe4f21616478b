import numpy as np
import pytest

from harmon.imaging.case import read_case
from harmon.imaging.reading.scans import read_scan
from harmon.imaging.resampling import change_spacing, resample_volume
from harmon.imaging.volume import Grid, Volume


@pytest.fixture
def phantom():
    """Oblique, with three different sizes and spacings, so that swapped axes are detected."""
    angle = np.radians(12)
    direction = np.array([[1, 0, 0], [0, np.cos(angle), -np.sin(angle)], [0, np.sin(angle), np.cos(angle)]])
    grid = Grid(np.array([36, 34, 7]), np.array([0.9, 0.703125, 3.3]), np.array([-11.3, 20.7, 105.1]), direction)
    return Volume(np.random.default_rng(0).integers(1, 900, grid.shape).astype(np.float32), grid)


@pytest.fixture(scope="session")
def glioma(shared_data):
    directory = shared_data / "glioma_mr"
    sequences = {name: directory / f"{name}.nii.gz" for name in ("t1", "t1c", "t2", "flair")}
    return read_case(sequences, directory / "tumour.nii.gz", [1, 2, 4])


@pytest.fixture(scope="session")
def sri24(shared_data):
    """The template and its tissue labels, at 2 mm."""
    volumes = [read_scan(shared_data / "sri24" / name) for name in ("spgr.nii.gz", "tissues.nii.gz")]
    return [resample_volume(volume, change_spacing(volume.grid, 2), "nearest") for volume in volumes]
