"""The HTML report."""

from pathlib import Path

from harmon.io.export import write_atomically
from harmon.results.results import StudyResults


def write_report(results: StudyResults, directory: Path) -> dict[str, str]:
    """Write the self-contained ``report.html`` to ``directory``, and a copy of each figure to ``figures/``.

    Return the error of each failed section or figure, by name. The page shows these errors and everything else.
    """
    from harmon.report.page import render_page

    html, figures, errors = render_page(results)
    for figure in figures:
        write_atomically(directory / "figures" / f"{figure.name}.svg", figure.svg)
    write_atomically(directory / "report.html", html.encode())
    return errors
