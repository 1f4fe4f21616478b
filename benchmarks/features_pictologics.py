"""pictologics' side of features.py, run in a separate environment: reads a case's file name, prints its time."""

import json
import sys
from itertools import product

import numpy as np
from features_cases import measure_cpu_milliseconds
from pictologics import Image
from pictologics.features import intensity, morphology, texture
from pictologics.filters import laplacian_of_gaussian, wavelet_transform
from pictologics.preprocessing import apply_mask, discretise_image

FAMILIES = ("glcm", "glrlm", "glszm", "ngtdm", "ngldm")


def compute_intensity_and_texture(image: np.ndarray, mask: np.ndarray, bins: int) -> dict[str, float]:
    levels = discretise_image(image, "FBN", roi_mask=mask, n_bins=bins)
    return (
        intensity.calculate_intensity_features(apply_mask(image, mask))
        | intensity.calculate_intensity_histogram_features(apply_mask(levels, mask), bins)
        | texture.calculate_all_texture_features(levels, mask, bins, families=FAMILIES)
    )


def compute_shape(mask: np.ndarray) -> None:
    """The public function would also fit an enclosing ellipsoid, which Harmon does not."""
    _, rest = morphology._morphology_first(Image(array=mask, spacing=(1.0, 1.0, 1.0), origin=(0.0, 0.0, 0.0)))
    morphology._get_convex_hull_features(rest.padded, rest.offset, rest.mesh_volume, rest.surface_area, rest.spacing)


def extract(images: np.ndarray, mask: np.ndarray, options: dict) -> None:
    if options["classes"] == ["shape"]:
        compute_shape(mask)
        return
    for image in images:
        compute_intensity_and_texture(image, mask, options["bin_count"])
        if filters := options.get("filters"):
            box = tuple(slice(index.min(), index.max() + 1) for index in np.nonzero(mask))
            bands = map("".join, product("LH", repeat=3))
            filtered = [laplacian_of_gaussian(image, sigma, 1.0) for sigma in filters["log"]]
            filtered += [wavelet_transform(image, filters["wavelet"], decomposition=band) for band in bands]
            for response in filtered:
                cropped = response[box].astype(np.float64)
                compute_intensity_and_texture(cropped, np.ascontiguousarray(mask[box]), options["bin_count"])


def time_case(path: str) -> float:
    with np.load(path) as case:
        images, mask, options = case["images"], case["mask"], json.loads(case["options"].item())
    if mask.ndim == 2:
        images, mask = images[:, None], mask[None]
    return measure_cpu_milliseconds(lambda: extract(images, mask, options))


if __name__ == "__main__":
    for line in sys.stdin:
        print(time_case(line.strip()), flush=True)
