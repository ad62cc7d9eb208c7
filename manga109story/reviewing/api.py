"""What the review page asks for: books, lists of pages, one page, and corrections."""

import threading
import unicodedata
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from typing import Any, NamedTuple

from manga109story.errors import UsageError
from manga109story.reviewing import page_view
from manga109story.reviewing.page_view import BookView, PageView
from manga109story.schema import Record
from manga109story.workspace import caption_sets, corrections
from manga109story.workspace.corrections import Change
from manga109story.workspace.describe import one_line
from manga109story.workspace.folder import Book, Workspace

EXCERPT_BEFORE, EXCERPT_LENGTH = 20, 90


class OutdatedError(UsageError):
    """The page changed after it was shown."""


class Request(Record):
    """A correction, as the browser sends it."""

    book: str
    page: str
    version: str
    change: Change


class _State(NamedTuple):
    """Equal for as long as nothing stored about a book changes."""

    book: Book
    names: tuple[str, ...]
    stamps: tuple[tuple[int, int] | None, ...]


class _Listed(NamedTuple):
    entry: dict[str, Any]
    text: str


class Api:
    """Books are read on demand, so the page opens at once however large the dataset is."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._open_book = lru_cache(1)(self._read)
        self._lists: dict[str, tuple[_State, list[_Listed]]] = {}
        self._writing = threading.Lock()
        self._publisher = ThreadPoolExecutor(1)
        self._publishing: Future[None] | None = None

    def books(self) -> list[dict[str, Any]]:
        return [book.model_dump(include={"title", "pages"}) for book in self.workspace.books()]

    def pages(self, book: str, search: str = "") -> list[dict[str, Any]]:
        """The pages of a book whose id, captions or dialogue hold every word of the search."""
        state = self._state(book)
        if book not in self._lists or self._lists[book][0] != state:
            stored = self._read(state)
            self._lists[book] = state, [_listed(stored.of(page)) for page in stored.records]
        words = _plain(search).lower().split()
        found = ((entry, _excerpt(text, words)) for entry, text in self._lists[book][1])
        return [entry | {"excerpt": excerpt} for entry, excerpt in found if excerpt is not None]

    def page(self, book: str, page: str) -> PageView:
        return self._open_book(self._state(book)).of(page)

    def correct(self, request: Request) -> PageView:
        """Store a correction, and start publishing it for `load_dataset`."""
        with self._writing:
            view = self.page(request.book, request.page)
            if view.version != request.version:
                raise OutdatedError("The page was changed elsewhere, and is now shown as it is. Try again.")
            corrections.add(self.workspace, view.page, request.change)
            if self._publishing:
                self._publishing.cancel()  # If it has not begun, the next one covers it.
            self._publishing = self._publisher.submit(self._publish)
            return self.page(request.book, request.page)

    def published(self) -> None:
        """Wait until the corrections so far have reached `load_dataset`, or raise the reason why they have not."""
        self._publisher.submit(lambda: None).result()
        if self._publishing and self._publishing.done() and not self._publishing.cancelled():
            self._publishing.result()

    def close(self) -> None:
        self._publisher.shutdown()
        if (self.workspace.root / corrections.FOLDER).exists():
            self._publish()  # Also makes up for a failure, or for an earlier review that was killed.

    def _publish(self) -> None:
        from manga109story.publishing.loader import publish

        publish(self.workspace)

    def _read(self, state: _State) -> BookView:
        return BookView(self.workspace, state.book, list(state.names))

    def _state(self, title: str) -> _State:
        book = next((book for book in self.workspace.books() if book.title == title), None)
        if book is None:
            raise UsageError(f"The latest build has no book {title!r}.")
        names = caption_sets.names(self.workspace)
        stats = [path.stat() if path.exists() else None for path in page_view.inputs(self.workspace, book, names)]
        return _State(book, tuple(names), tuple((stat.st_size, stat.st_mtime_ns) if stat else None for stat in stats))


def _listed(view: PageView) -> _Listed:
    page = view.page
    entry = page.model_dump(include={"id", "book", "file", "side", "offset_y", "image"})
    entry |= {"kinds": list(dict.fromkeys(mark.kind for mark in view.marks)), "approved": view.approved}
    keys = [*(panel.id for panel in page.panels), page_view.STORY]
    texts = [(column.written | column.edited).get(key, "") for column in reversed(view.columns) for key in keys]
    return _Listed(entry, _plain(" ".join([*texts, *(one_line(text.text) for text in page.texts), page.id])))


def _plain(text: str) -> str:
    """Japanese input gives full-width letters and half-width kana, which should match the usual ones."""
    return unicodedata.normalize("NFKC", text)


def _excerpt(text: str, words: list[str]) -> str | None:
    """The text around the first word, or None when a word is missing."""
    if not words:
        return ""
    lowered = text.lower()
    if not all(word in lowered for word in words):
        return None
    start = max(0, lowered.index(words[0]) - EXCERPT_BEFORE)
    return "…" * (start > 0) + text[start : start + EXCERPT_LENGTH]
