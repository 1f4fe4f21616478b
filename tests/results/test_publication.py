"""A failure of the report never discards the tables or the model."""

import json

import pytest

from harmon import load_model
from harmon.io.export import write_atomically
from harmon.results.output_directory import OutputDirectory
from harmon.results.outputs import OUTPUTS
from harmon.workflow.execution import evaluate_design, load_design
from harmon_tasks import stages
from harmon_tasks.fan_out import DaskExecutor
from harmon_tasks.store import LostResultError, Store
from tests.support import write_study


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    study = write_study(tmp_path_factory.mktemp("study"), grid={"model": {"logistic": {"C": 1}}})
    return evaluate_design(load_design(study))


@pytest.fixture
def executor(tmp_path):
    return DaskExecutor(Store(str(tmp_path / "store")), None, lambda *_: None, shares_disk=False)


@pytest.fixture
def output(results, tmp_path):
    """Contains the report of an earlier run."""
    arguments = tmp_path / "out", results.study, OUTPUTS["run"]
    with OutputDirectory(*arguments).publish() as directory:
        for name in ("report.html", "figures/old.svg"):
            write_atomically(directory / name, b"old")
    return OutputDirectory(*arguments)


def assert_published(results, output, summary):
    assert json.loads((output.path / "summary.json").read_bytes()) == summary
    assert load_model(output.path / "model").cell == results.selected.name
    assert output.path / "predictions.csv" in output.written
    assert not (output.path / "figures/old.svg").exists()
    # MLflow receives the files in output.written.
    assert set(output.written) == {path for path in output.path.rglob("[!.]*") if path.is_file()}


def test_a_failed_figure_is_an_error_in_the_summary(results, executor, output, monkeypatch):
    def write_report(_results, directory):
        write_atomically(directory / "report.html", b"new")
        return {"roc": "ValueError: no data"}

    monkeypatch.setattr(stages, "write_report", write_report)
    summary = stages.publish_results(results, executor, output)
    assert summary["errors"] == {"report: roc": "ValueError: no data"}
    assert (output.path / "report.html").read_bytes() == b"new"
    assert_published(results, output, summary)


def test_a_failed_report_leaves_no_report_of_an_earlier_run(results, executor, output, monkeypatch):
    monkeypatch.setattr(stages, "write_report", lambda *_: 1 / 0)
    summary = stages.publish_results(results, executor, output)
    assert summary["errors"] == {"report": "ZeroDivisionError: division by zero"}
    assert not (output.path / "report.html").exists()
    assert_published(results, output, summary)


def test_a_unit_that_the_store_lost_is_not_an_error_of_the_report(results, executor, output, monkeypatch):
    monkeypatch.setattr(stages, "write_report", lambda *_: executor.load("0" * 64))
    with pytest.raises(LostResultError):
        stages.publish_results(results, executor, output)
