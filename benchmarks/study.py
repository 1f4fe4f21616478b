"""A whole ``harmon run`` in a new home beside the scripts: python -m benchmarks.study [STUDY ...]"""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.commands import print_header, print_row, time_run_and_scripts
from benchmarks.table_studies import (
    BRIEF,
    COHORTS,
    build_study,
    keep_first_class,
    load_public_study,
    read_scores,
    write_study_file,
)


def compare_with_scripts(name: str, study: Path, *variants: str) -> None:
    def print_result(variant: str, seconds: float, ratio: str, scores: dict[str, float]) -> None:
        print_row(label, variant, f"{seconds:.0f} s", ratio, f"{scores['headline']:.3f}", f"{scores['mean_cell']:.3f}")

    run, scripts = time_run_and_scripts(
        study, *(("benchmarks.ordinary_script", study, variant) for variant in variants)
    )
    scores = read_scores(study.parent / "out")
    label = f"{name}, {scores['cells']} cells"
    print_result("Harmon", run.seconds, "", scores)
    for variant, script in zip(variants, scripts, strict=True):
        print_result(variant, script.seconds, f"{script.seconds / run.seconds:.1f}", json.loads(script.output))


def compare_with_the_paper(directory: Path) -> None:
    """Harmon keeps its default search. The study is small, since the paper's search takes minutes for each cell."""
    settings = keep_first_class(load_public_study("glioma")) | {"search": {}, "evaluation": {"folds": 2}}
    settings["grid"]["harmonization"] = ["combat"]
    compare_with_scripts("glioma", write_study_file(settings, directory), "paper")


if __name__ == "__main__":
    print_header("Study", "Method", "Time", "Harmon is faster by", "Headline", "Mean cell")
    for cohort in sys.argv[1:] or (*COHORTS, BRIEF, "paper"):
        with tempfile.TemporaryDirectory() as scratch:
            if cohort == "paper":
                compare_with_the_paper(Path(scratch))
            else:
                compare_with_scripts(
                    cohort, write_study_file(build_study(cohort, Path(scratch)), Path(scratch)), "ordinary", "expert"
                )
