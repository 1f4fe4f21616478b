import shlex

import pytest

from harmon_flows import cli
from harmon_tasks.run_page import format_estimate
from tests.support import run_python


def test_every_command_has_an_example_that_parses(capsys):
    (commands,) = cli.build_parser()._subparsers._group_actions
    for name in ["", *commands.choices]:
        with pytest.raises(SystemExit):
            cli.run_command([*name.split(), "--help"])
        text = capsys.readouterr().out
        examples = [line[9:].split("  ")[0] for line in text.splitlines() if line.startswith("  harmon ")]
        assert examples
        assert "\x1b" not in text
        for example in examples:
            cli.build_parser().parse_args(shlex.split(example))


def test_help_loads_no_heavy_library(tmp_path):
    script = """
import sys
from harmon_flows.cli import run_command
try:
    run_command(["--help"])
finally:
    print("loaded:", sorted({"prefect", "dask", "distributed", "mlflow", "numpy"} & set(sys.modules)))
"""
    assert "loaded: []" in run_python(script, tmp_path / "home")


@pytest.mark.parametrize(
    ("ends", "text"),
    [
        ((0.5, 0.25, 0.75), "0.500 (0.250 to 0.750)"),
        ((64.0, 30.0, None), "64.000 (30.000 or more)"),
        ((0.5, None, None), "0.500"),
        ((None, None, None), "-"),
    ],
)
def test_an_estimate_is_shown_with_the_bounds_that_it_has(ends, text):
    assert format_estimate(dict(zip(("value", "low", "high"), ends, strict=True))) == text


def test_every_shared_study_passes_the_check(shared_data, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HARMON_HOME", str(tmp_path))
    studies = sorted(shared_data.parent.glob("studies/*.yaml"))
    assert studies
    refused = [study.name for study in studies if cli.run_command(["check", str(study)])]
    assert not refused, capsys.readouterr().err
