"""An evaluation's results, as JSON, a table and a contact sheet."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PIL import Image
from pydantic import BaseModel, Field

from manga109story.errors import Manga109StoryError
from manga109story.scoring import GIVEN, Given
from manga109story.scoring.markup import markdown
from manga109story.scoring.sheets import contact_sheet
from manga109story.storage import files, outputs
from manga109story.stories.pictures import save_png

FORMAT = 2
OUTPUTS = ("results.json", "table.md", "contact.png", ".gitignore")
PAGES = "pages/*--*.png"  # Each is named by its id.
MARK = b"# Written by mangadiffusion evaluate. These may hold real pages.\n/contact.png\n/pages/\n"


class Score(BaseModel):
    value: float | None = None
    interval: tuple[float, float] | None = None
    """The 95% bootstrap interval."""
    real: float | None = None
    """What real pages score."""
    real_interval: tuple[float, float] | None = None
    note: str | None = None


class Inputs(BaseModel):
    """What the system drew from and was scored against. All but `given` are digests."""

    given: Given
    scripts: str
    annotations: str
    """The boxes of the panels and characters."""
    looks: str
    """The names and looks of the figures that were given."""
    pictures: str
    """The real pages of the test books."""


class Extent(BaseModel):
    """What a stored result scored."""

    source: str
    pages: int


class Evaluation(BaseModel):
    format: int = FORMAT
    system: str
    source: str
    """Where the run or the pictures are."""
    preset: str | None
    settings: dict[str, Any]
    inputs: Inputs | None = None
    """Format 1 did not record them."""
    captions: str
    test_books: list[str]
    pages: int
    ids_digest: str
    uncaptioned: list[str]
    layout_size: tuple[int, int]
    metrics: dict[str, Score]
    titles: dict[str, str] = {}
    """Of the metrics. Format 1 did not record them, so its tables show their names."""
    folder: Path = Field(default=Path(), exclude=True)

    def conditions(self) -> str:
        """What results must share to be compared."""
        given = f", given {GIVEN[self.inputs.given]}" if self.inputs else ""
        return (
            f"{self.pages} test pages of {', '.join(self.test_books)} (ids {self.ids_digest}), "
            f"with the captions {self.captions}{given}"
        )

    def table(self) -> str:
        system = f"{self.system} (preset {self.preset})" if self.preset else self.system
        lines = [
            markdown(f"{system} on {self.conditions()}. Panels were read in pages {self.layout_size[1]} pixels high."),
            *([f"Left out, having no caption: {', '.join(self.uncaptioned)}."] if self.uncaptioned else []),
            "\n| metric | score | real pages | note |\n|---|---|---|---|",
        ]
        for name, score in self.metrics.items():
            value, real = shown(score.value, score.interval), shown(score.real, score.real_interval)
            lines.append(f"| {self.titles.get(name, name)} | {value} | {real} | {markdown(score.note or '')} |")
        return "\n".join(lines) + "\n"

    def __str__(self) -> str:
        return f"{self.table()}\nWrote results.json, table.md, contact.png and pages/ in {self.folder}."

    def save(self, ids: Sequence[str], made: Sequence[Image.Image], real: Sequence[Image.Image]) -> None:
        """Earlier figures that differ are kept in earlier/, since the checkpoint that gave them may be gone."""
        claim_folder(self.folder, self.source, self.pages)  # Again, since another evaluation may have ended meanwhile.
        files.write(self.folder / ".gitignore", MARK)
        results, content = self.folder / "results.json", self.model_dump_json(indent=2).encode()
        if files.has_content(results) and (before := results.read_bytes()) != content:
            # Moved, so that after a kill it does not pass for the result of the new pages.
            (self.folder / "earlier").mkdir(exist_ok=True)
            results.replace(self.folder / "earlier" / f"results-{files.digest(before)[:12]}.json")
        for earlier in self.folder.glob(PAGES):
            earlier.unlink()
        for name, page in zip(ids, made, strict=True):
            save_png(self.folder / "pages" / f"{Path(name).name}.png", page)
        save_png(self.folder / "contact.png", contact_sheet(ids, made, real))
        files.write(self.folder / "table.md", self.table())
        files.write(results, content)


def shown(value: float | None, interval: tuple[float, float] | None) -> str:
    """A figure as tables show it. One with an interval is not known to four digits."""
    if value is None:
        return "-"
    return f"{value:.3g} ({interval[0]:.3g} to {interval[1]:.3g})" if interval else f"{value:.4g}"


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
