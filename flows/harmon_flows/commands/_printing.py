"""Plain text for the terminal."""

import textwrap
from collections.abc import Iterable, Sequence


def print_table(rows: Sequence[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table.grid(padding=(0, 0, 0, 2), pad_edge=True, collapse_padding=False)
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))  # as Text, a user's brackets are not markup
    console = Console(width=100_000)  # rows are never wrapped or cut
    for line in console.render_lines(table, pad=False):
        print("".join(segment.text for segment in line).rstrip())


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print("\n" + textwrap.fill(f"Note: {note}", 100))


def print_reasons(heading: str, reasons: dict[str, str], limit: int = 20) -> None:
    if reasons:
        print(f"\n{heading} ({len(reasons)}):")
        more = [("...", f"and {len(reasons) - limit} more")] if len(reasons) > limit else []
        print_table([*list(reasons.items())[:limit], *more])
