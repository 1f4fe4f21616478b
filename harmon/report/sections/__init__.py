"""The registry of report sections. A new section is one module in this package and one line in ``SECTIONS``."""

from collections.abc import Callable
from dataclasses import dataclass

from harmon.report.blocks import Blocks
from harmon.report.context import ReportContext
from harmon.report.sections import (
    batches,
    cohort,
    conclusions,
    curves,
    importance,
    leaderboard,
    methods,
    performance,
    pipeline_comparison,
    reproducibility,
    scans,
    site_effects,
)


@dataclass(frozen=True)
class ReportSection:
    """``render`` is called only if ``applies_to`` returns true. A section that yields no content is omitted."""

    render: Callable[[ReportContext], Blocks]
    applies_to: Callable[[ReportContext], bool] = lambda context: True


def has_finished_cell(context: ReportContext) -> bool:
    return context.results.selected is not None


def has_model(context: ReportContext) -> bool:
    return has_finished_cell(context) and context.settings.outcome is not None


SECTIONS: dict[str, ReportSection] = {
    "Verdict": ReportSection(conclusions.render_section),
    "Cohort": ReportSection(cohort.render_section),
    "Leaderboard": ReportSection(leaderboard.render_section),
    "Performance": ReportSection(performance.render_section, has_model),
    "Curves": ReportSection(curves.render_section, has_model),
    "Features": ReportSection(importance.render_section, has_model),
    "Before and after": ReportSection(site_effects.render_section, has_finished_cell),
    "Reproducibility": ReportSection(reproducibility.render_section, has_finished_cell),
    "Across pipelines": ReportSection(pipeline_comparison.render_section, has_finished_cell),
    "Batches": ReportSection(batches.render_section, has_finished_cell),
    "Scans": ReportSection(scans.render_section),
    "Methods": ReportSection(methods.render_section),
}
"""By title, in page order. The first section is headed by the study's name instead of its title."""
