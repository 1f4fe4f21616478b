from types import SimpleNamespace

import numpy as np
import pytest


@pytest.fixture
def simulate():
    """Simulates sites with the same covariate effects, each with a different location, scale and scanner."""

    def simulate_cohort(sizes=(30, 24, 18), feature_count=12, seed=0):
        rng = np.random.default_rng(seed)
        codes = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
        row_count, shape = len(codes), (len(sizes), feature_count)
        age, sex = rng.integers(20, 85, row_count).astype(float), rng.choice(["f", "m"], row_count)
        covariate_effects = np.outer((age - 50) / 20, rng.normal(size=feature_count)) + 0.5 * (sex == "f")[:, None]
        noise = rng.normal(size=(row_count, feature_count))
        X = 10 + covariate_effects + 2 * rng.normal(size=shape)[codes] + rng.uniform(0.5, 2, shape)[codes] * noise
        descriptors = {
            "Manufacturer": np.array(["GE MEDICAL SYSTEMS", "SIEMENS", "Philips"])[codes % 3],
            "MagneticFieldStrength": np.array([1.5, 3.0])[codes % 2],
            **{tag: rng.uniform(1, 9, len(sizes))[codes] for tag in ("EchoTime", "RepetitionTime", "SliceThickness")},
            **{
                metric: np.exp(rng.normal(size=len(sizes))[codes] + 0.15 * rng.normal(size=row_count))
                for metric in ("snr1", "cnr", "cjv")
            },
            **{metric: rng.normal(size=row_count) for metric in ("efc", "cpp")},
        }
        groupings = {"tissue": np.empty(row_count, dtype="U5"), "status": np.empty(row_count, dtype="U7")}
        for site in range(len(sizes)):
            groupings["tissue"][codes == site] = np.resize(["liver", "fat"], sizes[site])
            groupings["status"][codes == site] = np.resize(["control", "control", "patient"], sizes[site])
        metadata = {
            "sites": np.array(list("ABCDEFGHIJKL"))[codes],
            "covariates": {"age": age, "sex": sex},
            "descriptors": descriptors,
            "groupings": groupings,
        }

        def take(rows):
            return {
                argument: {name: column[rows] for name, column in table.items()}
                if isinstance(table, dict)
                else table[rows]
                for argument, table in metadata.items()
            }

        return SimpleNamespace(X=X, noise=noise, metadata=metadata, take=take, **metadata)

    return simulate_cohort
