"""Compressed DICOM, with python-gdcm as on Python 3.14, and without it as on 3.15."""

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid
from pydicom.data import get_testdata_file
from pydicom.encaps import encapsulate, get_frame
from pydicom.pixels import get_decoder, pixel_array

from harmon import InputError
from harmon.imaging.reading.scans import read_scan
from tests.imaging.compressed import LOSSLESS_SYNTAXES, LOSSY_SYNTAXES, compress_slice, simulate_voxels
from tests.imaging.dicom_files import build_slices, write_series

JPEG_SYNTAXES = [uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEGExtended12Bit, uid.JPEGBaseline8Bit]


def get_name(value):
    return getattr(value, "keyword", None)


@pytest.fixture(params=["with gdcm", "without gdcm"])
def decoders(request, monkeypatch):
    if request.param == "without gdcm":
        for syntax in [*LOSSLESS_SYNTAXES, *LOSSY_SYNTAXES]:
            decoder = get_decoder(syntax)
            monkeypatch.setattr(decoder, "_available", {k: v for k, v in decoder._available.items() if k != "gdcm"})


def compress_series(datasets, voxels, syntax, bits_stored):
    for dataset, pixels in zip(datasets, voxels, strict=True):
        compress_slice(dataset, pixels, syntax, bits_stored)
    return datasets


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("bits_stored", [8, 12, 16])
@pytest.mark.parametrize("syntax", LOSSLESS_SYNTAXES, ids=get_name)
def test_lossless_series_keep_every_value(decoders, phantom, tmp_path, syntax, bits_stored, signed):
    voxels = simulate_voxels(phantom.grid.shape, bits_stored, signed=signed)
    write_series(tmp_path, compress_series(build_slices(phantom), voxels, syntax, bits_stored))
    np.testing.assert_array_equal(read_scan(tmp_path).voxels, voxels)


@pytest.mark.parametrize("syntax", LOSSY_SYNTAXES, ids=get_name)
def test_lossy_series_are_within_the_encoders_error(decoders, phantom, tmp_path, syntax):
    bits_stored, max_error = LOSSY_SYNTAXES[syntax]
    voxels = simulate_voxels(phantom.grid.shape, bits_stored)
    write_series(tmp_path, compress_series(build_slices(phantom), voxels, syntax, bits_stored))
    np.testing.assert_allclose(read_scan(tmp_path).voxels, voxels, rtol=0, atol=max_error)


@pytest.mark.parametrize("name", ["JPGExtended.dcm", "MR_small_jpeg_ls_lossless.dcm", "JPEGLSNearLossless_16.dcm"])
def test_files_from_other_encoders_decode_as_in_simpleitk(name):
    path = get_testdata_file(name, download=False)
    expected = sitk.GetArrayFromImage(sitk.ReadImage(path))[0]
    np.testing.assert_array_equal(pixel_array(pydicom.dcmread(path), decoding_plugin="harmon"), expected)


@pytest.mark.parametrize("syntax", JPEG_SYNTAXES, ids=get_name)
def test_a_truncated_frame_is_refused(decoders, phantom, tmp_path, syntax):
    bits_stored = 8 if syntax == uid.JPEGBaseline8Bit else 12
    datasets = compress_series(
        build_slices(phantom), simulate_voxels(phantom.grid.shape, bits_stored), syntax, bits_stored
    )
    frame = get_frame(datasets[3].PixelData, 0, number_of_frames=1)
    datasets[3].PixelData = encapsulate([frame[: len(frame) * 3 // 4]])
    with pytest.raises(InputError, match="pixel data"):
        read_scan(write_series(tmp_path, datasets))
