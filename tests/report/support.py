"""Runs small studies, and reads their reports."""

import re
from html import unescape
from xml.etree import ElementTree

import numpy as np

from harmon.core.errors import InputError
from harmon.core.executor import SerialExecutor
from harmon.report import write_report
from harmon.report.context import ReportContext
from harmon.report.sections.conclusions import list_conclusions
from harmon.workflow.execution import evaluate_design, load_design
from tests.support import simulate_small_tables, write_study

SPECIAL_SITE_NAMES = ["<script>", "=1+1", "_$\\frac{$ 病院"]
UNTUNED_GRID = {"model": {"logistic": {"C": 1.0}}}


class FailingExecutor(SerialExecutor):
    def __init__(self, should_fail):
        super().__init__()
        self.should_fail = should_fail

    def run_unit(self, unit):
        if self.should_fail(unit):
            raise InputError("it broke <here>")
        return super().run_unit(unit)


def compute_results(path, executor=None):
    executor = executor or SerialExecutor()
    return evaluate_design(load_design(path, executor), executor)


def run_study(directory, tables=None, executor=None, grid=None, **blocks):
    return compute_results(write_study(directory, tables, grid=UNTUNED_GRID | (grid or {}), **blocks), executor)


def run_binary_study(directory):
    """Its site names are special in HTML, CSV and mathtext."""
    tables = simulate_small_tables(patients=150, signal=2.5, scanner_effect=3)
    tables.cohort["centre"] = SPECIAL_SITE_NAMES * 50
    path = write_study(directory, tables, grid=UNTUNED_GRID, cohort={"clinical": ["age", "sex"]})
    cohort = directory / "cohort.csv"
    cohort.write_text(cohort.read_text("utf-8").replace("'=1+1", "=1+1"), "utf-8")
    return compute_results(path)


def create_survival_tables():
    tables = simulate_small_tables()
    tables.cohort.update(months=1.0 + np.arange(90) % 31, dead=(np.arange(90) % 4 > 0) * 1)
    return tables


def render_text(results, directory):
    assert write_report(results, directory) == {}
    page = re.sub(r"<(style|script)>.*?</\1>", "", read_page(directory), flags=re.S)
    text = " ".join(unescape(re.sub(r"<[^>]+>", " ", page)).split())
    assert not re.search(r"\b(nan|inf)\b|\bNone\b(?! (is|of))|\[@", text)
    return text


def read_page(directory):
    return (directory / "report.html").read_text("utf-8")


def read_figure_texts(directory):
    paths = directory.glob("figures/*.svg")
    return {path.stem: " ".join(ElementTree.parse(path).getroot().itertext()) for path in paths}


def list_answers(results):
    return [conclusion.answer for conclusion in list_conclusions(ReportContext(results))]
