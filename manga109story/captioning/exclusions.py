"""Noticing that a person excludes a page while a run is under way."""

from manga109story.workspace import corrections
from manga109story.workspace.folder import Book, Workspace


class Exclusions:
    """Make it before reading the book's pages."""

    def __init__(self, workspace: Workspace, book: Book) -> None:
        self._workspace, self._book = workspace, book
        self._journal = corrections.path(workspace, book.title)
        self._size, self._excluded = self._journal_size(), set[str]()

    def since(self) -> set[str]:
        """The ids of the pages that were excluded meanwhile, and perhaps of earlier ones."""
        if (size := self._journal_size()) != self._size:
            stored, records = corrections.stored(self._workspace, self._book), self._workspace.records(self._book)
            self._size = size
            self._excluded = {record.id for record in records if corrections.history(record, stored).excluded}
        return self._excluded

    def _journal_size(self) -> int:
        return self._journal.stat().st_size if self._journal.exists() else 0
