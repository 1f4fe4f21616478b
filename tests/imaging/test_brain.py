from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from harmon.core.errors import InputError
from harmon.imaging.alignment import align_sequences
from harmon.imaging.brain import compute_brain_mask, validate_brain_mask
from harmon.imaging.case import Scan, read_case
from harmon.imaging.reading.masks import Mask
from harmon.imaging.settings import ImagingSettings
from tests.imaging.volumes import compute_dice, read_head_and_brain


@pytest.mark.parametrize("name", ["IXI012", "IXI013"])
@pytest.mark.parametrize(("method", "min_dice"), [("atlas", 0.90), ("deepbet", 0.97)])
def test_brain_masks(shared_data, name, method, min_dice):
    if method == "deepbet":
        pytest.importorskip("deepbet", reason="the deepbet extra is not installed")
    head, brain = read_head_and_brain(shared_data, name)
    assert compute_dice(compute_brain_mask(Scan(head), method).voxels, brain) >= min_dice


def test_implausible_brain_masks(shared_data):
    head, brain = read_head_and_brain(shared_data, "IXI012")
    halves = brain.copy()
    halves[:, :, 44:46] = False
    faults = {
        "mL, and a brain has": head.voxels > 50,
        "largest component": halves,
        "as air": ndimage.shift(brain, (0, 0, 22), order=0),
    }
    validate_brain_mask(replace(head, voxels=brain), head)
    for message, mask in faults.items():
        with pytest.raises(InputError, match=message):
            validate_brain_mask(replace(head, voxels=mask), head)


def test_skull_stripping_preserves_a_lesion_outside_the_brain_mask(shared_data):
    directory = shared_data / "ixi_heads"
    case = read_case({"t1": directory / "IXI012_t1.nii.gz"}, brain_mask=directory / "IXI012_labels.nii.gz")
    head, brain = case.scans["t1"].volume, case.resample_mask("brain", "t1")
    lesion = np.zeros_like(brain)
    lesion[80:90, 55:65, 2:20] = True
    assert 0 < brain[lesion].mean() < 1
    case = case.add_masks({"region": Mask(replace(head, voxels=lesion).trim_zeros(), "t1")})
    stripped = align_sequences(case, ImagingSettings(skull_strip=True)).scans["t1"].volume.voxels
    np.testing.assert_array_equal(stripped, head.voxels * (brain | lesion))
