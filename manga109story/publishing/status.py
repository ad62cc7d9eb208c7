"""The `status` and `clean` commands."""

import re
from dataclasses import dataclass
from pathlib import Path

from manga109story.publishing.loader import Published, publish, survey
from manga109story.schema import SPLITS
from manga109story.storage import files
from manga109story.workspace import caption_sets
from manga109story.workspace.folder import Book, Workspace, WorkspaceOption

REBUILDABLE = ("images", "masks", "records", "tables", "markers")  # Never captions or corrections.
OURS = re.compile(rf"[0-9a-f]{{32}}\.(jpg|png|jsonl|json|parquet|rows)|\.[0-9a-f]{{16}}\{files.PARTIAL}")


@dataclass(frozen=True)
class Status:
    workspace: Path
    books: list[Book]
    published: Published
    captioners: dict[str, str]

    def __str__(self) -> str:
        lines = [f"Workspace: {self.workspace}"]
        for split in SPLITS:
            books = [book for book in self.books if book.split == split]
            named = f" ({', '.join(book.title for book in books)})" if split == "test" and books else ""
            lines.append(f"{split}: {sum(book.pages for book in books):,} pages built from {len(books)} book(s){named}")
        width = max(len(name) for name in (*self.published.coverage, "caption set"))
        lines += ["", f"{'caption set':<{width}}  {'pages':>7}  {'share':>6}  captioner"]
        for name, pages in self.published.coverage.items():
            share = pages / max(self.published.pages, 1)
            captioner = self.captioners.get(name, "derived from the annotations")
            lines.append(f"{name:<{width}}  {pages:>7,}  {share:>6.1%}  {captioner}")
        return "\n".join([*lines, "", str(self.published)])


def status(workspace: WorkspaceOption = None) -> Status:
    """Show the books, the caption sets and how many pages each covers. Changes nothing."""
    space = Workspace.open(workspace)
    captioners = {each.name: each.model for each in caption_sets.model_sets(space)}
    return Status(space.root, space.books(), survey(space), captioners)


def clean(workspace: WorkspaceOption = None) -> str:
    """Delete the pictures, records and tables that only older builds use. Captions and corrections are kept.

    Datasets that were loaded before the latest build or captions may stop working, and must be loaded again.
    """
    space = Workspace.open(workspace)
    with space.locked():
        needed = {t.path for splits in publish(space).tables.values() for tables in splits.values() for t in tables}
        needed |= {path.with_suffix(".rows") for path in needed}
        for book in space.books():
            needed.add(space.root / book.records)
            needed |= {space.root / name for page in space.records(book) for name in (page.image, page.bubble_mask)}
            markers = (space.root / "markers" / files.slug(book.title)).glob("*.json")
            needed |= {marker for marker in markers if book.records.encode() in marker.read_bytes()}
        freed = count = 0
        for folder in REBUILDABLE:
            for path in (space.root / folder).rglob("*"):
                if path not in needed and OURS.fullmatch(path.name) and path.is_file():
                    freed, count = freed + path.stat().st_size, count + 1
                    path.unlink()
    return f"Deleted {count:,} file(s) and freed {freed / 1e6:,.1f} MB."
