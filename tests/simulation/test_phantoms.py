from functools import partial

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from scipy import ndimage

from harmon.core.errors import InputError
from harmon.harmonizers import ComBat
from harmon.simulation.phantoms import write_cartridge_phantom, write_tube_phantom
from harmon.statistics.reproducibility import measure_reproducibility


def iterate_regions(cohort_path):
    """Yield each row's image, its voxels in that image, and the volume of one voxel."""
    for (image_path, mask_path), rows in pd.read_csv(cohort_path).groupby(["image", "mask"], sort=False):
        image, mask = sitk.ReadImage(cohort_path.parent / image_path), sitk.ReadImage(cohort_path.parent / mask_path)
        assert image.IsSameImageGeometryAs(mask)
        voxels, labels = sitk.GetArrayFromImage(image).astype(float), sitk.GetArrayFromImage(mask)
        assert set(np.unique(labels)) == {0, *rows["label"]}
        for label in rows["label"]:
            yield voxels, labels == label, np.prod(image.GetSpacing())


def summarize_reproducibility(cohort_path, *, normalize=False, harmonize=False):
    X = []
    for image, region, _ in iterate_regions(cohort_path):
        image = image / image.mean() if normalize else image
        edges = np.abs(ndimage.laplace(image, axes=(1, 2)))
        X.append([*np.percentile(image[region], [10, 50, 90]), image[region].std(), edges[region].mean()])
    cohort, X = pd.read_csv(cohort_path), np.array(X)
    sites, subjects = pd.factorize(cohort["site"])[0], pd.factorize(cohort["subject"])[0]
    X = ComBat().fit(X, sites=sites).transform(X, sites=sites) if harmonize else X
    return measure_reproducibility(X, sites, subjects)["summary"]


@pytest.mark.parametrize(
    ("vary", "sites", "repeats"), [("scanner", 4, 3), ("visit", 3, 1), ("flip_angle", 7, 3), ("inversion_time", 10, 2)]
)
def test_every_tube_is_scanned_at_every_site(tmp_path, vary, sites, repeats):
    cohort = pd.read_csv(write_tube_phantom(tmp_path, vary=vary))
    np.testing.assert_equal(pd.crosstab(cohort["site"], cohort["subject"]).to_numpy(), np.full((sites, 19), repeats))
    assert cohort["region"].is_unique
    assert cohort[vary].nunique() == cohort.groupby(["site", vary]).ngroups == sites


def test_scanners_differ_more_than_visits_and_normalization_and_combat_raise_the_icc(tmp_path):
    cohort_path = write_tube_phantom(tmp_path / "scanners", small=True)
    raw = summarize_reproducibility(cohort_path)
    assert raw["diff_feature_ratio"] == 1
    assert raw["icc_median"] < 0.5
    assert summarize_reproducibility(cohort_path, normalize=True)["icc_median"] > 0.75
    assert summarize_reproducibility(cohort_path, harmonize=True)["icc_median"] > 0.75
    assert (
        summarize_reproducibility(write_tube_phantom(tmp_path / "visits", vary="visit", small=True))["icc_median"] > 0.9
    )


def test_cartridges_follow_the_published_design(tmp_path):
    cohort = pd.read_csv(write_cartridge_phantom(tmp_path))
    assert pd.crosstab(cohort["site"], cohort["material"]).to_numpy().tolist() == [[53, 53], [42, 42], [40, 40]]
    assert cohort["region"].is_unique
    assert not cohort.duplicated(["site", "subject"]).any()


def test_cubes_have_one_size_and_combat_reduces_site_differences(tmp_path):
    cohort_path = write_cartridge_phantom(tmp_path, small=True)
    assert {region.sum() * voxel_volume for _, region, voxel_volume in iterate_regions(cohort_path)} == {18**3}
    raw, harmonized = summarize_reproducibility(cohort_path), summarize_reproducibility(cohort_path, harmonize=True)
    assert raw["diff_feature_ratio"] == 1
    assert harmonized["diff_feature_ratio"] < 0.5
    assert harmonized["icc_median"] > raw["icc_median"] + 0.2


@pytest.mark.parametrize("write", [partial(write_tube_phantom, vary="inversion_time"), write_cartridge_phantom])
def test_the_seed_determines_every_byte(tmp_path, write):
    def generate_file_contents(name, seed):
        directory = write(tmp_path / name, small=True, seed=seed).parent
        return [path.read_bytes() for path in sorted(directory.rglob("*.*"))]

    assert (
        generate_file_contents("first", 1) == generate_file_contents("again", 1) != generate_file_contents("other", 2)
    )


def test_rejects_an_unknown_design(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'flip_angle'"):
        write_tube_phantom(tmp_path, vary="flipangle")
