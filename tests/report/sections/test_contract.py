import pytest
import yaml

from harmon.report.blocks import ConclusionsBlock, FigureBlock, ListBlock, Plot, TableBlock
from harmon.report.context import ReportContext
from harmon.report.formatting import format_count
from harmon.report.plotting.panels import PanelGrid, use_report_style
from harmon.report.sections import SECTIONS, ReportSection
from harmon.simulation.scans import simulate_scans
from tests.report.support import (
    UNTUNED_GRID,
    FailingExecutor,
    compute_results,
    read_figure_texts,
    read_page,
    render_text,
    run_study,
)
from tests.support import simulate_small_tables, write_study


@pytest.fixture(scope="module")
def failed_results(tmp_path_factory):
    return run_study(tmp_path_factory.mktemp("failed"), executor=FailingExecutor(lambda unit: True))


@pytest.fixture(scope="module")
def no_outcome_results(tmp_path_factory):
    tables = simulate_small_tables()
    tables.cohort.update(subject=[f"S{row // 3}" for row in range(90)], centre=["A", "B", "C"] * 30)
    path = write_study(
        tmp_path_factory.mktemp("no_outcome"),
        tables,
        cohort={"patient": "subject"},
        reproducibility={"subject": "subject"},
    )
    study = yaml.safe_load(path.read_text())
    del study["outcome"], study["grid"]["model"]
    path.write_text(yaml.safe_dump(study, sort_keys=False))
    return compute_results(path)


@pytest.fixture(scope="module")
def scan_results(tmp_path_factory):
    path = simulate_scans(tmp_path_factory.mktemp("scans"), patients=24, scanners=2, coarseness=2).parent / "scans.yaml"
    preprocessing = {"standard": {"normalization": "nyul", "bin_count": 16}}
    study = {
        "cohort": {"table": "cohort.csv", "id": "patient", "site": "site"},
        "images": {"sequences": {"t1": "t1"}, "mask": "tumour", "brain_mask": "brain"},
        "outcome": {"label": "grade", "positive": "high"},
        "grid": UNTUNED_GRID | {"preprocessing": preprocessing, "harmonization": ["autocombat"]},
        "evaluation": {"scheme": "holdout"},
    }
    path.write_text(yaml.safe_dump(study))
    return compute_results(path)


@pytest.fixture(scope="module")
def contexts(binary_results, survival_results, no_outcome_results, scan_results, failed_results):
    return list(
        map(ReportContext, [binary_results, survival_results, no_outcome_results, scan_results, failed_results])
    )


def list_blocks(section, context):
    return list(filter(None, section.render(context))) if section.applies_to(context) else []


@pytest.mark.parametrize("title", SECTIONS)
def test_a_section_yields_valid_blocks_wherever_it_applies(title, contexts):
    blocks = [block for context in contexts for block in list_blocks(SECTIONS[title], context)]
    assert blocks
    for block in blocks:
        if isinstance(block, TableBlock):
            assert len({tuple(row) for row in block.rows}) == 1, block.title
        elif isinstance(block, FigureBlock):
            with use_report_style():
                plot = block.create_plot()
                assert isinstance(plot, str) or (plot.title and b"<svg" in plot.panels.to_svg())
        else:
            assert isinstance(block, str | ListBlock | ConclusionsBlock)


def test_figure_names_are_unique_and_differ_from_section_titles(contexts):
    for context in contexts:
        blocks = [block for section in SECTIONS.values() for block in list_blocks(section, context)]
        names = [*SECTIONS, *(block.name for block in blocks if isinstance(block, FigureBlock))]
        assert len(set(names)) == len(names)


def test_a_registered_section_appears_only_where_it_applies(binary_results, failed_results, tmp_path, monkeypatch):
    def plot_toy():
        return Plot(PanelGrid(y_labels=["toy label"]), "Toy figure", "Toy note")

    def render_toy(context):
        yield "Toy <paragraph>."
        yield TableBlock("Toy table", [{"Rows": format_count(len(context.cohort.rows))}])
        yield FigureBlock("toy", plot_toy)

    monkeypatch.setitem(SECTIONS, "Toy", ReportSection(render_toy, lambda context: bool(context.results.ranking)))
    text = render_text(binary_results, tmp_path)
    assert text.endswith("Toy Toy <paragraph>. Toy table Rows 150 Toy figure Toy note figures/toy.svg")
    assert '<a href="#toy">Toy</a>' in read_page(tmp_path) and "toy label" in read_figure_texts(tmp_path)["toy"]
    assert "Toy" not in render_text(failed_results, tmp_path / "failed")
