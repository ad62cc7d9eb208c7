"""The `check` command. See docs/checking.md."""

from collections.abc import Callable
from dataclasses import dataclass, field

from manga109story.checking.judge import Judge
from manga109story.cli.progress import progress
from manga109story.errors import Manga109StoryError
from manga109story.publishing.loader import publish
from manga109story.schema import Page
from manga109story.workspace import caption_sets, cast, matches, moves, rows
from manga109story.workspace.folder import Book, Workspace, WorkspaceOption

NAMED = 10  # How many doubtful pages the report names.


@dataclass
class Report:
    name: str
    model: str
    pages: int = 0
    scored: int = 0
    unscored: int = 0
    """Captions that have no match."""
    total: float = 0
    doubtful: list[str] = field(default_factory=list)
    """The ids of the pages with the doubt `captions`."""

    @property
    def match(self) -> float | None:
        """The mean over the scored captions."""
        return self.total / self.scored if self.scored else None

    def add(self, row: Page) -> None:
        found = [panel.match for panel in row.panels if panel.match is not None]
        self.pages += 1
        self.scored += len(found)
        self.unscored += sum(bool(panel.caption) for panel in row.panels) - len(found)
        self.total += sum(found)
        if "captions" in row.doubts:
            self.doubtful.append(row.id)

    def __str__(self) -> str:
        lines = [f"Checked {self.pages:,} page(s) of {self.name!r} with {self.model}."]
        if self.match is not None:
            lines.append(f"  mean match: {self.match:.3f} over {self.scored:,} caption(s); unrelated ones score 0")
        if self.unscored:
            lines.append(f"  no match: {self.unscored:,} caption(s), such as derived ones or those not in English")
        named = ", ".join(self.doubtful[:NAMED]) + (", ..." if len(self.doubtful) > NAMED else "")
        lines.append(f"  doubtful: {len(self.doubtful):,} page(s)" + (f" ({named})" if named else ""))
        if self.doubtful:
            lines.append(
                "`shards` leaves those out of training. Correct or approve them in `manga109story review`, "
                f"or run `manga109story caption {self.name} --redo-doubtful`."
            )
        return "\n".join(lines)


def check(name: str, /, model: str | None = None, workspace: WorkspaceOption = None) -> Report:
    """Score each caption against its panel with a local image-text model, and mark the pages that do not fit.

    Args:
        name: The caption set.
        model: A SigLIP or CLIP model on the Hub, or its folder. At first google/siglip-base-patch16-224, then the last.
    """
    space = Workspace.open(workspace)
    caption_sets.check_exists(space, name)
    if not space.writable:
        raise Manga109StoryError(f"{space.root} is read-only, and `check` stores its scores. Work in a copy of it.")
    with caption_sets.locked(space, name):
        judge = Judge(space, name, model)
        try:
            report = update(judge, new_pages=True)
            matches.remember(space, name, judge.model)
        finally:
            publish(space)  # However the run ends, what it stored reaches `load_dataset`.
    return report


def update(judge: Judge, *, new_pages: bool = False) -> Report:
    """Score again the pages that were checked before, or all. The caller holds the set's lock, and publishes."""
    space, report = judge.workspace, Report(judge.name, judge.model)
    books = space.books()
    with progress("Checking", sum(book.pages for book in books)) as advance:
        for book in books:
            _check_book(judge, book, new_pages, advance)
            for row in rows.rows(space, book, judge.name):
                report.add(row)
    return report


def _check_book(judge: Judge, book: Book, new_pages: bool, advance: Callable[[int], None]) -> None:
    space, name = judge.workspace, judge.name
    stored = matches.stored(space, name, book)
    names = cast.english_names(cast.read(cast.path(space, book)))
    pages = [row for row in rows.rows(space, book, name) if new_pages or (row.id, row.fingerprint) in stored]
    advance(book.pages - len(pages))
    for row, scores in zip(pages, judge.scores(pages), strict=True):
        before = stored.get(moves.Key(row.id, row.fingerprint))
        if scores != (before.panels if before else {}):
            words = "\n".join(panel.caption or "" for panel in row.panels)
            used = {source: english for source, english in names.items() if english in words}
            entry = matches.Checked(
                page=row.id, fingerprint=row.fingerprint, model=judge.model, panels=scores, names=used
            )
            matches.remember(space, name, judge.model)
            matches.add(space, name, book, entry)
        advance(1)
