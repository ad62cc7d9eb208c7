"""The `table` command."""

import sys
from pathlib import Path

from manga109story.scoring import TableFormat


def table(
    results: list[str],
    /,
    *,
    out: Path | str | None = None,
    format: TableFormat | None = None,
    sheet: Path | str | None = None,
) -> str:
    """Put several results of `evaluate` in one table, and draw a sheet of the same pages from each.

    Args:
        results: Folders that `evaluate` wrote, or their results.json.
        out: A .md, .csv or .tex file to write the table to as well.
        format: Instead of the one that --out ends in, or Markdown.
        sheet: The .png file for the sheet, instead of the one beside --out, or table.png.
    """
    from manga109story.scoring.table_files import write_table

    text, notes = write_table([results] if isinstance(results, str | Path) else results, format, out, sheet)
    print(*notes, sep="\n", file=sys.stderr)  # So that the table alone can be piped.
    return text
