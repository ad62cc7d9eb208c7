"""How many pages each caption set covers, and which set is the default."""

from dataclasses import dataclass
from functools import cached_property

from manga109story.cli.runner import seldom_collecting
from manga109story.errors import Manga109StoryError
from manga109story.publishing import settings
from manga109story.publishing.tables import Table, table
from manga109story.schema import SPLITS, Split
from manga109story.workspace import caption_sets
from manga109story.workspace.caption_sets import ANNOTATIONS
from manga109story.workspace.folder import Book, Workspace

ENOUGH = 0.95  # The share of pages from which a model-written set becomes the default.


@dataclass(frozen=True)
class Published:
    tables: dict[str, dict[Split, list[Table]]]
    """For each caption set, oldest first, its tables that have rows."""
    asked: str | None
    """The set chosen with `use`."""
    previous: str | None
    """The set that was the default before."""

    @cached_property
    def coverage(self) -> dict[str, int]:
        return {name: sum(t.rows for split in splits.values() for t in split) for name, splits in self.tables.items()}

    @property
    def pages(self) -> int:
        return self.coverage[ANNOTATIONS]

    @property
    def chosen(self) -> bool:
        return self.asked in self.tables

    @property
    def complete(self) -> list[str]:
        """The model-written sets that cover enough to become the default."""
        return [name for name, n in self.coverage.items() if name != ANNOTATIONS and n and n >= ENOUGH * self.pages]

    @property
    def default(self) -> str:
        """A default that loses pages stays, so that no script gets `annotations` in place of its captions."""
        return next(name for name in (self.asked, *self.complete, self.previous, ANNOTATIONS) if name in self.tables)

    def covering(self, name: str | None) -> str:
        """The named set or else the default, which must have a row."""
        name = name or self.default
        if not self.coverage[name]:
            raise Manga109StoryError(f"{name!r} covers no page of this build. {_next_step(name)}")
        return name

    def __str__(self) -> str:
        name, covered = self.default, self.coverage[self.default]
        said = f'The default caption set is "{name}" ({covered:,} of {self.pages:,} pages).'
        if not covered:
            return f"{said} It covers no page of this build, so it does not load. {_next_step(name)}"
        if self.chosen or self.complete or len(self.tables) == 1:
            return said
        if name != ANNOTATIONS:
            return f"{said} The other pages are not in it. {_next_step(name)}"
        return f"{said} No model-written set covers {ENOUGH:.0%} yet; choose one with `manga109story use NAME`."


def _next_step(name: str) -> str:
    if name == ANNOTATIONS:
        return "Every page is excluded. Include some with `manga109story review`."
    return f"Run `manga109story caption {name}`, or choose another set, as in `manga109story use {ANNOTATIONS}`."


@seldom_collecting()
def survey(workspace: Workspace, books: list[Book] | None = None, *, write: bool = False) -> Published:
    """What every caption set covers. Changes nothing, but writes the missing tables if `write` is set."""
    tables: dict[str, dict[Split, list[Table]]] = {
        name: {split: [] for split in SPLITS} for name in caption_sets.names(workspace)
    }
    for book in books or workspace.books():
        for name, splits in tables.items():
            if (found := table(workspace, book, name, write=write)).rows:
                splits[book.split].append(found)
    remembered = settings.read(workspace)
    return Published(tables, remembered.chosen, remembered.default)
