"""An evaluation's results, as JSON, a table and a contact sheet."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw
from pydantic import BaseModel, Field

from manga109story.errors import Manga109StoryError
from manga109story.storage import files, outputs
from manga109story.stories.page_files import save_png

OUTPUTS = ("results.json", "table.md", "contact.png", ".gitignore")
PAGES = "pages/*--*.png"  # Each is named by its id.
MARK = b"# Written by mangadiffusion evaluate. These may hold real pages.\n/contact.png\n/pages/\n"
SHEET_PAIRS, SHEET_COLUMNS, CELL_WIDTH, CELL_HEIGHT, GAP = 24, 4, 192, 256, 20


class Score(BaseModel):
    value: float | None = None
    real: float | None = None
    """What real pages score."""
    note: str | None = None


class Extent(BaseModel):
    """What a stored result scored."""

    source: str
    pages: int


class Evaluation(BaseModel):
    format: int = 1
    system: str
    source: str
    """Where the run or the pictures are."""
    preset: str | None
    settings: dict[str, Any]
    captions: str
    test_books: list[str]
    pages: int
    ids_digest: str
    uncaptioned: list[str]
    layout_size: tuple[int, int]
    metrics: dict[str, Score]
    titles: dict[str, str] = Field(exclude=True)
    folder: Path = Field(exclude=True)

    def table(self) -> str:
        lines = [
            f"{self.system}{f' (preset {self.preset})' if self.preset else ''} on {self.pages} test pages of "
            f"{', '.join(self.test_books)} (ids {self.ids_digest}), with the captions {self.captions}. "
            f"Panels were read in pages {self.layout_size[1]} pixels high.",
            *([f"Left out, having no caption: {', '.join(self.uncaptioned)}."] if self.uncaptioned else []),
            "\n| metric | score | real pages | note |\n|---|---|---|---|",
        ]
        for name, score in self.metrics.items():
            value, real = ("-" if each is None else f"{each:.4g}" for each in (score.value, score.real))
            lines.append(f"| {self.titles[name]} | {value} | {real} | {score.note or ''} |")
        return "\n".join(lines) + "\n"

    def __str__(self) -> str:
        return f"{self.table()}\nWrote results.json, table.md, contact.png and pages/ in {self.folder}."

    def save(self, ids: Sequence[str], made: Sequence[Image.Image], real: Sequence[Image.Image]) -> None:
        """Earlier figures that differ are kept in earlier/, since the checkpoint that gave them may be gone."""
        claim_folder(self.folder, self.source, self.pages)  # Again, since another evaluation may have ended meanwhile.
        files.write(self.folder / ".gitignore", MARK)
        results, content = self.folder / "results.json", self.model_dump_json(indent=2).encode()
        if files.has_content(results) and (before := results.read_bytes()) != content:
            files.write(self.folder / "earlier" / f"results-{files.digest(before)[:12]}.json", before)
        for earlier in self.folder.glob(PAGES):
            earlier.unlink()
        for name, page in zip(ids, made, strict=True):
            save_png(self.folder / "pages" / f"{Path(name).name}.png", page)
        save_png(self.folder / "contact.png", contact_sheet(ids[:SHEET_PAIRS], made, real))
        files.write(self.folder / "table.md", self.table())
        files.write(results, content)


def claim_folder(folder: Path, source: str, pages: int) -> None:
    """Refuse to replace anything but earlier results of the same run or pictures, on no more pages than these."""

    def is_marked(_: Path) -> bool:
        return (folder / ".gitignore").read_bytes().splitlines() == MARK.splitlines()

    def is_superseded(results: Path) -> bool:
        earlier = Extent.model_validate_json(results.read_bytes())
        return earlier.source == source and earlier.pages <= pages

    if folder.is_file():
        raise Manga109StoryError(f"{folder} is a file. Name a folder with --out.")
    for path in (*(folder / name for name in OUTPUTS), *folder.glob(PAGES)):
        outputs.claim(path, is_marked, "a file that `evaluate` wrote")
    outputs.claim(folder / "results.json", is_superseded, f"a result of {source} on {pages} page(s) or fewer")


def contact_sheet(ids: Sequence[str], made: Sequence[Image.Image], real: Sequence[Image.Image]) -> Image.Image:
    """Each drawn page to the left of the real one, under their id."""
    width, height = 2 * CELL_WIDTH + GAP, CELL_HEIGHT + GAP
    sheet = Image.new("RGB", (SHEET_COLUMNS * width, -(-len(ids) // SHEET_COLUMNS) * height), "lightsteelblue")
    for number, name in enumerate(ids):
        x, y = number % SHEET_COLUMNS * width, number // SHEET_COLUMNS * height
        ImageDraw.Draw(sheet).text((x + 4, y + 4), f"{name}: drawn, real", "black")
        for column, page in enumerate((made[number], real[number])):
            sheet.paste(page.resize((CELL_WIDTH, CELL_HEIGHT)), (x + column * (CELL_WIDTH + 2), y + GAP))
    return sheet
