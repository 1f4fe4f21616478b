"""Simulated MRI scanners and their acquisition effects."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from harmon.imaging.volume import Grid

_FIELD_OF_VIEW = np.array([186, 222, 176])
_CENTRE = np.array([0, 17, 8])


@dataclass(frozen=True)
class Scanner:
    site: str
    manufacturer: str
    model: str
    tesla: float
    timing: tuple[float, float, float, float]  # repetition and echo time, flip angle, pixel bandwidth
    pixel_mm: float
    slice_mm: float
    gain: float
    gamma: float
    blur: float  # in pixels
    noise: float  # as a fraction of white matter's signal
    bias: tuple[float, float, float]  # the log field's front-to-back, foot-to-head and radial terms

    def build_grid(self, coarseness: float) -> Grid:
        spacing = np.round(np.array([self.pixel_mm, self.pixel_mm, self.slice_mm]) * coarseness, 3)
        size = np.ceil(_FIELD_OF_VIEW / spacing).astype(np.intp)
        return Grid(size, spacing, np.round(_CENTRE - (size - 1) * spacing / 2, 3), np.eye(3))

    def acquire(self, tissue: NDArray[np.float32], rng: np.random.Generator) -> NDArray[np.uint16]:
        """Apply the contrast curve, blur, bias field, Rician noise and gain. All but the blur vary between visits."""
        gain, gamma, noise, bias = np.exp(rng.normal(0, [0.05, 0.01, 0.04, 0.15]))
        z, y, x = np.meshgrid(*(np.linspace(-1, 1, length) for length in tissue.shape), indexing="ij", sparse=True)
        field = np.exp(bias * (self.bias[0] * y + self.bias[1] * z + self.bias[2] * (x**2 + y**2)))
        signal = ndimage.gaussian_filter(tissue ** (self.gamma * gamma), (0, self.blur, self.blur)) * field
        real, imaginary = rng.standard_normal((2, *tissue.shape), np.float32) * self.noise * noise
        return np.rint(np.hypot(signal + real, imaginary) * self.gain * gain).astype(np.uint16)


SCANNERS = (
    Scanner("A", "SIEMENS", "Skyra", 3, (2000, 2.5, 9, 240), 2.5, 4.5, 420, 1.0, 0.0, 0.02, (0.05, 0.1, -0.2)),
    Scanner(
        "B", "GE MEDICAL SYSTEMS", "Signa HDxt", 1.5, (550, 12, 90, 122), 3, 6, 2400, 0.7, 0.6, 0.015, (0.15, 0, 0.1)
    ),
    Scanner("C", "Philips", "Achieva", 1.5, (600, 10, 70, 180), 2.75, 5, 950, 1.35, 0.3, 0.05, (-0.15, 0.1, 0.05)),
    Scanner("D", "TOSHIBA", "Titan", 3, (6.5, 3, 15, 300), 3.25, 5.5, 5200, 0.85, 0.45, 0.035, (0, -0.15, -0.1)),
)
