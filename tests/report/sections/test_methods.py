import re

from harmon.harmonizers import HARMONIZERS
from harmon.report.context import ReportContext
from harmon.report.sections import SECTIONS


def test_methods_cite_only_what_ran(binary_report):
    assert "ComBat [1]" in binary_report.text and "References Johnson WE" in binary_report.text
    assert not re.search("CovBat|AutoComBat|N4|Cox|in sample|adapts", binary_report.text)


def test_descriptions_and_citations_come_from_the_registry(binary_results, monkeypatch):
    monkeypatch.setattr(HARMONIZERS["combat"], "description", "a toy harmonizer [@toy]")
    monkeypatch.setattr(HARMONIZERS["combat"], "citations", {"toy": "Toy reference."})
    *paragraphs, references = SECTIONS["Methods"].render(ReportContext(binary_results))
    assert "combat (a toy harmonizer [1])" in " ".join(paragraphs)
    assert references.entries[0] == "Toy reference."
