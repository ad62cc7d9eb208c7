"""The `status` command."""

from dataclasses import dataclass
from pathlib import Path

from manga109story.publishing.coverage import Published, survey
from manga109story.publishing.sets import removed
from manga109story.schema import SPLITS
from manga109story.workspace import caption_sets
from manga109story.workspace.folder import Book, Workspace, WorkspaceOption


@dataclass(frozen=True)
class Status:
    workspace: Path
    books: list[Book]
    published: Published
    captioners: dict[str, str]
    removed: list[str]

    def __str__(self) -> str:
        lines = [f"Workspace: {self.workspace}"]
        for split in SPLITS:
            books = [book for book in self.books if book.split == split]
            if split == "validation" and not books:
                continue
            named = f" ({', '.join(book.title for book in books)})" if split != "train" and books else ""
            lines.append(f"{split}: {sum(book.pages for book in books):,} pages built from {len(books)} book(s){named}")
        width = max(len(name) for name in (*self.published.coverage, "caption set"))
        lines += ["", f"{'caption set':<{width}}  {'pages':>7}  {'share':>6}  captioner"]
        for name, pages in self.published.coverage.items():
            share = pages / max(self.published.pages, 1)
            captioner = self.captioners.get(name, "derived from the annotations")
            lines.append(f"{name:<{width}}  {pages:>7,}  {share:>6.1%}  {captioner}")
        if self.removed:
            lines.append(f"Set aside, until `manga109story restore NAME`: {', '.join(self.removed)}")
        return "\n".join([*lines, "", str(self.published)])


def status(workspace: WorkspaceOption = None) -> Status:
    """Show the books, the caption sets and how many pages each covers. Changes nothing."""
    space = Workspace.open(workspace)
    captioners = {each.name: each.model for each in caption_sets.model_sets(space)}
    return Status(space.root, space.books(), survey(space), captioners, list(removed(space)))
