"""Tests the manual's commands, code, expected output, links and generated pages."""

import multiprocessing
import os
import re
from concurrent.futures import ProcessPoolExecutor
from unittest.mock import patch

import pytest

from docs.write_interface_reference import GENERATED_PAGES, render_page
from harmon_flows.cli import build_parser
from tests.docs.blocks import PAGES, README, ROOT, SKIP_REASONS, find_skip_pattern, parse_blocks, parse_commands
from tests.docs.page_runner import run_page
from tests.support import build_environment

EXECUTABLE_PAGES = [page for page in PAGES if page not in GENERATED_PAGES and parse_blocks(page)]
SHELL_BLOCKS = [block for page in PAGES for block in parse_blocks(page) if block.language == "sh"]
COMMANDS = [arguments for block in SHELL_BLOCKS for arguments in parse_commands(block)]


@pytest.fixture(scope="module")
def page_executor(tmp_path_factory):
    """One subprocess and HARMON_HOME for all pages, so imports happen once and no state leaks into other tests."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        with patch.dict(os.environ, build_environment(tmp_path_factory.mktemp("docs") / "home"), clear=True):
            executor.submit(int).result()
        yield executor


@pytest.mark.parametrize("page", EXECUTABLE_PAGES, ids=lambda page: page.name)
def test_code_blocks_run_and_print_expected_output(page_executor, page, tmp_path):
    page_executor.submit(run_page, page, tmp_path).result()


def test_every_skip_pattern_matches_a_command():
    assert set(map(find_skip_pattern, COMMANDS)) - {None} == set(SKIP_REASONS)


@pytest.mark.parametrize("arguments", [*filter(find_skip_pattern, COMMANDS)], ids=" ".join)
def test_skipped_command_has_valid_options_and_paths(arguments):
    if "harmon" in arguments:
        build_parser().parse_args(arguments[arguments.index("harmon") + 1 :])
    if arguments[0] == "make":
        assert re.search(rf"^{arguments[1]}:", (ROOT / "Makefile").read_text("utf-8"), re.MULTILINE)
    paths = [argument for argument in arguments if argument.startswith(("docker/", "examples/", "deployments/"))]
    assert all((ROOT / path).exists() for path in paths)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings], anchor


def test_readme_links_to_every_page():
    assert not [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in README.read_text("utf-8")]


@pytest.mark.parametrize("page", GENERATED_PAGES, ids=lambda page: page.name)
def test_generated_page_is_up_to_date(page):
    assert page.read_text("utf-8") == render_page(page), "Run: python docs/write_interface_reference.py"


def test_command_reference_covers_every_command():
    package = ROOT / "flows/harmon_flows/commands"
    documented = re.findall(r"^## `harmon (\w+)`", (ROOT / "docs/commands.md").read_text("utf-8"), re.MULTILINE)
    assert set(documented) == {module.stem for module in package.rglob("[!_]*.py")}
