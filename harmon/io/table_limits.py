"""Size limits of tables, which each reader checks before it decompresses or parses a file."""

from pathlib import Path

from harmon.core.errors import InputError

LIMITS = {"rows": 500_000, "columns": 100_000, "cells": 200_000_000, "bytes": 2_000_000_000}
WORKBOOK_LIMITS = LIMITS | {"cells": 20_000_000, "bytes": 1_000_000_000}


def check_size(source: Path | str, limits: dict[str, int] = LIMITS, **counts: int) -> None:
    for quantity, count in counts.items():
        if count > limits[quantity]:
            raise InputError(
                f"{source}: holds over {limits[quantity]:,} {quantity}, which is the limit for such a file. "
                "Remove unused rows and columns, and any isolated cell far from the table."
            )
