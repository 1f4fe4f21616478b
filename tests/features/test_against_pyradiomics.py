"""Live PyRadiomics, called directly, is the reference."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from harmon.core.errors import InputError
from harmon.features import extract_features, extract_variants
from tests.oracles.libraries import extract_with_pyradiomics

pytestmark = pytest.mark.oracle

PARAMETERLESS_FILTERS = ["Square", "SquareRoot", "Logarithm", "Exponential", "Gradient"]
PYRADIOMICS_KEYS = {"bin_count": "binCount", "bin_width": "binWidth", "shift": "voxelArrayShift", "force_2d": "force2D"}


def enable_all_filters(sigmas, wavelet="coif1"):
    return {"log": sigmas, "wavelet": wavelet} | {name.lower(): True for name in PARAMETERLESS_FILTERS}


def extract_expected(image, mask, filters=None, shape2d=False, **options):
    settings = {"minimumROIDimensions": 1} | {PYRADIOMICS_KEYS[name]: value for name, value in options.items()}
    image_types = filters and {"LoG": {"sigma": filters["log"]}, "Wavelet": {"wavelet": filters["wavelet"]}} | {
        name: {} for name in PARAMETERLESS_FILTERS
    }
    extra_classes = ["shape2D"] if shape2d else []
    return extract_with_pyradiomics(image, mask, settings, extra_classes=extra_classes, image_types=image_types)


def assert_same(actual, expected):
    assert actual.keys() == expected.keys()
    # PyRadiomics' zeros are rounding errors, and for these four the square roots of rounding errors.
    roots = ("MCC", "Imc2", "LeastAxisLength", "Flatness")
    differing = {
        name: (actual[name], value)
        for name, value in expected.items()
        if actual[name] != pytest.approx(value, rel=1e-6, abs=1e-7 if name.endswith(roots) else 1e-12, nan_ok=True)
    }
    assert not differing


def as_image(array, spacing):
    image = sitk.GetImageFromArray(array)
    image.SetSpacing(spacing)
    return image


def generate_case(seed, shape=None):
    """Return a smooth or noisy, integer or fractional image, and an irregular mask that touches its edges."""
    rng = np.random.default_rng(seed)
    shape = shape or rng.integers(5, 15, size=3)
    voxels = ndimage.gaussian_filter(rng.normal(40, 150, shape), rng.choice([0, 0.8]))
    field = ndimage.gaussian_filter(rng.normal(size=shape), rng.choice([0, 1, 2]))
    mask = (field > np.quantile(field, rng.uniform(0.1, 0.7))).astype(np.uint8)
    spacing = rng.uniform(0.5, 3, len(shape)).tolist()
    return as_image(voxels.round() if seed % 2 else voxels, spacing), as_image(mask, spacing)


@pytest.mark.parametrize("seed", range(40))
def test_random_regions(seed):
    binning = [{"bin_count": 32}, {"bin_count": 50}, {"bin_width": 7.3}, {"bin_width": 25}, {"bin_count": 3}][seed % 5]
    options = binning | {"force_2d": seed % 3 == 0, "shift": 10 * seed}
    image, mask = generate_case(seed)
    assert_same(extract_features(image, mask, **options), extract_expected(image, mask, **options))


@pytest.mark.parametrize(("seed", "wavelet"), list(enumerate(["coif1", "coif1", "db3", "haar", "bior1.3", "sym8"])))
def test_random_regions_with_every_filter(seed, wavelet):
    options = {"filters": enable_all_filters([0.6, 1.5], wavelet), "force_2d": seed % 3 == 0}
    options |= {"bin_width": 7.5} if seed == 1 else {"bin_count": 20}
    image, mask = generate_case(100 + seed)
    assert_same(extract_features(image, mask, **options), extract_expected(image, mask, **options))


@pytest.mark.parametrize("seed", range(3))
def test_two_dimensional_images(seed):
    image, mask = generate_case(seed, (23, 150))
    options = {"bin_count": 16, "filters": enable_all_filters([2.0])}
    assert_same(extract_features(image, mask, **options), extract_expected(image, mask, shape2d=True, **options))


@pytest.mark.parametrize("shape", [(1, 9, 8), (9, 1, 8), (9, 8, 1), (2, 2, 30), (1, 1, 40)])
def test_thin_regions(shape):
    image, mask = generate_case(7, shape)
    assert_same(extract_features(image, mask, bin_count=6), extract_expected(image, mask, bin_count=6))


def test_a_direction_whose_only_line_has_a_gap_counts_for_runs():
    mask = np.zeros((3, 4, 5), np.uint8)
    mask[0, :2, :3] = mask[2, 0, 0] = 1
    image, mask = (as_image(array, [1, 1, 1]) for array in (np.arange(60.0).reshape(3, 4, 5) // 2 % 7, mask))
    assert_same(extract_features(image, mask, bin_width=1), extract_expected(image, mask, bin_width=1))


@pytest.mark.parametrize("binning", [{"bin_count": 32}, {"bin_count": 5}, {"bin_width": 25}])
def test_flat_regions(binning):
    image, mask = generate_case(3)
    image = image * 0 + 70
    assert_same(extract_features(image, mask, **binning), extract_expected(image, mask, **binning))


def test_many_levels():
    image, mask = generate_case(5, (14, 15, 16))
    assert_same(extract_features(image, mask, bin_count=200), extract_expected(image, mask, bin_count=200))


def test_the_case_whose_published_mesh_is_out_of_date(shared_data):
    image, mask = (sitk.ReadImage(shared_data / f"pyradiomics_cases/brain1_{part}.nrrd") for part in ("image", "label"))
    assert_same(extract_features(image, mask, bin_width=25), extract_expected(image, mask, bin_width=25))


def read_glioma(shared_data, sequence):
    image, mask = (sitk.ReadImage(shared_data / "glioma_mr" / f"{name}.nii.gz") for name in (sequence, "tumour"))
    return image, mask > 0


@pytest.mark.parametrize("sequence", ["t1", "t1c", "t2", "flair"])
def test_glioma(shared_data, sequence):
    image, mask = read_glioma(shared_data, sequence)
    assert_same(extract_features(image, mask, bin_width=25), extract_expected(image, mask, bin_width=25))


def test_glioma_with_every_filter_run_on_the_whole_image(shared_data):
    image, mask = read_glioma(shared_data, "t1c")
    options = {"bin_count": 64, "filters": enable_all_filters([1.0, 3.0, 5.0])}
    assert_same(extract_features(image, mask, **options), extract_expected(image, mask, **options))


def test_the_pyradiomics_engine_equals_a_direct_call():
    image, mask = generate_case(1)
    options = {"bin_count": 8, "filters": enable_all_filters([1.0]), "shift": 5, "force_2d": True}
    actual = extract_variants(image, mask, {"identity": (1, 0), "rescaled": (2, 3)}, engine="pyradiomics", **options)
    assert actual["identity"] == extract_expected(image, mask, **options)
    assert actual["rescaled"] == extract_expected(image * 2 + 3, mask, **options)


def test_the_pyradiomics_engine_skips_nothing_silently():
    image, mask = generate_case(1, (3, 9, 9))
    with pytest.raises(InputError, match="skipped 'log-sigma-1-0"):
        extract_features(image, mask, engine="pyradiomics", filters={"log": [1]})
