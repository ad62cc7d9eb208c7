"""`--redo-doubtful`: choosing between a page's doubted captions and its new ones."""

import threading
from functools import cached_property
from typing import TYPE_CHECKING

from manga109story.captioning.batch_records import Ticket, with_new_names
from manga109story.errors import UsageError
from manga109story.schema import Page
from manga109story.workspace import matches, rows
from manga109story.workspace.caption_sets import Caption
from manga109story.workspace.folder import Book, Workspace
from manga109story.workspace.moves import Key

if TYPE_CHECKING:
    from manga109story.checking.judge import Judge


def doubtful(workspace: Workspace, name: str, book: Book) -> dict[Key, Page]:
    """The rows whose captions `check` doubts, and that no person has approved."""
    return {Key(row.id, row.fingerprint): row for row in rows.rows(workspace, book, name) if "captions" in row.doubts}


def require_check(workspace: Workspace, name: str) -> None:
    if not matches.checked(workspace, name):
        raise UsageError(f"--redo-doubtful needs the set's scores. Run `manga109story check {name}` first.")


class Redo:
    """Shared by the threads of one run."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        self._workspace, self._name = workspace, name
        self._lock = threading.Lock()
        self.better = self.no_better = 0

    @cached_property
    def judge(self) -> "Judge":
        from manga109story.checking.judge import Judge

        return Judge(self._workspace, self._name)

    def accepts(self, ticket: Ticket, caption: Caption) -> bool:
        """Whether the page is still doubted, and the new captions fit it better."""
        with self._lock:
            old = self._row(ticket)
            is_better = old is not None and self.judge.prefers(rows.captioned(old, caption), old)
            self.better += is_better
            self.no_better += not is_better
            return is_better

    def finish(self) -> list[str]:
        """Score the captions that were replaced. Returns lines for the report."""
        if not (self.better or self.no_better):
            return []
        from manga109story.checking.run import update

        counts = f"Doubtful pages: {self.better:,} got better captions, and {self.no_better:,} keep their own."
        return [counts, str(update(self.judge))]

    def _row(self, ticket: Ticket) -> Page | None:
        # Its book may have been renamed while a batch ran, so the others are searched too.
        for book in sorted(self._workspace.books(), key=lambda book: book.title != ticket.book):
            keys = with_new_names(self._workspace, book, {ticket.key: ticket})
            if book.title == ticket.book or len(keys) > 1:
                found = doubtful(self._workspace, self._name, book)
                if row := next((found[key] for key in keys if key in found), None):
                    return row
        return None
