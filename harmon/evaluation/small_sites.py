"""Sites with too few patients to estimate a scanner effect from."""

from collections.abc import Sequence

import numpy as np

from harmon.core.arrays import BoolArray, IndexArray, StringArray

MIN_PATIENTS = 5


def _count_min_patients(patients: StringArray, in_site: BoolArray, training_sets: Sequence[IndexArray]) -> int:
    """Training sets without the site are ignored, because the harmonizer then treats it as an unseen site."""
    counts = [len(np.unique(patients[rows[in_site[rows]]])) for rows in training_sets]
    return min(filter(None, counts), default=len(np.unique(patients[in_site])))


def _compute_site_sizes(
    patients: StringArray, sites: StringArray, training_sets: Sequence[IndexArray]
) -> dict[str, int]:
    """Return each site's minimum patient count over ``training_sets``, in ascending order."""
    sizes = {site: _count_min_patients(patients, sites == site, training_sets) for site in np.unique(sites).tolist()}
    return dict(sorted(sizes.items(), key=lambda entry: entry[1]))


def find_small_sites(patients: StringArray, sites: StringArray, training_sets: Sequence[IndexArray]) -> dict[str, int]:
    sizes = _compute_site_sizes(patients, sites, training_sets)
    return {site: size for site, size in sizes.items() if size < MIN_PATIENTS}


def choose_pooled_sites(
    patients: StringArray, sites: StringArray, training_sets: Sequence[IndexArray]
) -> tuple[str, ...]:
    """Return the small sites, and the next smallest ones until the pool has ``MIN_PATIENTS`` patients."""
    members: list[str] = []
    training_sites = set(sites[np.concatenate(training_sets)].tolist())
    for site, size in _compute_site_sizes(patients, sites, training_sets).items():
        if size >= MIN_PATIENTS and (
            not members or _count_min_patients(patients, np.isin(sites, members), training_sets) >= MIN_PATIENTS
        ):
            break
        # An external site adds no training patients to the pool, and would receive another site's correction.
        if size < MIN_PATIENTS or site in training_sites or training_sites.isdisjoint(members):
            members.append(site)
    return tuple(sorted(members))
