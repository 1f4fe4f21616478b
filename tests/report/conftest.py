from types import SimpleNamespace

import pytest

from tests.report.support import create_survival_tables, render_text, run_binary_study, run_study


@pytest.fixture(scope="session")
def binary_results(tmp_path_factory):
    return run_binary_study(tmp_path_factory.mktemp("binary"))


@pytest.fixture(scope="session")
def binary_report(binary_results, tmp_path_factory):
    directory = tmp_path_factory.mktemp("report")
    return SimpleNamespace(directory=directory, text=render_text(binary_results, directory))


@pytest.fixture(scope="session")
def survival_results(tmp_path_factory):
    outcome = {"label": None, "positive": None, "time": "months", "event": "dead"}
    directory, tables = tmp_path_factory.mktemp("survival"), create_survival_tables()
    return run_study(directory, tables, grid={"model": ["cox"]}, outcome=outcome, search={"trials": 1})
