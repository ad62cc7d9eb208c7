"""Writing a table of results, and a sheet of the same pages from each."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from manga109story.errors import UsageError
from manga109story.scoring import TableFormat, sheets
from manga109story.scoring.comparison import read_results
from manga109story.scoring.report import PAGES, Evaluation, Score
from manga109story.scoring.tables import FORMATS, Table
from manga109story.storage import files, outputs
from manga109story.stories.pictures import read_picture

SHEET_PAGES = 8
SOFTWARE = "mangadiffusion table"


def write_table(
    names: Sequence[Path | str], kind: TableFormat | None, out: Path | str | None, sheet: Path | str | None
) -> tuple[str, list[str]]:
    """The table, and what to tell the user. Nothing is written unless both files may be."""
    by_suffix = {each.suffix: name for name, each in FORMATS.items()}
    kind = kind or (by_suffix.get(Path(out).suffix.lower()) if out else "markdown")
    if kind not in FORMATS:
        raise UsageError(f"Give --format {', '.join(FORMATS)}, or an --out that ends in {', '.join(by_suffix)}.")
    form, results = FORMATS[kind], read_results(names)
    sheet = sheet or Path(out or "table").with_suffix(".png")
    if Path(sheet).suffix.lower() != ".png" or (out and Path(out).suffix.lower() == ".png"):
        raise UsageError("The sheet is a .png file, and the table is not. Name each so.")

    def is_table(path: Path) -> bool:
        return path.read_text("utf-8-sig").startswith(form.start)

    out = outputs.claim(out, is_table, f"a {kind} table that `table` wrote") if out else None
    sheet = outputs.claim(sheet, _is_sheet, "a sheet that `table` drew")
    text, (picture, notes) = form.render(Table(results)), _same_pages(results)
    if out:
        files.write(out, f"{text}\n".encode(form.encoding))
        notes.append(f"Wrote the table to {out}.")
    if picture:
        mark = PngInfo()
        mark.add_text("Software", SOFTWARE)
        with files.atomic(sheet) as partial:
            picture.save(partial, "PNG", pnginfo=mark)
        notes.append(f"Wrote the sheet to {sheet}.")
        if copiers := [label for label, each in results.items() if each.metrics.get("copied", Score()).value]:
            notes.append(f"It shows parts of real pages, which {', '.join(copiers)} copied. Their licence covers it.")
    elif files.has_content(sheet):
        notes.append(f"{sheet} is the sheet of an earlier table.")
    return text, notes


def _is_sheet(path: Path) -> bool:
    with Image.open(path) as picture:
        return picture.info.get("Software") == SOFTWARE


def _same_pages(results: Mapping[str, Evaluation]) -> tuple[Image.Image | None, list[str]]:
    """A row for each result that still has its pages, and notes on the others. The pages are evenly spaced."""
    pages = {label: {path.stem: path for path in each.folder.glob(PAGES)} for label, each in results.items()}
    whole = {label: found for label, found in pages.items() if files.digest(sorted(found)) == results[label].ids_digest}
    notes = [
        f"{label} is not on the sheet: its pages/ is missing or incomplete." for label in pages if label not in whole
    ]
    if not whole:
        return None, notes
    ids = sorted(next(iter(whole.values())))
    count = min(SHEET_PAGES, len(ids))
    chosen = [ids[number * len(ids) // count] for number in range(count)]
    rows = [(label, [read_picture(found[name]) for name in chosen]) for label, found in whole.items()]
    return sheets.sheet(rows, columns=1), notes
