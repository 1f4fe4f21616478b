import subprocess
import sys

import pytest
from pydantic import ValidationError

from harmon.features import FeatureSettings, Filters


def test_settings_load_without_numba_or_simpleitk():
    code = "import sys, harmon.features.settings; sys.exit(bool({'numba', 'SimpleITK', 'pywt'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("raw_filters", "expected"),
    [
        ({"log": [1, 3], "wavelet": "db2", "gradient": True}, Filters(log=(1.0, 3.0), wavelet="db2", gradient=True)),
        (["log", "wavelet", "square"], Filters(log=(1.0, 3.0, 5.0), wavelet="coif1", square=True)),
        ({"log": 2, "wavelet": False}, Filters(log=(2.0,))),
        (None, Filters()),
    ],
)
def test_filter_shorthands_are_parsed_and_round_trip(raw_filters, expected):
    settings = FeatureSettings(filters=raw_filters)
    assert settings.filters == expected
    assert {settings} == {FeatureSettings.model_validate_json(settings.model_dump_json())}


def test_the_bin_count_applies_unless_a_width_is_named():
    assert FeatureSettings().bin_count == 32
    assert FeatureSettings(bin_width=25).bin_count is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bin_count": 8, "bin_width": 2}, "keep one"),
        ({"bin_count": 5000}, "4096"),
        ({"bin_width": 0}, "greater than 0"),
        ({"bin_width": True}, "expected a number"),
        ({"shift": float("nan")}, "finite"),
        ({"filters": ["wavlet"]}, "Did you mean 'wavelet'"),
        ({"filters": {"wavelet": "coif"}}, "unknown wavelet"),
        ({"filters": {"log": [-1]}}, "greater than"),
        ({"classes": ["GLCM"]}, "Did you mean 'glcm'"),
        ({"classes": []}, "no feature class"),
        ({"bins": 3}, "Extra inputs"),
    ],
)
def test_rejects_invalid_settings(options, message):
    with pytest.raises(ValidationError, match=message):
        FeatureSettings(**options)
