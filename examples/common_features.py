"""Lists features that do not differ between sites in any study: python examples/common_features.py RESULTS..."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from harmon.io.export import write_csv
from harmon.statistics.corrections import ALPHA

# The MRI phantom paper asks for over 20 of its 23 images.
_MIN_FRACTION = 20 / 23
_IMAGE_PREFIX = r"^.*_(?=(?:firstorder|shape|glcm|glrlm|glszm|gldm|ngtdm)_)"


def compute_stable_fractions(directory: Path) -> pd.Series:
    """Return, by harmonization and feature, the fraction of preprocessings and images with no site difference."""
    table = pd.read_csv(
        directory / "reproducibility_features.csv", converters=dict.fromkeys(["harmonization", "feature"], str)
    )
    tests = table.dropna(subset="p_corrected").drop_duplicates(["preprocessing", "harmonization", "feature"])
    feature = tests["feature"].str.replace(_IMAGE_PREFIX, "", regex=True)
    return (tests["p_corrected"] >= ALPHA).groupby([tests["harmonization"], feature]).mean()


def find_common_features(directories: Sequence[Path], min_fraction: float = _MIN_FRACTION) -> pd.DataFrame:
    """Return a column of fractions per study, and ``common``, which is true where all exceed ``min_fraction``."""
    fractions = pd.DataFrame({str(directory): compute_stable_fractions(directory) for directory in directories})
    return fractions.assign(common=(fractions > min_fraction).all(axis=1)).reset_index()


def main() -> None:
    parser = argparse.ArgumentParser(description="List the features that do not differ between sites in any study.")
    parser.add_argument(
        "directories", nargs="+", type=Path, metavar="RESULTS", help="a results directory of harmon run"
    )
    parser.add_argument(
        "--share",
        dest="min_fraction",
        type=float,
        default=_MIN_FRACTION,
        help="fraction of tests to exceed (default 20/23)",
    )
    parser.add_argument("--out", type=Path, default=Path("common_features.csv"))
    arguments = parser.parse_args()
    for directory in arguments.directories:
        if not (directory / "reproducibility_features.csv").is_file():
            parser.error(f"{directory} has no reproducibility_features.csv. Pass the results of a finished run.")
    table = find_common_features(arguments.directories, arguments.min_fraction)
    write_csv(arguments.out, {str(name): values.tolist() for name, values in table.items()})
    counts = table.groupby("harmonization")["common"].sum()
    print(f"Wrote {arguments.out}. Common features: {', '.join(f'{n} with {name}' for name, n in counts.items())}.")


if __name__ == "__main__":
    main()
