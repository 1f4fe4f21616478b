"""Regenerate api.md and commands.md from the code: python docs/write_interface_reference.py"""

import inspect
import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout, suppress
from importlib import import_module
from pathlib import Path
from typing import Any, get_type_hints
from unittest.mock import patch

from harmon_flows.cli import build_parser

NOTICE = "<!-- This page is generated: python docs/write_interface_reference.py -->"
LINE_WIDTH = 100
PUBLIC_NAMES = {
    "harmon_flows": ["run_study"],
    "harmon": ["load_model", "InputError"],
    "harmon.harmonizers": ["ComBat", "CovBat", "AutoComBat", "NoHarmonization", "load_harmonizer"],
    "harmon.features": ["extract_features", "extract_regions", "extract_variants", "FeatureSettings"],
    "harmon.statistics.reproducibility": ["measure_reproducibility", "measure_one"],
    "harmon.statistics.rsd": ["count_improved"],
    "harmon.statistics.across_pipelines": ["compare_features"],
    "harmon.statistics.clusters": ["compare_clusters"],
    "harmon.statistics.survival_groups": ["compare_survival", "by_prognosis"],
    "harmon.statistics.curves": ["roc_points", "calibration_curve", "decision_curve"],
    "harmon.simulation.tables": ["simulate_tables"],
    "harmon.simulation.scans": ["simulate_scans"],
    "harmon.simulation.phantoms": ["write_tube_phantom", "write_cartridge_phantom"],
}
# For a function, these are methods of the object that it returns.
PUBLIC_METHODS = {
    "load_model": ["predict"],
    "ComBat": ["fit", "transform", "fit_transform", "adapted", "save"],
    "AutoComBat": ["assign_batches", "outside_training_range"],
}
API_INTRODUCTION = """\
This page gives the signature and docstring of each public function and class, under the module to import it from.
Every harmonizer has `fit`, `transform`, `fit_transform` and `save`, which are listed once, under `ComBat`.
The [tutorial](tutorial.md#python), [harmonizers](harmonizers.md), [features](features.md) and
[statistics](statistics.md) have examples."""
COMMANDS_INTRODUCTION = """\
This page gives the output of `harmon --help`, and of `--help` for each command. The [tutorial](tutorial.md) shows the
main commands in use, and [Deployment](deployment.md) lists the environment variables."""


def format_signature(name: str, target: Any) -> str:
    """Annotations are omitted, because most are aliases that users cannot import from a public module."""
    if inspect.isclass(target) and issubclass(target, Exception):
        return name
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(target).parameters.values()
        if parameter.name != "self"
    ]
    return name + inspect.Signature(parameters).format(max_width=LINE_WIDTH - len(name))


def render_object(name: str, target: Any) -> str:
    text = f"{format_signature(name, target)}\n\n{inspect.getdoc(target) or ''}"
    return f"### `{name}`\n\n```text\n{text.strip()}\n```"


def render_api_sections() -> Iterator[str]:
    yield from ("# Python API", NOTICE, API_INTRODUCTION)
    for module_name, names in PUBLIC_NAMES.items():
        yield f"## `{module_name}`"
        for name in names:
            target = getattr(import_module(module_name), name)
            yield render_object(name, target)
            for method in PUBLIC_METHODS.get(name, ()):
                if inspect.isclass(target):
                    yield render_object(f"{name}.{method}", getattr(target, method))
                else:
                    yield render_object(f"{name}(...).{method}", getattr(get_type_hints(target)["return"], method))


def capture_help(*command: str) -> str:
    """Return the output of ``harmon *command --help``, independent of the terminal's width and colours."""
    with (
        patch.dict(os.environ, COLUMNS=str(LINE_WIDTH), PYTHON_COLORS="0"),
        redirect_stdout(io.StringIO()) as output,
        suppress(SystemExit),
    ):
        build_parser().parse_args([*command, "--help"])
    return output.getvalue()


def render_command_sections() -> Iterator[str]:
    overview = capture_help()
    yield from ("# Commands", NOTICE, COMMANDS_INTRODUCTION, f"```text\n{overview}```")
    # argparse has no public list of subcommands, but its help indents each by four spaces.
    for command in re.findall(r"^ {4}(\S+)", overview, re.MULTILINE):
        yield from (f"## `harmon {command}`", f"```text\n{capture_help(command)}```")


GENERATED_PAGES: dict[Path, Callable[[], Iterator[str]]] = {
    Path(__file__).with_name("api.md"): render_api_sections,
    Path(__file__).with_name("commands.md"): render_command_sections,
}


def render_page(path: Path) -> str:
    return "\n\n".join(GENERATED_PAGES[path]()) + "\n"


if __name__ == "__main__":
    for page_path in GENERATED_PAGES:
        page_path.write_text(render_page(page_path), "utf-8")
