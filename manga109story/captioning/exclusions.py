"""Noticing that a person excludes a page while a run is under way."""

import threading

from manga109story.workspace import corrections, moves
from manga109story.workspace.folder import Book, Workspace


class Exclusions:
    """Make it before reading the book's pages. Any thread may ask it."""

    def __init__(self, workspace: Workspace, book: Book) -> None:
        self._workspace, self._book = workspace, book
        # A page is also excluded through a copy of its book.
        self._journals = moves.journals(workspace.root / corrections.FOLDER, book, moves.read(workspace, book))
        self._lock = threading.Lock()
        self._size, self._excluded = self._journal_size(), set[str]()

    def since(self) -> set[str]:
        """The ids of the pages that were excluded meanwhile, and perhaps of earlier ones."""
        with self._lock:
            if (size := self._journal_size()) != self._size:
                stored, records = corrections.stored(self._workspace, self._book), self._workspace.records(self._book)
                self._size = size
                self._excluded = {record.id for record in records if corrections.history(record, stored).excluded}
            return self._excluded

    def _journal_size(self) -> int:
        return sum(path.stat().st_size for path in self._journals if path.exists())
