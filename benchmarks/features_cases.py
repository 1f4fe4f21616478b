"""The regions that features.py times, and its timer."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

INTENSITY_CLASSES = ["firstorder", "glcm", "gldm", "glrlm", "glszm", "ngtdm"]


class BenchmarkCase(NamedTuple):
    images: np.ndarray
    """Stacked along the first axis, all under the same mask."""
    mask: np.ndarray
    options: dict[str, Any]


def measure_cpu_milliseconds(function: Callable[[], object]) -> float:
    """Call `function` repeatedly for 0.3 s of CPU time, and return the minimum."""
    times: list[float] = []
    while sum(times) < 0.3:
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return 1000 * min(times)


def simulate_tissue(shape: tuple[int, ...], seed: int = 0) -> np.ndarray:
    """Return a smooth random field plus noise."""
    rng = np.random.default_rng(seed)
    structure = ndimage.gaussian_filter(rng.normal(size=shape), 2)
    return 500 + 100 * structure / structure.std() + rng.normal(0, 30, shape)


def build_lobed_mask(voxel_count: int, margin: int = 1) -> np.ndarray:
    """Return a lobed sphere of about `voxel_count` voxels, with `margin` voxels of background."""
    radius = (3 * voxel_count / (4 * np.pi)) ** (1 / 3)
    z, y, x = (axis / radius for axis in np.ogrid[(slice(-1.2 * radius, 1.2 * radius),) * 3])
    inside = np.sqrt(z**2 + y**2 + x**2) < 1 + 0.15 * np.sin(4 * z + 1) * np.sin(3 * y) * np.cos(5 * x)
    inside = inside.astype(np.uint8)
    return np.pad(inside[ndimage.find_objects(inside)[0]], margin)


def build_cases() -> dict[str, BenchmarkCase]:
    defaults = {"bin_count": 32, "classes": INTENSITY_CLASSES}
    patch, tumour, padded_tumour = (
        np.pad(np.ones((8, 8, 8), np.uint8), 1),
        build_lobed_mask(100_000),
        build_lobed_mask(100_000, margin=10),
    )
    disc = (np.hypot(*np.ogrid[-21:22, -21:22]) <= 20).astype(np.uint8)
    image = simulate_tissue(tumour.shape)[None]
    return {
        "30 patches of 8 x 8 x 8": BenchmarkCase(
            np.stack([simulate_tissue(patch.shape, seed) for seed in range(30)]), patch, defaults
        ),
        "100,000 voxels, 32 bins": BenchmarkCase(image, tumour, defaults),
        "2D disc of 1,257 pixels": BenchmarkCase(simulate_tissue(disc.shape)[None], disc, defaults),
        "shape of 100,000 voxels": BenchmarkCase(image, tumour, {"bin_count": 32, "classes": ["shape"]}),
        "100,000 voxels, 256 bins": BenchmarkCase(image, tumour, defaults | {"bin_count": 256}),
        "100,000 voxels, 3 LoG and 8 wavelet": BenchmarkCase(
            simulate_tissue(padded_tumour.shape)[None],
            padded_tumour,
            defaults | {"filters": {"log": [1.0, 3.0, 5.0], "wavelet": "coif1"}},
        ),
    }
