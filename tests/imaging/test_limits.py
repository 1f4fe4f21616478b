"""Headers that declare more voxels than the limit are refused, with only 1 GB of address space available."""

import sys

import nibabel
import numpy as np
import psutil
import pytest

from harmon import InputError, extract_features
from harmon.imaging.reading.scans import read_scan
from harmon.imaging.resampling import change_spacing
from tests.imaging.dicom_files import build_slices, write_series

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")


@pytest.fixture(autouse=True)
def _limit_memory():
    process = psutil.Process()
    original_limits = process.rlimit(psutil.RLIMIT_AS)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 10**9, original_limits[1]))
    yield
    process.rlimit(psutil.RLIMIT_AS, original_limits)


@pytest.mark.parametrize("read", [read_scan, lambda path: extract_features(path, path)])
@pytest.mark.parametrize("name", ["a.nii", "a.nrrd", "a.mha"])
def test_an_oversized_file_is_refused(tmp_path, name, read):
    nifti = nibabel.Nifti1Image(np.zeros((2, 2, 2), np.int16), np.eye(4)).header
    nifti.set_data_shape((3000,) * 3)
    nifti["vox_offset"] = 352
    headers = {
        "a.nii": nifti.binaryblock,
        "a.nrrd": b"NRRD0004\ntype: short\ndimension: 3\nsizes: 3000 3000 3000\nendian: little\nencoding: raw\n\n",
        "a.mha": b"NDims = 3\nDimSize = 3000 3000 3000\nElementType = MET_SHORT\nElementDataFile = LOCAL\n",
    }
    (tmp_path / name).write_bytes(headers[name] + bytes(100))
    with pytest.raises(InputError, match="3000 x 3000 x 3000 voxels is past the limit"):
        read(tmp_path / name)


@pytest.mark.parametrize(
    ("message", "tags"),
    [("past the limit", {"Rows": 65535, "Columns": 65535}), ("its 2000000000 frames", {"NumberOfFrames": 2 * 10**9})],
)
def test_an_oversized_series_is_refused(phantom, tmp_path, message, tags):
    datasets = build_slices(phantom)
    for dataset in datasets:
        dataset.update(tags)
    with pytest.raises(InputError, match=message):
        read_scan(write_series(tmp_path, datasets))


@pytest.mark.parametrize("spacing", [0.01, 1e-19, 1e-300, 5e-324])
def test_a_tiny_spacing_is_refused(phantom, spacing):
    with pytest.raises(InputError, match="Choose a coarser spacing"):
        change_spacing(phantom.grid, spacing)
