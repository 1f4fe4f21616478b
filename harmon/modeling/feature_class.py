"""Selects, by name, the features that a pipeline may use."""

import re
from fnmatch import fnmatchcase
from typing import Literal, get_args

import numpy as np

from harmon.core.arrays import BoolArray, StringArray
from harmon.core.settings import OneOrMore, Settings, Text
from harmon.features.filters import FILTERS

TextureFamily = Literal["glcm", "glrlm", "glszm", "gldm", "gldzm", "ngtdm", "ngldm"]
ClassName = Literal["all", "firstorder", "texture", "shape", TextureFamily]
_IMAGE_TYPES = ["original", "log-sigma", "lbp", *(name for name in FILTERS if name != "log")]
_SEQUENCE_PREFIX = re.compile(rf"(.+?)_({'|'.join(_IMAGE_TYPES)})[_-]")
# Up to version 6, LIFEx calls the size zone matrix GLZLM.
_CLASS_KEYWORDS = {
    "texture": {"texture", "glzlm", *get_args(TextureFamily)},
    "glszm": {"glszm", "glzlm"},
    "shape": {"shape", "shape2d"},
}


class FeatureClass(Settings):
    """Features that meet every given condition, judged by their names, as in ``t1_wavelet-HLL_glcm_Contrast``."""

    classes: OneOrMore[ClassName] = ("all",)
    sequence: OneOrMore[Text] = ()
    filter: OneOrMore[Text] = ()
    columns: OneOrMore[Text] = ()
    clinical: bool = False

    def match_features(self, names: StringArray) -> BoolArray:
        keywords = set().union(*(_CLASS_KEYWORDS.get(name, {name}) for name in self.classes))
        return np.array([self._matches(name.casefold(), keywords) for name in names.tolist()], dtype=bool)

    def _matches(self, name: str, keywords: set[str]) -> bool:
        return (
            ("all" in keywords or not keywords.isdisjoint(re.split(r"[\W_]", name)))
            and (not self.sequence or any(_is_of_sequence(name, word.casefold()) for word in self.sequence))
            and (not self.filter or any(re.search(rf"(^|_){re.escape(w.casefold())}[_.-]", name) for w in self.filter))
            and (not self.columns or matches_any(name, self.columns))
        )


def _is_of_sequence(name: str, sequence: str) -> bool:
    """In PyRadiomics' names, the sequence is the whole prefix before the image type, so t1 does not match t1_post."""
    match = _SEQUENCE_PREFIX.match(name)
    return match[1] == sequence if match else f"_{sequence}_" in f"_{name}_"


def matches_any(name: str, patterns: tuple[str, ...]) -> bool:
    """Patterns may contain ``*`` and ``?``. Brackets are literal, because they are common in column names."""
    return any(fnmatchcase(name.casefold(), pattern.casefold().replace("[", "[[]")) for pattern in patterns)
