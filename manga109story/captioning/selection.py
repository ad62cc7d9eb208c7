"""Which pages a run asks about. They are read one book at a time."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from manga109story.captioning import attempts, batch_records
from manga109story.captioning.attempts import Attempt
from manga109story.captioning.batch_records import Ticket
from manga109story.errors import UsageError
from manga109story.schema import Page
from manga109story.storage import files
from manga109story.workspace import caption_sets, rows
from manga109story.workspace.folder import Book, Workspace
from manga109story.workspace.moves import Key

SEED = "manga109story sample 1"  # Changing it would end the overlap between old and new trial sets.


class Task(NamedTuple):
    page: Page
    ticket: Ticket
    earlier: list[Attempt]
    """The attempts at the page since its latest caption."""


@dataclass(frozen=True)
class Selection:
    workspace: Workspace
    name: str
    books: list[Book]
    """Read once, so that a build during the run does not change it."""
    chosen: set[str] | None
    redo_review: bool

    def tasks(self) -> Iterator[Task]:
        """The chosen pages that have no caption, and are in no open batch."""
        batches = batch_records.open_batches(self.workspace, self.name)
        tickets = {ticket.key: ticket for batch in batches for ticket in batch.tickets}
        for book in self.books:
            waiting = batch_records.with_new_names(self.workspace, book, tickets)
            stored = caption_sets.stored(self.workspace, self.name, book)
            tried = attempts.unsettled(self.workspace, self.name, book)
            checked = checked_pages(self.workspace, self.name, book) if self.redo_review else set()
            for page in rows.pages(self.workspace, book):
                key = Key(page.id, page.fingerprint)
                if (self.chosen is not None and page.id not in self.chosen) or key in waiting:
                    continue
                caption = caption_sets.current(page, stored)
                redo = self.redo_review and key not in checked
                if caption is None or (redo and caption.view != caption_sets.view(page)):
                    yield Task(page, _ticket(book, page, len(stored.get(page.id, []))), tried.get(page.id, []))

    def count(self) -> int:
        return sum(1 for _ in self.tasks())


def select(workspace: Workspace, name: str, limit: int | None, pages: Sequence[str], redo_review: bool) -> Selection:
    if limit is not None and limit < 1:
        raise UsageError("--limit must be 1 or more.")
    books = workspace.books()
    if pages and limit is not None:
        raise UsageError("--pages and --limit exclude each other. Give one of them.")
    chosen = None if limit is None else sample(workspace, books, limit)
    if pages:
        chosen = set(pages)
        unknown = chosen.difference(page.id for book in books for page in rows.pages(workspace, book))
        if unknown:
            raise UsageError(f"The dataset has no page {min(unknown)!r}. --pages takes the `id` of rows.")
    return Selection(workspace, name, books, chosen, redo_review)


def checked_pages(workspace: Workspace, name: str, book: Book) -> set[Key]:
    """The pages whose caption is not marked for review: nothing changed, or a person has approved it since."""
    return {Key(row.id, row.fingerprint) for row in rows.rows(workspace, book, name) if not row.needs_review}


def sample(workspace: Workspace, books: list[Book], count: int) -> set[str]:
    """The first pages of one fixed shuffle, in which the books take turns."""
    turns = (
        (turn, *drawn)
        for book in books
        for turn, drawn in enumerate(sorted((files.digest(SEED, p.id), p.id) for p in rows.pages(workspace, book)))
    )
    return {page for _, _, page in heapq.nsmallest(count, turns)}


def _ticket(book: Book, page: Page, captions_before: int) -> Ticket:
    return Ticket(
        book=book.title,
        page=page.id,
        fingerprint=page.fingerprint,
        view=caption_sets.view(page),
        panels=[panel.id for panel in page.panels],
        captions_before=captions_before,
    )
