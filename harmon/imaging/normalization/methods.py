"""The registry of normalizations."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from harmon.core.arrays import FloatArray
from harmon.imaging.normalization import landmarks, mixtures, peaks, scaling
from harmon.imaging.normalization.sample import IntensitySample


@dataclass(frozen=True)
class Normalization:
    description: str
    """Its phrase in the Methods text, where `[@key]` cites an entry of `citations`."""
    summarize: Callable[[IntensitySample], FloatArray]
    """Returns one scan's centre and scale or, with `fit_template`, its landmarks."""
    fit_template: Callable[[FloatArray], FloatArray] | None = None
    locates_white_matter: bool = False
    citations: dict[str, str] = field(default_factory=dict)


IDENTITY_STATISTICS = np.array([0.0, 1.0])

NORMALIZATIONS = {
    "none": Normalization("no intensity normalization", lambda sample: IDENTITY_STATISTICS),
    "zscore": Normalization("z-score normalization", scaling.summarize_zscore),
    "minmax": Normalization("min-max normalization", scaling.summarize_minmax),
    "reference_tissue": Normalization("division by the mean of a reference tissue", scaling.summarize_reference_tissue),
    "whitestripe": Normalization(
        "WhiteStripe normalization [@whitestripe]",
        peaks.summarize_whitestripe,
        locates_white_matter=True,
        citations={
            "whitestripe": "Shinohara RT, et al. Statistical normalization techniques for magnetic resonance imaging. "
            "NeuroImage Clin 2014;6:9-19."
        },
    ),
    "kde": Normalization("division by the white-matter peak", peaks.summarize_kde, locates_white_matter=True),
    "fcm": Normalization(
        "division by the white-matter mean from fuzzy c-means", mixtures.summarize_fcm, locates_white_matter=True
    ),
    "gmm": Normalization(
        "division by the white-matter mean from a Gaussian mixture", mixtures.summarize_gmm, locates_white_matter=True
    ),
    "nyul": Normalization(
        "Nyúl normalization [@nyul]",
        landmarks.summarize_nyul,
        landmarks.fit_nyul_scale,
        citations={
            "nyul": "Nyúl LG, Udupa JK, Zhang X. New variants of a method of MRI scale standardization. "
            "IEEE Trans Med Imaging 2000;19(2):143-150."
        },
    ),
    "histogram_one": Normalization(
        "histogram matching to one training scan", landmarks.summarize_histogram, landmarks.select_typical_histogram
    ),
    "histogram_mean": Normalization(
        "histogram matching to the training mean", landmarks.summarize_histogram, landmarks.average_histograms
    ),
}
