from dataclasses import replace

import highdicom
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom.sr.codedict import codes

from harmon.core.errors import InputError
from harmon.imaging.case import read_case
from harmon.imaging.itk import to_itk
from tests.imaging.dicom_files import build_slices, contains_identifiers, write_rtstruct, write_series


def read_region(scan, mask, labels=()):
    return read_case({"scan": scan}, mask, labels).resample_mask("region", "scan")


def make_square(low, high, level):
    low, high = low - 0.5, high - 0.5
    return [(low, low, level), (high, low, level), (high, high, level), (low, high, level)]


@pytest.fixture
def series(phantom, tmp_path):
    return write_series(tmp_path / "scan", build_slices(phantom))


@pytest.mark.parametrize(
    ("directory", "scan", "mask", "official"),
    [
        *((f"sarcoma_mr/STS_{number}", "t1", "RS.dcm", "mask.nii.gz") for number in ("002", "015", "025", "041")),
        ("ibsi/ct_radiomics_phantom", "dicom/image", "dicom/mask", "nifti/mask/mask.nii.gz"),
        ("liver_ct_seg", "ct-3slice", "liver.dcm", "liver_seg.nrrd"),
    ],
)
def test_masks_equal_the_official_ones(shared_data, directory, scan, mask, official):
    directory = shared_data / directory
    expected = sitk.GetArrayFromImage(sitk.ReadImage(directory / official)) > 0
    np.testing.assert_array_equal(read_region(directory / scan, directory / mask), expected)


def test_the_fractional_breast_mask_lies_on_its_slices(shared_data):
    directory = shared_data / "breast_mr_seg"
    actual, seg = read_region(directory / "image", directory / "seg"), pydicom.dcmread(directory / "seg" / "1-1.dcm")
    datasets = (pydicom.dcmread(path) for path in (directory / "image").iterdir())
    positions = np.sort([dataset.ImagePositionPatient[0] for dataset in datasets])
    assert actual.sum() == np.count_nonzero(seg.pixel_array) == 82527
    for groups, pixels in zip(seg.PerFrameFunctionalGroupsSequence, seg.pixel_array, strict=True):
        column = np.abs(positions - groups.PlanePositionSequence[0].ImagePositionPatient[0]).argmin()
        np.testing.assert_array_equal(actual[::-1, :, column], pixels > 0)


def test_contours_preserve_holes_and_regions_are_merged(phantom, series, tmp_path):
    regions = {
        "Ring": [make_square(2, 12, 3), make_square(4, 10, 3), make_square(6, 8, 3)],
        "Box": [make_square(9, 15, 3)],
    }
    path = write_rtstruct(tmp_path / "rs.dcm", phantom.grid, regions)
    ring, box = np.zeros((2, *phantom.grid.shape), bool)
    ring[3, 2:12, 2:12], ring[3, 4:10, 4:10], ring[3, 6:8, 6:8], box[3, 9:15, 9:15] = True, False, True, True
    np.testing.assert_array_equal(read_region(series, path, ["ring"]), ring)
    np.testing.assert_array_equal(read_region(series, path, [2]), box)
    np.testing.assert_array_equal(read_region(series, path, ["Ring", "Box"]), ring | box)
    with pytest.raises(InputError, match=r"holds 2 regions \('1: Ring', '2: Box'\)"):
        read_region(series, path)
    with pytest.raises(InputError, match="has no region 'GTV'"):
        read_region(series, path, ["GTV"])


@pytest.mark.parametrize(
    ("message", "polygons", "tags"),
    [
        ("do not lie on the scan's slices", [make_square(2, 9, 2.5)], {}),
        ("skip slices", [make_square(2, 9, level) for level in (1, 3, 5)], {}),
        ("33% of it lies outside", [make_square(2, 9, level) for level in (5, 6, 7)], {}),
        ("another frame of reference", [make_square(2, 9, 2)], {"FrameOfReferenceUID": "1.2.777.99"}),
    ],
)
def test_invalid_contours_are_refused(phantom, series, tmp_path, message, polygons, tags):
    with pytest.raises(InputError, match=message) as raised:
        read_region(series, write_rtstruct(tmp_path / "rs.dcm", phantom.grid, {"GTV": polygons}, **tags))
    assert not contains_identifiers(str(raised.value))


@pytest.mark.parametrize("segmentation_type", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_segments_written_by_highdicom(phantom, tmp_path, segmentation_type):
    slices = build_slices(phantom)
    layers = np.stack([phantom.voxels > 700, phantom.voxels < 200], axis=-1)
    layers[[0, 2, 3, 5]] = False  # empty frames are left out of the file
    segments = [
        highdicom.seg.SegmentDescription(number, name, codes.SCT.Tissue, codes.SCT.Tissue, "MANUAL")
        for number, name in enumerate(["Core", "Oedema"], 1)
    ]
    pixels = np.where(layers, 0.6, 0.4) if segmentation_type == "FRACTIONAL" else layers
    equipment = ("maker", "model", "1", "1")
    seg = highdicom.seg.Segmentation(
        slices, pixels, segmentation_type, segments, "1.2.777.4", 2, "1.2.777.5", 1, *equipment
    )
    seg.save_as(tmp_path / "seg.dcm")
    scan = write_series(tmp_path / "scan", slices)
    np.testing.assert_array_equal(read_region(scan, tmp_path / "seg.dcm", ["oedema"]), layers[..., 1])
    np.testing.assert_array_equal(read_region(scan, tmp_path / "seg.dcm", [1, 2]), layers.any(axis=-1))


def test_label_images_are_matched_in_physical_space(phantom, series, tmp_path):
    labels = (phantom.voxels // 300).astype(np.uint8)
    image = to_itk(replace(phantom, voxels=labels))
    sitk.WriteImage(sitk.Expand(image[4:20, 2:30, 1:5], [3, 3, 1], sitk.sitkNearestNeighbor), tmp_path / "fine.nii.gz")
    expected = np.zeros_like(labels)
    expected[1:5, 2:30, 4:20] = labels[1:5, 2:30, 4:20]
    np.testing.assert_array_equal(read_region(series, tmp_path / "fine.nii.gz"), expected > 0)
    np.testing.assert_array_equal(read_region(series, tmp_path / "fine.nii.gz", ["2", 4]), expected == 2)

    image.SetOrigin((0, 0, 0))
    sitk.WriteImage(image, tmp_path / "misplaced.nii.gz")
    with pytest.raises(InputError, match="misses its image: 100%"):
        read_region(series, tmp_path / "misplaced.nii.gz")


@pytest.mark.parametrize(("message", "factor"), [("is empty", 0), ("fractions", 0.001), ("like a scan", 1)])
def test_an_image_without_labels_is_refused(phantom, series, tmp_path, message, factor):
    sitk.WriteImage(to_itk(replace(phantom, voxels=phantom.voxels * factor)), tmp_path / "mask.nrrd")
    with pytest.raises(InputError, match=message):
        read_region(series, tmp_path / "mask.nrrd")


def test_a_mask_belongs_to_the_sequence_whose_grid_it_has(phantom, series, tmp_path):
    other = replace(phantom, grid=phantom.grid.make_subgrid([0.3, 0, 0], phantom.grid.size))
    sitk.WriteImage(to_itk(other), tmp_path / "t2.nrrd")
    sitk.WriteImage(to_itk(replace(other, voxels=other.voxels > 500)), tmp_path / "mask.nrrd")
    assert (
        read_case({"t1": series, "t2": tmp_path / "t2.nrrd"}, tmp_path / "mask.nrrd").masks["region"].source_sequence
        == "t2"
    )
