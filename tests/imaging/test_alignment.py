from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from harmon.core.archive import pack_state
from harmon.core.errors import InputError
from harmon.imaging.alignment import align_sequences
from harmon.imaging.case import Case, Scan
from harmon.imaging.reading.masks import Mask
from harmon.imaging.settings import ImagingSettings
from harmon.isolated import ANTSPYX
from tests.imaging.volumes import make_full_region
from tests.oracles.libraries import require_library


def test_default_settings_change_no_voxel(glioma):
    assert pack_state(align_sequences(glioma, ImagingSettings()).to_state()) == pack_state(glioma.to_state())


@pytest.mark.parametrize(("interpolator", "order"), [("bspline", 3), ("linear", 1)])
def test_resampling_equals_scipy(phantom, interpolator, order):
    settings = ImagingSettings(spacing=(0.45, 0, 1.1), interpolator=interpolator)
    actual = align_sequences(Case({"t1": Scan(phantom)}, make_full_region(phantom)), settings).scans["t1"].volume.voxels
    coordinates = np.meshgrid((np.arange(21) - 1) / 3, np.arange(34), (np.arange(72) - 0.5) / 2, indexing="ij")
    expected = ndimage.map_coordinates(phantom.voxels, coordinates, order=order, mode="mirror")
    np.testing.assert_allclose(actual[1:-1, :, 1:-1], expected[1:-1, :, 1:-1], atol=0.01)


def test_interpolation_does_not_turn_background_into_signal(sri24):
    template = sri24[0].trim_zeros()
    scan = align_sequences(
        Case({"t1": Scan(template)}, make_full_region(template)), ImagingSettings(spacing=(1, 2, 2))
    ).scans["t1"]
    assert scan.signal.sum() == 2 * np.count_nonzero(template.voxels) < np.count_nonzero(scan.volume.voxels)


def test_white_matter_patches(sri24, tmp_path, monkeypatch):
    require_library(ANTSPYX)
    # Another spelling of the path starts a new subprocess, which inherits this temporary directory.
    monkeypatch.setenv("HARMON_ENVIRONMENTS", str(ANTSPYX.directory / ".."))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    template, tissues = sri24
    lesion = np.zeros(template.grid.shape, bool)
    lesion[:, :, :50] = True
    lesion &= template.voxels > 0
    case = Case({"t1": Scan(template)}, {"region": Mask(replace(template, voxels=lesion).trim_zeros(), "t1")})
    settings = ImagingSettings(region="white_matter_patches")
    first, repeated, other = (align_sequences(case, settings, seed).resample_mask("region", "t1") for seed in (0, 0, 1))
    assert np.bincount(ndimage.label(first, np.ones((3, 3, 3)))[0].ravel())[1:].tolist() == [4**3] * 30
    assert np.mean(tissues.voxels[first] == 3) > 0.95
    assert not first[lesion].any()
    assert np.array_equal(first, repeated) and not np.array_equal(first, other)
    assert not list(tmp_path.iterdir())


def test_a_region_outside_one_sequence_is_refused(phantom):
    slab = phantom.crop((slice(0, 4), slice(0, 34), slice(0, 36)))
    with pytest.raises(InputError, match="t2: 43% of the region lies outside"):
        align_sequences(Case({"t1": Scan(phantom), "t2": Scan(slab)}, make_full_region(phantom)), ImagingSettings())
