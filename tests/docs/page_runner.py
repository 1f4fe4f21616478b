"""Executes the code blocks of a manual page in order."""

import doctest
import io
import os
from contextlib import redirect_stdout
from pathlib import Path

import yaml

from harmon.config.grid import Cell
from harmon_flows.cli import run_command
from tests.docs.blocks import find_skip_pattern, parse_blocks, parse_commands
from tests.docs.page_inputs import BASE_STUDY, create_page_inputs


def run_page(page, working_directory):
    """An ``output`` block holds the expected stdout of the preceding block, in which ``...`` matches any text."""
    os.chdir(working_directory)
    variables, stdout = create_page_inputs(page) | {"__name__": "__main__"}, ""
    for block in parse_blocks(page):
        if block.language == "output":
            flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
            is_match = doctest.OutputChecker().check_output(block.text, stdout, flags)
            assert is_match, f"{block.location}: the actual output differs:\n{stdout}"
            continue
        with redirect_stdout(io.StringIO()) as stream:
            _run_block(block, variables)
        stdout = stream.getvalue()


def _run_block(block, variables):
    match block.language:
        case "python":
            exec(compile(block.text, block.location, "exec"), variables)
        case "sh":
            for arguments in parse_commands(block):
                if not find_skip_pattern(arguments):
                    assert arguments[0] == "harmon", f"{block.location}: {arguments[0]} has no entry in SKIP_REASONS"
                    assert run_command(arguments[1:]) == 0, f"{block.location}: {' '.join(arguments)} failed"
        case "yaml":
            assert run_command(["check", _write_study_file(block.text)]) == 0, f"{block.location}: harmon check failed"
        case language:
            raise AssertionError(f"{block.location}: unsupported code block language {language!r}")


def _write_study_file(text):
    """Write ``text`` as a study file and return its name. A partial study or grid is merged into ``BASE_STUDY``."""
    settings = yaml.safe_load(text) or {}
    if settings.keys() >= {"cohort", "grid"}:
        name = "study.yaml"
    elif settings.keys() <= set(Cell._fields):
        name, text = "partial.yaml", yaml.safe_dump(BASE_STUDY | {"grid": BASE_STUDY["grid"] | settings})
    else:
        name, text = "partial.yaml", yaml.safe_dump(BASE_STUDY | settings)
    Path(name).write_text(text, "utf-8")
    return name
