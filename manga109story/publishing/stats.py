"""The `stats` command."""

from dataclasses import dataclass
from pathlib import Path

from manga109story.cli.runner import seldom_collecting
from manga109story.errors import UsageError
from manga109story.publishing import figure
from manga109story.publishing.coverage import survey
from manga109story.publishing.tally import Table, Tally, tables
from manga109story.storage import files, outputs
from manga109story.workspace import caption_sets, rows
from manga109story.workspace.folder import Workspace, WorkspaceOption

SIGNED_WITHIN = 300  # Bytes from the start of a figure.


@dataclass(frozen=True)
class Stats:
    captions: str
    tally: Tally
    out: Path | None

    def __str__(self) -> str:
        drawn = (
            f"Drew the figure in {self.out}." if self.out else "The workspace is read-only. For the figure, pass --out."
        )
        return "\n\n".join([f'Caption set "{self.captions}"', *map(_aligned, tables(self.tally)), drawn])


@seldom_collecting()
def stats(captions: str | None = None, out: Path | str | None = None, workspace: WorkspaceOption = None) -> Stats:
    """Count the books, pages, panels, captions, characters and layouts, and draw them in a figure.

    Args:
        captions: The caption set, if not the default.
        out: The figure to write, as .png or .svg, if not stats.png in the workspace.
    """
    space = Workspace.open(workspace)
    if captions:
        caption_sets.check_exists(space, captions)
    out = out or (space.root / "stats.png" if space.writable else None)
    path = outputs.claim(out, _is_signed, "a figure that `stats` drew", UsageError) if out else None
    if path and path.suffix.lower() not in (".png", ".svg"):
        raise UsageError(f"Cannot write a figure to {path}. End --out with .png or .svg.")
    name, tally = survey(space).covering(captions), Tally()
    for book in space.books():
        if pages := rows.rows(space, book, name):
            tally.add(book, [page.model_dump() for page in pages])
    if path:
        _draw(tally, path)
    return Stats(name, tally, path)


def _draw(tally: Tally, path: Path) -> None:
    if path.suffix.lower() == ".svg":
        files.write(path, figure.svg(tally))
        return
    from PIL.PngImagePlugin import PngInfo

    signature = PngInfo()
    signature.add_text("Software", figure.SIGNATURE)
    with files.atomic(path) as partial:
        figure.picture(tally).save(partial, "PNG", pnginfo=signature)


def _is_signed(path: Path) -> bool:
    with path.open("rb") as file:
        return figure.SIGNATURE.encode() in file.read(SIGNED_WITHIN)


def _aligned(table: Table) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    return "\n".join("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in table)
