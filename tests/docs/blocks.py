"""Parses the manual's fenced code blocks, and lists the commands that the tests do not execute."""

import re
import shlex
import textwrap
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
PAGES = [README, *sorted(ROOT.glob("docs/*.md"))]

SKIP_REASONS = {
    r"pip install ": "installs packages; `make test-packaging` covers it",
    r"harmon install ": "downloads packages; `make test-oracles` covers it",
    r"make ": "CI runs these targets, and `make test-packaging` runs the demo",
    r"(python examples/simulate\.py |harmon run examples/)": "takes minutes; tests/examples runs reduced versions",
    r"harmon (ui|schedule)": "blocks until interrupted; tests/flows and tests/services start it",
    r"HARMON_TLS=": "needs several machines; tests/services runs each role on one machine",
    r"(python3 docker/|.*docker compose )": "needs a Docker engine; tests/services runs the stack as processes",
}
"""Each key is a pattern for the start of a command. A skipped command's options, paths and make target are checked."""

_FENCE = re.compile(r"^ *```(?P<language>[^\n]*)\n(?P<text>.*?)^ *```$", re.MULTILINE | re.DOTALL)


class CodeBlock(NamedTuple):
    location: str
    language: str
    text: str


def parse_blocks(page):
    content, blocks = page.read_text("utf-8"), []
    for match in _FENCE.finditer(content):
        line_number = content.count("\n", 0, match.start()) + 1
        blocks.append(CodeBlock(f"{page.name}:{line_number}", match["language"], textwrap.dedent(match["text"])))
    return blocks


def parse_commands(block):
    """Return each shell command in ``block`` as a list of arguments."""
    lines = re.split(r"\n|&&", block.text.replace("\\\n", " "))
    return [arguments for line in lines if (arguments := shlex.split(line, comments=True))]


def find_skip_pattern(arguments):
    return next((pattern for pattern in SKIP_REASONS if re.match(pattern, " ".join(arguments))), None)
