"""Brain templates."""

from functools import lru_cache
from pathlib import Path

from scipy import ndimage

from harmon.imaging.reading.scans import read_scan
from harmon.imaging.volume import Volume


def get_mni152_path() -> Path:
    """Return the path of the skull-stripped MNI152 2009a T1. nilearn's loader would rescale its intensities."""
    from nilearn.datasets import MNI152_FILE_PATH

    return Path(MNI152_FILE_PATH)


@lru_cache(maxsize=1)
def load_mni152() -> Volume:
    return read_scan(get_mni152_path())


@lru_cache(maxsize=1)
def load_mni152_brain() -> Volume:
    template = load_mni152()
    return Volume(ndimage.binary_fill_holes(template.voxels > 0), template.grid).trim_zeros()
