"""Harmon's calls to antspyx."""

import os
import tempfile
from typing import Any

import numpy as np
from numpy.typing import NDArray

# ANTs reads this once, when it first runs. With more threads its results may not repeat.
os.environ["ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"] = "1"

import ants


def segment_tissues(voxels: NDArray[Any], mask: NDArray[Any], spacing: list[float]) -> NDArray[np.uint8] | None:
    """Return Atropos' three classes within ``mask``, or None if it fails. Arrays are indexed (z, y, x)."""
    image, region = (ants.from_numpy(array.T.astype(np.float32), spacing=spacing) for array in (voxels, mask))
    # `ants.atropos` writes probability images to the temporary directory, and does not remove them.
    with tempfile.TemporaryDirectory() as directory:
        tempfile.tempdir = directory
        try:
            result = ants.atropos(a=image, x=region, i="Kmeans[3]", c="[5,0]", m="[0.2,1x1x1]", r=0)
        except Exception as error:
            if "non-zero status" in str(error):  # it raises a plain Exception
                return None
            raise
        finally:
            tempfile.tempdir = None
    return result["segmentation"].numpy().T.astype(np.uint8)
