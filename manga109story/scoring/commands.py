"""The `prompts` and `table` commands, which need no model."""

import sys
from pathlib import Path

from manga109story.scoring import Given, TableFormat


def prompts(*, shards: Path | str, out: Path | str, given: Given = "all") -> str:
    """Write one JSON line for each test page: its id, its scripts, those joined as a prompt, its layout and figures.

    Args:
        shards: The folder or URL of `manga109story shards`.
        out: The file to write: a new one, or earlier prompts. The figures' pictures go in a folder beside it.
        given: `scripts` leaves out the layout and the figures, as the paper does.
    """
    from manga109story.scoring.prompts import write_prompts

    count = write_prompts(shards, out, given)
    command = "evaluate --images" if given == "all" else f"evaluate --given {given} --images"
    return f"Wrote {count} prompts to {out}. Save each page as <id>.png in one folder, for `{command}`."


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
