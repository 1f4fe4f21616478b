"""Image filters, as PyRadiomics defines them. Each key of `FILTERS` is a field of `Filters`.

Study validation imports this package, so its modules import Numba, SimpleITK and PyWavelets only inside methods.
"""

from harmon.features.filters.base import ImageFilter
from harmon.features.filters.gradient import Gradient
from harmon.features.filters.laplacian import LaplacianOfGaussian
from harmon.features.filters.pointwise import Exponential, Logarithm, Square, SquareRoot
from harmon.features.filters.wavelet import Wavelet

FILTERS: dict[str, type[ImageFilter]] = {
    "log": LaplacianOfGaussian,
    "wavelet": Wavelet,
    "square": Square,
    "squareroot": SquareRoot,
    "logarithm": Logarithm,
    "exponential": Exponential,
    "gradient": Gradient,
}
