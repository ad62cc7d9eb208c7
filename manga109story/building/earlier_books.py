"""Which books of earlier builds a book's pictures come from, so that its split and options follow them."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property

from manga109story.building.known_pages import readable, stored_pixels
from manga109story.schema import Direction, Page
from manga109story.storage.files import slug
from manga109story.workspace import choices, corrections, pictures
from manga109story.workspace.choices import BookChoices, Choices, Options
from manga109story.workspace.folder import Book, Workspace

SAMPLE = 16  # Pictures that stand for a book.


def remembered(workspace: Workspace, last_build: list[Book]) -> Choices:
    """A workspace of format 1 has no choices, but its last build shows each book's split and direction."""
    if stored := choices.read(workspace):
        return stored
    books = {}
    for book in last_build:
        pages = list(readable(workspace, book.records))
        books[slug(book.title)] = BookChoices(
            split=book.split,
            options=Options(direction=_chosen_direction(workspace, book, pages)),
            sample=sample_of([stored_pixels(workspace, page) for page in pages[:SAMPLE]]),
        )
    return Choices(books=books)


def _chosen_direction(workspace: Workspace, book: Book, pages: list[Page]) -> Direction | None:
    """Right to left was the default, so it counts as the user's choice only where they approved a page in it."""
    if pages and pages[0].direction == "ltr":
        return "ltr"
    stored = corrections.stored(workspace, book)
    changes = (each.change for page in pages for each in corrections.history(page, stored).corrections)
    return "rtl" if any(isinstance(change, corrections.Approval) for change in changes) else None


def pixels_of(workspace: Workspace, records: str) -> set[str]:
    return {signs.pixels for signs in pictures.read(workspace, records).values() if signs.pixels}


def sample_of(pixels: Collection[str]) -> list[str]:
    return sorted(filter(None, pixels))[:SAMPLE]


class EarlierBooks:
    """Books go by their slugs here. Those of the last build are known by every picture, and older ones by a sample."""

    def __init__(self, workspace: Workspace, choices: Choices, last_build: list[Book], titles: Sequence[str]) -> None:
        self._workspace, self._books, self._titles = workspace, choices.books, set(map(slug, titles))
        self._last_build = {slug(book.title): book for book in last_build}

    def predecessor(self, book: Book) -> str | None:
        """The book that this one used to be: by its pictures, or else by its title."""
        own, pages = slug(book.title), self._holders_of(book)
        shared = Counter(name for holders in pages for name in holders)
        if best := max(shared, key=lambda name: (shared[name], name == own), default=None):
            size = self._last_build[best].pages if best in self._last_build else len(self._books[best].sample)
            is_most = 2 * shared[best] > min(size, len(pages))
            if best == own or is_most or (own not in self._books and best not in self._titles):
                return best
        return own if own in self._books else None

    def lost_pages_to(self, book: Book, predecessor: str | None, now: Sequence[Book]) -> set[str]:
        """The other books of the last build that have lost a picture to this one."""
        if not self._books:
            return set()
        left = {slug(each.title): each for each in now}
        gained = [
            (signs, holders)
            for signs, holders in zip(_pages(self._workspace, book), self._holders_of(book), strict=True)
            if predecessor not in holders
        ]
        found = set()
        for name in {name for _, holders in gained for name in holders} & self._last_build.keys():
            kept = pixels_of(self._workspace, left[name].records) if name in left else set()
            if any(name in holders and kept.isdisjoint(signs) for signs, holders in gained):
                found.add(name)
        return found

    def _holders_of(self, book: Book) -> list[set[str]]:
        if not self._books:
            return []
        return [
            {name for sign in signs for name in self._holders.get(sign, ())} for signs in _pages(self._workspace, book)
        ]

    @cached_property
    def _holders(self) -> dict[str, list[str]]:
        holders: dict[str, list[str]] = {}
        for name, chosen in self._books.items():
            signs = set(chosen.sample)
            if book := self._last_build.get(name):
                signs |= pixels_of(self._workspace, book.records) or _images(self._workspace, book, chosen)
            for sign in signs:
                holders.setdefault(sign, []).append(name)
        return holders


def _images(workspace: Workspace, book: Book, chosen: BookChoices) -> set[str]:
    """Records of format 1 know their pictures by the stored images. A book of blank ones has no sample."""
    return {page.image for page in readable(workspace, book.records)} if chosen.sample else set()


def _pages(workspace: Workspace, book: Book) -> list[tuple[str, str]]:
    signs = pictures.read(workspace, book.records)
    return [(signs[page.id].pixels, page.image) for page in workspace.records(book) if signs[page.id].pixels]
