"""What one run of the server holds: the open books, the list of pages, and the publishing of corrections."""

import threading
from functools import lru_cache
from typing import Any, Self

from manga109story.errors import UsageError
from manga109story.publishing import settings
from manga109story.reviewing import edits, listing, page_view, summaries, versions
from manga109story.reviewing.book_view import BookView
from manga109story.reviewing.catalogue import Catalogue
from manga109story.reviewing.page_view import PageView
from manga109story.reviewing.publisher import Publisher
from manga109story.reviewing.versions import Version
from manga109story.storage import locks
from manga109story.workspace import caption_sets, history
from manga109story.workspace.folder import Workspace

FIRST_PAGE_TIME = 0.5  # Seconds for which publishing waits at the start, so that the first page comes first.


class Session:
    """Books are read on demand, so the page opens at once however large the dataset is."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._open_book = lru_cache(2)(lambda version: BookView(workspace, version.book, version.names))
        self._versions = lru_cache(1)(lambda _: versions.of_books(workspace))
        self._entries = Catalogue(workspace, summaries.entries)
        self._words = Catalogue(workspace, summaries.words)
        self._publisher = Publisher(workspace)
        self._writing = threading.Lock()

    def __enter__(self) -> Self:
        if self.workspace.writable and (self.workspace.root / history.FOLDER).exists():
            self._publisher.request(FIRST_PAGE_TIME)  # The last run may have been killed before it could.
        return self

    def __exit__(self, *_: object) -> None:
        self._entries.close()
        self._words.close()
        self._publisher.close()

    def state(self) -> dict[str, Any]:
        """What the page asks for every moment. With another `version`, it reads the rest again."""
        version, sets = versions.of_workspace(self.workspace), caption_sets.names(self.workspace)
        remembered = settings.read(self.workspace)
        return {
            "version": version,
            "books": [book.title for book in self.workspace.books()],
            "sets": sets,
            "default": next(name for name in (remembered.chosen, remembered.default, sets[0]) if name in sets),
            **self._publisher.state(),
        }

    def listing(self, query: listing.Query) -> dict[str, Any]:
        every: list[Version] = self._versions(versions.of_workspace(self.workspace))
        chosen = [each for each in every if query.book in ("", each.book.title)]
        words = self._words.read(chosen) if query.terms else None
        return listing.answer(query, self._entries.read(chosen), words)

    def book(self, title: str) -> BookView:
        """With no title, the first book that has a page."""
        book = next(
            (each for each in self.workspace.books() if each.title == title or (not title and each.pages)), None
        )
        if book is None:
            raise UsageError(f"The latest build has no book {title!r}.")
        return self._open_book(versions.of_book(self.workspace, book, caption_sets.names(self.workspace)))

    def page(self, title: str, page: str, image: str = "") -> PageView:
        """With no id, the book's first page."""
        book, page = self._find(title, page, image) if image else (self.book(title), page)
        return page_view.of(book, book.open(page or next(iter(book.records), "")))

    def save(self, edit: edits.Edit) -> tuple[bool, PageView]:
        """Store an edit unless it conflicts. Returns whether it is stored, and the page as it is now."""
        if not self.workspace.writable:
            raise UsageError(f"{self.workspace.root} is read-only. Review a copy of it.")
        # The file's lock is for another server on this workspace.
        with self._writing, locks.held(self.workspace.root / "review.lock", "Waiting for another review", wait=True):
            (self.workspace.root / history.FOLDER).mkdir(exist_ok=True)  # For `__enter__`, also if only a cast changes.
            book, page = self._find(edit.book, edit.page, edit.image)
            if saved := edits.store(book, book.open(page), edit):
                self._publisher.request()
            return saved, self.page(book.book.title, page)

    def _find(self, title: str, page: str, image: str) -> tuple[BookView, str]:
        """A page by its picture, since a build may have renamed it or its book after it was opened."""
        for each in sorted(self.workspace.books(), key=lambda book: book.title != title):
            if each.title == title or image.encode() in self.workspace.read(each.records):
                book = self.book(each.title)
                if same := [record.id for record in book.records.values() if record.image == image]:
                    return book, page if page in same else same[0]
        if page not in (book := self.book(title)).records:
            raise UsageError(f"The latest build has no page {page!r}.")
        return book, page
