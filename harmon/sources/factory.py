"""Creates the feature sources of a study or a saved model."""

from harmon.config.study_file import Study
from harmon.core.archive import State
from harmon.sources.base import FeatureSource, FittedSource
from harmon.sources.table_source import FittedTableSource, TableFeatureSource


def create_sources(study: Study) -> list[FeatureSource]:
    """Return the sources that ``study`` uses, in the order of precedence of their exclusion reasons."""
    sources: list[FeatureSource] = [TableFeatureSource(study)] if study.feature_tables else []
    if study.preprocessing_specs:
        from harmon.sources.scan_source import ScanFeatureSource  # imports the imaging libraries

        sources.append(ScanFeatureSource(study))
    return sources


def find_source(study: Study, preprocessing: str) -> FeatureSource:
    return next(source for source in create_sources(study) if preprocessing in source.preprocessings)


def load_fitted_source(state: State | None) -> FittedSource:
    if not state:
        return FittedTableSource()
    from harmon.sources.scan_source import FittedScanSource

    return FittedScanSource.from_state(state)
