"""The types of outcome that a study can predict. A new type is one module and one entry in ``OUTCOME_TYPES``."""

from harmon.core.archive import State
from harmon.outcomes.base import Calibration, Outcome, ParsedOutcome, RawSettings
from harmon.outcomes.binary import BinaryOutcome
from harmon.outcomes.multiclass import MulticlassOutcome
from harmon.outcomes.survival import SurvivalOutcome

OUTCOME_TYPES: dict[str, type[Outcome]] = {
    "binary": BinaryOutcome,
    "multiclass": MulticlassOutcome,
    "survival": SurvivalOutcome,
}


def find_outcome_types(settings: RawSettings) -> list[type[Outcome]]:
    """Return the types that accept an ``outcome:`` block. If there are several, ``matches_table`` decides."""
    return [outcome_type for outcome_type in OUTCOME_TYPES.values() if outcome_type.matches_settings(settings)]


def guess_outcome_type(settings: RawSettings) -> type[Outcome]:
    """Return the first type that accepts ``settings``. For an invalid block, return the most likely one."""
    likely = [candidate for candidate in OUTCOME_TYPES.values() if any(map(settings.get, candidate.column_keys))]
    return next(iter(find_outcome_types(settings) or likely), BinaryOutcome)


def restore_outcome(state: State) -> Outcome:
    return OUTCOME_TYPES[state["kind"]](state["target"], state["strata_count"])


__all__ = [
    "OUTCOME_TYPES",
    "Calibration",
    "Outcome",
    "ParsedOutcome",
    "find_outcome_types",
    "guess_outcome_type",
    "restore_outcome",
]
